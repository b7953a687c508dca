//! L-BFGS (Nocedal, 1980). An ℓ1 term makes it OWL-QN (Andrew and Gao, "Scalable Training of L1-regularized
//! Log-linear Models", 2007), and bounds are kept by the same projection.
//!
//! A convex objective with the term `l2 ‖w‖² / 2` is nowhere below `P(w) − ‖g‖² / (2 l2)`, for any subgradient
//! `g` at `w`. That is the dual objective reported.

use std::collections::VecDeque;
use std::ops::Range;

use crfkit_core::{Monitor, Result, Status, parallel, vectorized};
use rayon::prelude::*;

use super::{Evaluator, Objective, Preconditioner, sum_over};
use crate::Training;
use crate::numeric::{Accumulator, Vector, add_scaled, dot};
use crate::report::Fit;

/// The share of the predicted decrease that a step must achieve.
const SUFFICIENT: f64 = 1e-4;
const MAX_BACKTRACKS: usize = 40;
/// Training has stalled if this many iterations gain less than `STALL` times the tolerance.
const WINDOW: usize = 10;
const STALL: f64 = 1e-3;

/// A step and the change of the gradient along it.
struct Pair {
    step: Vector,
    change: Vector,
    product: f64,
}

struct Search<'a> {
    objective: &'a dyn Objective,
    training: &'a Training,
    monitor: &'a dyn Monitor,
    jobs: Vec<(Range<usize>, Box<dyn Evaluator + 'a>, Accumulator)>,
    preconditioner: Preconditioner,
    /// Space for its products.
    scratch: Vector,
    /// The factor on it.
    factor: f64,
    pairs: VecDeque<Pair>,
    passes: usize,
    /// Whether there is an ℓ1 term or a bound.
    is_constrained: bool,
}

/// A point, with the objective and the gradient of all but the ℓ1 term.
struct Point {
    weights: Vector,
    gradient: Vector,
    value: f64,
}

pub(crate) fn minimize(
    objective: &dyn Objective,
    training: &Training,
    start: Option<&[f64]>,
    monitor: &dyn Monitor,
) -> Result<Fit> {
    let (outline, l2) = (objective.outline(), 1.0 - training.l1_ratio);
    let job = |examples| Ok((examples, objective.evaluator(), Accumulator::dense(outline.weights)?));
    let point = || -> Result<_> {
        Ok(Point { weights: outline.start(start)?, gradient: Vector::zeros(outline.weights)?, value: 0.0 })
    };
    let (mut here, mut there) = (point()?, point()?);
    let (mut slope, mut direction) = (Vector::zeros(outline.weights)?, Vector::zeros(outline.weights)?);
    // Projection onto orthants and bounds goes with a diagonal scaling only.
    let is_constrained = training.l1_ratio > 0.0 || !outline.bounds.is_free();
    let whitening = if is_constrained { None } else { objective.whitening(training.c) };
    let mut search = Search {
        objective,
        training,
        monitor,
        jobs: outline.jobs().into_iter().map(job).collect::<Result<_>>()?,
        preconditioner: whitening
            .unwrap_or_else(|| Preconditioner::diagonal(&objective.moments(), training.c)),
        scratch: Vector::zeros(outline.weights)?,
        is_constrained,
        factor: 1.0,
        pairs: VecDeque::new(),
        passes: 0,
    };
    // Each pair costs four passes over the weights in an iteration, which should be little beside the data's.
    let memory =
        (outline.work / (64 * outline.weights.max(1))).max((1 << 16) / outline.weights.max(1)).clamp(6, 64);
    let mut fit = Fit::new(outline.start(start)?);
    search.evaluate(&mut here)?;
    loop {
        fit.offer(&here.weights, here.value, here.value)?;
        search.steepest(&here, &mut slope);
        let norm = dot(&slope, &slope);
        let dual = (l2 > 0.0).then(|| (here.value - norm / (2.0 * l2)).max(0.0));
        if fit.record(search.passes, dual, training.tolerance(), monitor)
            || search.passes >= training.passes()
        {
            return Ok(fit);
        }
        let earlier = fit.report.history.iter().nth_back(WINDOW).map_or(f64::INFINITY, |then| then.objective);
        let has_stalled = earlier - here.value <= STALL * training.tolerance() * here.value.abs();
        if has_stalled || !search.advance(&here, &slope, &mut direction, &mut there)? {
            if has_stalled || search.pairs.is_empty() {
                fit.report.status = Status::Converged;
                return Ok(fit);
            }
            search.pairs.clear();
            continue;
        }
        search.remember(&here, &there, memory)?;
        std::mem::swap(&mut here, &mut there);
    }
}

