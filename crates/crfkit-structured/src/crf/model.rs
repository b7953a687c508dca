//! The form of a discrete CRF, `E(y) = −⟨w, φ(x, y)⟩`, and how it is solved.

use crfkit_core::inference::discrete::Solver;
use crfkit_core::named_enum;
use serde::{Deserialize, Serialize};

use super::LossSettings;

named_enum! {
    /// How the rows of node features and the weights give each label its score.
    pub enum Unary as "kind of unary term" {
        /// Each node has a row, and each label a column of weights.
        #[default]
        PerLabel = "per-label",
        /// There are two labels, and label 0 scores zero. If a row stands for several nodes, as in multi-label
        /// classification, each of them has a column of weights.
        Binary = "binary",
        /// Each label of each node has a row, and there is one column of weights.
        Shared = "shared",
    }
}

named_enum! {
    /// The weights that one edge feature has for the labels `a` and `b` of an edge's first and second end.
    pub enum Coupling as "kind of pairwise term" {
        /// A score for each `(a, b)`.
        #[default]
        Full = "full",
        /// The same score for `(a, b)` and `(b, a)`.
        Symmetric = "symmetric",
        /// A score for each `|a − b|`.
        Distance = "distance",
        /// One cost, paid if `a ≠ b`.
        Potts = "potts",
        /// Potts, with weights and edge features that are never negative. A cut then solves two labels exactly.
        Submodular = "submodular",
    }
}

named_enum! {
    /// What training does with a node that has no true label.
    pub enum Unlabelled as "treatment of unlabelled nodes" {
        /// It is left out, with its edges.
        #[default]
        Ignore = "ignore",
        /// It is a hidden variable, which makes learning non-convex.
        Hidden = "hidden",
    }
}

named_enum! {
    /// How labels are predicted.
    pub enum Predictor as "predictor" {
        /// `mpm` for a model with hidden states that is not max-margin, and otherwise `map`.
        #[default]
        Auto = "auto",
        /// The labelling of least energy.
        Map = "map",
        /// Each node's most probable label, which is best for the Hamming loss.
        Mpm = "mpm",
        /// Each node's mean label, rounded, which is best for the squared error.
        Mmse = "mmse",
        /// The majority of the best labellings on 100 random spanning trees.
        Vote = "vote",
    }
}

/// Everything about a discrete CRF but its weights and how they are learned.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Model {
    /// The number of labels. The examples need not have them all.
    pub labels: usize,
    /// The hidden states of each label. State `s` belongs to label `s / states`, and has its own weights.
    pub states: usize,
    /// The nodes' terms.
    pub unary: Unary,
    /// The edges' terms.
    pub coupling: Coupling,
    /// Whether every row has one more feature, which is 1. Its weights are regularised like the others.
    pub intercept: bool,
    /// Whether the first and the last row have one more feature each, for the ends of a chain.
    pub ends: bool,
    /// Whether a feature has weights only for the labels that it occurs with. It needs sparse features with a
    /// weight for each label, and no intercept or ends. Number frequent features first, which is quicker.
    pub seen_nodes: bool,
    /// Whether the edges have weights only for the pairs of labels that occur.
    pub seen_edges: bool,
    /// The nodes without a truth.
    pub unlabelled: Unlabelled,
    /// The loss, for the learners that use one.
    pub loss: LossSettings,
    /// The minimiser. `auto` is exact on forests, on graphs with at most 2¹⁶ labellings and on submodular
    /// graphs with two labels, and otherwise runs TRW-S.
    pub solver: Solver,
    /// The most iterations of an iterative solver: by default 10 in training and 100 in prediction.
    pub solver_iterations: Option<usize>,
    /// How labels are predicted.
    pub predictor: Predictor,
}

impl Default for Model {
    fn default() -> Self {
        Self {
            labels: 2,
            states: 1,
            unary: Unary::default(),
            coupling: Coupling::default(),
            intercept: true,
            ends: false,
            seen_nodes: false,
            seen_edges: false,
            unlabelled: Unlabelled::default(),
            loss: LossSettings::default(),
            solver: Solver::default(),
            solver_iterations: None,
            predictor: Predictor::default(),
        }
    }
}
