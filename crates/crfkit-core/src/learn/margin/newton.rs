//! MMQP on one shard of the examples, by a path-following Newton method that sees only the weights.
//!
//! The Newton matrix is `Xᵀ D X`, one small block per weight vector, plus a low-rank coupling per example.
//! Conjugate gradients handle the coupling, with the blocks as preconditioner. An iteration costs
//! `O(nodes · (features² + cuts))`. The smoothed slopes are dual feasible, so every iterate has a lower bound.

use rayon::prelude::*;

use super::image::{Costs, Image, Point, Smoothing};
use crate::learn::blocks::{Blocks, add_scaled, difference, dot};
use crate::learn::design::Design;
use crate::{Monitor, Progress, Result};

const MAX_ITERATIONS: usize = 200;
const MAX_CONJUGATE_STEPS: usize = 200;

#[derive(Clone, Copy)]
pub(super) struct Goal {
    /// The gap to reach, as a share of the objective.
    pub tolerance: f64,
    /// Whether the bound must show it. Otherwise Newton's own estimate will do, which comes some steps sooner.
    pub certified: bool,
}

/// What consensus adds to a shard's objective: `linear·w + ½ (w − centre)ᵀ metric (w − centre)`.
#[derive(Clone, Copy, Default)]
pub(super) struct Pull<'a> {
    pub linear: &'a [f64],
    pub proximal: Option<(&'a Blocks, &'a [f64])>,
}

pub(super) struct Shard<'a> {
    pub design: Design<'a>,
    pub images: Vec<Image>,
    costs: Costs,
    /// This shard's share of `½‖w‖²`.
    ridge: f64,
    /// `θ`, then `β` if it is learned.
    pub weights: Vec<f64>,
    /// The size of a typical residual.
    residual: f64,
    epsilon: f64,
}

/// The smoothed objective at one set of weights.
struct State {
    weights: Vec<f64>,
    unaries: Vec<Vec<f64>>,
    points: Vec<Point>,
    smoothed: f64,
}

impl<'a> Shard<'a> {
    pub fn new(design: Design<'a>, costs: Costs, ridge: f64, weights: Vec<f64>, residual: f64) -> Self {
        let images = design.rows.iter().map(Image::new).collect();
        Self { design, images, costs, ridge, weights, residual, epsilon: residual }
    }

    /// The loss and the slack of each example.
    pub fn losses(&self, weights: &[f64]) -> Vec<(f64, f64)> {
        let scales = &weights[self.design.num_weights()..];
        let examples = self.design.rows.par_iter().zip(&self.images);
        examples.map(|(rows, image)| image.loss(&rows.times(weights), scales, self.costs)).collect()
    }

    /// This shard's share of the objective.
    pub fn objective(&self, weights: &[f64]) -> f64 {
        0.5 * self.ridge * dot(weights, weights)
            + self.losses(weights).iter().map(|(loss, _)| loss).sum::<f64>()
    }

