//! Minimising a regulariser plus `C Σₙ ℓₙ(w)` from the gradients of the `ℓₙ`.

mod lbfgs;
mod preconditioner;
mod stochastic;

use crfkit_core::{Monitor, Result};
pub(crate) use lbfgs::minimize;
pub(crate) use preconditioner::Preconditioner;
pub(crate) use stochastic::{Schedule, descend};

use crate::numeric::Accumulator;
use crate::problem::{Outline, in_example};

pub(crate) trait Objective: Sync {
    fn outline(&self) -> &Outline;
    fn evaluator(&self) -> Box<dyn Evaluator + '_>;

    /// For each weight, the mean square of its feature where that is not zero, and how often that is.
    fn moments(&self) -> Vec<[f64; 2]> {
        vec![[1.0; 2]; self.outline().weights]
    }

    /// A preconditioner for this `C` that does better than the moments, if there is one.
    fn whitening(&self, _c: f64) -> Option<Preconditioner> {
        None
    }
}

/// One thread's access to an objective.
pub(crate) trait Evaluator: Send {
    /// Returns `ℓₙ`, and adds its gradient.
    fn evaluate(
        &mut self,
        example: usize,
        weights: &[f64],
        gradient: Option<&mut Accumulator>,
        monitor: &dyn Monitor,
    ) -> Result<f64>;

    /// Adds the gradient that a stochastic step should follow.
    fn visit(
        &mut self,
        example: usize,
        weights: &[f64],
        gradient: &mut Accumulator,
        monitor: &dyn Monitor,
    ) -> Result<()> {
        self.evaluate(example, weights, Some(gradient), monitor).map(drop)
    }
}

/// `Σ ℓₙ` over some examples.
fn sum_over(
    evaluator: &mut dyn Evaluator,
    examples: impl Iterator<Item = usize>,
    weights: &[f64],
    mut gradient: Option<&mut Accumulator>,
    monitor: &dyn Monitor,
) -> Result<f64> {
    let value = |example| {
        monitor.check()?;
        in_example(example, evaluator.evaluate(example, weights, gradient.as_deref_mut(), monitor))
    };
    examples.map(value).sum()
}

/// `Σ ℓₙ` over all examples.
pub(crate) fn total_loss(objective: &dyn Objective, weights: &[f64], monitor: &dyn Monitor) -> Result<f64> {
    let part = |examples| sum_over(&mut *objective.evaluator(), examples, weights, None, monitor);
    Ok(objective.outline().map(part)?.into_iter().sum())
}
