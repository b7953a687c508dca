//! Matrices of features, dense or sparse, and their products with matrices of weights.

use std::hash::{Hash, Hasher};

use crfkit_core::{Result, ensure, memory, vectorized};
use ndarray::ArrayView2;

use crate::MAX_WEIGHTS;
use crate::numeric::{Accumulator, rows, sum_of};

const RULE: &str = "a feature must be a number within ±3e38";

/// One row of features for each node or edge, in single precision.
#[derive(Clone, Debug, PartialEq)]
pub struct Features {
    rows: usize,
    columns: usize,
    /// Where each row starts in `indices` and `values`. Empty if the matrix is dense.
    starts: Vec<u32>,
    indices: Vec<u32>,
    values: Vec<f32>,
}

fn check_size(columns: usize, entries: usize) -> Result<()> {
    ensure!(columns <= MAX_WEIGHTS, "there are {columns} features, past the limit of {MAX_WEIGHTS}");
    ensure!(entries <= u32::MAX as usize, "there are {entries} feature values, past the limit of 2³² − 1");
    Ok(())
}

impl Features {
    /// Copies a matrix. One that is mostly zero is stored as sparse.
    pub fn dense<T: Copy + Into<f64>>(matrix: ArrayView2<'_, T>) -> Result<Self> {
        let (rows, columns) = matrix.dim();
        check_size(columns, matrix.len())?;
        let matrix = matrix.as_standard_layout();
        let all = matrix.as_slice().expect("the layout is standard");
        let single = |value: &T| (*value).into() as f32;
        let (count, is_valid) = vectorized(
            #[inline(always)]
            || {
                all.iter()
                    .map(single)
                    .fold((0, true), |(n, valid), x| (n + usize::from(x != 0.0), valid & x.is_finite()))
            },
        );
        for (index, value) in all.iter().enumerate().take_while(|_| !is_valid) {
            let (row, column) = (index / columns, index % columns);
            ensure!(single(value).is_finite(), "features[{row}, {column}] is {:e}; {RULE}", (*value).into());
        }
        if 2 * count >= all.len() {
            let mut values = memory::reserve(all.len())?;
            values.extend(all.iter().map(single));
            return Ok(Self { rows, columns, starts: Vec::new(), indices: Vec::new(), values });
        }
        // Every value is written, and the next overwrites it if it is zero.
        let (mut indices, mut values) = (memory::filled(count + 1, 0)?, memory::filled(count + 1, 0.0)?);
        let (mut starts, mut next) = (vec![0], 0);
        for row in all.chunks(columns) {
            for (column, value) in (0..).zip(row.iter().map(single)) {
                (indices[next], values[next]) = (column, value);
                next += usize::from(value != 0.0);
            }
            starts.push(next as u32);
        }
        Ok(Self { rows, columns, starts, indices, values })
    }

    /// Row `r` has the entries `starts[r]..starts[r + 1]` of `indices` and `values`. Repeated entries add up.
    pub fn sparse(columns: usize, starts: Vec<u32>, indices: Vec<u32>, values: Vec<f32>) -> Result<Self> {
        check_size(columns, indices.len())?;
        ensure!(
            starts.first() == Some(&0)
                && starts.is_sorted()
                && starts.last() == Some(&(indices.len() as u32))
                && indices.len() == values.len(),
            "the row starts of sparse features must rise from 0 to the number of entries"
        );
        let features = Self { rows: starts.len() - 1, columns, starts, indices, values };
        for row in 0..features.rows {
            for (column, value) in features.sparse_row(row) {
                ensure!(column < columns, "row {row} has feature {column}, but there are {columns}");
                ensure!(value.is_finite(), "features[{row}, {column}] is {value}; {RULE}");
            }
        }
        Ok(features)
    }

    /// The number of rows.
    pub fn num_rows(&self) -> usize {
        self.rows
    }

    /// The number of features in a row.
    pub fn num_columns(&self) -> usize {
        self.columns
    }

