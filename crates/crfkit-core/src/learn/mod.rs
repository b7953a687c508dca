//! Learning the weights of a Laplacian CRF.
//!
//! The model is `E(y) = ‖y − Xθ‖₁ + Σ_b β_b ‖Q_b y‖₁`, after Batra and Saxena, "Learning the Right Model:
//! Efficient Max-Margin Learning in Laplacian CRFs" (2012). Every learner minimises `½‖θ‖²` plus the mean over
//! the examples of its own loss, summed over the nodes that have a truth.

mod blocks;
mod design;
mod margin;
mod model;
mod sensitivity;
mod settings;
mod through_inference;

use serde::{Deserialize, Serialize};

use self::design::Design;
pub use margin::{Cut, MarginProgram, PrintedSolution, solve_as_printed};
pub use model::{Example, Input, Model};
pub use sensitivity::Sensitivity;
pub use settings::{Consensus, LearnSettings, Learner, Loss, Risk, Sharing};

use crate::{Monitor, Result, Status};

/// How training went.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Report {
    /// The learner's objective at the returned weights. The stochastic learners give the mean of their last epoch.
    pub objective: f64,
    /// No weights have a lower objective. For max-margin this holds for the cuts collected.
    pub lower_bound: Option<f64>,
    /// How the run ended.
    pub status: Status,
    /// The objective after each round of cuts, or each epoch.
    pub history: Vec<f64>,
}

impl Report {
    /// The gap between objective and bound, as a share of the objective.
    pub fn gap(&self) -> Option<f64> {
        self.lower_bound.map(|bound| relative_gap(self.objective, bound))
    }
}

fn relative_gap(objective: f64, bound: f64) -> f64 {
    if objective > bound { (objective - bound) / objective.abs() } else { 0.0 }
}

/// Trains a model on the current rayon pool.
pub fn fit(examples: &[Example], settings: &LearnSettings, monitor: &dyn Monitor) -> Result<(Model, Report)> {
    settings.check()?;
    match settings.learner {
        Learner::LeastSquares => least_squares(examples, settings, monitor),
        Learner::LeastAbsolute => MarginProgram::new(examples, settings, monitor)?.solve(monitor),
        Learner::MaxMargin => margin::cutting_planes(examples, settings, monitor),
        Learner::Hinge | Learner::Direct => through_inference::fit(examples, settings, monitor),
    }
}

fn least_squares(
    examples: &[Example],
    settings: &LearnSettings,
    monitor: &dyn Monitor,
) -> Result<(Model, Report)> {
    let design = Design::new(examples, settings.sharing)?;
    let cost = settings.truth_cost() / examples.len() as f64;
    let weights = design.least_squares(&design.gram(None, monitor)?, 2.0 * cost)?;
    let objective =
        0.5 * blocks::dot(&weights, &weights) + cost * design.total(&weights, |residual| residual * residual);
    let report =
        Report { objective, lower_bound: Some(objective), status: Status::Optimal, history: vec![objective] };
    Ok((design.model(&weights, &[]), report))
}
