//! Where each weight of a discrete CRF lies in its vector.
//!
//! The vector holds two matrices with padded rows. The nodes' has a row for each feature, then for the intercept
//! and the two ends. The edges' has a row for each edge feature. With a [`Support`], the nodes' is packed.

use std::sync::Arc;

use crfkit_core::minima::LANES;
use crfkit_core::{Result, ensure};

use super::support::{Pattern, Support};
use super::{Coupling, EdgeFeatures, Example, Input, Model, UNLABELLED, Unary};
use crate::MAX_WEIGHTS;
use crate::numeric::rows::stride;

/// The most states of a node that has edges.
const MAX_STATES: usize = 1 << 12;

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Layout {
    pub model: Model,
    /// The labels times their hidden states.
    pub states: usize,
    /// The padded length of a row of states.
    pub stride: usize,
    pub node_features: usize,
    /// The columns of the nodes' matrix.
    pub columns: usize,
    pub edge_features: usize,
    /// The padded length of a row of the edges' matrix.
    pub edge_stride: usize,
    /// Where the edges' matrix starts.
    pub edge_start: usize,
    pub len: usize,
    pub support: Option<Arc<Support>>,
    /// In training, 1 for each column of the edges' matrix that may change and 0 for the others. Empty if all may.
    pub edge_mask: Vec<f64>,
}

impl Layout {
    /// The layout that fits an input.
    pub fn of(model: &Model, input: &Input) -> Result<Self> {
        let nodes_per_row = input.graph.nodes.checked_div(input.nodes.num_rows()).unwrap_or(1).max(1);
        Self::new(model, input.nodes.num_columns(), nodes_per_row, input.num_edge_features())
    }

    pub fn new(
        model: &Model,
        node_features: usize,
        nodes_per_row: usize,
        edge_features: usize,
    ) -> Result<Self> {
        let (labels, states) = (model.labels, model.labels.saturating_mul(model.states));
        ensure!(states > 0, "a model needs at least one label, and one state for each");
        let most = if edge_features > 0 { MAX_STATES } else { MAX_WEIGHTS };
        ensure!(states <= most, "a node has {states} states, past the limit of {most}");
        ensure!(
            model.unary != Unary::Binary || (labels, states) == (2, 2),
            "a binary unary term needs 2 labels without hidden states, not {labels} with {} each",
            model.states
        );
        ensure!(
            !model.seen_nodes || model.unary == Unary::PerLabel && !model.intercept && !model.ends,
            "weights for seen pairs alone need a vector for each label, and no intercept or ends"
        );
        let columns = match model.unary {
            Unary::PerLabel => states,
            Unary::Binary => nodes_per_row,
            Unary::Shared => 1,
        };
        let edge_stride = match model.coupling {
            _ if edge_features == 0 => 1,
            Coupling::Full => stride(states * stride(states)),
            _ => stride(Self::count_parameters(model.coupling, states)),
        };
        let rows = node_features.saturating_add(usize::from(model.intercept) + 2 * usize::from(model.ends));
        let sizes = [
            if model.seen_nodes { 0 } else { rows.saturating_mul(stride(columns)) },
            edge_features.saturating_mul(edge_stride),
        ];
        let total = sizes[0].saturating_add(sizes[1]);
        ensure!(total <= MAX_WEIGHTS, "the model needs {total} weights, past the limit of {MAX_WEIGHTS}");
        let [edge_start, edge_len] = sizes.map(|size| size.next_multiple_of(LANES));
        let (model, stride, len) = (model.clone(), stride(states), edge_start + edge_len);
        Ok(Self {
            model,
            states,
            stride,
            node_features,
            columns,
            edge_features,
            edge_stride,
            edge_start,
            len,
            support: None,
            edge_mask: Vec::new(),
        })
    }

    /// Keeps only these of the nodes' weights.
    pub fn restrict(&mut self, pattern: Pattern) -> Result<()> {
        let support = Support::new(pattern, self.states)?;
        let edge_start = support.len().next_multiple_of(LANES);
        (self.len, self.edge_start) = (self.len - self.edge_start + edge_start, edge_start);
        self.support = Some(Arc::new(support));
        Ok(())
    }

    /// Lets only the pairs of labels that occur, and the `known` pairs of states, have weights.
    pub fn mask_edges(&mut self, examples: &[Example], known: impl Iterator<Item = [usize; 2]>) {
        let (mut mask, states) = (vec![0.0; self.edge_stride], self.model.states);
        let pairs = examples
            .iter()
            .flat_map(|each| each.input.graph.edges.iter().map(|ends| ends.map(|i| each.truth[i as usize])));
        let of_labels = |[a, b]: [u32; 2]| {
            (0..states * states)
                .map(move |k| [a as usize * states + k / states, b as usize * states + k % states])
        };
        let seen = pairs.filter(|pair| !pair.contains(&UNLABELLED)).flat_map(of_labels);
        seen.chain(known).for_each(|[a, b]| mask[self.tie(a, b).0] = 1.0);
        self.edge_mask = mask;
    }

    fn count_parameters(coupling: Coupling, states: usize) -> usize {
        match coupling {
            Coupling::Full => states.saturating_mul(states),
            Coupling::Symmetric => states.saturating_mul(states + 1) / 2,
            Coupling::Distance => states,
            Coupling::Potts | Coupling::Submodular => 1,
        }
    }

