//! What a discrete CRF sees of one example.

use std::hash::{Hash, Hasher};
use std::sync::Arc;

use crfkit_core::{Result, ensure};

use super::{Features, Graph};

/// The truth of a node whose label is not known.
pub const UNLABELLED: u32 = u32::MAX;

/// How the edges differ from each other. Each edge feature has a table of weights.
#[derive(Clone, Debug, PartialEq, Hash)]
pub enum EdgeFeatures {
    /// All edges share one table.
    Shared,
    /// Each direction of a grid has a table.
    PerDirection,
    /// Each edge has a table, and all examples have the same edges.
    PerEdge,
    /// One row for each edge.
    Given(Features),
}

/// A graph with features.
#[derive(Clone, Debug)]
pub struct Input {
    pub(crate) graph: Arc<Graph>,
    pub(crate) nodes: Features,
    pub(crate) edges: EdgeFeatures,
}

impl Input {
    /// The model's [`Unary`](super::Unary) says how the rows of `nodes` belong to the nodes.
    pub fn new(graph: Arc<Graph>, nodes: Features, edges: EdgeFeatures) -> Result<Self> {
        if let EdgeFeatures::Given(features) = &edges {
            let (rows, count) = (features.num_rows(), graph.edges.len());
            ensure!(rows == count, "there are {rows} rows of edge features for {count} edges");
        }
        ensure!(edges != EdgeFeatures::PerDirection || graph.grid.is_some(), "only a grid has directions");
        Ok(Self { graph, nodes, edges })
    }

    /// A sequence with one row of features for each position.
    pub fn chain(nodes: Features) -> Result<Self> {
        Self::new(Arc::new(Graph::chain(nodes.num_rows())?), nodes, EdgeFeatures::Shared)
    }

    /// Its nodes and edges.
    pub fn graph(&self) -> &Graph {
        &self.graph
    }

    /// The number of tables of weights.
    pub(crate) fn num_edge_features(&self) -> usize {
        match &self.edges {
            EdgeFeatures::Given(features) => features.num_columns(),
            _ => self.num_kinds(),
        }
    }

    /// Edges of one *kind* have the same costs.
    pub(crate) fn num_kinds(&self) -> usize {
        match &self.edges {
            EdgeFeatures::Shared => 1,
            EdgeFeatures::PerDirection => self.graph.grid.as_ref().map_or(0, |grid| grid.extents.len()),
            _ => self.graph.edges.len(),
        }
    }

    /// Lists the kind of each edge.
    pub(crate) fn kinds(&self, kinds: &mut Vec<u32>) {
        kinds.clear();
        match &self.edges {
            EdgeFeatures::Shared => kinds.resize(self.graph.edges.len(), 0),
            EdgeFeatures::PerDirection => {
                for (kind, extent) in (0..).zip(self.graph.grid.iter().flat_map(|grid| &grid.extents)) {
                    kinds.extend(std::iter::repeat_n(kind, extent.iter().product()));
                }
            }
            _ => kinds.extend(0..self.graph.edges.len() as u32),
        }
    }
}

/// An input with its true labels.
#[derive(Clone, Debug)]
pub struct Example {
    pub(crate) input: Input,
    pub(crate) truth: Vec<u32>,
    /// Empty if all are 1.
    pub(crate) node_weights: Vec<f64>,
    pub(crate) weight: f64,
}

impl Example {
    /// `truth` has a label, or [`UNLABELLED`], for each node.
    pub fn new(input: Input, truth: Vec<u32>) -> Result<Self> {
        let (labels, nodes) = (truth.len(), input.graph.nodes);
        ensure!(labels == nodes, "there are {labels} labels for {nodes} nodes");
        Ok(Self { input, truth, node_weights: Vec::new(), weight: 1.0 })
    }

    /// Multiplies its term in the objective, as if it were given that many times.
    pub fn with_weight(self, weight: f64) -> Result<Self> {
        ensure!((0.0..=1e30).contains(&weight), "the weight is {weight}; it must be from 0 to 1e30");
        Ok(Self { weight, ..self })
    }

    /// Says how much each node counts in the loss, such as the area of a superpixel.
    pub fn with_node_weights(self, node_weights: Vec<f64>) -> Result<Self> {
        let (count, nodes) = (node_weights.len(), self.truth.len());
        ensure!(count == nodes, "there are {count} node weights for {nodes} nodes");
        for (node, weight) in node_weights.iter().enumerate() {
            ensure!(
                (0.0..=1e30).contains(weight),
                "node {node} has weight {weight}; it must be from 0 to 1e30"
            );
        }
        Ok(Self { node_weights, ..self })
    }

    /// The graph and its features.
    pub fn input(&self) -> &Input {
        &self.input
    }

    /// The true labels.
    pub fn truth(&self) -> &[u32] {
        &self.truth
    }
}

impl Hash for Example {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (&self.input.graph.edges, &self.input.nodes, &self.input.edges, &self.truth).hash(state);
        self.node_weights.iter().chain([&self.weight]).for_each(|weight| weight.to_bits().hash(state));
    }
}
