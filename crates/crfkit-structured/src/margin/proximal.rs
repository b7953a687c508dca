//! A proximal term `κ ‖w − z‖² / 2`, whose centre `z` moves to the weights after each pass (as in Shalev-Shwartz
//! and Zhang, "Accelerated Proximal Stochastic Dual Coordinate Ascent", 2014, but without momentum).
//!
//! The weights then come from the *blend* `(v + κz) / (1 + κ)` in place of `v`, so the dual variables take steps
//! `1 + κ` times as long. They stay feasible for the problem itself, whose gap is the blocks' gaps plus
//! `‖v − w‖² / 2`. A greater `κ` shrinks the first part and swells the second, so `κ` is steered to balance them.

use crfkit_core::Result;

use crate::numeric::{Bounds, Vector, sum_of};

/// The first `κ`, when the centre is zero and when it is a warm start.
const FIRST: [f64; 2] = [3.0, 15.0];
/// `‖v − w‖² / 2` is steered towards this share of the blocks' gaps, by this power of the ratio in each pass.
const BALANCE: f64 = 0.3;
const GAIN: f64 = 0.3;
/// One pass solves each proximal problem only roughly, so a large `κ` can circle the optimum. Within the relative gap
/// `NEAR`, each doubling of the passes must cut the gap to the share `PROGRESS`, or `κ` is held low. If that
/// fails too the problem is merely hard, and `κ` is freed again.
const NEAR: f64 = 0.05;
const PROGRESS: f64 = 0.4;
const MOST: f64 = 1e6;

pub(super) struct Proximal {
    /// Zero if there is no such term.
    pub kappa: f64,
    centre: Vector,
    /// The greatest `κ` from the next pass on.
    ceiling: f64,
    /// The pass of the next review, and the gap at the last.
    review: (usize, f64),
}

impl Proximal {
    pub fn new(is_on: bool, centre: Vector, is_warm: bool) -> Self {
        let kappa = if is_on { FIRST[usize::from(is_warm)] } else { 0.0 };
        Self { kappa, centre, ceiling: MOST, review: (0, f64::INFINITY) }
    }

    /// Takes the relative gap that a check has found.
    pub fn review(&mut self, pass: usize, gap: f64) {
        if gap < NEAR && pass >= self.review.0 {
            if gap > PROGRESS * self.review.1 {
                self.ceiling = if self.ceiling < MOST { MOST } else { self.kappa / 64.0 };
            }
            self.review = (2 * pass, gap);
        }
    }

    /// Turns `v` into the blend.
    pub fn blend(&self, sums: &mut [f64]) {
        let share = self.kappa / (1.0 + self.kappa);
        sums.iter_mut().zip(&*self.centre).for_each(|(sum, centre)| *sum += share * (centre - *sum));
    }

    /// Turns the blend into `v`.
    pub fn unblend(&self, sums: &mut [f64]) {
        sums.iter_mut().zip(&*self.centre).for_each(|(sum, centre)| *sum += self.kappa * (*sum - centre));
    }

    /// Moves the centre to the weights and adapts `κ`, given the blocks' gaps. Returns the new blend.
    pub fn advance(&mut self, blend: &[f64], gaps: f64, bounds: &Bounds) -> Result<Vector> {
        let mut sums = Vector::copy_of(blend)?;
        self.unblend(&mut sums);
        let mut clipped = sums.clone();
        bounds.clip(0, &mut clipped);
        self.centre.copy_from_slice(blend);
        bounds.clip(0, &mut self.centre);
        let residual = 0.5 * sum_of(&clipped, &self.centre, |v, w| (v - w) * (v - w));
        if self.kappa > 0.0 && residual > 0.0 {
            self.kappa = (self.kappa * (BALANCE * gaps / residual).powf(GAIN).clamp(0.5, 2.0))
                .max(0.1)
                .min(self.ceiling);
        }
        self.blend(&mut sums);
        Ok(sums)
    }
}
