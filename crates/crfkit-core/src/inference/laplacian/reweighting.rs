//! Local minimisation of `Σ a_i |y_i − q_i| + Σ w ε ln(1 + |r| / ε)`, over the responses `r` of edges or filters.
//!
//! The logarithm is concave, so its tangent at the current responses is a Laplacian energy that lies above it:
//! the one with weights `w ε / (ε + |r|)` (Candès, Wakin and Boyd, "Enhancing sparsity by reweighted ℓ1
//! minimization", 2008). Minimising that cannot raise the objective. A round costs one solve, and nothing is
//! proved about the distance to the global minimum.

use serde::{Deserialize, Serialize};

use super::Certified;
use crate::{LaplacianEnergy, Result, Status, ensure};

/// Rounds of reweighting, which make large jumps cheap and so move the smoothness term towards ℓ0.
///
/// The response of an edge is the difference of its labels. That of a filter is its row of `Q` times the
/// labels, over the row's largest absolute entry, which counts as its weight.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Reweighting {
    /// The most solves after the plain one. They end early once a round gains nothing.
    pub rounds: usize,
    /// The response, in the unit of the labels, at which a weight is halved.
    pub epsilon: f64,
}

impl Reweighting {
    /// The objective that the rounds lower: `Σ a_i |y_i − q_i| + Σ w ε ln(1 + |r| / ε)`.
    pub fn objective(&self, energy: &LaplacianEnergy, labels: &[f64]) -> Result<f64> {
        self.check()?;
        energy.evaluate(labels)?;
        let secant = |response: f64| {
            let ratio = (response / self.epsilon).min(f64::MAX);
            if ratio > 0.0 { ratio.ln_1p() / ratio } else { 1.0 }
        };
        energy.rescaled(labels, secant).evaluate(labels)
    }

    fn check(&self) -> Result<()> {
        let epsilon = self.epsilon;
        ensure!(
            epsilon > 0.0 && epsilon.is_finite(),
            "the epsilon of reweighting is {epsilon}; it must be positive and finite, in the unit of the labels"
        );
        Ok(())
    }

    pub(super) fn run(
        &self,
        energy: &LaplacianEnergy,
        solve: impl Fn(&LaplacianEnergy) -> Result<Certified>,
    ) -> Result<Certified> {
        self.check()?;
        // The bound stays that of the plain solve, the only one on the energy as given.
        let Certified { mut solution, mut dual } = solve(energy)?;
        let mut objective = self.objective(energy, &solution.labels)?;
        for _ in 0..self.rounds {
            if matches!(solution.status, Status::TimeLimit | Status::Cancelled) {
                break;
            }
            let tangent = |response: f64| self.epsilon / (self.epsilon + response);
            let round = solve(&energy.rescaled(&solution.labels, tangent))?;
            (solution.status, dual) = (round.solution.status, round.dual);
            // An inexact or interrupted solve can be worse than the labels that it was meant to improve.
            let lowered = self.objective(energy, &round.solution.labels)?;
            if lowered >= objective {
                break;
            }
            (solution.labels, objective) = (round.solution.labels, lowered);
        }
        solution.energy = energy.evaluate(&solution.labels)?;
        solution.lower_bound = solution.lower_bound.min(solution.energy);
        if solution.status == Status::Optimal {
            solution.status = Status::Converged;
        }
        Ok(Certified { solution, dual })
    }
}
