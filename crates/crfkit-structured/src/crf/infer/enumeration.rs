//! Exact inference on any small graph, from the energy of every labelling.
//!
//! Node 0 changes fastest in the table. Adding a node multiplies the table's length by the number of states, so
//! all the work is a small multiple of the final length, however many edges there are.

use crfkit_core::minima::{cheapest, exponentiate};
use crfkit_core::{Result, vectorized};

use crate::crf::potentials::Potentials;
use crate::crf::statistics::Statistics;
use crate::numeric::{Vector, add_scaled, total};

/// The most labellings for a minimum, which other solvers can find too, and for marginals.
pub(crate) const MAX_SEARCHED: usize = 1 << 16;
pub(crate) const MAX_SUMMED: usize = 1 << 22;

/// The number of labellings, saturating.
pub(crate) fn count_labellings(nodes: usize, states: usize) -> usize {
    states.saturating_pow(nodes.min(64) as u32)
}

#[derive(Default)]
pub(crate) struct Enumeration {
    /// The energies, or what is proportional to their probabilities.
    pub table: Vector,
    field: Vector,
    /// A number for each state of each earlier node.
    earlier: Vec<f64>,
    sum: f64,
}

/// Turns the first `len` entries into `steps.len()` copies of them, each raised by its step.
#[inline(always)]
fn repeat(values: &mut [f64], len: usize, steps: &[f64]) {
    let (first, copies) = values.split_at_mut(len);
    for (state, step) in steps[1..].iter().enumerate() {
        copies[state * len..][..len].iter_mut().zip(&*first).for_each(|(copy, value)| *copy = value + step);
    }
    first.iter_mut().for_each(|value| *value += steps[0]);
}

/// The reverse of [`repeat`]: adds the copies to the first, and notes the sum of each.
#[inline(always)]
fn fold(values: &mut [f64], len: usize, sums: &mut [f64]) {
    let (first, copies) = values.split_at_mut(len);
    sums[0] = total(first);
    for (state, sum) in sums[1..].iter_mut().enumerate() {
        *sum = total(&copies[state * len..][..len]);
        add_scaled(first, 1.0, &copies[state * len..][..len]);
    }
}

impl Enumeration {
    /// Fills the table with the energies.
    pub fn fill(&mut self, potentials: Potentials<'_>) -> Result<()> {
        let (nodes, states) = (potentials.num_nodes(), potentials.layout.states);
        self.table.resize(count_labellings(nodes, states))?;
        self.field.resize(self.table.len() / states + 1)?;
        let (table, field, earlier) = (&mut *self.table, &mut *self.field, &mut self.earlier);
        vectorized(
            #[inline(always)]
            || {
                table[0] = 0.0;
                for node in 0..nodes {
                    let len = count_labellings(node, states);
                    repeat(table, len, potentials.node(node));
                    for state in 0..states {
                        earlier.clear();
                        earlier.resize(node * states, 0.0);
                        for link in potentials.links(node).filter(|link| link.parent < link.child) {
                            let costs =
                                earlier[link.parent as usize * states..][..states].iter_mut().enumerate();
                            costs.for_each(|(other, cost)| *cost += potentials.link(link, state, other));
                        }
                        let mut filled = 1;
                        field[0] = 0.0;
                        for steps in earlier.chunks_exact(states) {
                            repeat(field, filled, steps);
                            filled *= states;
                        }
                        add_scaled(&mut table[state * len..][..len], 1.0, field);
                    }
                }
            },
        );
        Ok(())
    }

    /// The labelling of the table's least entry, and that entry.
    pub fn best(&self, potentials: Potentials<'_>) -> (Vec<u32>, f64) {
        let mut index = vectorized(
            #[inline(always)]
            || cheapest(&self.table),
        );
        let (energy, states) = (self.table[index as usize], potentials.layout.states as u32);
        let next = |_| {
            let state = index % states;
            index /= states;
            state
        };
        ((0..potentials.num_nodes()).map(next).collect(), energy)
    }

    /// `−ln Σ exp(−βE) / β`.
    pub fn soft_minimum(&mut self, potentials: Potentials<'_>, beta: f64) -> Result<f64> {
        self.fill(potentials)?;
        let (least, sum) = vectorized(
            #[inline(always)]
            || exponentiate(&mut self.table, beta.recip()),
        );
        self.sum = sum;
        Ok(least - sum.ln() / beta)
    }

    /// After [`Enumeration::soft_minimum`], adds `amount` times the marginals.
    pub fn add_marginals(&mut self, potentials: Potentials<'_>, amount: f64, statistics: &mut Statistics) {
        let (states, stride, amount) =
            (potentials.layout.states, potentials.layout.stride, amount / self.sum);
        let (table, field, earlier) = (&mut *self.table, &mut *self.field, &mut self.earlier);
        vectorized(
            #[inline(always)]
            || {
                for node in (0..potentials.num_nodes()).rev() {
                    let len = count_labellings(node, states);
                    earlier.resize((node + 1) * states, 0.0);
                    for state in 0..states {
                        field[..len].copy_from_slice(&table[state * len..][..len]);
                        let mut left = len;
                        for sums in earlier[..node * states].chunks_exact_mut(states).rev() {
                            left /= states;
                            fold(field, left, sums);
                        }
                        for link in potentials.links(node).filter(|link| link.parent < link.child) {
                            for (other, p) in
                                earlier[link.parent as usize * states..][..states].iter().enumerate()
                            {
                                statistics.add_link(potentials, link, state, other, amount * p);
                            }
                        }
                    }
                    fold(table, len, &mut earlier[..states]);
                    add_scaled(&mut statistics.nodes[node * stride..][..states], amount, earlier);
                }
            },
        );
    }
}
