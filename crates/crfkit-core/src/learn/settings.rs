//! What a user can choose about training.

use serde::{Deserialize, Serialize};

use crate::inference::laplacian::Reweighting;
use crate::{Inference, Result, ensure, named_enum};

named_enum! {
    /// A method of learning.
    pub enum Learner as "learner" {
        /// Ridge regression of the truth on the features.
        LeastSquares = "least-squares",
        /// Regression in the ℓ1 norm.
        LeastAbsolute = "least-absolute",
        /// Batra and Saxena's convex program, with cutting planes.
        #[default]
        MaxMargin = "max-margin",
        /// The non-convex hinge loss itself, by stochastic subgradient steps.
        Hinge = "hinge",
        /// A [`Loss`] of the prediction after inference, by stochastic gradient steps.
        Direct = "direct",
    }
}

named_enum! {
    /// Which nodes share a weight vector.
    pub enum Sharing as "sharing" {
        /// All nodes.
        #[default]
        Shared = "shared",
        /// The nodes with the same index on the first axis: one vector per image row, as in the paper.
        Rows = "rows",
    }
}

named_enum! {
    /// The margin by which the truth must beat a cut.
    pub enum Risk as "risk" {
        /// 1, as in the paper.
        #[default]
        ZeroOne = "zero-one",
        /// The cut's absolute error, summed over the nodes.
        Absolute = "absolute",
    }
}

named_enum! {
    /// How shards come to agree.
    pub enum Consensus as "consensus" {
        /// Consensus ADMM.
        #[default]
        Admm = "admm",
        /// Projected gradient ascent on the dual: the paper's Algorithm 1.
        DualDecomposition = "dual-decomposition",
    }
}

named_enum! {
    /// What [`Learner::Direct`] minimises. The last three take the labels as natural logarithms of a quantity.
    pub enum Loss as "loss" {
        /// The absolute error of the labels; for depth, the metric log10.
        #[default]
        Absolute = "absolute",
        /// The squared error of the labels.
        Squared = "squared",
        /// The relative error of the quantity.
        Relative = "rel",
        /// The squared error of the quantity.
        Rms = "rms",
        /// A smooth count of the nodes where the quantity is off by more than a factor of 1.25.
        Delta1 = "delta1",
    }
}

impl Loss {
    /// The loss at one node, and its derivative with respect to the label.
    pub(super) fn at(self, label: f64, truth: f64) -> (f64, f64) {
        let error = label - truth;
        let sign = f64::from(i8::from(error > 0.0) - i8::from(error < 0.0));
        // Far beyond any useful prediction the exponentials would overflow.
        let ratio = || error.min(20.0).exp();
        match self {
            Self::Absolute => (error.abs(), sign),
            Self::Squared => (error * error, 2.0 * error),
            Self::Relative => ((ratio() - 1.0).abs(), sign * ratio()),
            Self::Rms => {
                let square = (2.0 * truth.min(100.0)).exp();
                (square * (ratio() - 1.0).powi(2), 2.0 * square * (ratio() - 1.0) * ratio())
            }
            Self::Delta1 => {
                let scaled = error / 1.25f64.ln();
                let miss = 1.0 + scaled * scaled;
                (1.0 - 1.0 / miss, 2.0 * scaled / (miss * miss) / 1.25f64.ln())
            }
        }
    }
}

/// The settings of [`fit`](super::fit).
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct LearnSettings {
    /// The method.
    pub learner: Learner,
    /// Which nodes share a weight vector.
    pub sharing: Sharing,
    /// `C`, the cost of slack. The other two costs follow it unless given, so a lower `C` regularises every learner.
    pub c: f64,
    /// `C1`, the cost of the distance to the truth; `30 C` unless given.
    pub c1: Option<f64>,
    /// `C2`, the cost of the distance to each cut; `1.1 C` unless given. It must exceed `C`.
    pub c2: Option<f64>,
    /// The margin of max-margin.
    pub risk: Risk,
    /// The most rounds of cuts in max-margin. Each adds at most one cut per example.
    pub max_cuts: usize,
    /// The relative duality gap at which the convex programs stop.
    pub tolerance: f64,
    /// The number of parts into which least-absolute and max-margin split the examples.
    pub shards: usize,
    /// How the shards come to agree.
    pub consensus: Consensus,
    /// The most rounds of agreement per program.
    pub max_rounds: usize,
    /// Whether max-margin, hinge and direct also learn `β`. Otherwise it is 1.
    pub learn_edges: bool,
    /// What direct minimises.
    pub loss: Loss,
    /// Passes of hinge and direct over the examples.
    pub epochs: usize,
    /// Seeds the order in which they visit the examples.
    pub seed: u64,
    /// Makes inference, in training and afterwards, reweight towards ℓ0 potentials.
    pub reweighting: Option<Reweighting>,
}

impl Default for LearnSettings {
    fn default() -> Self {
        Self {
            learner: Learner::default(),
            sharing: Sharing::default(),
            c: 1.0,
            c1: None,
            c2: None,
            risk: Risk::default(),
            max_cuts: 5,
            tolerance: 1e-4,
            shards: 1,
            consensus: Consensus::default(),
            max_rounds: 100,
            learn_edges: false,
            loss: Loss::default(),
            epochs: 4,
            seed: 0,
            reweighting: None,
        }
    }
}

impl LearnSettings {
    /// Refuses settings that no learner could honour.
    pub fn check(&self) -> Result<()> {
        for (name, cost) in [("C", self.c), ("C1", self.truth_cost()), ("C2", self.cut_cost())] {
            ensure!(
                (1e-30..=1e30).contains(&cost),
                "{name} is {cost}; it must be positive, from 1e-30 to 1e30"
            );
        }
        ensure!(
            self.cut_cost() > self.c,
            "C2 is {} but must exceed C, which is {}; otherwise the slack is not the hinge loss",
            self.cut_cost(),
            self.c
        );
        ensure!(
            self.tolerance > 0.0 && self.tolerance < 1.0,
            "tolerance is {}; it must lie between 0 and 1",
            self.tolerance
        );
        for (name, count, most) in [
            ("the number of shards", self.shards, 1 << 20),
            ("max_cuts", self.max_cuts, 1000),
            ("max_rounds", self.max_rounds, 1 << 20),
            ("epochs", self.epochs, 1 << 20),
        ] {
            ensure!((1..=most).contains(&count), "{name} is {count}; it must be from 1 to {most}");
        }
        Ok(())
    }

    /// How training, and later prediction, minimise an energy.
    pub fn inference(&self) -> Inference {
        Inference { reweighting: self.reweighting, tolerance: 1e-3, ..Inference::default() }
    }

    pub(super) fn truth_cost(&self) -> f64 {
        self.c1.unwrap_or(30.0 * self.c)
    }

    pub(super) fn cut_cost(&self) -> f64 {
        self.c2.unwrap_or(1.1 * self.c)
    }
}
