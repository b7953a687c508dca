//! Sparse products that use vector instructions wherever a matrix repeats a stencil.
//!
//! A filter slid over an image puts runs of equal entries along diagonals. Each run is stored once, and its
//! share of a product is a scaled copy of a slice. The entries outside any run are kept in a list.

/// The rows of one [`Band`]. Their part of a product stays in the first-level cache.
pub(crate) const BAND: usize = 1024;
/// Shorter runs are quicker entry by entry.
const MIN_RUN: u32 = 6;

/// `value` at `(row + k, column + k)` for each `k < len`.
#[derive(Clone, Copy)]
struct Run {
    row: u32,
    column: u32,
    len: u32,
    value: f64,
}

/// Up to [`BAND`] consecutive rows of a matrix, numbered from 0.
#[derive(Default)]
pub(crate) struct Band {
    runs: Vec<Run>,
    singles: Vec<(u32, u32, f64)>,
}

impl Band {
    /// Finds the runs among `rows`. Entries that differ only by rounding count as equal.
    pub fn new(rows: impl Iterator<Item = impl Iterator<Item = (usize, f64)>>) -> Self {
        let (mut band, mut open) = (Self::default(), Vec::<Run>::new());
        for (row, entries) in rows.enumerate() {
            for (tap, (column, value)) in entries.enumerate() {
                let fresh = Run { row: row as u32, column: column as u32, len: 1, value };
                match open.get_mut(tap) {
                    Some(run)
                        if (run.row + run.len, run.column + run.len) == (fresh.row, fresh.column)
                            && (run.value - value).abs() <= 4.0 * f64::EPSILON * value.abs() =>
                    {
                        run.len += 1;
                    }
                    Some(run) => band.close(std::mem::replace(run, fresh)),
                    None => open.push(fresh),
                }
            }
        }
        open.into_iter().for_each(|run| band.close(run));
        band
    }

    fn close(&mut self, run: Run) {
        if run.len >= MIN_RUN {
            self.runs.push(run);
        } else {
            self.singles.extend((0..run.len).map(|k| (run.row + k, run.column + k, run.value)));
        }
    }

    /// The bands of the transpose of a matrix that has `num_columns` columns.
    pub fn transpose(bands: &[Self], num_columns: usize) -> Vec<Self> {
        let mut transposed: Vec<Self> = (0..num_columns.div_ceil(BAND)).map(|_| Self::default()).collect();
        for (index, band) in bands.iter().enumerate() {
            let singles = band.singles.iter().map(|&(row, column, value)| Run { row, column, len: 1, value });
            for Run { row, mut column, mut len, value } in band.runs.iter().copied().chain(singles) {
                let mut row = row + (index * BAND) as u32;
                while len > 0 {
                    let local = column % BAND as u32;
                    let part = len.min(BAND as u32 - local);
                    transposed[column as usize / BAND].close(Run {
                        row: local,
                        column: row,
                        len: part,
                        value,
                    });
                    (row, column, len) = (row + part, column + part, len - part);
                }
            }
        }
        transposed
    }

    /// Adds these rows times `vector` to `product`.
    #[inline(always)]
    pub fn add_product(&self, vector: &[f64], product: &mut [f64; BAND]) {
        for &Run { row, column, len, value } in &self.runs {
            let sums = &mut product[row as usize..][..len as usize];
            for (sum, x) in sums.iter_mut().zip(&vector[column as usize..][..len as usize]) {
                *sum += value * x;
            }
        }
        for &(row, column, value) in &self.singles {
            product[row as usize] += value * vector[column as usize];
        }
    }
}
