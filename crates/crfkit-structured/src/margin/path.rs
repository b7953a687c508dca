//! The regularisation path (Osokin et al., 2016): weights that are within the tolerance for every `C` in a range.
//!
//! When `C` grows and the shares shrink to match, the weights and the dual's value stay the same, while the
//! objective grows linearly. So weights solved to half the tolerance serve up to a `C` that can be computed.

use crfkit_core::{Monitor, Result, Status, ensure};

use super::{Duals, Margin, bcfw};
use crate::Training;
use crate::report::Fit;

/// The most numbers in all the weights of a path: 2 GiB.
const MAX_NUMBERS: usize = 1 << 28;

/// The solutions from `training.c` to `last`, each with the `C` at which it was found. Each serves up to the next.
pub(crate) fn path(
    problem: &dyn Margin,
    training: &Training,
    last: f64,
    monitor: &dyn Monitor,
) -> Result<Vec<(f64, Fit)>> {
    let tolerance = training.tolerance();
    ensure!(tolerance > 0.0, "a path needs a positive tolerance");
    ensure!((training.c..=1e30).contains(&last), "a path from C = {} cannot end at {last}", training.c);
    let mut training = Training { tolerance: Some(tolerance / 2.0), ..training.clone() };
    let (mut duals, mut path) = (Duals::default(), Vec::<(f64, Fit)>::new());
    loop {
        ensure!(
            path.len() * problem.outline().weights <= MAX_NUMBERS,
            "the path has taken 2 GiB by C = {}; raise the tolerance or shorten it",
            training.c
        );
        let fit =
            bcfw::learn(problem, &training, path.last().map(|(_, fit)| &*fit.weights), &mut duals, monitor)?;
        ensure!(
            fit.report.status != Status::IterationLimit,
            "the path did not reach the tolerance at C = {}; allow more passes or raise the tolerance",
            training.c
        );
        let (penalty, dual) = (training.penalty(&fit.weights), fit.report.dual_objective.unwrap_or(0.0));
        let next = training.c * (dual / (1.0 - tolerance) - penalty) / (fit.report.objective - penalty);
        path.push((training.c, fit));
        // Weights without any violation serve every greater C, and `next` is then not a finite number.
        if !(training.c..last).contains(&next) {
            return Ok(path);
        }
        (training.c, training.seed) = (next, training.seed.wrapping_add(1));
    }
}