    /// The shapes of the two matrices, without padding.
    pub fn shapes(&self) -> [(usize, usize); 2] {
        let rows = self.node_features + usize::from(self.model.intercept) + 2 * usize::from(self.model.ends);
        [(rows, self.columns), (self.edge_features, Self::count_parameters(self.model.coupling, self.states))]
    }

    /// The shapes of the matrices of [`Weights`](super::Weights).
    pub fn stored_shapes(&self) -> [(usize, usize); 2] {
        let [nodes, edges] = self.shapes();
        [self.support.as_ref().map_or(nodes, |support| (support.pattern.columns.len(), 1)), edges]
    }

    /// The row, the column and the place of each of the nodes' weights, in row-major order.
    pub fn node_entries(&self) -> impl Iterator<Item = (usize, usize, usize)> + Clone {
        let (rows, columns) = self.shapes()[0];
        (0..rows).flat_map(move |row| {
            let count = self.support.as_ref().map_or(columns, |support| support.pattern.row(row).len());
            (0..count).map(move |entry| match &self.support {
                Some(support) => (row, support.pattern.row(row)[entry] as usize, support.place(row, entry)),
                None => (row, entry, row * stride(columns) + entry),
            })
        })
    }

    pub fn node_slots(&self) -> impl Iterator<Item = usize> + Clone {
        self.node_entries().map(|(_, _, slot)| slot)
    }

    /// The place of one of the nodes' weights, if it exists.
    pub fn node_slot(&self, row: usize, column: usize) -> Option<usize> {
        let Some(support) = &self.support else { return Some(row * stride(self.columns) + column) };
        Some(support.place(row, support.pattern.row(row).binary_search(&(column as u32)).ok()?))
    }

    /// The place of each of the edges' weights, in row-major order.
    pub fn edge_slots(&self) -> impl Iterator<Item = usize> + Clone {
        let (rows, columns) = self.shapes()[1];
        let place = move |column| match self.model.coupling {
            Coupling::Full => self.tie(column / self.states, column % self.states).0,
            _ => column,
        };
        (0..rows).flat_map(move |row| {
            (0..columns).map(move |k| self.edge_start + row * self.edge_stride + place(k))
        })
    }

    pub fn is_potts(&self) -> bool {
        matches!(self.model.coupling, Coupling::Potts | Coupling::Submodular)
    }

    /// The column of the edges' matrix that scores the states `a` and `b`, and the factor on it.
    #[inline(always)]
    pub fn tie(&self, a: usize, b: usize) -> (usize, f64) {
        match self.model.coupling {
            Coupling::Full => (a * self.stride + b, 1.0),
            Coupling::Symmetric => (a.max(b) * (a.max(b) + 1) / 2 + a.min(b), 1.0),
            Coupling::Distance => (a.abs_diff(b), 1.0),
            Coupling::Potts | Coupling::Submodular => (0, -f64::from(a != b)),
        }
    }

    #[inline(always)]
    pub fn label(&self, state: u32) -> u32 {
        if self.model.states == 1 { state } else { state / self.model.states as u32 }
    }

    /// The rows of the nodes' matrix past the features, each with the input rows that have it.
    pub fn constants(&self, rows: usize) -> impl Iterator<Item = (usize, std::ops::Range<usize>)> {
        let intercept = self.model.intercept.then_some(0..rows);
        let ends = self.model.ends.then(|| [0..rows.min(1), rows.saturating_sub(1)..rows]);
        (self.node_features..).zip(intercept.into_iter().chain(ends.into_iter().flatten()))
    }

    /// Refuses an input that does not fit.
    pub fn check(&self, input: &Input) -> Result<()> {
        let (nodes, rows, columns) = (input.graph.nodes, input.nodes.num_rows(), input.nodes.num_columns());
        let wanted = self.node_features;
        ensure!(
            columns == wanted || rows == 0,
            "there are {columns} node features, but the model has {wanted}"
        );
        ensure!(
            !self.model.seen_nodes || input.nodes.is_sparse() || rows == 0,
            "weights for seen pairs alone need sparse features"
        );
        let fits = match self.model.unary {
            Unary::PerLabel => rows == nodes,
            Unary::Binary => rows * self.columns == nodes,
            Unary::Shared => rows == nodes * self.states,
        };
        ensure!(fits, "there are {rows} rows of features for {nodes} nodes of {} states", self.states);
        let (columns, wanted) = (input.num_edge_features(), self.edge_features);
        ensure!(
            columns == wanted || input.graph.edges.is_empty(),
            "there are {columns} edge features, but the model has {wanted}"
        );
        if let (Coupling::Submodular, EdgeFeatures::Given(features)) = (self.model.coupling, &input.edges) {
            let mut negative = None;
            features.for_each(|edge, column, value| {
                negative = negative.or((value < 0.0).then_some((edge, column, value)))
            });
            if let Some((edge, column, value)) = negative {
                return Err(crfkit_core::Error::Invalid(format!(
                    "feature {column} of edge {edge} is {value}, but a submodular model needs edge features of \
                     zero or more; do not centre them"
                )));
            }
        }
        Ok(())
    }
}
