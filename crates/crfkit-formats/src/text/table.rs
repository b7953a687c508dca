//! Tables as CSV, with commas, semicolons, tabs or bars between the cells.

use std::fmt::Display;
use std::path::{Path, PathBuf};

use csv::{ReaderBuilder, StringRecord, Trim};

use super::{at_line, read_text};
use crate::error::{Error, Result};
use crate::file::extension;

/// The records from which the separator is told.
const SAMPLE: usize = 100;
const MISSING: [&str; 7] = ["", "na", "n/a", "nan", "null", "?", "#n/a"];

/// The cells of a table, without its title and its blank rows.
pub struct Table {
    path: PathBuf,
    /// The names of the columns, if the file has them.
    pub header: Option<Vec<String>>,
    rows: Vec<StringRecord>,
    has_decimal_commas: bool,
}

fn records(text: &str, separator: u8) -> impl Iterator<Item = csv::Result<StringRecord>> {
    let reader = ReaderBuilder::new()
        .delimiter(separator)
        .has_headers(false)
        .flexible(true)
        .trim(Trim::All)
        .from_reader(text.as_bytes());
    reader
        .into_records()
        .filter(|record| !record.as_ref().is_ok_and(|record| record.iter().all(str::is_empty)))
}

impl Table {
    /// Whether a file's extension is that of a table.
    pub fn has_extension(path: &Path) -> bool {
        matches!(extension(path).as_str(), "csv" | "tsv" | "tab")
    }

    /// Reads a table. Rows at the top with at most one cell filled are a title. The first row after them is a
    /// header if it does not look like the others.
    pub fn read(path: impl AsRef<Path>) -> Result<Self> {
        let (path, (text, _)) = (path.as_ref(), read_text(&path)?);
        let filled = |record: &StringRecord| record.iter().filter(|cell| !cell.is_empty()).count();
        // The separator is the one that gives the most rows the width of the last. A comma loses a tie.
        let evenness = |&separator: &u8| {
            let widths: Vec<usize> =
                records(&text, separator).take(SAMPLE).flatten().map(|record| record.len()).collect();
            widths.iter().filter(|&width| *width > 1 && Some(width) == widths.last()).count()
        };
        let separator = b",|;\t".iter().copied().max_by_key(evenness).unwrap_or(b',');
        let mut rows = records(&text, separator)
            .collect::<csv::Result<Vec<_>>>()
            .map_err(|error| Error::invalid(path, error))?;
        let is_title =
            |row: &StringRecord| filled(row) < 2 && row[0].parse::<f64>().is_err() || row[0].starts_with('#');
        rows.drain(..rows.iter().position(|row| !is_title(row)).unwrap_or(0));
        let is_decimal = |cell: &str| cell.contains(',') && cell.replace(',', ".").parse::<f64>().is_ok();
        let has_decimal_commas = separator != b',' && rows.iter().flatten().any(is_decimal);
        let mut table = Self { path: path.into(), header: None, rows, has_decimal_commas };
        let width = table.rows.first().ok_or_else(|| Error::invalid(path, "it has no rows"))?.len();
        if let Some(row) = table.rows.iter().position(|row| row.len() != width) {
            return Err(table.error(
                row,
                format!("there are {} cells, but the first row has {width}", table.rows[row].len()),
            ));
        }
        // Whether the first cell of a column is a word that never comes again, and whether numbers follow it.
        let kinds = (0..width).filter(|&column| table.cell(0, column).is_some()).map(|column| {
            let (first, mut rest) =
                (&table.rows[0][column], (1..table.rows.len()).filter_map(|row| table.cell(row, column)));
            let is_name = !table.is_numeric(first) && rest.clone().all(|cell| cell != first);
            (is_name, is_name && rest.clone().next().is_some() && rest.all(|cell| table.is_numeric(cell)))
        });
        let kinds: Vec<_> = kinds.collect();
        if kinds.iter().all(|kind| kind.0) || kinds.iter().any(|kind| kind.1) || table.counts_columns() {
            table.header = Some(table.rows.remove(0).iter().map(String::from).collect());
        }
        if table.rows.is_empty() {
            Err(Error::invalid(path, "it has a header, but no rows"))
        } else {
            Ok(table)
        }
    }

    /// Whether the first row is `0, 1, 2, ...` up to its last cell, as pandas names the columns of an array.
    fn counts_columns(&self) -> bool {
        let names: Vec<&str> = self.rows[0].iter().skip_while(|name| name.is_empty()).collect();
        names.len() > 3 && (0..names.len() - 1).all(|column| names[column] == column.to_string())
    }

    /// The number of rows.
    pub fn num_rows(&self) -> usize {
        self.rows.len()
    }

    /// The number of columns.
    pub fn num_columns(&self) -> usize {
        self.rows[0].len()
    }

    /// A cell, unless it is empty or says that its value is missing.
    pub fn cell(&self, row: usize, column: usize) -> Option<&str> {
        Some(&self.rows[row][column])
            .filter(|cell| !MISSING.iter().any(|word| word.eq_ignore_ascii_case(cell)))
    }

    /// The number in a cell. In a table that has decimal commas, a point might part thousands, and makes none.
    pub fn number(&self, cell: &str) -> Option<f64> {
        if !self.has_decimal_commas {
            return cell.parse().ok();
        }
        cell.replace(',', ".").parse().ok().filter(|_| !cell.contains('.'))
    }

    /// Whether a cell is meant as a number, if only with separators of thousands or with a unit's sign.
    pub fn is_numeric(&self, cell: &str) -> bool {
        let digits =
            cell.trim_start_matches(['+', '-', '$', '€', '£']).trim_end_matches(['%', '$', '€', '£']);
        let is_part = |sign: char| sign.is_ascii_digit() || sign.is_whitespace() || ",.'".contains(sign);
        self.number(cell).is_some()
            || digits.contains(|sign: char| sign.is_ascii_digit()) && digits.chars().all(is_part)
    }

    /// An error at a row's line.
    pub fn error(&self, row: usize, message: impl Display) -> Error {
        at_line(&self.path, self.rows[row].position().map_or(0, |position| position.line() as usize), message)
    }
}