    /// Minimises the objective plus `pull`. Returns a lower bound on the minimum, if `pull` has no proximal term.
    pub fn solve(&mut self, pull: Pull<'_>, goal: Goal, monitor: &dyn Monitor) -> Result<f64> {
        self.epsilon = (4.0 * self.epsilon).min(0.3 * self.residual);
        let split = self.design.num_weights();
        let mut state = self.state(self.weights.clone(), self.unaries(&self.weights), pull);
        let (mut bound, mut decrement) = (f64::NEG_INFINITY, f64::INFINITY);
        for iteration in 0..MAX_ITERATIONS {
            let barrier = self.smoothing().barrier;
            let (gradient, curvatures) = self.gradient(&state, pull);
            let loss: f64 = state.points.iter().map(|point| point.exact).sum();
            let smoothing_gap = state.points.iter().map(|point| point.gap).sum::<f64>()
                + barrier * (state.weights.len() - split) as f64;
            let gap = smoothing_gap + 0.5 * dot(&gradient, &gradient) / self.ridge;
            bound = bound.max(self.penalty(&state.weights, pull).0 + loss - gap);
            let size = loss + 0.5 * self.ridge * dot(&state.weights, &state.weights);
            let allowed = goal.tolerance * size;
            monitor.report(&Progress {
                stage: "Newton steps",
                done: iteration,
                total: None,
                gap: Some(gap / size),
            });
            if gap <= allowed || (!goal.certified && smoothing_gap + 0.1 * decrement <= allowed) {
                break;
            }

            let scale_curvatures = state.weights[split..].iter().map(|scale| barrier / (scale * scale));
            let mut blocks = self
                .design
                .gram(Some(&curvatures), monitor)?
                .extended(scale_curvatures)
                .plus_identity(self.ridge);
            drop(curvatures);
            if let Some((metric, _)) = pull.proximal {
                blocks = blocks.plus(metric);
            }
            let step = self.newton_step(&state, &blocks, &gradient, monitor)?;
            decrement = -dot(&gradient, &step);
            let moved = self.advance(&mut state, &step, decrement, size, pull);
            if smoothing_gap > 0.7 * allowed && (decrement < 2.0 * smoothing_gap || !moved) {
                if self.epsilon < 1e-13 * self.residual {
                    break;
                }
                self.epsilon *= (0.4 * allowed / smoothing_gap).sqrt().clamp(0.2, 0.6);
                state = self.state(state.weights, state.unaries, pull);
                decrement = smoothing_gap;
            } else if !moved {
                break;
            }
        }
        self.weights = state.weights;
        Ok(bound)
    }

    /// The barrier's share of the gap follows that of the nodes within `ε` of a kink.
    fn smoothing(&self) -> Smoothing {
        let nodes = self.design.num_nodes() as f64 / self.images.len() as f64;
        let near_kinks = (nodes * self.epsilon / self.residual).max(1.0);
        Smoothing {
            epsilon: self.epsilon,
            barrier: 0.1 * self.costs.truth.min(30.0 * self.costs.slack) * self.epsilon * near_kinks,
        }
    }

    fn unaries(&self, weights: &[f64]) -> Vec<Vec<f64>> {
        self.design.rows.par_iter().map(|rows| rows.times(weights)).collect()
    }

    /// The value and the gradient of the quadratic terms.
    fn penalty(&self, weights: &[f64], pull: Pull<'_>) -> (f64, Vec<f64>) {
        let mut value = 0.5 * self.ridge * dot(weights, weights) + dot(pull.linear, weights);
        let mut gradient: Vec<f64> = weights.iter().map(|weight| self.ridge * weight).collect();
        add_scaled(&mut gradient, 1.0, pull.linear);
        if let Some((metric, centre)) = pull.proximal {
            let offset = difference(weights, centre);
            let force = metric.times(&offset);
            value += 0.5 * dot(&offset, &force);
            add_scaled(&mut gradient, 1.0, &force);
        }
        (value, gradient)
    }

    fn state(&self, weights: Vec<f64>, unaries: Vec<Vec<f64>>, pull: Pull<'_>) -> State {
        let (scales, smoothing) = (&weights[self.design.num_weights()..], self.smoothing());
        let evaluate =
            |(image, unaries): (&Image, &Vec<f64>)| image.evaluate(unaries, scales, self.costs, smoothing);
        let points: Vec<Point> = self.images.par_iter().zip(&unaries).map(evaluate).collect();
        let smoothed = self.penalty(&weights, pull).0
            + points.iter().map(|point| point.smoothed).sum::<f64>()
            - smoothing.barrier * scales.iter().map(|scale| scale.ln()).sum::<f64>();
        State { weights, unaries, points, smoothed }
    }

