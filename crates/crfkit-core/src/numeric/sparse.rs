//! A sparse matrix stored by rows.

use crate::flow::check_size;
use crate::{Result, ensure};

/// A matrix in compressed sparse row form. Entries that share a position add up.
#[derive(Clone, Debug, PartialEq)]
pub struct SparseMatrix {
    num_columns: usize,
    starts: Vec<usize>,
    columns: Vec<u32>,
    values: Vec<f64>,
}

impl SparseMatrix {
    /// Row `r` holds the entries `starts[r]..starts[r + 1]` of `columns` and `values`.
    pub fn new(num_columns: usize, starts: Vec<usize>, columns: Vec<u32>, values: Vec<f64>) -> Result<Self> {
        check_size(num_columns, columns.len())?;
        ensure!(
            starts.first() == Some(&0)
                && starts.is_sorted()
                && starts.last() == Some(&columns.len())
                && columns.len() == values.len(),
            "the row starts of a sparse matrix must rise from 0 to its number of entries"
        );
        let matrix = Self { num_columns, starts, columns, values };
        for row in 0..matrix.num_rows() {
            for (column, value) in matrix.row(row) {
                ensure!(
                    column < num_columns,
                    "row {row} of Q has column {column}, but Q has {num_columns} columns"
                );
                ensure!(value.is_finite(), "Q[{row}, {column}] is {value}; entries must be finite");
            }
        }
        Ok(matrix)
    }

    /// A matrix with no rows yet.
    pub(crate) fn empty(num_columns: usize) -> Self {
        Self { num_columns, starts: vec![0], columns: Vec::new(), values: Vec::new() }
    }

    pub(crate) fn push_row(&mut self, entries: impl IntoIterator<Item = (usize, f64)>) {
        for (column, value) in entries {
            self.columns.push(column as u32);
            self.values.push(value);
        }
        self.starts.push(self.columns.len());
    }

    /// The number of rows.
    pub fn num_rows(&self) -> usize {
        self.starts.len() - 1
    }

    /// The number of columns.
    pub fn num_columns(&self) -> usize {
        self.num_columns
    }

    /// The columns and values of one row.
    #[inline]
    pub fn row(&self, row: usize) -> impl Iterator<Item = (usize, f64)> + Clone + '_ {
        let range = self.starts[row]..self.starts[row + 1];
        self.columns[range.clone()]
            .iter()
            .zip(&self.values[range])
            .map(|(&column, &value)| (column as usize, value))
    }

    /// The largest absolute entry of one row.
    pub(crate) fn row_weight(&self, row: usize) -> f64 {
        self.row(row).fold(0.0, |largest, (_, value)| largest.max(value.abs()))
    }

    pub(crate) fn scale_row(&mut self, row: usize, factor: f64) {
        self.values[self.starts[row]..self.starts[row + 1]].iter_mut().for_each(|value| *value *= factor);
    }

    /// Adds `factor` times one row to a vector.
    #[inline]
    pub(crate) fn add_row(&self, row: usize, factor: f64, vector: &mut [f64]) {
        self.row(row).for_each(|(column, value)| vector[column] += factor * value);
    }

    /// One row times a vector.
    #[inline]
    pub fn row_dot(&self, row: usize, vector: &[f64]) -> f64 {
        self.row(row).map(|(column, value)| value * vector[column]).sum()
    }
}
