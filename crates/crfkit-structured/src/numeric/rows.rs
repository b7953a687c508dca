//! Loops over the rows of a matrix that keep one row in vector registers.
//!
//! Rows are padded to a [`stride`], and every function here takes the stride from the length of its one row.

use crfkit_core::minima::{LANES, lesser};
use crfkit_core::vectorized;

/// The length to which a row is padded.
pub(crate) fn stride(columns: usize) -> usize {
    if columns < LANES { columns.next_power_of_two() } else { columns.next_multiple_of(LANES) }
}

/// Runs `work` with vector instructions, compiled once for each common stride.
#[inline(always)]
pub(crate) fn with_stride<R>(stride: usize, work: impl FnOnce(usize) -> R) -> R {
    vectorized(
        #[inline(always)]
        || match stride {
            2 => work(2),
            4 => work(4),
            8 => work(8),
            16 => work(16),
            24 => work(24),
            32 => work(32),
            _ => work(stride),
        },
    )
}

/// Calls `$function::<WIDTH>(start, ...)` on parts that cover a row.
macro_rules! in_parts {
    ($stride:expr, $function:ident($($argument:expr),*)) => {
        match $stride {
            1 => $function::<1>(0, $($argument),*),
            2 => $function::<2>(0, $($argument),*),
            4 => $function::<4>(0, $($argument),*),
            stride => {
                for part in 0..stride / 32 {
                    $function::<32>(32 * part, $($argument),*);
                }
                match stride % 32 {
                    8 => $function::<8>(stride - 8, $($argument),*),
                    16 => $function::<16>(stride - 16, $($argument),*),
                    24 => $function::<24>(stride - 24, $($argument),*),
                    _ => {}
                }
            }
        }
    };
}

#[inline(always)]
fn fold_part<const WIDTH: usize>(
    start: usize,
    matrix: &[f64],
    entries: impl Iterator<Item = (usize, f64)>,
    result: &mut [f64],
    update: impl Fn(f64, f64, f64) -> f64,
) {
    let stride = result.len();
    let part: &mut [f64; WIDTH] = result[start..].first_chunk_mut().expect("the part is in the row");
    let mut lanes = *part;
    for (row, value) in entries {
        let row = &matrix[row * stride + start..][..WIDTH];
        for lane in 0..WIDTH {
            lanes[lane] = update(lanes[lane], value, row[lane]);
        }
    }
    *part = lanes;
}

/// `result += Σ value · matrix[row]` over the entries `(row, value)`.
#[inline(always)]
pub(crate) fn combine(
    matrix: &[f64],
    entries: impl Iterator<Item = (usize, f64)> + Clone,
    result: &mut [f64],
) {
    in_parts!(
        result.len(),
        fold_part(matrix, entries.clone(), result, |sum, value, cell| sum + value * cell)
    );
}

/// `result = min over rows of (costs[row] + matrix[row])`.
#[inline(always)]
pub(crate) fn min_plus(matrix: &[f64], costs: &[f64], result: &mut [f64]) {
    result.fill(f64::INFINITY);
    let entries = costs.iter().copied().enumerate();
    in_parts!(
        result.len(),
        fold_part(matrix, entries.clone(), result, |least, cost, cell| lesser(least, cost + cell))
    );
}

#[inline(always)]
pub(crate) fn spread_part<const WIDTH: usize>(
    start: usize,
    matrix: &mut [f64],
    entries: impl Iterator<Item = (usize, f64)>,
    source: &[f64],
) {
    let lanes: [f64; WIDTH] = *source[start..].first_chunk().expect("the part is in the row");
    for (row, value) in entries {
        let row = &mut matrix[row * source.len() + start..][..WIDTH];
        for lane in 0..WIDTH {
            row[lane] += value * lanes[lane];
        }
    }
}

/// `matrix[row] += value · source` for each entry `(row, value)`.
#[inline(always)]
pub(crate) fn spread(
    matrix: &mut [f64],
    entries: impl Iterator<Item = (usize, f64)> + Clone,
    source: &[f64],
) {
    in_parts!(source.len(), spread_part(matrix, entries.clone(), source));
}
