//! The lower bound that a dual point gives.
//!
//! For any `z` with `|z| ≤ 1` and `u = Qᵀz`, every labelling has `E(y) ≥ Σ a_i |y_i − q_i| + u_i y_i`, and the
//! right side can be minimised node by node over an interval that holds an optimum. The gap to the energy is
//! summed from local terms that are each zero or more, so it keeps its precision at any offset of the targets.

use super::Certified;
use crate::{LaplacianEnergy, Result, Solution, SparseMatrix, Status, parallel};

/// A solution counts as optimal when the gap is at most this share of its energy.
pub const PROOF_TOLERANCE: f64 = 1e-7;

/// A labelling and a dual point, not yet compared.
pub(super) struct Candidate {
    pub labels: Vec<f64>,
    /// `u = Qᵀz`.
    pub dual: Vec<f64>,
    /// `‖Q y‖₁ − z·Q y`.
    pub smoothness_gap: f64,
    /// Some optimum has all its labels in this interval.
    pub interval: (f64, f64),
}

impl Candidate {
    /// Labels with one dual value `z` in `[-1, 1]` per row of `filters`.
    ///
    /// Filters can push labels beyond the targets, so the interval is that of the targets and the labels
    /// together, widened by its own length on each side.
    pub fn from_filters(
        energy: &LaplacianEnergy,
        filters: &SparseMatrix,
        labels: Vec<f64>,
        duals: &[f64],
    ) -> Self {
        let (mut dual, mut smoothness_gap) = (vec![0.0; labels.len()], 0.0);
        for (row, &z) in duals.iter().enumerate() {
            let response = filters.row_dot(row, &labels);
            smoothness_gap += response.abs() - z * response;
            filters.row(row).for_each(|(node, value)| dual[node] += z * value);
        }
        let (low, high) = labels.iter().fold(energy.range(), |(low, high), &y| (low.min(y), high.max(y)));
        Self { labels, dual, smoothness_gap, interval: (low - (high - low), high + (high - low)) }
    }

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
        let lower_bound = (energy - gap).clamp(0.0, energy);
        let status =
            if energy - lower_bound <= PROOF_TOLERANCE * energy { Status::Optimal } else { unproved };
        Ok(Certified { solution: Solution { labels, energy, lower_bound, status, solver }, dual })
    }
}
