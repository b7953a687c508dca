//! Losses that sum over all labellings, on forests and small graphs.

use crfkit_core::Result;

use super::{Case, Surrogate};
use crate::crf::loss::Target;

/// `β ε` times the greatest loss at a node. The risk's relative error is about its square.
const NUDGE: f64 = 1e-3;

/// `smin over hidden states of E(y*) − smin of (E − Δ)` at the temperature `1 / β` (Pletscher, Ong and Buhmann,
/// "Entropy and Margin Maximization for Structured Output Learning", 2010). With `β = 1` and no `Δ` it is the
/// log-loss, and as `β` grows it falls to the max-margin loss.
pub(crate) struct Exact {
    pub beta: f64,
    pub has_margin: bool,
    /// Whether hidden states are summed out. Otherwise they are those guessed.
    pub sums_hidden: bool,
}

impl Case<'_> {
    /// The soft minimum of `E − factor · Δ`. It adds `amount` times the marginals.
    fn soft_minimum(&mut self, beta: f64, factor: f64, amount: f64) -> Result<f64> {
        let mut potentials = self.potentials;
        if factor != 0.0 {
            Target::new(self.data.layout, self.data.examples[self.example])
                .augment(potentials, factor, self.unary)?;
            potentials = potentials.with(self.unary);
        }
        self.engine.soft_minimum(potentials, beta, amount, self.statistics.as_deref_mut())
    }
}

impl Surrogate for Exact {
    fn evaluate(&self, case: &mut Case<'_>) -> Result<f64> {
        let truth = if self.sums_hidden && case.data.has_hidden(case.example) {
            case.data.restrict(case.example, case.potentials, case.unary)?;
            let allowed = case.potentials.with(case.unary);
            case.engine.soft_minimum(allowed, self.beta, -1.0, case.statistics.as_deref_mut())?
        } else {
            case.pay_truth()
        };
        Ok(truth - case.soft_minimum(self.beta, f64::from(self.has_margin), 1.0)?)
    }
}

/// The expected loss under `p ∝ exp(−βE)`, which tends to the loss of the prediction as `β` grows. It is the
/// derivative of `−smin (E − εΔ)` at `ε = 0`, so a central difference gives it and its gradient in two sums.
pub(crate) struct Risk {
    pub beta: f64,
}

impl Surrogate for Risk {
    fn evaluate(&self, case: &mut Case<'_>) -> Result<f64> {
        let step = Target::new(case.data.layout, case.data.examples[case.example]).largest_step();
        if step == 0.0 {
            return Ok(0.0);
        }
        let epsilon = NUDGE / (self.beta * step);
        let share = 0.5 / epsilon;
        Ok(share
            * (case.soft_minimum(self.beta, -epsilon, -share)?
                - case.soft_minimum(self.beta, epsilon, share)?))
    }
}
