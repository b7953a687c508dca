//! Multi-head self-attention.

use crfkit_core::vectorized;
use faer::Accum;
use rayon::prelude::*;

use crate::kernels::softmax_numerators;
use crate::linear::{Panels, columns, columns_mut};

struct Head {
    /// A row for each token.
    keys: Panels,
    /// A column for each token.
    values: Panels,
}

/// The keys and values of all the tokens of a picture.
pub(crate) struct Attention {
    heads: Vec<Head>,
    width: usize,
    count: usize,
}

impl Attention {
    /// `projected` holds each token's query, key and value, of `width` numbers each.
    pub fn new(projected: &[f32], width: usize, heads: usize) -> Self {
        let projected = columns(projected, 3 * width);
        let depth = width / heads;
        let head = |h| Head {
            keys: Panels::new(projected.subrows(width + h * depth, depth).transpose()),
            values: Panels::new(projected.subrows(2 * width + h * depth, depth)),
        };
        Self { heads: (0..heads).into_par_iter().map(head).collect(), width, count: projected.ncols() }
    }

    /// The mixture of values for each query in a block of the projected tokens.
    pub fn attend(&self, projected: &[f32]) -> Vec<f32> {
        let queries = columns(projected, 3 * self.width);
        let depth = self.width / self.heads.len();
        let scale = (depth as f32).sqrt().recip();
        let mut mixed = vec![0.0; self.width * queries.ncols()];
        let mut scores = vec![0.0; self.count * queries.ncols()];
        let mut totals = vec![0.0; queries.ncols()];
        for (h, Head { keys, values }) in self.heads.iter().enumerate() {
            let first = h * depth;
            keys.multiply(
                queries.subrows(first, depth),
                scale,
                Accum::Replace,
                columns_mut(&mut scores, self.count),
            );
            vectorized(
                #[inline(always)]
                || {
                    for (scores, total) in scores.chunks_exact_mut(self.count).zip(&mut totals) {
                        *total = softmax_numerators(scores);
                    }
                },
            );
            let output = columns_mut(&mut mixed, self.width).subrows_mut(first, depth);
            values.multiply(columns(&scores, self.count), 1.0, Accum::Replace, output);
            // The softmax's division is cheaper here, on the few mixed numbers, than on the scores.
            for (token, total) in mixed.chunks_exact_mut(self.width).zip(&totals) {
                token[first..][..depth].iter_mut().for_each(|x| *x /= total);
            }
        }
        mixed
    }
}