    /// These rows, which must exist, in this order.
    pub fn select(&self, rows: &[usize]) -> Self {
        let mut part =
            Self { rows: rows.len(), starts: Vec::new(), indices: Vec::new(), values: Vec::new(), ..*self };
        part.starts.extend(self.is_sparse().then_some(0));
        for &row in rows {
            let Some(&[start, end]) = self.starts.get(row..row + 2) else {
                part.values.extend(self.dense_row(row));
                continue;
            };
            part.indices.extend(&self.indices[start as usize..end as usize]);
            part.values.extend(&self.values[start as usize..end as usize]);
            part.starts.push(part.indices.len() as u32);
        }
        part
    }

    pub(crate) fn is_sparse(&self) -> bool {
        !self.starts.is_empty()
    }

    pub(crate) fn num_stored(&self) -> usize {
        self.values.len()
    }

    #[inline(always)]
    fn dense_row(&self, row: usize) -> &[f32] {
        &self.values[row * self.columns..][..self.columns]
    }

    #[inline(always)]
    pub(crate) fn sparse_row(&self, row: usize) -> impl Iterator<Item = (usize, f64)> + Clone {
        let range = self.starts[row] as usize..self.starts[row + 1] as usize;
        let entries = self.indices[range.clone()].iter().zip(&self.values[range]);
        entries.map(|(&column, &value)| (column as usize, f64::from(value)))
    }

    /// Calls `visit` with the row, the column and the value of each stored entry.
    pub(crate) fn for_each(&self, mut visit: impl FnMut(usize, usize, f64)) {
        (0..self.rows).for_each(|row| self.for_each_in(row, |column, value| visit(row, column, value)));
    }

    /// Calls `visit` with the column and the value of each entry stored in a row.
    #[inline]
    pub(crate) fn for_each_in(&self, row: usize, mut visit: impl FnMut(usize, f64)) {
        match self.starts.is_empty() {
            true => numbered(self.dense_row(row)).for_each(|(column, value)| visit(column, value)),
            false => self.sparse_row(row).for_each(|(column, value)| visit(column, value)),
        }
    }

    /// Adds this matrix times `weights` to `products`. The rows of both have this stride.
    pub(crate) fn project(&self, weights: &[f64], stride: usize, products: &mut [f64]) {
        vectorized(
            #[inline(always)]
            || {
                for (row, product) in products.chunks_exact_mut(stride).enumerate().take(self.rows) {
                    match (self.starts.is_empty(), stride) {
                        (true, 1) => {
                            product[0] += sum_of(self.dense_row(row), weights, |x, w| f64::from(x) * w)
                        }
                        (true, _) => rows::combine(weights, numbered(self.dense_row(row)), product),
                        (false, _) => rows::combine(weights, self.sparse_row(row), product),
                    }
                }
            },
        );
    }

    /// Adds this matrix, transposed, times `factors` to the matrix at `offset` in `sum`.
    pub(crate) fn scatter(&self, factors: &[f64], stride: usize, offset: usize, sum: &mut Accumulator) {
        vectorized(
            #[inline(always)]
            || {
                for (row, factors) in factors.chunks_exact(stride).enumerate().take(self.rows) {
                    match (self.starts.is_empty(), factors) {
                        (_, [0.0]) => {}
                        (true, &[factor]) => {
                            let sums = sum.span(offset, self.columns).iter_mut();
                            sums.zip(self.dense_row(row)).for_each(|(sum, &x)| *sum += factor * f64::from(x));
                        }
                        (true, _) => sum.spread(offset, numbered(self.dense_row(row)), factors),
                        (false, _) => sum.spread(offset, self.sparse_row(row), factors),
                    }
                }
            },
        );
    }
}

#[inline(always)]
fn numbered(row: &[f32]) -> impl Iterator<Item = (usize, f64)> + Clone {
    row.iter().map(|&value| f64::from(value)).enumerate()
}

impl Hash for Features {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (self.rows, self.columns, &self.starts, &self.indices).hash(state);
        self.values.iter().for_each(|value| value.to_bits().hash(state));
    }
}
