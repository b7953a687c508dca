//! Max-margin learning: `½‖w‖² + C Σₙ max_y Hₙ(y)`, with the *violation* `H(y) = Δ(y) − ⟨w, ψ(y)⟩` and
//! `ψ(y) = φ(y*) − φ(y)`.
//!
//! The dual holds a distribution `α` over the outputs of each example. With `v = C Σ α ψ`, and `w` the point
//! within the bounds that is nearest to `v`, its value is `C Σ α Δ − ⟨w, v⟩ + ½‖w‖²`. That is a lower bound
//! however the outputs were found.

mod bcfw;
mod block;
mod cutting_plane;
mod path;
mod proximal;
mod sampler;
mod shard;
mod subgradient;

pub(crate) use bcfw::Duals;
use crfkit_core::{Monitor, Result};
pub(crate) use path::path;

use crate::numeric::{Accumulator, SparseVector, dot};
use crate::problem::Outline;
use crate::report::Fit;
use crate::{Learner, Training};

/// An output, or a mixture of outputs. The default is the truth.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Corner {
    pub loss: f64,
    /// What the LPQP penalty multiplies.
    pub information: f64,
    /// `ψ`, unless there are labels.
    pub plane: SparseVector,
    /// A labelling, which is smaller than its `ψ` and quicker to score.
    pub labels: Box<[u32]>,
}

impl Corner {
    /// Its violation at zero weights.
    pub fn offset(&self, penalty: f64) -> f64 {
        self.loss - penalty * self.information
    }
}

pub(crate) struct Answer {
    pub corner: Corner,
    pub violation: f64,
    /// No output has a greater violation.
    pub upper_bound: f64,
}

pub(crate) trait Margin: Sync {
    fn outline(&self) -> &Outline;
    fn oracle(&self) -> Box<dyn Oracle + '_>;
    /// Whether an oracle call takes much longer than scoring a few corners.
    fn is_slow(&self) -> bool;

    /// The `ρ` of the LPQP penalty.
    fn penalty(&self) -> f64 {
        0.0
    }
}

/// One thread's access to a problem. The weights stay the same from one [`Oracle::focus`] to the next.
pub(crate) trait Oracle: Send {
    fn focus(&mut self, example: usize);
    fn most_violated(&mut self, weights: &[f64], monitor: &dyn Monitor) -> Result<Answer>;

    /// `⟨w, ψ⟩`.
    fn margin(&mut self, weights: &[f64], corner: &Corner) -> Result<f64> {
        Ok(corner.plane.dot(weights))
    }

    /// Adds `Σ factor · ψ`, which does not depend on the weights.
    fn add(&mut self, _weights: &[f64], terms: &[(f64, &Corner)], sum: &mut Accumulator) -> Result<()> {
        terms.iter().for_each(|(factor, corner)| sum.add_sparse(*factor, &corner.plane));
        Ok(())
    }
}

/// The dual's value, given `C Σ α Δ`, `v` and `w`.
fn dual_value(offset: f64, sums: &[f64], weights: &[f64]) -> f64 {
    offset - dot(weights, sums) + 0.5 * dot(weights, weights)
}

/// The result is no worse than `start`. BCFW goes on from `duals`, and leaves its own there.
pub(crate) fn learn(
    problem: &dyn Margin,
    training: &Training,
    start: Option<&[f64]>,
    duals: &mut Duals,
    monitor: &dyn Monitor,
) -> Result<Fit> {
    match training.learner {
        Learner::CuttingPlane => cutting_plane::learn(problem, training, start, monitor),
        Learner::Subgradient => subgradient::learn(problem, training, start, monitor),
        _ => bcfw::learn(problem, training, start, duals, monitor),
    }
}
