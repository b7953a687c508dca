//! Exact inference on a forest: messages pass up to the roots, and labels or marginals back down.
//!
//! Up, `mᵢ(b) = smin over a of [βᵢ(a) + θ(a, b)]`, where the *belief* `βᵢ` is the node's cost plus its children's
//! messages. Down, `p(a, b) = exp(−βᵢ(a) − θ(a, b)) · p(b) / exp(−mᵢ(b))`. Sums are taken of scaled exponentials,
//! unless the tables' range would make those underflow; then all stays in logarithms.

use crfkit_core::minima::{cheapest, exp, least, soft_least, to_probabilities};
use crfkit_core::{Result, vectorized};

use super::tables::Tables;
use crate::crf::Coupling;
use crate::crf::forest::{Forest, Link};
use crate::crf::potentials::Potentials;
use crate::crf::statistics::Statistics;
use crate::numeric::rows::{combine, min_plus, with_stride};
use crate::numeric::{Vector, add_scaled, total, update};

/// A product of factors is safe from underflow while their ranges add up to less than this.
const SAFE_RANGE: f64 = 550.0;
/// The most links whose joint marginals are summed in one product of matrices.
const BATCH: usize = 64;

#[derive(Default)]
pub(crate) struct Passer {
    costs: Tables,
    factors: Tables,
    beliefs: Vector,
    messages: Vector,
    /// The probabilities that the last downward pass gave, laid out like the unary costs.
    pub marginals: Vector,
    joint: Vector,
    /// The temperature of the last upward pass, if it was in logarithms.
    temperature: Option<f64>,
}

#[inline(always)]
fn row(values: &[f64], node: u32, stride: usize) -> &[f64] {
    &values[node as usize * stride..][..stride]
}

#[inline(always)]
fn row_mut(values: &mut [f64], node: u32, stride: usize) -> &mut [f64] {
    &mut values[node as usize * stride..][..stride]
}

impl Passer {
    /// The best labelling, and its energy over the forest's edges.
    pub fn minimize(&mut self, forest: &Forest, potentials: Potentials<'_>) -> Result<(Vec<u32>, f64)> {
        self.costs.prepare(potentials, None, forest.links.iter().any(|link| link.is_flipped))?;
        self.beliefs.assign(potentials.unary)?;
        self.joint.resize(potentials.layout.stride)?;
        let (states, beliefs, scratch) = (potentials.layout.states, &mut *self.beliefs, &mut *self.joint);
        let mut labels = vec![0; potentials.num_nodes()];
        let energy = with_stride(
            potentials.layout.stride,
            #[inline(always)]
            |stride| {
                let scratch = &mut scratch[..stride];
                let (costs, kinds) = (&self.costs, potentials.kinds);
                for link in &forest.links {
                    let table = costs.get(kinds[link.edge as usize], link.is_flipped, states * stride);
                    min_plus(table, &row(beliefs, link.child, stride)[..states], scratch);
                    add_scaled(row_mut(beliefs, link.parent, stride), 1.0, scratch);
                }
                let mut energy = 0.0;
                for &root in &forest.roots {
                    labels[root as usize] = cheapest(row(beliefs, root, stride));
                    energy += row(beliefs, root, stride)[labels[root as usize] as usize];
                }
                for link in forest.links.iter().rev() {
                    let table = costs.get(kinds[link.edge as usize], link.is_flipped, states * stride);
                    let (parent, mut best) = (labels[link.parent as usize] as usize, (f64::INFINITY, 0));
                    for (state, (belief, row)) in
                        row(beliefs, link.child, stride).iter().zip(table.chunks_exact(stride)).enumerate()
                    {
                        let cost = belief + row[parent];
                        best = std::hint::select_unpredictable(cost < best.0, (cost, state), best);
                    }
                    labels[link.child as usize] = best.1 as u32;
                }
                energy
            },
        );
        Ok((labels, energy))
    }

