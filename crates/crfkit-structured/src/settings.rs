//! How to learn.

use crfkit_core::{Result, ensure, named_enum};
use serde::{Deserialize, Serialize};

const MAX_SHARDS: usize = 1024;
const MAX_FORESTS: usize = 1024;

named_enum! {
    /// A surrogate loss, with the method that minimises it.
    pub enum Learner as "learner" {
        /// Max-margin, by block-coordinate Frank-Wolfe.
        #[default]
        Bcfw = "bcfw",
        /// Max-margin, by the 1-slack cutting-plane method.
        CuttingPlane = "cutting-plane",
        /// Max-margin, by stochastic subgradient steps.
        Subgradient = "subgradient",
        /// Max-margin over the local polytope, by BCFW.
        Lp = "lp",
        /// The same with the LPQP penalty, which grows until the oracle's answers are labellings.
        Lpqp = "lpqp",
        /// The exact log-loss, by L-BFGS, or OWL-QN with an ℓ1 term.
        Likelihood = "likelihood",
        /// The exact log-loss, by averaged stochastic gradient steps.
        Sgd = "sgd",
        /// The soft maximum of the margin violations at inverse temperature `beta`.
        SoftmaxMargin = "softmax-margin",
        /// The expected loss, at falling temperatures.
        Direct = "direct",
        /// A lower bound on the log-loss, tightened in rounds of L-BFGS.
        PartAndClamp = "part-and-clamp",
        /// The same bound, tightened at each stochastic step.
        PartAndClampOnline = "part-and-clamp-online",
        /// The log-loss on random spanning trees.
        SpanningTrees = "spanning-trees",
        /// The log-loss of each node given its true neighbours.
        PseudoLikelihood = "pseudo-likelihood",
        /// The log-loss of a forest given the other nodes' truth.
        CompositeLikelihood = "composite-likelihood",
        /// Stochastic steps that compare the truth with a few Gibbs sweeps from it.
        ContrastiveDivergence = "contrastive-divergence",
    }
}

impl Learner {
    /// Whether it maximises a margin through loss-augmented inference.
    pub fn is_max_margin(self) -> bool {
        matches!(self, Self::Bcfw | Self::CuttingPlane | Self::Subgradient | Self::Lp | Self::Lpqp)
    }

    /// Whether it fits `p(y|x) ∝ exp(−E)`, so that marginals are probabilities. Such a learner ignores the loss.
    pub fn is_probabilistic(self) -> bool {
        !self.is_max_margin() && !matches!(self, Self::SoftmaxMargin | Self::Direct)
    }

    fn is_stochastic(self) -> bool {
        matches!(self, Self::Subgradient | Self::Sgd | Self::PartAndClampOnline | Self::ContrastiveDivergence)
    }
}

/// Every learner minimises `(1 − r) ‖w‖² / 2 + r ‖w‖₁ + C Σₙ ℓₙ(w)`, where `r` is `l1_ratio`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Training {
    /// The surrogate `ℓ` and its minimiser.
    pub learner: Learner,
    /// `C`. Less regularises more.
    pub c: f64,
    /// The share of the ℓ1 term in the regulariser. Not for max-margin learners.
    pub l1_ratio: f64,
    /// The relative duality gap at which to stop: by default 0.01 for max-margin and 0.001 otherwise.
    pub tolerance: Option<f64>,
    /// The most passes over the examples: by default 100 for the stochastic learners, which make them all, and
    /// 2000 otherwise. A learner that works in rounds has this many in each.
    pub max_passes: Option<usize>,
    /// The least and greatest value of every weight.
    pub bounds: [Option<f64>; 2],
    /// For the order of the examples and all other random choices.
    pub seed: u64,
    /// BCFW splits the examples into this many parts, which run side by side.
    pub shards: usize,
    /// Whether BCFW searches for the best step. Without, its steps are plain and of fixed length.
    pub line_search: bool,
    /// Whether BCFW also tries a weighted average of its iterates, and the stochastic learners return one.
    pub averaging: bool,
    /// Whether BCFW visits examples in proportion to their gaps.
    pub gap_sampling: bool,
    /// Whether BCFW moves weight between two labellings at a time.
    pub pairwise_steps: bool,
    /// Whether BCFW lengthens its steps by a proximal term, which also lets it use a warm start.
    pub proximal: bool,
    /// Whether BCFW reuses earlier answers in place of the oracle. By default it does if the oracle is slow.
    pub cache: Option<bool>,
    /// Whether BCFW's dual variables are kept with the model, in memory, for a warm start.
    pub keep_duals: bool,
    /// The inverse temperature of softmax-margin.
    pub beta: f64,
    /// The spanning trees, or the feedback vertex sets, drawn for each example.
    pub forests: usize,
}

