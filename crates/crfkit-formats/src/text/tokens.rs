//! Files with a token on each line and blank lines between sentences. They are written back byte for byte.

use std::ops::Range;
use std::path::{Path, PathBuf};

use super::{BOM, at_line, lines, read_text};
use crate::error::{Error, Result};
use crate::file::extension;

const CONLLU_COLUMNS: usize = 10;
/// What the first and the last column are called in a header row.
const TOKEN_TITLES: [&str; 6] = ["word", "words", "token", "tokens", "form", "text"];
const LABEL_TITLES: [&str; 12] =
    ["label", "labels", "tag", "tags", "chunk", "ner", "pos", "upos", "entity", "gold", "pred", "predicted"];

/// The kinds of token file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TokenFormat {
    /// As many fields on each line, between spaces or tabs, as in the CoNLL tasks. Nothing is a comment.
    Columns,
    /// CoNLL-U. Comments, ranges and empty nodes are not tokens.
    Conllu,
    /// CRFsuite's: a label and then any [attributes](super::attribute), between tabs.
    Attributes,
}

/// A file of sentences.
pub struct TokenFile {
    path: PathBuf,
    text: String,
    has_bom: bool,
    format: TokenFormat,
    /// Where each field starts and ends in the text.
    fields: Vec<[u32; 2]>,
    /// The first field of each token, and the number of its line. One more entry ends the last.
    tokens: Vec<[u32; 2]>,
    /// The first token of each sentence, and the end of the last.
    sentences: Vec<u32>,
}

/// One sentence of a file.
#[derive(Clone)]
pub struct Sentence<'a> {
    file: &'a TokenFile,
    tokens: Range<usize>,
}

fn is_blank(line: &str) -> bool {
    line.trim_ascii().is_empty()
}

/// The format, from the extension or else from the first lines.
fn recognize(path: &Path, text: &str) -> TokenFormat {
    let rows: Vec<&str> =
        lines(text).map(|(_, line)| line).filter(|line| !is_blank(line)).take(200).collect();
    let first = rows.iter().find(|line| !line.starts_with('#')).copied().unwrap_or_default();
    let is_conllu =
        first.split('\t').count() == CONLLU_COLUMNS && (first.starts_with("1\t") || first.starts_with("1-"));
    let has_attributes =
        |line: &&&str| line.split('\t').skip(1).filter(|field| field.contains('=')).count() > 1;
    match extension(path).as_str() {
        "conllu" => TokenFormat::Conllu,
        "crfsuite" => TokenFormat::Attributes,
        _ if is_conllu => TokenFormat::Conllu,
        _ if 10 * rows.iter().filter(has_attributes).count() > 9 * rows.len() => TokenFormat::Attributes,
        _ => TokenFormat::Columns,
    }
}

impl TokenFile {
    /// Reads a file of this format, or of the one that it appears to have.
    pub fn read(path: impl AsRef<Path>, format: Option<TokenFormat>) -> Result<Self> {
        let (path, (text, has_bom)) = (path.as_ref(), read_text(&path)?);
        let format = format.unwrap_or_else(|| recognize(path, &text));
        let (fields, tokens, sentences) = Default::default();
        let mut file = Self { path: path.into(), text, has_bom, format, fields, tokens, sentences };
        let has_tabs = file.text.contains('\t');
        // Between tabs a token may hold spaces, and the rows then look ragged when split at both.
        match file.split(format != TokenFormat::Columns) {
            Err(_) if format == TokenFormat::Columns && has_tabs => file.split(true),
            outcome => outcome,
        }?;
        if file.num_tokens() == 0 {
            return Err(Error::invalid(path, "it has no tokens"));
        }
        Ok(file)
    }

