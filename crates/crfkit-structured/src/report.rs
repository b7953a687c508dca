//! How training went.

use crfkit_core::{Error, Monitor, Progress, Result, Status};
use serde::{Deserialize, Serialize};

use crate::numeric::Vector;

/// The objective at one moment of training.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Checkpoint {
    /// Passes over the examples so far, without those that only measure the objective.
    pub passes: usize,
    /// The objective then.
    pub objective: f64,
    /// The lower bound then.
    pub dual_objective: Option<f64>,
}

/// How training went.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Report {
    /// The objective at the returned weights. An oracle that misses its maximum understates it.
    pub objective: f64,
    /// The true objective at the returned weights is at most this. It is `objective` if the oracle was exact,
    /// and `None` if the oracle gives no bound.
    pub upper_bound: Option<f64>,
    /// No weights have a lower objective. `None` for the stochastic learners and where it is not convex.
    pub dual_objective: Option<f64>,
    /// [`Status::Optimal`] if the two bounds are within the tolerance, and [`Status::Converged`] if training
    /// stopped by itself without that proof.
    pub status: Status,
    /// The objective as training went on.
    pub history: Vec<Checkpoint>,
    /// For learning on the relaxation, the share of the oracle's last answers that were labellings.
    pub integral_share: Option<f64>,
}

impl Report {
    /// The proved distance from the optimum, as a share of the objective.
    pub fn gap(&self) -> Option<f64> {
        Some(relative_gap(self.upper_bound?, self.dual_objective?))
    }

    /// The passes made.
    pub fn passes(&self) -> usize {
        self.history.last().map_or(0, |last| last.passes)
    }

    /// Puts the history of an earlier round before this one's.
    pub(crate) fn follow(&mut self, earlier: &Self) {
        self.history.iter_mut().for_each(|checkpoint| checkpoint.passes += earlier.passes());
        self.history.splice(..0, earlier.history.iter().copied());
    }

    /// For an objective that is not convex, of which only a local minimum is known.
    pub(crate) fn withdraw_proof(&mut self) {
        self.dual_objective = None;
        self.history.iter_mut().for_each(|checkpoint| checkpoint.dual_objective = None);
        if self.status == Status::Optimal {
            self.status = Status::Converged;
        }
    }
}

pub(crate) fn relative_gap(objective: f64, bound: f64) -> f64 {
    if objective > bound { (objective - bound) / objective.abs() } else { 0.0 }
}

/// What a learner returns, and keeps up to date as it runs.
#[derive(Clone)]
pub(crate) struct Fit {
    pub weights: Vector,
    pub report: Report,
}

impl Fit {
    /// Before any objective is known.
    pub fn new(weights: Vector) -> Self {
        let report = Report {
            objective: f64::INFINITY,
            upper_bound: None,
            dual_objective: None,
            status: Status::IterationLimit,
            history: Vec::new(),
            integral_share: None,
        };
        Self { weights, report }
    }

    /// Keeps weights if they are the best so far. `upper` bounds their true objective, and may be infinite.
    pub fn offer(&mut self, weights: &[f64], objective: f64, upper: f64) -> Result<()> {
        if !objective.is_finite() {
            return Err(Error::Numerical(format!(
                "the objective became {objective}; scale the features down, or lower C"
            )));
        }
        if objective < self.report.objective {
            self.weights.copy_from_slice(weights);
            (self.report.objective, self.report.upper_bound) =
                (objective, Some(upper).filter(|u| u.is_finite()));
        }
        Ok(())
    }

    /// Adds to the history, and says whether the gap is within the tolerance.
    pub fn record(
        &mut self,
        passes: usize,
        dual: Option<f64>,
        tolerance: f64,
        monitor: &dyn Monitor,
    ) -> bool {
        let report = &mut self.report;
        report.dual_objective = dual.into_iter().chain(report.dual_objective).reduce(f64::max);
        let (objective, dual_objective) = (report.objective, report.dual_objective);
        report.history.push(Checkpoint { passes, objective, dual_objective });
        let gap = dual_objective.map(|dual| relative_gap(objective, dual));
        monitor.report(&Progress { stage: "learning", done: passes, total: None, gap });
        let is_close = gap.is_some_and(|gap| gap <= tolerance);
        if is_close {
            let is_proved = report.gap().is_some_and(|gap| gap <= tolerance);
            report.status = if is_proved { Status::Optimal } else { Status::Converged };
        }
        is_close
    }
}
