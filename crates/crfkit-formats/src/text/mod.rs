//! Text files of tokens, of word vectors and of rows to classify.

mod attributes;
mod libsvm;
mod table;
mod tokens;
mod vectors;

use std::fmt::Display;
use std::path::Path;

pub use attributes::attribute;
pub use libsvm::{Libsvm, canonical_label, read_libsvm};
pub use table::Table;
pub use tokens::{Sentence, TokenFile, TokenFormat};
pub use vectors::{WordVectors, read_word_vectors};

use crate::error::{Error, Result};
use crate::file::read_file;

const BOM: char = '\u{feff}';

/// Reads UTF-8, or UTF-16 with a byte-order mark. Also says whether the file had the mark of UTF-8.
pub fn read_text(path: impl AsRef<Path>) -> Result<(String, bool)> {
    let (path, bytes) = (path.as_ref(), read_file(&path)?);
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(&bytes);
    if let Some(place) = is_malformed.then(|| text.find(char::REPLACEMENT_CHARACTER)).flatten() {
        let number = lines(&text[..place]).count();
        return Err(at_line(path, number, "this is not UTF-8; save the file in that encoding"));
    }
    if text.len() >= u32::MAX as usize {
        return Err(crate::limits::too_many_bytes().at(path));
    }
    Ok((text.into_owned(), bytes.starts_with(b"\xef\xbb\xbf")))
}

/// Each line with its number. It may end in LF, CRLF or CR.
pub fn lines(text: &str) -> impl Iterator<Item = (usize, &str)> + Clone {
    let end = if text.contains('\n') { '\n' } else { '\r' };
    (1..).zip(text.split(end).map(|line| line.trim_end_matches('\r')))
}

fn at_line(path: &Path, number: usize, message: impl Display) -> Error {
    Error::invalid(path, format!("line {number}: {message}"))
}
