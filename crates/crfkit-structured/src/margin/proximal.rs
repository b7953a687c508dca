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

pub(super) struct Proximal {
    /// Zero if there is no such term.
    pub kappa: f64,
    centre: Vector,
}

impl Proximal {
    pub fn new(is_on: bool, centre: Vector, is_warm: bool) -> Self {
        Self { kappa: if is_on { FIRST[usize::from(is_warm)] } else { 0.0 }, centre }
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
        if residual > 0.0 && self.kappa > 0.0 {
            self.kappa =
                (self.kappa * (BALANCE * gaps / residual).powf(GAIN).clamp(0.5, 2.0)).clamp(0.1, 1e6);
        }
        self.blend(&mut sums);
        Ok(sums)
    }
}
