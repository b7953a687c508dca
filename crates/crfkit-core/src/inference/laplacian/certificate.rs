//! The lower bound that a dual point gives.
//!
//! For any `z` with `|z| ≤ 1` and `u = Qᵀz`, every labelling has `E(y) ≥ Σ a_i |y_i − q_i| + u_i y_i`, and the
//! right side can be minimised node by node over an interval that holds an optimum. The gap to the energy is
//! summed from local terms that are each zero or more, so it keeps its precision at any offset of the targets.

use super::Certified;
use crate::{LaplacianEnergy, Result, Solution, Status, parallel};

/// A solution counts as optimal when the gap is at most this share of its energy.
pub const PROOF_TOLERANCE: f64 = 1e-7;

/// A labelling and a dual point, not yet compared.
pub(super) struct Candidate {
    pub labels: Vec<f64>,
    /// `u = Qᵀz`.
    pub dual: Vec<f64>,
    /// `‖Q y‖₁ − z·Q y`.
    pub smoothness_gap: f64,
    /// Some optimum has all its labels in this interval. It has no effect where `|u| ≤ a`.
    pub interval: (f64, f64),
}

impl Candidate {
    /// Computes the energy and the bound. `unproved` is the status if they do not meet.
    pub fn certify(
        self,
        problem: &LaplacianEnergy,
        solver: &'static str,
        unproved: Status,
    ) -> Result<Certified> {
        let Self { labels, dual, smoothness_gap, interval: (low, high) } = self;
        let (target, confidence) = (problem.target(), problem.confidence());
        let node_gap = |node: usize| {
            let (a, u, y) = (confidence[node], dual[node], labels[node]);
            let q = if a > 0.0 { target[node] } else { y };
            a * (y - q).abs() + u * (y - q) + (u - a).max(0.0) * (q - low) + (-u - a).max(0.0) * (high - q)
        };
        let gap = smoothness_gap + parallel::sum(labels.len(), |nodes| nodes.map(node_gap).sum());
        let energy = problem.evaluate(&labels)?;
        let lower_bound = (energy - gap).max(0.0).min(energy);
        let solution = Solution { labels, energy, lower_bound, status: unproved, solver };
        Ok(Certified { solution, dual }.ended(unproved))
    }
}

impl Certified {
    /// Sets the status: optimal if the bound meets the energy, and otherwise `unproved`.
    pub(super) fn ended(mut self, unproved: Status) -> Self {
        let Solution { energy, lower_bound, .. } = self.solution;
        let proved = energy.is_finite() && energy - lower_bound <= PROOF_TOLERANCE * energy;
        self.solution.status = if proved { Status::Optimal } else { unproved };
        self
    }

    /// Keeps the better labels and the better dual point of two results on one energy.
    pub(super) fn absorb(&mut self, other: Self) {
        let best = &mut self.solution;
        if other.solution.lower_bound >= best.lower_bound {
            (best.lower_bound, self.dual) = (other.solution.lower_bound, other.dual);
        }
        if other.solution.energy <= best.energy {
            (best.labels, best.energy) = (other.solution.labels, other.solution.energy);
        }
        best.lower_bound = best.lower_bound.min(best.energy);
    }
}
