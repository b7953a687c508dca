//! The costs that weights give to one input.

use crfkit_core::{Result, vectorized};

use super::forest::Link;
use super::layout::Layout;
use super::{EdgeFeatures, Input, UNLABELLED, Unary};
use crate::numeric::rows::stride;
use crate::numeric::{Vector, add_scaled};

/// Buffers that are filled anew for each input.
#[derive(Default)]
pub(crate) struct Buffers {
    unary: Vector,
    scores: Vector,
    kinds: Vec<u32>,
    products: Vector,
}

#[derive(Clone, Copy)]
pub(crate) struct Potentials<'a> {
    pub layout: &'a Layout,
    pub input: &'a Input,
    /// A row of costs for each node. The padding is infinite.
    pub unary: &'a [f64],
    /// For each kind of edge, its features times the edges' weights.
    pub scores: &'a [f64],
    /// The kind of each edge.
    pub kinds: &'a [u32],
}

impl Buffers {
    /// Nodes whose entry in `truth` is unlabelled are left out: they can take only state 0, and their edges get a
    /// kind that has no features.
    pub fn fill(&mut self, layout: &Layout, input: &Input, weights: &[f64], truth: &[u32]) -> Result<()> {
        let (rows, width) = (input.nodes.num_rows(), stride(layout.columns));
        self.products.reset(rows * width, 0.0)?;
        self.unary.resize(input.graph.nodes * layout.stride)?;
        match &layout.support {
            Some(support) => support.project(&input.nodes, weights, &mut self.products),
            None => input.nodes.project(weights, width, &mut self.products),
        }
        let (products, unary, states) = (&mut *self.products, &mut *self.unary, layout.states);
        vectorized(
            #[inline(always)]
            || {
                for (feature, rows) in layout.constants(rows) {
                    for row in products[rows.start * width..rows.end * width].chunks_exact_mut(width) {
                        add_scaled(row, 1.0, &weights[feature * width..][..width]);
                    }
                }
                match layout.model.unary {
                    Unary::PerLabel => {
                        unary.iter_mut().zip(&*products).for_each(|(cost, score)| *cost = -score)
                    }
                    Unary::Binary => {
                        let scores = products.chunks_exact(width).flat_map(|row| &row[..layout.columns]);
                        unary
                            .as_chunks_mut()
                            .0
                            .iter_mut()
                            .zip(scores)
                            .for_each(|(costs, s)| *costs = [0.0, -s]);
                    }
                    Unary::Shared => {
                        for (costs, scores) in
                            unary.chunks_exact_mut(layout.stride).zip(products.chunks(states))
                        {
                            costs.iter_mut().zip(scores).for_each(|(cost, score)| *cost = -score);
                        }
                    }
                }
                for state in states..layout.stride {
                    unary.chunks_exact_mut(layout.stride).for_each(|costs| costs[state] = f64::INFINITY);
                }
            },
        );

        input.kinds(&mut self.kinds);
        let kinds = if self.kinds.is_empty() { 0 } else { input.num_kinds() };
        let (has_ignored, len) = (kinds > 0 && truth.contains(&UNLABELLED), kinds * layout.edge_stride);
        self.scores.resize(len + usize::from(has_ignored) * layout.edge_stride)?;
        self.scores[len..].fill(0.0);
        let weights = &weights[layout.edge_start..];
        if let EdgeFeatures::Given(features) = &input.edges {
            self.scores.fill(0.0);
            features.project(weights, layout.edge_stride, &mut self.scores);
        } else {
            self.scores[..len].copy_from_slice(&weights[..len]);
        }
        for (node, _) in truth.iter().enumerate().filter(|&(_, &label)| label == UNLABELLED) {
            let costs = &mut self.unary[node * layout.stride..][..layout.stride];
            costs.fill(f64::INFINITY);
            costs[0] = 0.0;
            input
                .graph
                .neighbours(node)
                .iter()
                .for_each(|other| self.kinds[other.edge as usize] = kinds as u32);
        }
        Ok(())
    }

    /// What the last [`Buffers::fill`], with the same arguments, has left.
    #[inline(always)]
    pub fn view<'a>(&'a self, layout: &'a Layout, input: &'a Input) -> Potentials<'a> {
        Potentials { layout, input, unary: &self.unary, scores: &self.scores, kinds: &self.kinds }
    }
}

impl<'a> Potentials<'a> {
    pub fn num_nodes(&self) -> usize {
        self.input.graph.nodes
    }

    pub fn num_kinds(&self) -> usize {
        self.scores.len() / self.layout.edge_stride
    }

    /// The same edges, with other costs at the nodes.
    pub fn with(self, unary: &'a [f64]) -> Self {
        Self { unary, ..self }
    }

    /// The cost of each state of a node.
    #[inline(always)]
    pub fn node(&self, node: usize) -> &'a [f64] {
        &self.unary[node * self.layout.stride..][..self.layout.states]
    }

    /// The cost of the states `a` and `b` at the first and second end of an edge of this kind.
    #[inline(always)]
    pub fn of_kind(&self, kind: usize, a: usize, b: usize) -> f64 {
        let (column, factor) = self.layout.tie(a, b);
        -factor * self.scores[kind * self.layout.edge_stride + column]
    }

    #[inline(always)]
    pub fn pair(&self, edge: usize, a: usize, b: usize) -> f64 {
        self.of_kind(self.kinds[edge] as usize, a, b)
    }

    /// The cost of an edge, given the states of a link's child and parent.
    #[inline(always)]
    pub fn link(&self, link: Link, child: usize, parent: usize) -> f64 {
        let [a, b] = if link.is_flipped { [parent, child] } else { [child, parent] };
        self.pair(link.edge as usize, a, b)
    }

    /// Adds `factor` times an edge's cost for each state of the child, given the parent's.
    #[inline(always)]
    pub fn add_link(&self, link: Link, parent: usize, factor: f64, costs: &mut [f64]) {
        let costs = costs[..self.layout.states].iter_mut().enumerate();
        costs.for_each(|(state, cost)| *cost += factor * self.link(link, state, parent));
    }

    /// The edges at a node, each with that node as the child.
    pub fn links(&self, node: usize) -> impl Iterator<Item = Link> + use<'a> {
        let child = node as u32;
        let neighbours = self.input.graph.neighbours(node).iter();
        neighbours.map(move |other| Link {
            child,
            parent: other.node,
            edge: other.edge,
            is_flipped: other.is_first,
        })
    }

    /// The cost of each state of a node while the others keep theirs.
    pub fn conditional(&self, node: usize, states: &[u32], costs: &mut Vec<f64>) {
        costs.clear();
        costs.extend(self.node(node));
        self.links(node)
            .for_each(|link| self.add_link(link, states[link.parent as usize] as usize, 1.0, costs));
    }

    #[inline]
    pub fn energy(&self, states: &[u32]) -> f64 {
        self.energy_on(states, 0..self.kinds.len())
    }

    /// The energy of all nodes and these edges.
    #[inline(always)]
    pub fn energy_on(&self, states: &[u32], edges: impl Iterator<Item = usize>) -> f64 {
        let nodes =
            states.iter().enumerate().map(|(node, &s)| self.unary[node * self.layout.stride + s as usize]);
        let edge = |edge: usize| {
            let [a, b] = self.input.graph.edges[edge].map(|node| states[node as usize] as usize);
            self.pair(edge, a, b)
        };
        nodes.sum::<f64>() + edges.map(edge).sum::<f64>()
    }
}