impl Default for Training {
    fn default() -> Self {
        Self {
            learner: Learner::default(),
            c: 1.0,
            l1_ratio: 0.0,
            tolerance: None,
            max_passes: None,
            bounds: [None; 2],
            seed: 0,
            shards: 1,
            line_search: true,
            averaging: true,
            gap_sampling: true,
            pairwise_steps: true,
            proximal: true,
            cache: None,
            keep_duals: false,
            beta: 1.0,
            forests: 1,
        }
    }
}

impl Training {
    /// Refuses settings that break a rule.
    pub fn check(&self) -> Result<()> {
        let Self { learner, c, l1_ratio, beta, shards, forests, .. } = *self;
        ensure!((1e-30..=1e30).contains(&c), "C is {c}; it must be positive, from 1e-30 to 1e30");
        ensure!((0.0..=1.0).contains(&l1_ratio), "l1_ratio is {l1_ratio}; it must be from 0 to 1");
        ensure!(
            l1_ratio == 0.0 || !learner.is_max_margin(),
            "the learner {learner} has no ℓ1 term; use softmax-margin or likelihood, or set l1_ratio to 0"
        );
        let tolerance = self.tolerance();
        ensure!(
            (0.0..1.0).contains(&tolerance),
            "the tolerance is {tolerance}; it must be from 0 to below 1"
        );
        ensure!(self.passes() > 0, "the limit on passes is 0; it must be at least 1");
        let [low, high] = self.limits();
        ensure!(
            low <= high && low < f64::INFINITY && high > f64::NEG_INFINITY,
            "the bounds on the weights are {low} and {high}, which leaves no value"
        );
        ensure!((1..=MAX_SHARDS).contains(&shards), "there are {shards} shards; use 1 to {MAX_SHARDS}");
        ensure!((1e-6..=1e6).contains(&beta), "beta is {beta}; it must be from 1e-6 to 1e6");
        ensure!((1..=MAX_FORESTS).contains(&forests), "there are {forests} forests; use 1 to {MAX_FORESTS}");
        Ok(())
    }

    pub(crate) fn tolerance(&self) -> f64 {
        self.tolerance.unwrap_or(if self.learner.is_max_margin() { 1e-2 } else { 1e-3 })
    }

    pub(crate) fn passes(&self) -> usize {
        self.max_passes.unwrap_or(if self.learner.is_stochastic() { 100 } else { 2000 })
    }

    pub(crate) fn limits(&self) -> [f64; 2] {
        [self.bounds[0].unwrap_or(f64::NEG_INFINITY), self.bounds[1].unwrap_or(f64::INFINITY)]
    }

    /// The regulariser's value.
    pub(crate) fn penalty(&self, weights: &[f64]) -> f64 {
        let (l1, l2) = (self.l1_ratio, 0.5 * (1.0 - self.l1_ratio));
        crfkit_core::vectorized(
            #[inline(always)]
            || crate::numeric::sum_of(weights, weights, |w, _| l2 * w * w + l1 * w.abs()),
        )
    }
}
