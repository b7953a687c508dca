//! Word vectors as text: a word and its numbers on each line, as GloVe, word2vec and fastText write them.

use std::path::Path;

use ndarray::Array2;

use super::{at_line, lines, read_text};
use crate::error::{Error, Result};

/// A vector for each of some words.
#[derive(Clone, Debug, PartialEq)]
pub struct WordVectors {
    /// The words.
    pub words: Vec<String>,
    /// A row for each word.
    pub vectors: Array2<f32>,
}

/// Reads word vectors. A first line of two whole numbers, which give the sizes, is skipped.
pub fn read_word_vectors(path: impl AsRef<Path>) -> Result<WordVectors> {
    let (path, (text, _)) = (path.as_ref(), read_text(&path)?);
    let mut rows = lines(&text).filter(|(_, line)| !line.trim_ascii().is_empty()).peekable();
    rows.next_if(|(_, line)| {
        line.split_ascii_whitespace().map(|field| field.parse::<u64>().is_ok()).eq([true; 2])
    });
    let width = rows.peek().map_or(0, |(_, line)| line.split_ascii_whitespace().count() - 1);
    if width == 0 {
        return Err(Error::invalid(path, "it has no vectors; each line needs a word and then its numbers"));
    }
    let (mut words, mut values) = (Vec::new(), Vec::new());
    for (number, line) in rows {
        let mut fields = line.split_ascii_whitespace();
        words.extend(fields.next().map(String::from));
        for field in fields {
            let value = field.parse().ok().filter(|value: &f32| value.is_finite());
            values.push(
                value.ok_or_else(|| at_line(path, number, format!("{field:?} is not a finite number")))?,
            );
        }
        if values.len() != words.len() * width {
            return Err(at_line(path, number, format!("a word needs {width} numbers, as the first has")));
        }
    }
    let vectors = Array2::from_shape_vec((words.len(), width), values).expect("each word has its numbers");
    Ok(WordVectors { words, vectors })
}
