//! The table of each kind of edge, in the forms that messages need. They are kept while the costs stay the same.

use crfkit_core::minima::{exp, least};
use crfkit_core::{Result, vectorized};

use crate::crf::Coupling;
use crate::crf::potentials::Potentials;
use crate::numeric::Vector;

#[derive(Default)]
pub(super) struct Tables {
    /// What the tables were made from.
    scores: Vector,
    beta: Option<f64>,
    /// Rows for the states of the first end, and then the transpose. Each is empty until it is asked for.
    values: [Vector; 2],
    /// The least cost of each kind.
    pub floors: Vec<f64>,
    /// The greatest range of costs in a table.
    pub range: f64,
}

impl Tables {
    /// Makes the costs, or with a `beta` the factors `exp(−β (cost − floor))`.
    pub fn prepare(&mut self, potentials: Potentials<'_>, beta: Option<f64>, transposed: bool) -> Result<()> {
        let (layout, kinds) = (potentials.layout, potentials.num_kinds());
        let (states, stride, size) = (layout.states, layout.stride, layout.states * layout.stride);
        let is_same = vectorized(
            #[inline(always)]
            || self.scores.iter().zip(potentials.scores).fold(true, |is_same, (a, b)| is_same & (a == b)),
        );
        if !is_same || self.scores.len() != potentials.scores.len() || self.beta != beta {
            self.scores.assign(potentials.scores)?;
            self.beta = beta;
            self.values[1].resize(0)?;
            self.values[0].resize(kinds * size)?;
            let (values, floors) = (&mut *self.values[0], &mut self.floors);
            self.range = vectorized(
                #[inline(always)]
                || {
                    floors.clear();
                    for (kind, table) in values.chunks_exact_mut(size).enumerate() {
                        if layout.model.coupling == Coupling::Full {
                            let scores = &potentials.scores[kind * layout.edge_stride..];
                            table.iter_mut().zip(scores).for_each(|(cost, score)| *cost = -score);
                        } else {
                            for (a, row) in table.chunks_exact_mut(stride).enumerate() {
                                let cost =
                                    |b: usize| if b < states { potentials.of_kind(kind, a, b) } else { 0.0 };
                                row.iter_mut().enumerate().for_each(|(b, cell)| *cell = cost(b));
                            }
                        }
                        // The padding is zero, so it can only widen the range.
                        if beta.is_some() {
                            let floor = least(table);
                            table.iter_mut().for_each(|cost| *cost = floor - *cost);
                            floors.push(floor);
                        }
                    }
                    let Some(beta) = beta else { return 0.0 };
                    let range = -least(values).min(0.0);
                    values.iter_mut().for_each(|value| *value = exp(beta * *value));
                    range
                },
            );
        }
        if transposed && self.values[1].is_empty() {
            let [tables, transposes] = &mut self.values;
            transposes.reset(kinds * size, f64::from(beta.is_some()))?;
            for (table, transpose) in tables.chunks_exact(size).zip(transposes.chunks_exact_mut(size)) {
                for (a, row) in table.chunks_exact(stride).enumerate() {
                    row[..states]
                        .iter()
                        .enumerate()
                        .for_each(|(b, &value)| transpose[b * stride + a] = value);
                }
            }
        }
        Ok(())
    }

    /// The table of a kind, of `size` entries. Its rows are the states of the second end if it is flipped.
    #[inline(always)]
    pub fn get(&self, kind: u32, is_flipped: bool, size: usize) -> &[f64] {
        &self.values[usize::from(is_flipped)][kind as usize * size..][..size]
    }
}
