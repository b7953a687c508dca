//! Minimisation of `Σ a_i |y_i − q_i| + ‖Q y‖₁` for any sparse `Q`, by a first-order method.
//!
//! With each row of `Q` written as a weight `w` times a row of `K` whose largest entry is 1, the optimum is the
//! saddle point of `Σ a_i |y_i − q_i| + p·K y` over labels `y` and flows `|p| ≤ w`. One step is that of the
//! primal-dual hybrid gradient method under the diagonal preconditioner of Pock and Chambolle (2011). Steps
//! are reflected, drawn towards an anchor and restarted as in Lu and Yang, "Restarted Halpern PDHG for linear
//! programming" (2024), and each restart rebalances the steps of labels and flows.
//!
//! The run stops when the [certificate](super::certificate) shows a relative gap within the tolerance. It
//! returns the best labels and the best dual point that it has checked. An iteration costs one product with
//! `K` and one with its transpose, and memory is linear in the entries of `Q`.

use rayon::prelude::*;

use super::Certified;
use super::filter_bound::FilterBound;
use crate::monitor::Deadline;
use crate::numeric::diagonals::{BAND, Band};
use crate::numeric::within;
use crate::{Error, LaplacianEnergy, Monitor, Progress, Result, SparseMatrix, Status, parallel, vectorized};

const NAME: &str = "first-order";
const MAX_ITERATIONS: usize = 100_000;
/// Iterations between two tests for a restart.
const STRIDE: usize = 32;
/// An energy below this share of the first one is zero but for rounding, and has no relative gap.
const NEGLIGIBLE: f64 = 1e-12;

pub(super) fn solve(
    energy: &LaplacianEnergy,
    tolerance: f64,
    deadline: &Deadline<'_>,
    monitor: &dyn Monitor,
) -> Result<Certified> {
    let filters = energy.smoothness().to_filters()?;
    let (saddle, bound) = (Saddle::new(energy, &filters), FilterBound::new(energy, &filters));
    let certify = |point: &Point| {
        if point.labels.iter().chain(&point.flows).any(|value| !value.is_finite()) {
            return Err(Error::Numerical("the solver `first-order` overflowed; scale Q down".into()));
        }
        let share = |(p, &w): (&f64, &f64)| if w > 0.0 { p / w } else { 0.0 };
        let duals = point.flows.iter().zip(&saddle.weights).map(share).collect();
        bound.candidate(point.labels.clone(), duals).certify(energy, NAME, Status::Converged)
    };
    let start = saddle.start();
    let mut best = certify(&start)?;
    let negligible = NEGLIGIBLE * best.solution.energy;
    let mut run = Halpern::new(&saddle, start, best.solution.energy);
    let mut next_check = 0;
    let status = loop {
        let (energy, gap) = (best.solution.energy, best.solution.energy - best.solution.lower_bound);
        if gap <= tolerance * energy || energy <= negligible {
            break Status::Converged;
        } else if deadline.is_cancelled() {
            break deadline.status();
        } else if run.iterations >= MAX_ITERATIONS {
            break Status::IterationLimit;
        }
        monitor.report(&Progress { stage: NAME, done: run.iterations, total: None, gap: Some(gap / energy) });
        // A certificate costs about ten iterations, so they grow rarer as the run grows longer.
        next_check = MAX_ITERATIONS.min(next_check + (2 * STRIDE).max(next_check / 8));
        while run.iterations < next_check && !deadline.is_cancelled() {
            run.advance(deadline);
        }
        best.absorb(certify(&run.latest)?);
    };
    Ok(best.ended(status))
}

#[derive(Clone)]
struct Point {
    labels: Vec<f64>,
    flows: Vec<f64>,
}

/// The saddle-point problem and its preconditioner.
struct Saddle<'a> {
    energy: &'a LaplacianEnergy,
    rows: Vec<Band>,
    columns: Vec<Band>,
    weights: Vec<f64>,
    /// The reciprocals of the absolute sums of the columns and of the rows of `K`.
    label_steps: Vec<f32>,
    flow_steps: Vec<f32>,
}