    /// The upward pass: `−ln Σ exp(−βE) / β`, over the forest's edges.
    pub fn soft_minimum(&mut self, forest: &Forest, potentials: Potentials<'_>, beta: f64) -> Result<f64> {
        self.factors.prepare(potentials, Some(beta), true)?;
        self.beliefs.assign(potentials.unary)?;
        self.messages.resize(potentials.unary.len())?;
        let is_safe = beta * self.factors.range * (forest.most_children + 1) as f64 <= SAFE_RANGE;
        self.temperature = (!is_safe).then(|| beta.recip());
        if !is_safe {
            return Ok(self.soft_minimum_in_logs(forest, potentials, beta.recip()));
        }
        let (states, beliefs, messages) = (potentials.layout.states, &mut *self.beliefs, &mut *self.messages);
        Ok(with_stride(
            potentials.layout.stride,
            #[inline(always)]
            |stride| {
                let mut floors = 0.0;
                for costs in beliefs.chunks_exact_mut(stride) {
                    let floor = least(costs);
                    costs.iter_mut().for_each(|cost| *cost = beta * (floor - *cost));
                    floors += floor;
                }
                beliefs.iter_mut().for_each(|belief| *belief = exp(*belief));
                let mut scale = Product { logarithm: 0.0, rest: 1.0 };
                for link in &forest.links {
                    let (kind, belief) =
                        (potentials.kinds[link.edge as usize], row(beliefs, link.child, stride));
                    let (message, sum) = (row_mut(messages, link.child, stride), total(belief));
                    message.fill(0.0);
                    let table = self.factors.get(kind, link.is_flipped, states * stride);
                    combine(table, belief[..states].iter().copied().enumerate(), message);
                    let (parent, share) = (row_mut(beliefs, link.parent, stride), sum.recip());
                    update(parent, message, |belief, message| belief * (message * share));
                    scale.multiply(sum);
                    floors += self.factors.floors[kind as usize];
                }
                forest.roots.iter().for_each(|&root| scale.multiply(total(row(beliefs, root, stride))));
                floors - (scale.logarithm + scale.rest.ln()) / beta
            },
        ))
    }

    /// The downward pass, after an upward one: adds `amount` times the marginals.
    pub fn add_marginals(
        &mut self,
        forest: &Forest,
        potentials: Potentials<'_>,
        amount: f64,
        statistics: &mut Statistics,
    ) -> Result<()> {
        self.marginals.reset(potentials.unary.len(), 0.0)?;
        self.joint.resize(potentials.layout.stride)?;
        match self.temperature {
            Some(temperature) => self.descend_in_logs(forest, potentials, temperature, amount, statistics),
            None => self.descend(forest, potentials, amount, statistics),
        }
        vectorized(
            #[inline(always)]
            || add_scaled(&mut statistics.nodes, amount, &self.marginals),
        );
        Ok(())
    }