    fn split(&mut self, at_tabs: bool) -> Result<()> {
        let Self { path, text, format, fields, tokens, sentences, .. } = self;
        (*fields, *tokens, *sentences) = (Vec::new(), Vec::new(), vec![0]);
        let span = |field: &str| text.substr_range(field).map(|range| [range.start as u32, range.end as u32]);
        // The columns of the first token, and its line.
        let mut first = (*format == TokenFormat::Conllu).then_some((CONLLU_COLUMNS, 0));
        for (number, line) in lines(text).chain([(0, "")]) {
            if is_blank(line)
                || *format == TokenFormat::Columns && line.trim_ascii_start().starts_with("-DOCSTART-")
            {
                sentences.extend(Some(tokens.len() as u32).filter(|end| sentences.last() != Some(end)));
                continue;
            }
            if *format == TokenFormat::Conllu && line.starts_with('#') {
                continue;
            }
            let start = fields.len();
            match at_tabs {
                true => {
                    fields.extend(line.trim_ascii_end().split('\t').map(str::trim_ascii).filter_map(span))
                }
                false => fields.extend(line.split_ascii_whitespace().filter_map(span)),
            }
            let (count, field) =
                (fields.len() - start, |[from, to]: [u32; 2]| &text[from as usize..to as usize]);
            let (head, last) = (field(fields[start]), field(fields[start + count - 1]));
            let (wanted, there) = *first.get_or_insert((count, number));
            if count != wanted && *format != TokenFormat::Attributes {
                let rule = match there {
                    0 => "CoNLL-U has 10, between tabs".into(),
                    _ => format!("line {there} has {wanted}; if this is CRFsuite's format, name it"),
                };
                return Err(at_line(path, number, format!("there are {count} columns, but {rule}")));
            }
            let is_in =
                |titles: &[&str], word: &str| titles.iter().any(|title| title.eq_ignore_ascii_case(word));
            let is_token = match format {
                TokenFormat::Conllu => !head.contains(['-', '.']),
                TokenFormat::Columns => {
                    number != there || !is_in(&TOKEN_TITLES, head) || !is_in(&LABEL_TITLES, last)
                }
                TokenFormat::Attributes => true,
            };
            if is_token { tokens.push([start as u32, number as u32]) } else { fields.truncate(start) }
        }
        tokens.push([fields.len() as u32, 0]);
        Ok(())
    }

    /// Its format.
    pub fn format(&self) -> TokenFormat {
        self.format
    }

    /// The number of tokens.
    pub fn num_tokens(&self) -> usize {
        self.tokens.len() - 1
    }

    /// The number of fields of the first token.
    pub fn num_columns(&self) -> usize {
        self.tokens[1][0] as usize
    }

    /// The sentences, none of which is empty.
    pub fn sentences(&self) -> impl ExactSizeIterator<Item = Sentence<'_>> {
        self.sentences
            .array_windows()
            .map(|&[start, end]| Sentence { file: self, tokens: start as usize..end as usize })
    }

    /// An error about the whole file.
    pub fn error(&self, message: impl std::fmt::Display) -> Error {
        Error::invalid(&self.path, message)
    }

    fn fields_of(&self, token: usize) -> &[[u32; 2]] {
        &self.fields[self.tokens[token][0] as usize..self.tokens[token + 1][0] as usize]
    }

    /// The text with some parts replaced, which come in order.
    fn edited<T: AsRef<str>>(&self, edits: impl Iterator<Item = ([u32; 2], [T; 2])>) -> String {
        let (mut result, mut done) = (String::with_capacity(self.text.len() + self.text.len() / 2), 0);
        result.extend(self.has_bom.then_some(BOM));
        for ([start, end], [first, second]) in edits {
            result.extend([&self.text[done..start as usize], first.as_ref(), second.as_ref()]);
            done = end as usize;
        }
        result + &self.text[done..]
    }

    /// The text with `count` more columns, whose fields come token by token.
    pub fn with_columns<'a>(&self, count: usize, fields: impl Iterator<Item = &'a str>) -> String {
        let edit = |(index, field): (usize, &'a str)| {
            let own = self.fields_of(index / count);
            let [start, end] = own[own.len() - 1];
            let has_space =
                own.len() > 1 && self.text.as_bytes()[start as usize - 1] == b' ' && !field.contains(' ');
            ([end; 2], [if has_space { " " } else { "\t" }, field])
        };
        self.edited(fields.enumerate().map(edit))
    }

    /// The text with other fields in these columns, which rise. The fields come token by token.
    pub fn with_replaced<'a>(&self, columns: &[usize], fields: impl Iterator<Item = &'a str>) -> String {
        let place = |index: usize| self.fields_of(index / columns.len())[columns[index % columns.len()]];
        self.edited(fields.enumerate().map(|(index, field)| (place(index), ["", field])))
    }
}

impl<'a> Sentence<'a> {
    /// The number of tokens.
    pub fn num_tokens(&self) -> usize {
        self.tokens.len()
    }

    /// The fields of one of its tokens.
    pub fn fields(&self, token: usize) -> impl ExactSizeIterator<Item = &'a str> + use<'a> {
        let file = self.file;
        file.fields_of(self.tokens.start + token)
            .iter()
            .map(|&[start, end]| &file.text[start as usize..end as usize])
    }

    /// One field, which must exist.
    #[inline]
    pub fn field(&self, token: usize, column: usize) -> &'a str {
        let [start, end] = self.file.fields_of(self.tokens.start + token)[column];
        &self.file.text[start as usize..end as usize]
    }

    /// One field of each token.
    pub fn column(&self, column: usize) -> impl ExactSizeIterator<Item = &'a str> {
        (0..self.num_tokens()).map(move |token| self.field(token, column))
    }

    /// An error at a token's line.
    pub fn error(&self, token: usize, message: impl std::fmt::Display) -> Error {
        at_line(&self.file.path, self.file.tokens[self.tokens.start + token][1] as usize, message)
    }
}
