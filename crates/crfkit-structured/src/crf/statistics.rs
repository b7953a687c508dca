//! Weighted sums of labellings and marginals of one input, and their features `φ`.

use crfkit_core::{Result, vectorized};

use super::forest::Link;
use super::potentials::Potentials;
use super::{EdgeFeatures, Unary};
use crate::numeric::rows::stride;
use crate::numeric::{Accumulator, Vector, add_scaled, update};

#[derive(Default)]
pub(crate) struct Statistics {
    /// Laid out like [`Potentials::unary`].
    pub nodes: Vector,
    /// Laid out like [`Potentials::scores`].
    pub edges: Vector,
    factors: Vector,
}

impl Statistics {
    pub fn clear(&mut self, potentials: Potentials<'_>) -> Result<()> {
        self.nodes.reset(potentials.unary.len(), 0.0)?;
        self.edges.reset(potentials.scores.len(), 0.0)
    }

    #[inline(always)]
    pub fn add_pair(&mut self, potentials: Potentials<'_>, edge: usize, a: usize, b: usize, amount: f64) {
        let (column, factor) = potentials.layout.tie(a, b);
        self.edges[potentials.kinds[edge] as usize * potentials.layout.edge_stride + column] +=
            factor * amount;
    }

    /// Adds to an edge, given the states of a link's child and parent.
    #[inline(always)]
    pub fn add_link(
        &mut self,
        potentials: Potentials<'_>,
        link: Link,
        child: usize,
        parent: usize,
        amount: f64,
    ) {
        let [a, b] = if link.is_flipped { [parent, child] } else { [child, parent] };
        self.add_pair(potentials, link.edge as usize, a, b, amount);
    }

    pub fn add_labelling(&mut self, potentials: Potentials<'_>, states: &[u32], amount: f64) {
        self.add_labelling_on(potentials, states, 0..potentials.kinds.len(), amount);
    }

    /// Adds a labelling at all nodes and these edges.
    pub fn add_labelling_on(
        &mut self,
        potentials: Potentials<'_>,
        states: &[u32],
        edges: impl Iterator<Item = usize>,
        amount: f64,
    ) {
        for (row, &state) in self.nodes.chunks_exact_mut(potentials.layout.stride).zip(states) {
            row[state as usize] += amount;
        }
        for edge in edges {
            let [a, b] = potentials.input.graph.edges[edge].map(|node| states[node as usize] as usize);
            self.add_pair(potentials, edge, a, b, amount);
        }
    }

    /// Adds `amount` times one labelling less another. Where they agree, nothing changes even by rounding.
    pub fn add_difference(&mut self, potentials: Potentials<'_>, plus: &[u32], minus: &[u32], amount: f64) {
        for (row, (&plus, &minus)) in
            self.nodes.chunks_exact_mut(potentials.layout.stride).zip(plus.iter().zip(minus))
        {
            if plus != minus {
                row[plus as usize] += amount;
                row[minus as usize] -= amount;
            }
        }
        for (edge, ends) in potentials.input.graph.edges.iter().enumerate() {
            let [plus, minus] = [plus, minus].map(|states| ends.map(|node| states[node as usize] as usize));
            if plus != minus {
                self.add_pair(potentials, edge, plus[0], plus[1], amount);
                self.add_pair(potentials, edge, minus[0], minus[1], -amount);
            }
        }
    }

    pub fn scale(&mut self, factor: f64) {
        if factor != 1.0 {
            self.nodes.iter_mut().chain(&mut *self.edges).for_each(|amount| *amount *= factor);
        }
    }

    /// Adds `φ` to `sum`.
    pub fn scatter(&mut self, potentials: Potentials<'_>, sum: &mut Accumulator) -> Result<()> {
        let Potentials { layout, input, .. } = potentials;
        let (rows, width) = (input.nodes.num_rows(), stride(layout.columns));
        if layout.model.unary != Unary::PerLabel {
            self.factors.reset(rows * width, 0.0)?;
            let skipped = usize::from(layout.model.unary == Unary::Binary);
            let amounts = self.nodes.chunks_exact(layout.stride).flat_map(|row| &row[skipped..layout.states]);
            let factors = self.factors.chunks_exact_mut(width).flat_map(|row| &mut row[..layout.columns]);
            factors.zip(amounts).for_each(|(factor, amount)| *factor = *amount);
        }
        let factors: &[f64] = if layout.model.unary == Unary::PerLabel { &self.nodes } else { &self.factors };
        match &layout.support {
            Some(support) => support.scatter(&input.nodes, factors, sum),
            None => input.nodes.scatter(factors, width, 0, sum),
        }
        for row in
            self.edges.chunks_exact_mut(layout.edge_stride).take_while(|_| !layout.edge_mask.is_empty())
        {
            update(row, &layout.edge_mask, |amount, mask| amount * mask);
        }
        vectorized(
            #[inline(always)]
            || {
                for (feature, rows) in layout.constants(rows) {
                    let sums = sum.span(feature * width, width);
                    factors[rows.start * width..rows.end * width]
                        .chunks_exact(width)
                        .for_each(|row| add_scaled(sums, 1.0, row));
                }
                match &input.edges {
                    _ if potentials.kinds.is_empty() => {}
                    EdgeFeatures::Given(features) => {
                        features.scatter(&self.edges, layout.edge_stride, layout.edge_start, sum)
                    }
                    _ => sum
                        .add_dense(layout.edge_start, &self.edges[..input.num_kinds() * layout.edge_stride]),
                }
            },
        );
        Ok(())
    }
}