impl<'a> Saddle<'a> {
    fn new(energy: &'a LaplacianEnergy, filters: &SparseMatrix) -> Self {
        let (nodes, num_rows) = (filters.num_columns(), filters.num_rows());
        let weights = parallel::collect(num_rows, |row| filters.row_weight(row));
        let unit_row = |row: usize| {
            let weight = weights[row];
            filters
                .row(row)
                .filter(|&(_, value)| value != 0.0)
                .map(move |(node, value)| (node, value / weight))
        };
        let band = |first: usize| Band::new((first..num_rows.min(first + BAND)).map(unit_row));
        let rows: Vec<Band> = (0..num_rows).into_par_iter().step_by(BAND).map(band).collect();
        let mut column_sums = vec![0.0; nodes];
        (0..num_rows).flat_map(unit_row).for_each(|(node, value)| column_sums[node] += value.abs());
        let step = |sum: f64| (0.999 / sum.max(1e-6)) as f32;
        Self {
            energy,
            columns: Band::transpose(&rows, nodes),
            rows,
            label_steps: column_sums.into_iter().map(step).collect(),
            flow_steps: parallel::collect(num_rows, |row| step(unit_row(row).map(|(_, k)| k.abs()).sum())),
            weights,
        }
    }

    /// The targets and no flow. A node with no data starts at the last target seen.
    fn start(&self) -> Point {
        let data = || self.energy.target().iter().zip(self.energy.confidence());
        let mut last = data().find(|(_, a)| **a > 0.0).map_or(0.0, |(&q, _)| q);
        let label = |(&q, &a): (&f64, &f64)| {
            last = if a > 0.0 { q } else { last };
            last
        };
        Point { labels: data().map(label).collect(), flows: vec![0.0; self.weights.len()] }
    }

    /// Replaces `point` by `mix[0] · step(point) + mix[1] · point + mix[2] · anchor`.
    /// `balance` multiplies the steps of the labels and divides those of the flows.
    fn step(&self, point: &mut Point, anchor: &Point, mix: [f64; 3], balance: f64, reflected: &mut [f64]) {
        let Point { labels, flows } = point;
        let grain = parallel::BLOCK / BAND;
        let bands = labels.par_chunks_mut(BAND).zip(reflected.par_chunks_mut(BAND)).enumerate();
        bands.with_min_len(grain).for_each(|(band, (labels, reflected))| {
            let (first, len) = (band * BAND, labels.len().min(BAND));
            let target = &self.energy.target()[first..][..len];
            let confidence = &self.energy.confidence()[first..][..len];
            let (steps, anchor) = (&self.label_steps[first..][..len], &anchor.labels[first..][..len]);
            let (labels, reflected) = (&mut labels[..len], &mut reflected[..len]);
            vectorized(
                #[inline(always)]
                || {
                    let (outflow, mix, balance) = (self.columns[band].times(flows), mix, balance);
                    for i in 0..len {
                        let step = balance * f64::from(steps[i]);
                        let offset = labels[i] - step * outflow[i] - target[i];
                        let next = target[i] + (offset - within(offset, step * confidence[i]));
                        reflected[i] = 2.0 * next - labels[i];
                        labels[i] = mix[0] * next + mix[1] * labels[i] + mix[2] * anchor[i];
                    }
                },
            );
        });
        flows.par_chunks_mut(BAND).enumerate().with_min_len(grain).for_each(|(band, flows)| {
            let (first, len) = (band * BAND, flows.len().min(BAND));
            let (steps, anchor) = (&self.flow_steps[first..][..len], &anchor.flows[first..][..len]);
            let (flows, weights) = (&mut flows[..len], &self.weights[first..][..len]);
            vectorized(
                #[inline(always)]
                || {
                    let (response, mix, scale) = (self.rows[band].times(reflected), mix, balance.recip());
                    for i in 0..len {
                        let next = within(flows[i] + scale * f64::from(steps[i]) * response[i], weights[i]);
                        flows[i] = mix[0] * next + mix[1] * flows[i] + mix[2] * anchor[i];
                    }
                },
            );
        });
    }

