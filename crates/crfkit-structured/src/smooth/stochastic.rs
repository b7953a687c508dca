//! Stochastic gradient steps, with a weighted average of the iterates.
//!
//! A step changes only the weights of its example's features. The regulariser and the average touch all weights,
//! so they catch up in batches, which grow until they cost no more than the steps between them.

use crfkit_core::minima::LANES;
use crfkit_core::{Monitor, Result};
use rand::seq::SliceRandom;

use super::{Evaluator, Objective, sum_over, total_loss};
use crate::Training;
use crate::numeric::{Accumulator, Vector, random};
use crate::problem::in_example;
use crate::report::Fit;

/// The steps in a batch are at most this share of those before it.
const BATCH_SHARE: f64 = 0.02;
/// The first rate is chosen by trials of this many steps, or of two passes if that is less.
const TRIAL_STEPS: usize = 500;
const MAX_TRIALS: usize = 60;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Schedule {
    /// The rate at step `k` is `1 / k`.
    Pegasos,
    /// The rate falls with the root of the passes, from one found by trial. Each feature's is scaled to its size.
    Calibrated,
}

struct Walk<'a> {
    objective: &'a dyn Objective,
    training: &'a Training,
    evaluator: Box<dyn Evaluator + 'a>,
    gradient: Accumulator,
    scales: Vec<f64>,
    weights: Vector,
    average: Vector,
    steps: usize,
    /// The steps, the sum of their rates and the weights that they changed, since the last batch.
    pending: (usize, f64, usize),
}

pub(crate) fn descend(
    objective: &dyn Objective,
    training: &Training,
    start: Option<&[f64]>,
    schedule: Schedule,
    monitor: &dyn Monitor,
) -> Result<Fit> {
    let outline = objective.outline();
    let mut walk = Walk {
        objective,
        training,
        evaluator: objective.evaluator(),
        gradient: Accumulator::sparse(outline.weights)?,
        scales: objective.moments().into_iter().map(|[square, _]| square.max(1e-6).recip()).collect(),
        weights: outline.start(start)?,
        average: outline.start(start)?,
        steps: 0,
        pending: (0, 0.0, 0),
    };
    let (mut order, mut random) = ((0..outline.examples).collect::<Vec<_>>(), random(training.seed, 0));
    order.shuffle(&mut random);
    let mut fit = Fit::new(outline.start(start)?);
    let first_rate = match schedule {
        Schedule::Pegasos => 1.0,
        Schedule::Calibrated => {
            walk.calibrate(&order[..order.len().min(TRIAL_STEPS)], &fit.weights, monitor)?
        }
    };
    // A warm start counts as one pass, or the first step would undo it.
    let head_start = if start.is_some() { order.len() } else { 0 };
    for pass in 1..=training.passes() {
        for &example in &order {
            let rate = match schedule {
                Schedule::Pegasos => ((head_start + walk.steps + 1) as f64).recip(),
                Schedule::Calibrated => first_rate / (1.0 + walk.steps as f64 / order.len() as f64).sqrt(),
            };
            walk.step(example, rate, monitor)?;
        }
        walk.catch_up();
        order.shuffle(&mut random);
        if pass.is_power_of_two() && pass < 10 || pass % 10 == 0 || pass == training.passes() {
            // An average would lose the zeros that an ℓ1 term is for.
            let weights =
                if training.averaging && training.l1_ratio == 0.0 { &walk.average } else { &walk.weights };
            let value = training.penalty(weights) + training.c * total_loss(objective, weights, monitor)?;
            fit.report.objective = f64::INFINITY;
            fit.offer(weights, value, f64::INFINITY)?;
            fit.record(pass, None, 0.0, monitor);
        }
    }
    Ok(fit)
}

impl Walk<'_> {
    fn step(&mut self, example: usize, rate: f64, monitor: &dyn Monitor) -> Result<()> {
        monitor.check()?;
        in_example(example, self.evaluator.visit(example, &self.weights, &mut self.gradient, monitor))?;
        let (outline, (steps, rates, changed)) = (self.objective.outline(), self.pending);
        self.pending = (steps + 1, rates + rate, changed + self.gradient.extent() + LANES);
        let (length, weights) = (rate * self.training.c * outline.examples as f64, &mut *self.weights);
        self.gradient.drain(
            #[inline(always)]
            |start, line| {
                let (weights, scales) = (&mut weights[start..][..LANES], &self.scales[start..][..LANES]);
                (0..LANES).for_each(|lane| weights[lane] -= length * scales[lane] * line[lane]);
                outline.bounds.clip(start, weights);
            },
        );
        self.steps += 1;
        if self.pending.2 >= 8 * outline.weights || self.pending.0 as f64 >= BATCH_SHARE * self.steps as f64 {
            self.catch_up();
        }
        Ok(())
    }

    /// A proximal step on the regulariser, and the average's update.
    fn catch_up(&mut self) {
        let (steps, rates, _) = std::mem::take(&mut self.pending);
        let (l1, l2) = (rates * self.training.l1_ratio, rates * (1.0 - self.training.l1_ratio));
        for (weight, scale) in self.weights.iter_mut().zip(&self.scales) {
            *weight = (*weight - crfkit_core::within(*weight, l1 * scale)) / (1.0 + l2 * scale);
        }
        self.objective.outline().bounds.clip(0, &mut self.weights);
        let kept = (1.0 - steps as f64 / self.steps as f64).powi(2);
        self.average
            .iter_mut()
            .zip(&*self.weights)
            .for_each(|(mean, w)| *mean = kept * *mean + (1.0 - kept) * w);
    }

    /// The rate that lowers the objective on a sample most. Trials go up from a small rate until it does harm.
    fn calibrate(&mut self, sample: &[usize], start: &[f64], monitor: &dyn Monitor) -> Result<f64> {
        let (outline, training) = (self.objective.outline(), self.training);
        let mut trial = |rate: f64| {
            for &example in sample.iter().cycle().take(TRIAL_STEPS.min(2 * sample.len())) {
                self.step(example, rate, monitor)?;
            }
            self.catch_up();
            let loss = sum_over(&mut *self.evaluator, sample.iter().copied(), &self.average, None, monitor)?;
            let value = training.penalty(&self.average)
                + training.c * loss * (outline.examples as f64 / sample.len() as f64);
            self.weights.copy_from_slice(start);
            self.steps = 0;
            Result::Ok(value)
        };
        // No curvature exceeds the work by much, so this rate is safe.
        let mut rate = (1.0 + training.c * outline.work as f64).recip();
        let mut best = (trial(rate)?, rate);
        for _ in 0..MAX_TRIALS {
            rate *= 2.0;
            let value = trial(rate)?;
            if value < best.0 {
                best = (value, rate);
            } else if rate >= 4.0 * best.1 {
                break;
            }
        }
        Ok(best.1)
    }
}