    fn descend(
        &mut self,
        forest: &Forest,
        potentials: Potentials<'_>,
        amount: f64,
        statistics: &mut Statistics,
    ) {
        let (layout, beliefs, factors) = (potentials.layout, &*self.beliefs, &self.factors);
        let (ratios, marginals, joint) = (&mut *self.messages, &mut *self.marginals, &mut *self.joint);
        let (states, kind) = (layout.states, |link: &Link| potentials.kinds[link.edge as usize]);
        with_stride(
            layout.stride,
            #[inline(always)]
            |stride| {
                for &root in &forest.roots {
                    let belief = row(beliefs, root, stride);
                    add_scaled(row_mut(marginals, root, stride), total(belief).recip(), belief);
                }
                for link in forest.links.iter().rev() {
                    let ratio = row_mut(ratios, link.child, stride);
                    update(ratio, row(marginals, link.parent, stride), |ratio, p| p / ratio);
                    let own = row_mut(marginals, link.child, stride);
                    let table = factors.get(kind(link), !link.is_flipped, states * stride);
                    combine(table, ratio[..states].iter().copied().enumerate(), own);
                    update(own, row(beliefs, link.child, stride), |p, belief| p * belief);
                }
                // The joint marginals of links of one kind add up to its table times Σ belief ⊗ ratio.
                let joint = &mut joint[..stride];
                for links in forest.links.chunk_by(|a, b| kind(a) == kind(b) && a.is_flipped == b.is_flipped)
                {
                    let (first, second) =
                        if links[0].is_flipped { (&*ratios, beliefs) } else { (beliefs, &*ratios) };
                    let (kind, table) =
                        (kind(&links[0]), factors.get(kind(&links[0]), false, states * stride));
                    let sums = &mut statistics.edges[kind as usize * layout.edge_stride..];
                    for links in links.chunks(BATCH) {
                        for (a, table) in table.chunks_exact(stride).enumerate() {
                            let children = links.iter().map(|link| link.child as usize);
                            joint.fill(0.0);
                            combine(second, children.map(|child| (child, first[child * stride + a])), joint);
                            update(joint, table, |p, factor| p * factor);
                            if layout.model.coupling == Coupling::Full {
                                add_scaled(&mut sums[a * stride..][..stride], amount, joint);
                                continue;
                            }
                            for (b, p) in joint[..states].iter().enumerate() {
                                let (column, factor) = layout.tie(a, b);
                                sums[column] += factor * amount * p;
                            }
                        }
                    }
                }
            },
        );
    }

    /// The cost of each state of a link's child, given its parent's.
    fn given(&self, potentials: Potentials<'_>, link: Link, parent: usize, costs: &mut Vec<f64>) {
        costs.clear();
        costs.extend(&row(&self.beliefs, link.child, potentials.layout.stride)[..potentials.layout.states]);
        potentials.add_link(link, parent, 1.0, costs);
    }

    fn soft_minimum_in_logs(&mut self, forest: &Forest, potentials: Potentials<'_>, temperature: f64) -> f64 {
        let (stride, mut costs) = (potentials.layout.stride, Vec::new());
        for &link in &forest.links {
            for parent in 0..potentials.layout.states {
                self.given(potentials, link, parent, &mut costs);
                row_mut(&mut self.beliefs, link.parent, stride)[parent] +=
                    soft_least(&mut costs, temperature);
            }
        }
        forest
            .roots
            .iter()
            .map(|&root| soft_least(&mut row(&self.beliefs, root, stride).to_vec(), temperature))
            .sum()
    }

    fn descend_in_logs(
        &mut self,
        forest: &Forest,
        potentials: Potentials<'_>,
        temperature: f64,
        amount: f64,
        statistics: &mut Statistics,
    ) {
        let (stride, mut given) = (potentials.layout.stride, Vec::new());
        for &root in &forest.roots {
            let own = row_mut(&mut self.marginals, root, stride);
            own.copy_from_slice(row(&self.beliefs, root, stride));
            to_probabilities(own, temperature);
        }
        for &link in forest.links.iter().rev() {
            for parent in 0..potentials.layout.states {
                let share = row(&self.marginals, link.parent, stride)[parent];
                if share > 0.0 {
                    self.given(potentials, link, parent, &mut given);
                    to_probabilities(&mut given, temperature);
                    add_scaled(row_mut(&mut self.marginals, link.child, stride), share, &given);
                    for (child, p) in given.iter().enumerate() {
                        statistics.add_link(potentials, link, child, parent, amount * share * p);
                    }
                }
            }
        }
    }
}

/// A product of many numbers, whose logarithm is taken only now and then.
struct Product {
    logarithm: f64,
    rest: f64,
}

impl Product {
    #[inline(always)]
    fn multiply(&mut self, factor: f64) {
        self.rest *= factor;
        if !(1e-50..1e50).contains(&self.rest) {
            self.logarithm += std::mem::replace(&mut self.rest, 1.0).ln();
        }
    }
}