    /// How far apart the labels and the flows of two points are, in the norms of the preconditioner.
    fn distances(&self, from: &Point, to: &Point) -> (f64, f64) {
        let distance = |from: &[f64], to: &[f64], steps: &[f32]| {
            let square = |i: usize| (from[i] - to[i]).powi(2) / f64::from(steps[i]);
            parallel::sum(steps.len(), |range| range.map(square).sum()).sqrt()
        };
        (
            distance(&from.labels, &to.labels, &self.label_steps),
            distance(&from.flows, &to.flows, &self.flow_steps),
        )
    }
}

/// The restarted iteration.
struct Halpern<'a> {
    saddle: &'a Saddle<'a>,
    point: Point,
    anchor: Point,
    /// A plain step from `point`. Unlike `point`, it keeps the flows within their weights.
    latest: Point,
    reflected: Vec<f64>,
    balance: f64,
    iterations: usize,
    since_restart: usize,
    /// The length of a plain step at the anchor, and at the last test.
    residuals: (f64, f64),
}

impl<'a> Halpern<'a> {
    fn new(saddle: &'a Saddle<'a>, start: Point, energy: f64) -> Self {
        // A typical response over a typical flow, which neither the weights nor the confidences can exceed.
        let (weight, confidence): (f64, f64) =
            (saddle.weights.iter().sum(), saddle.energy.confidence().iter().sum());
        let balance = energy / weight / (weight.min(16.0 * confidence) / saddle.weights.len() as f64);
        Self {
            saddle,
            reflected: start.labels.clone(),
            anchor: start.clone(),
            latest: start.clone(),
            point: start,
            balance: if balance.is_normal() { balance } else { 1.0 },
            iterations: 0,
            since_restart: 0,
            residuals: (0.0, 0.0),
        }
    }

    /// Runs `STRIDE` iterations, and restarts if the steps have shrunk enough, have stalled, or are overdue.
    fn advance(&mut self, monitor: &dyn Monitor) {
        for _ in (0..STRIDE).take_while(|_| !monitor.is_cancelled()) {
            (self.iterations, self.since_restart) = (self.iterations + 1, self.since_restart + 1);
            let pull = 1.0 / (self.since_restart + 1) as f64;
            let mix = [2.0 * (1.0 - pull), pull - 1.0, pull];
            self.saddle.step(&mut self.point, &self.anchor, mix, self.balance, &mut self.reflected);
        }
        let ((first, last), residual) = (self.residuals, self.plain_step());
        self.residuals.1 = residual;
        let stalled = residual <= 0.8 * first && residual > last;
        if residual <= 0.2 * first || stalled || 5 * self.since_restart >= self.iterations {
            let (labels, flows) = self.saddle.distances(&self.anchor, &self.latest);
            if (labels / flows).is_normal() {
                self.balance *= (labels / flows / self.balance).sqrt().clamp(0.25, 4.0);
            }
            self.point.copy_from(&self.latest);
            self.anchor.copy_from(&self.latest);
            let residual = self.plain_step();
            (self.residuals, self.since_restart) = ((residual, residual), 0);
        }
    }

    /// Updates `latest`, and returns its distance from `point`.
    fn plain_step(&mut self) -> f64 {
        self.latest.copy_from(&self.point);
        self.saddle.step(&mut self.latest, &self.anchor, [1.0, 0.0, 0.0], self.balance, &mut self.reflected);
        let (labels, flows) = self.saddle.distances(&self.point, &self.latest);
        (labels / self.balance.sqrt()).hypot(flows * self.balance.sqrt())
    }
}

impl Point {
    fn copy_from(&mut self, other: &Self) {
        self.labels.copy_from_slice(&other.labels);
        self.flows.copy_from_slice(&other.flows);
    }
}
