//! Weights for only those pairs of a feature and a state that occur in the examples.
//!
//! The leading features, while they have many states each, keep whole rows in which the other weights stay zero.
//! That is much quicker, so callers number frequent features first. The weights of the rest follow, packed.

use crfkit_core::{Result, ensure};

use super::{Example, Features, UNLABELLED};
use crate::numeric::rows::{combine, stride, with_stride};
use crate::numeric::{Accumulator, add_scaled};

/// The leading rows are kept whole while one in this many of their places has a weight.
const LEAST_FILL: usize = 6;

/// For each pattern of four bits, those bits as numbers.
static MASKS: [[f64; 4]; 16] = {
    let (mut masks, mut index) = ([[0.0; 4]; 16], 0);
    while index < 64 {
        masks[index / 4][index % 4] = ((index / 4) >> (index % 4) & 1) as f64;
        index += 1;
    }
    masks
};

/// Which entries of a matrix exist.
#[derive(Clone, Debug, PartialEq)]
pub struct Pattern {
    /// Row `r` has the entries `starts[r]..starts[r + 1]`.
    pub starts: Vec<u32>,
    /// The column of each entry, rising within a row.
    pub columns: Vec<u32>,
}

impl Pattern {
    /// The pairs that occur at labelled nodes, and the `known` ones.
    pub(crate) fn seen(
        examples: &[Example],
        [features, states]: [usize; 2],
        known: impl Iterator<Item = (usize, usize)>,
    ) -> Result<Self> {
        let pack = |row: usize, column: usize| (row as u64) << 32 | column as u64;
        let mut pairs: rustc_hash::FxHashSet<u64> = known.map(|(row, column)| pack(row, column)).collect();
        for Example { input, truth, .. } in examples {
            for (node, &label) in truth.iter().enumerate().filter(|&(_, &label)| label != UNLABELLED) {
                let columns = label as usize * states..(label as usize + 1) * states;
                input.nodes.for_each_in(node, |row, _| {
                    pairs.extend(columns.clone().map(|column| pack(row, column)))
                });
            }
        }
        ensure!(
            pairs.len() <= crate::MAX_WEIGHTS / LEAST_FILL,
            "the model needs {} weights, too many",
            pairs.len()
        );
        let mut pairs: Vec<u64> = pairs.into_iter().collect();
        pairs.sort_unstable();
        let mut starts = vec![0; features + 1];
        pairs.iter().for_each(|pair| starts[(pair >> 32) as usize + 1] += 1);
        (1..=features).for_each(|row| starts[row] += starts[row - 1]);
        Ok(Self { starts, columns: pairs.into_iter().map(|pair| pair as u32).collect() })
    }

    #[inline(always)]
    pub(crate) fn row(&self, row: usize) -> &[u32] {
        &self.columns[self.starts[row] as usize..self.starts[row + 1] as usize]
    }
}

#[derive(Debug, PartialEq)]
pub(crate) struct Support {
    pub pattern: Pattern,
    stride: usize,
    /// The number of whole rows.
    whole: usize,
    /// Four bits for each four places of the whole rows.
    masks: Vec<u8>,
    /// The place of a packed weight, less the number of its entry.
    offset: usize,
}

impl Support {
    pub fn new(pattern: Pattern, states: usize) -> Result<Self> {
        let Pattern { starts, columns } = &pattern;
        let is_valid =
            |row: &[u32]| row.is_sorted_by(|a, b| a < b) && row.iter().all(|&k| (k as usize) < states);
        ensure!(
            starts.first() == Some(&0)
                && starts.is_sorted()
                && starts.last().map(|&end| end as usize) == Some(columns.len())
                && (1..starts.len()).all(|row| is_valid(pattern.row(row - 1))),
            "the pattern of the weights is damaged"
        );
        let stride = stride(states);
        let fits = |&rows: &usize| {
            stride >= 4 && starts[rows] as usize * LEAST_FILL.min(stride / 2) >= rows * stride
        };
        let whole = (0..starts.len()).rfind(fits).unwrap_or(0);
        let mut masks = vec![0; whole * stride / 4];
        for row in 0..whole {
            pattern
                .row(row)
                .iter()
                .map(|&k| row * stride + k as usize)
                .for_each(|at| masks[at / 4] |= 1 << (at % 4));
        }
        Ok(Self { offset: whole * stride - starts[whole] as usize, pattern, stride, whole, masks })
    }

    /// The places that its weights take.
    pub fn len(&self) -> usize {
        self.offset + self.pattern.columns.len()
    }

    /// The place of a row's entry, given its number in the row.
    #[inline(always)]
    pub fn place(&self, row: usize, entry: usize) -> usize {
        match row < self.whole {
            true => row * self.stride + self.pattern.row(row)[entry] as usize,
            false => self.offset + self.pattern.starts[row] as usize + entry,
        }
    }

    /// As [`Features::project`].
    pub fn project(&self, features: &Features, weights: &[f64], products: &mut [f64]) {
        with_stride(
            self.stride,
            #[inline(always)]
            |stride| {
                for (node, product) in products.chunks_exact_mut(stride).enumerate() {
                    let leading = features.sparse_row(node).take_while(|&(row, _)| row < self.whole);
                    combine(weights, leading.clone(), product);
                    for (row, value) in features.sparse_row(node).skip(leading.count()) {
                        if row < self.whole {
                            add_scaled(product, value, &weights[row * stride..][..stride]);
                            continue;
                        }
                        let pairs = self.pattern.row(row).iter().zip(&weights[self.place(row, 0)..]);
                        pairs.for_each(|(&state, weight)| product[state as usize] += value * weight);
                    }
                }
            },
        );
    }

    /// As [`Features::scatter`].
    pub fn scatter(&self, features: &Features, factors: &[f64], sum: &mut Accumulator) {
        with_stride(
            self.stride,
            #[inline(always)]
            |stride| {
                let nodes = factors.chunks_exact(stride).enumerate();
                for (node, factors) in
                    nodes.filter(|(_, factors)| factors.iter().any(|&factor| factor != 0.0))
                {
                    for (row, value) in features.sparse_row(node) {
                        if row >= self.whole {
                            let states = self.pattern.row(row);
                            let sums = sum.span(self.place(row, 0), states.len()).iter_mut().zip(states);
                            sums.for_each(|(sum, &state)| *sum += value * factors[state as usize]);
                            continue;
                        }
                        let sums = sum.span(row * stride, stride).as_chunks_mut::<4>().0;
                        let masks = &self.masks[row * (stride / 4)..][..stride / 4];
                        for ((sums, &factors), mask) in
                            sums.iter_mut().zip(factors.as_chunks::<4>().0).zip(masks)
                        {
                            let (mut lanes, mask) = (*sums, MASKS[usize::from(mask & 15)]);
                            for lane in 0..4 {
                                lanes[lane] += value * factors[lane] * mask[lane];
                            }
                            *sums = lanes;
                        }
                    }
                }
            },
        );
    }
}
