//! LIBSVM's format: labels between commas, and then `index:value` pairs. A `#` begins a comment.

use std::path::Path;

use super::{at_line, lines, read_text};
use crate::error::{Error, Result};

/// The rows of a LIBSVM file.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Libsvm {
    /// The labels of each row. Numbers are spelt in one way, so `+1` and `1.0` are both `1`.
    pub labels: Vec<Vec<String>>,
    /// Where each row ends in `entries`.
    pub ends: Vec<usize>,
    /// The indices, as written, with their values.
    pub entries: Vec<(u32, f32)>,
}

/// A label, with a number in its shortest form.
pub fn canonical_label(label: &str) -> String {
    let number = label.parse::<f64>().ok().filter(|number| number.abs() < 1e15);
    number.map_or_else(|| label.into(), |number| (number + 0.0).to_string())
}

/// Reads a LIBSVM file. A row may have no labels, and `qid` is skipped.
pub fn read_libsvm(path: impl AsRef<Path>) -> Result<Libsvm> {
    let (path, (text, _)) = (path.as_ref(), read_text(&path)?);
    let mut rows = Libsvm::default();
    for (number, line) in lines(&text) {
        let mut fields = line.split('#').next().unwrap_or_default().split_ascii_whitespace().peekable();
        if fields.peek().is_none() {
            continue;
        }
        let mut labels = String::new();
        while let Some(field) =
            fields.next_if(|field| !field.contains(':') && (labels.is_empty() || labels.ends_with(',')))
        {
            labels += field;
        }
        rows.labels.push(labels.split(',').filter(|label| !label.is_empty()).map(canonical_label).collect());
        for field in fields.filter(|field| !field.starts_with("qid:")) {
            let entry = field
                .split_once(':')
                .and_then(|(index, value)| Some((index.parse().ok()?, value.parse().ok()?)));
            let fault = || {
                at_line(
                    path,
                    number,
                    format!(
                        "{field:?} is not index:value with a finite value; a table needs the extension .csv"
                    ),
                )
            };
            rows.entries.push(entry.filter(|entry: &(u32, f32)| entry.1.is_finite()).ok_or_else(fault)?);
        }
        rows.ends.push(rows.entries.len());
    }
    if rows.entries.is_empty() {
        return Err(Error::invalid(path, "it has no index:value pairs; a table needs the extension .csv"));
    }
    Ok(rows)
}