    /// The gradient, and the curvature at each node.
    fn gradient(&self, state: &State, pull: Pull<'_>) -> (Vec<f64>, Vec<Vec<f64>>) {
        let (split, smoothing) = (self.design.num_weights(), self.smoothing());
        let derivatives = |t: usize| {
            self.images[t].derivatives(&state.unaries[t], &state.points[t], self.costs, self.epsilon)
        };
        let (slopes, curvatures): (Vec<_>, _) =
            (0..self.images.len()).into_par_iter().map(derivatives).unzip();
        let mut gradient = self.design.accumulate(state.weights.len(), |t, total| {
            self.design.rows[t].add_transposed(&slopes[t], total);
            self.images[t].add_scale_gradient(&state.points[t], &mut total[split..]);
        });
        add_scaled(&mut gradient, 1.0, &self.penalty(&state.weights, pull).1);
        gradient
            .iter_mut()
            .zip(&state.weights)
            .skip(split)
            .for_each(|(slope, scale)| *slope -= smoothing.barrier / scale);
        (gradient, curvatures)
    }

    fn newton_step(
        &self,
        state: &State,
        blocks: &Blocks,
        gradient: &[f64],
        monitor: &dyn Monitor,
    ) -> Result<Vec<f64>> {
        let (split, barrier, factors) =
            (self.design.num_weights(), self.smoothing().barrier, blocks.factor()?);
        let mut residual: Vec<f64> = gradient.iter().map(|slope| -slope).collect();
        let mut direction = factors.solve(&residual);
        if !self.images.iter().any(Image::has_cuts) {
            return Ok(direction);
        }
        let (mut step, mut size) = (vec![0.0; gradient.len()], dot(&residual, &direction));
        for _ in 0..MAX_CONJUGATE_STEPS {
            monitor.check()?;
            let mut product = self.design.accumulate(gradient.len(), |t, total| {
                let (rows, image) = (&self.design.rows[t], &self.images[t]);
                let (moved, scale_step) = (rows.times(&direction), &direction[split..]);
                let per_node =
                    image.coupling(&state.points[t], &moved, scale_step, barrier, &mut total[split..]);
                rows.add_transposed(&per_node, total);
            });
            add_scaled(&mut product, 1.0, &blocks.times(&direction));
            let length = size / dot(&direction, &product);
            if !length.is_normal() || length < 0.0 {
                break;
            }
            add_scaled(&mut step, length, &direction);
            add_scaled(&mut residual, -length, &product);
            let mut next = factors.solve(&residual);
            let next_size = dot(&residual, &next);
            if next_size <= -1e-3 * dot(gradient, &step) {
                break;
            }
            add_scaled(&mut next, next_size / size, &direction);
            (direction, size) = (next, next_size);
        }
        Ok(step)
    }

    /// Takes as much of `step` as lowers the smoothed objective. False if no part of it does.
    fn advance(
        &mut self,
        state: &mut State,
        step: &[f64],
        decrement: f64,
        size: f64,
        pull: Pull<'_>,
    ) -> bool {
        let (split, costs, smoothing) = (self.design.num_weights(), self.costs, self.smoothing());
        let moves = self.unaries(step);
        self.images.par_iter_mut().enumerate().for_each(|(t, image)| {
            image.follow(&state.unaries[t], &state.points[t], &moves[t], &step[split..], costs, smoothing);
        });
        let shrinking = state.weights.iter().zip(step).skip(split).filter(|(_, step)| **step < 0.0);
        let mut length = shrinking.map(|(scale, step)| -0.9 * scale / step).fold(1.0, f64::min);
        for _ in 0..30 {
            let along =
                |start: &[f64], step: &[f64]| start.iter().zip(step).map(|(x, dx)| x + length * dx).collect();
            let unaries =
                state.unaries.par_iter().zip(&moves).map(|(start, step)| along(start, step)).collect();
            let trial = self.state(along(&state.weights, step), unaries, pull);
            // The last steps improve the bound by more than rounding lets the objective show.
            if trial.smoothed <= state.smoothed - 1e-4 * length * decrement + 1e-13 * size {
                *state = trial;
                return decrement > 0.0;
            }
            length *= 0.5;
        }
        false
    }
}