impl Search<'_> {
    fn evaluate(&mut self, point: &mut Point) -> Result<()> {
        let (weights, c, monitor) = (&*point.weights, self.training.c, self.monitor);
        let values = self.jobs.par_iter_mut().map(|(examples, evaluator, gradient)| {
            sum_over(&mut **evaluator, examples.clone(), weights, Some(gradient), monitor)
        });
        let loss = values.collect::<Vec<_>>().into_iter().sum::<Result<f64>>()?;
        point.value = self.training.penalty(weights) + c * loss;
        point.gradient.fill(0.0);
        add_scaled(&mut point.gradient, 1.0 - self.training.l1_ratio, weights);
        for (_, _, gradient) in &mut self.jobs {
            let parts = point.gradient.iter_mut().zip(gradient.values());
            parts.for_each(|(sum, part)| *sum += c * std::mem::take(part));
        }
        self.passes += 1;
        Ok(())
    }

    /// The subgradient of least norm, with the bounds as walls.
    fn steepest(&self, point: &Point, slope: &mut [f64]) {
        slope.copy_from_slice(&point.gradient);
        if !self.is_constrained {
            return;
        }
        let (l1, bounds) = (self.training.l1_ratio, &self.objective.outline().bounds);
        for (index, (slope, &weight)) in slope.iter_mut().zip(&*point.weights).enumerate() {
            let [low, high] = bounds.of(index);
            let (up, down) =
                (*slope + if weight < 0.0 { -l1 } else { l1 }, *slope + if weight > 0.0 { l1 } else { -l1 });
            *slope = if weight < high { up.min(0.0) } else { 0.0 }
                + if weight > low { down.max(0.0) } else { 0.0 };
        }
    }

    /// The inverse Hessian's estimate times minus the slope.
    fn aim(&mut self, slope: &[f64], direction: &mut [f64]) {
        let product =
            |a: &[f64], b: &[f64]| parallel::sum(a.len(), |range| dot(&a[range.clone()], &b[range]));
        let add = |direction: &mut [f64], factor: f64, values: &[f64]| {
            parallel::fill(direction, parallel::BLOCK, |start, part| {
                vectorized(
                    #[inline(always)]
                    || add_scaled(part, factor, &values[start..]),
                );
            });
        };
        direction.iter_mut().zip(slope).for_each(|(direction, slope)| *direction = -slope);
        let mut factors = Vec::new();
        for pair in self.pairs.iter().rev() {
            let factor = product(&pair.step, direction) / pair.product;
            add(direction, -factor, &pair.change);
            factors.push(factor);
        }
        self.scratch.copy_from_slice(direction);
        self.preconditioner.apply(self.factor, &self.scratch, direction);
        for (pair, factor) in self.pairs.iter().zip(factors.into_iter().rev()) {
            add(direction, factor - product(&pair.change, direction) / pair.product, &pair.step);
        }
    }

    /// Searches along a line for a better point, and says whether it found one.
    fn advance(
        &mut self,
        here: &Point,
        slope: &[f64],
        direction: &mut [f64],
        there: &mut Point,
    ) -> Result<bool> {
        self.aim(slope, direction);
        let (bounds, is_sparse) = (&self.objective.outline().bounds, self.training.l1_ratio > 0.0);
        if self.is_constrained {
            // A weight at zero or at a bound leaves it only downhill.
            for (index, direction) in direction.iter_mut().enumerate() {
                let weight = here.weights[index];
                let is_held = is_sparse && weight == 0.0 || bounds.of(index).contains(&weight);
                if is_held && *direction * slope[index] >= 0.0 {
                    *direction = 0.0;
                }
            }
        }
        let descent = -dot(slope, direction);
        // The loss is not negative, which limits the first step.
        let mut length = if self.pairs.is_empty() { (here.value.abs() / descent).min(1.0) } else { 1.0 };
        for _ in (0..MAX_BACKTRACKS).filter(|_| descent > 0.0) {
            there.weights.copy_from_slice(&here.weights);
            add_scaled(&mut there.weights, length, direction);
            let mut predicted = length * descent;
            if self.is_constrained {
                for (new, old) in there.weights.iter_mut().zip(&*here.weights) {
                    *new = if is_sparse && *new * old < 0.0 { 0.0 } else { *new };
                }
                bounds.clip(0, &mut there.weights);
                predicted = (dot(slope, &here.weights) - dot(slope, &there.weights)).max(0.0);
            }
            if length * descent <= f64::EPSILON * here.value.abs() {
                break;
            }
            self.evaluate(there)?;
            let gain = here.value - there.value;
            if gain > SUFFICIENT * predicted {
                return Ok(true);
            }
            // The least point of the parabola through both values, within limits.
            let share = 0.5 * predicted / (predicted - gain);
            length *= if share > 0.1 { share.min(0.5) } else { 0.1 };
        }
        Ok(false)
    }

    fn remember(&mut self, here: &Point, there: &Point, memory: usize) -> Result<()> {
        let oldest = if self.pairs.len() == memory { self.pairs.pop_front() } else { None };
        let (mut step, mut change) = oldest.map(|pair| (pair.step, pair.change)).unwrap_or_default();
        step.assign(&there.weights)?;
        add_scaled(&mut step, -1.0, &here.weights);
        change.assign(&there.gradient)?;
        add_scaled(&mut change, -1.0, &here.gradient);
        if self.is_constrained {
            // Weights that were held say nothing of the curvature among the others.
            change
                .iter_mut()
                .zip(&*step)
                .filter(|(_, step)| **step == 0.0)
                .for_each(|(change, _)| *change = 0.0);
        }
        let product = dot(&step, &change);
        self.preconditioner.apply(1.0, &change, &mut self.scratch);
        let size = dot(&change, &self.scratch);
        if product > 0.0 && size > 0.0 {
            self.factor = product / size;
            self.pairs.push_back(Pair { step, change, product });
        }
        Ok(())
    }
}
