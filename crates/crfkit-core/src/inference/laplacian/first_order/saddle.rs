//! The energy as a saddle-point problem, and one primal-dual step on it.
//!
//! With each row of `Q` written as a weight `w` times a row of `K` whose largest entry is 1, the optimum is the
//! saddle point of `Σ a_i |y_i − q_i| + p·K y` over labels `y` and flows `|p| ≤ w`.

use rayon::prelude::*;

use crate::numeric::diagonals::{BAND, Band};
use crate::{LaplacianEnergy, SparseMatrix, parallel, vectorized, within};

#[derive(Clone)]
pub(super) struct Point {
    pub labels: Vec<f64>,
    pub flows: Vec<f64>,
}

impl Point {
    pub fn copy_from(&mut self, other: &Self) {
        self.labels.copy_from_slice(&other.labels);
        self.flows.copy_from_slice(&other.flows);
    }
}

/// The saddle-point problem and its preconditioner.
pub(super) struct Saddle<'a> {
    pub energy: &'a LaplacianEnergy,
    rows: Vec<Band>,
    columns: Vec<Band>,
    pub weights: Vec<f64>,
    /// The reciprocals of the absolute sums of the columns and of the rows of `K`, under the rows' emphases.
    label_steps: Vec<f32>,
    flow_steps: Vec<f32>,
}

impl<'a> Saddle<'a> {
    pub fn new(energy: &'a LaplacianEnergy, filters: &SparseMatrix) -> Self {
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
        let mean = weights.iter().sum::<f64>() / num_rows as f64;
        // Heavier rows have further to go, so they take longer steps, which their nodes pay for.
        let emphasis: Vec<f64> = weights.iter().map(|w| (w / mean).max(1e-4).sqrt().min(4.0)).collect();
        let mut column_sums = vec![0.0; nodes];
        for (row, emphasis) in emphasis.iter().enumerate() {
            unit_row(row).for_each(|(node, value)| column_sums[node] += emphasis * value.abs());
        }
        let row_sum = |row: usize| unit_row(row).map(|(_, value)| value.abs()).sum::<f64>();
        let step = |sum: f64| (0.999 / sum.max(1e-6)) as f32;
        Self {
            energy,
            columns: Band::transpose(&rows, nodes),
            rows,
            label_steps: column_sums.into_iter().map(step).collect(),
            flow_steps: parallel::collect(num_rows, |row| step(row_sum(row) / emphasis[row])),
            weights,
        }
    }

    /// The targets and no flow. A node with no data starts at the last target seen.
    pub fn start(&self) -> Point {
        let data = || self.energy.target().iter().zip(self.energy.confidence());
        let mut last = data().find(|(_, a)| **a > 0.0).map_or(0.0, |(&q, _)| q);
        let label = |(&q, &a): (&f64, &f64)| {
            last = if a > 0.0 { q } else { last };
            last
        };
        Point { labels: data().map(label).collect(), flows: vec![0.0; self.weights.len()] }
    }

    /// A typical response over a typical flow, which neither the weights nor the confidences can far exceed.
    pub fn first_balance(&self, energy: f64) -> f64 {
        let (weight, confidence): (f64, f64) =
            (self.weights.iter().sum(), self.energy.confidence().iter().sum());
        let balance = energy / weight / (weight.min(16.0 * confidence) / self.weights.len() as f64);
        if balance.is_normal() { balance } else { 1.0 }
    }

    /// Replaces `point` by `mix[0] · step(point) + mix[1] · point + mix[2] · anchor`.
    /// `balance` multiplies the steps of the labels and divides those of the flows.
    pub fn step(
        &self,
        target: &[f64],
        point: &mut Point,
        anchor: &Point,
        mix: [f64; 3],
        balance: f64,
        reflected: &mut [f64],
    ) {
        let Point { labels, flows } = point;
        let grain = parallel::BLOCK / BAND;
        let bands = labels.par_chunks_mut(BAND).zip(reflected.par_chunks_mut(BAND)).enumerate();
        bands.with_min_len(grain).for_each(|(band, (labels, reflected))| {
            vectorized(
                #[inline(always)]
                || {
                    let (first, len, mix, balance) = (band * BAND, labels.len().min(BAND), mix, balance);
                    let (target, confidence) =
                        (&target[first..][..len], &self.energy.confidence()[first..][..len]);
                    let (steps, anchor) = (&self.label_steps[first..][..len], &anchor.labels[first..][..len]);
                    let (labels, reflected) = (&mut labels[..len], &mut reflected[..len]);
                    let mut outflow = [0.0; BAND];
                    self.columns[band].add_product(flows, &mut outflow);
                    for i in 0..len {
                        let (label, step) = (labels[i], balance * f64::from(steps[i]));
                        let offset = label - step * outflow[i] - target[i];
                        let next = target[i] + (offset - within(offset, step * confidence[i]));
                        (labels[i], reflected[i]) =
                            (mix[0] * next + mix[1] * label + mix[2] * anchor[i], 2.0 * next - label);
                    }
                },
            );
        });
        flows.par_chunks_mut(BAND).enumerate().with_min_len(grain).for_each(|(band, flows)| {
            vectorized(
                #[inline(always)]
                || {
                    let (first, len, mix, scale) = (band * BAND, flows.len().min(BAND), mix, balance.recip());
                    let (steps, anchor) = (&self.flow_steps[first..][..len], &anchor.flows[first..][..len]);
                    let (flows, weights) = (&mut flows[..len], &self.weights[first..][..len]);
                    let mut response = [0.0; BAND];
                    self.rows[band].add_product(reflected, &mut response);
                    for i in 0..len {
                        let next = within(flows[i] + scale * f64::from(steps[i]) * response[i], weights[i]);
                        flows[i] = mix[0] * next + mix[1] * flows[i] + mix[2] * anchor[i];
                    }
                },
            );
        });
    }

    /// What the gap would be if the flows could be made feasible at no cost.
    pub fn slack(&self, labels: &[f64], flows: &[f64]) -> f64 {
        let (target, confidence) = (self.energy.target(), self.energy.confidence());
        let sum = |bands: &[Band], vector: &[f64], len: usize, term: &(dyn Fn(usize, f64) -> f64 + Sync)| {
            let part = |(index, band): (usize, &Band)| -> f64 {
                let mut products = [0.0; BAND];
                band.add_product(vector, &mut products);
                (index * BAND..len).zip(products).map(|(i, product)| term(i, product)).sum()
            };
            bands.par_iter().enumerate().map(part).collect::<Vec<_>>().iter().sum::<f64>()
        };
        sum(&self.rows, labels, flows.len(), &|i, response| {
            self.weights[i] * response.abs() - flows[i] * response
        }) + sum(&self.columns, flows, labels.len(), &|i, outflow| {
            let offset = labels[i] - target[i];
            confidence[i] * offset.abs() + within(outflow, confidence[i]) * offset
        })
    }

    /// How far apart the labels and the flows of two points are, in the norms of the preconditioner.
    pub fn distances(&self, from: &Point, to: &Point) -> (f64, f64) {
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
