//! One example's loss in MMQP, smoothed so that Newton's method applies.
//!
//! The loss is the maximum over `μ ≥ 0` with `Σ μ_i ≤ C` of `(C1 + Σμ)·A + Σ (C2 − μ_i)·B_i + μ·c`. Every
//! weight there is positive, so it stays convex when `|r|` becomes `√(r² + ε²)` and `μ` gains a logarithmic
//! barrier of weight `ν`. Entry 0 of each list below belongs to the truth, and its `μ` is the unused part of `C`.
//!
//! Curvatures use separate estimates of the slopes and of `μ`, as primal-dual interior-point methods do. That
//! lets `ε` and `ν` fall quickly without spoiling the steps.

use super::Cut;
use crate::learn::blocks::{add_scaled, difference, dot};
use crate::learn::design::Rows;
use crate::{Result, ensure, vectorized};

/// `C`, `C1` and `C2`, each over the number of examples.
#[derive(Clone, Copy)]
pub(super) struct Costs {
    pub slack: f64,
    pub truth: f64,
    pub cut: f64,
}

#[derive(Clone, Copy)]
pub(super) struct Smoothing {
    pub epsilon: f64,
    pub barrier: f64,
}

struct Labelling {
    labels: Vec<f64>,
    /// The estimate of the slope of `|Xθ − labels|` at each node.
    slopes: Vec<f64>,
    risk: f64,
    /// Per smoothness term, the truth's roughness less this labelling's.
    roughness: Vec<f64>,
    /// The estimate of `μ`, or 0 before the first step.
    multiplier: f64,
}

impl Labelling {
    /// `c`, where no scales means that they are all 1.
    fn offset(&self, scales: &[f64]) -> f64 {
        self.risk + if scales.is_empty() { self.roughness.iter().sum() } else { dot(&self.roughness, scales) }
    }
}

pub(super) struct Image(Vec<Labelling>);

/// The loss at one point.
pub(super) struct Point {
    pub smoothed: f64,
    pub exact: f64,
    /// How far the affine minorant given by the smoothed slopes lies below `exact`.
    pub gap: f64,
    multipliers: Vec<f64>,
}

pub(super) fn distance(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| (a - b).abs()).sum()
}

/// The sums over the nodes of `N` functions of two values each, in lanes that the compiler can vectorise.
#[inline(always)]
fn sums<const N: usize>(a: &[f64], b: &[f64], terms: impl Fn(f64, f64) -> [f64; N]) -> [f64; N] {
    vectorized(
        #[inline(always)]
        || {
            let (mut lanes, mut buffer) = ([[0.0; 64]; N], [[0.0; 64]; N]);
            for (a, b) in a.chunks(64).zip(b.chunks(64)) {
                let len = a.len().min(b.len()).min(64);
                for i in 0..len {
                    let values = terms(a[i], b[i]);
                    for n in 0..N {
                        buffer[n][i] = values[n];
                    }
                }
                for n in 0..N {
                    for i in 0..len {
                        lanes[n][i] += buffer[n][i];
                    }
                }
            }
            lanes.map(|lanes| lanes.iter().sum())
        },
    )
}

impl Image {
    pub fn new(rows: &Rows<'_>) -> Self {
        let (labels, terms) = (rows.truth.clone(), rows.example.input().terms().len());
        let slopes = vec![0.0; labels.len()];
        Self(vec![Labelling { labels, slopes, risk: 0.0, roughness: vec![0.0; terms], multiplier: 0.0 }])
    }

    pub fn add_cut(&mut self, rows: &Rows<'_>, cut: &Cut) -> Result<()> {
        let roughness =
            difference(&rows.example.roughness(rows.example.truth()), &rows.example.roughness(&cut.labels));
        ensure!(
            roughness.iter().all(|value| value.abs() < 1e250),
            "max-margin cannot learn with infinite edge weights"
        );
        let slopes = vec![0.0; rows.nodes.len()];
        self.0.push(Labelling {
            labels: rows.gather(&cut.labels),
            slopes,
            risk: cut.risk,
            roughness,
            multiplier: 0.0,
        });
        self.0.iter_mut().for_each(|labelling| labelling.multiplier = 0.0);
        Ok(())
    }

    pub fn has_cuts(&self) -> bool {
        self.0.len() > 1
    }

    pub fn distance_to_nearest(&self, labels: &[f64]) -> f64 {
        self.0.iter().map(|labelling| distance(&labelling.labels, labels)).fold(f64::INFINITY, f64::min)
    }

    /// `A + c_i − B_i` for each labelling, which is 0 for the truth.
    fn violations(&self, distances: &[f64], scales: &[f64]) -> Vec<f64> {
        self.0
            .iter()
            .zip(distances)
            .map(|(labelling, b)| distances[0] - b + labelling.offset(scales))
            .collect()
    }

    /// The weight of each labelling's distance in the loss, for given `μ`.
    fn weights(costs: Costs, multipliers: &[f64]) -> impl Iterator<Item = f64> {
        let weight = move |(i, mu)| if i == 0 { costs.truth + costs.slack - mu } else { costs.cut - mu };
        multipliers.iter().enumerate().map(weight)
    }

    /// The loss and the slack `ξ`.
    fn loss_of(&self, distances: &[f64], scales: &[f64], costs: Costs) -> (f64, f64) {
        let slack = self.violations(distances, scales).into_iter().fold(0.0, f64::max);
        (
            costs.truth * distances[0] + costs.cut * distances[1..].iter().sum::<f64>() + costs.slack * slack,
            slack,
        )
    }

    /// The loss and the slack `ξ` at the unaries `Xθ`.
    pub fn loss(&self, unaries: &[f64], scales: &[f64], costs: Costs) -> (f64, f64) {
        let distances: Vec<f64> =
            self.0.iter().map(|labelling| distance(unaries, &labelling.labels)).collect();
        self.loss_of(&distances, scales, costs)
    }

    pub fn evaluate(&self, unaries: &[f64], scales: &[f64], costs: Costs, smoothing: Smoothing) -> Point {
        let Smoothing { epsilon, barrier } = smoothing;
        let (mut smoothed, mut exact, mut linear) = (Vec::new(), Vec::new(), Vec::new());
        for labelling in &self.0 {
            let [a, b, c] = sums(
                unaries,
                &labelling.labels,
                #[inline(always)]
                |q, y| {
                    let square = (q - y) * (q - y);
                    let soft = (square + epsilon * epsilon).sqrt();
                    [soft, (q - y).abs(), square / soft]
                },
            );
            smoothed.push(a);
            exact.push(b);
            linear.push(c);
        }
        let multipliers = barrier_multipliers(&self.violations(&smoothed, scales), costs.slack, barrier);
        let lagrangian = |distances: &[f64]| {
            let offsets =
                self.0.iter().zip(&multipliers).map(|(labelling, mu)| mu * labelling.offset(scales));
            Self::weights(costs, &multipliers).zip(distances).map(|(w, d)| w * d).chain(offsets).sum::<f64>()
        };
        let exact = self.loss_of(&exact, scales, costs).0;
        let entropy = multipliers.iter().map(|mu| (mu / costs.slack).ln()).sum::<f64>();
        Point {
            smoothed: lagrangian(&smoothed) + barrier * entropy,
            exact,
            gap: exact - lagrangian(&linear),
            multipliers,
        }
    }

    /// The slope and the curvature of the smoothed loss at each node.
    pub fn derivatives(
        &self,
        unaries: &[f64],
        point: &Point,
        costs: Costs,
        epsilon: f64,
    ) -> (Vec<f64>, Vec<f64>) {
        let len = unaries.len();
        let (mut slopes, mut curvatures) = (vec![0.0; len], vec![0.0; len]);
        for (labelling, weight) in self.0.iter().zip(Self::weights(costs, &point.multipliers)) {
            let (labels, estimates) = (&labelling.labels[..len], &labelling.slopes[..len]);
            let (slopes, curvatures) = (&mut slopes[..len], &mut curvatures[..len]);
            vectorized(
                #[inline(always)]
                move || {
                    for i in 0..len {
                        let (slope, curvature) = soft_absolute(unaries[i] - labels[i], estimates[i], epsilon);
                        slopes[i] += weight * slope;
                        curvatures[i] += weight * curvature;
                    }
                },
            );
        }
        (slopes, curvatures)
    }

    /// Adds the gradient with respect to `β`.
    pub fn add_scale_gradient(&self, point: &Point, total: &mut [f64]) {
        self.0
            .iter()
            .zip(&point.multipliers)
            .for_each(|(labelling, &mu)| add_scaled(total, mu, &labelling.roughness));
    }

    /// How much each `μ` moves, to first order, when the unaries and `β` move by the given steps.
    fn multiplier_steps(&self, point: &Point, step: &[f64], scale_step: &[f64], barrier: f64) -> Vec<f64> {
        let change = |labelling: &Labelling| {
            dot(&labelling.roughness, scale_step)
                - sums(
                    &labelling.slopes,
                    step,
                    #[inline(always)]
                    |z, u| [z * u],
                )[0]
        };
        let changes: Vec<f64> = self.0.iter().map(change).collect();
        let stiffness = |(labelling, &mu): (&Labelling, &f64)| {
            mu * if labelling.multiplier > 0.0 { labelling.multiplier } else { mu } / barrier
        };
        let stiffness: Vec<f64> = self.0.iter().zip(&point.multipliers).map(stiffness).collect();
        // Measured from the stiffest entry, the mean keeps its precision when that entry dwarfs the rest.
        let stiffest = (0..changes.len()).max_by(|&i, &j| stiffness[i].total_cmp(&stiffness[j])).unwrap_or(0);
        let changes: Vec<f64> = changes.iter().map(|change| change - changes[stiffest]).collect();
        let mean = dot(&stiffness, &changes) / stiffness.iter().sum::<f64>();
        stiffness.iter().zip(changes).map(|(stiffness, change)| stiffness * (change - mean)).collect()
    }

    /// The curvature that comes from `μ` moving, times a step: returned per node, and added to `total` for `β`.
    pub fn coupling(
        &self,
        point: &Point,
        step: &[f64],
        scale_step: &[f64],
        barrier: f64,
        total: &mut [f64],
    ) -> Vec<f64> {
        let mut per_node = vec![0.0; step.len()];
        for (labelling, change) in self.0.iter().zip(self.multiplier_steps(point, step, scale_step, barrier))
        {
            add_scaled(&mut per_node, -change, &labelling.slopes);
            add_scaled(total, change, &labelling.roughness);
        }
        per_node
    }

    /// Moves the estimates of the slopes and of `μ` along a Newton step from `unaries`.
    pub fn follow(
        &mut self,
        unaries: &[f64],
        point: &Point,
        step: &[f64],
        scale_step: &[f64],
        costs: Costs,
        smoothing: Smoothing,
    ) {
        let changes = self.multiplier_steps(point, step, scale_step, smoothing.barrier);
        let len = unaries.len();
        for ((labelling, mu), change) in self.0.iter_mut().zip(&point.multipliers).zip(changes) {
            labelling.multiplier = (mu + change).clamp(0.1 * mu, costs.slack);
            let (labels, estimates, step) =
                (&labelling.labels[..len], &mut labelling.slopes[..len], &step[..len]);
            vectorized(
                #[inline(always)]
                move || {
                    for i in 0..len {
                        let (slope, curvature) =
                            soft_absolute(unaries[i] - labels[i], estimates[i], smoothing.epsilon);
                        // An estimate goes at most 95% of the way to ±1, which keeps its curvature positive.
                        let (low, high) = (0.05 * estimates[i] - 0.95, 0.05 * estimates[i] + 0.95);
                        estimates[i] = (slope + curvature * step[i]).max(low).min(high);
                    }
                },
            );
        }
    }
}

/// The slope of `√(r² + ε²)`, and its curvature given an estimate of that slope.
#[inline(always)]
fn soft_absolute(residual: f64, estimate: f64, epsilon: f64) -> (f64, f64) {
    let inverse = 1.0 / (residual * residual + epsilon * epsilon).sqrt();
    let slope = residual * inverse;
    (slope, (1.0 - estimate * slope).max(0.0) * inverse)
}

/// The `μ` summing to `total` that maximises `μ·violations + barrier Σ ln μ`: `μ_i = barrier / (ξ − violation_i)`.
fn barrier_multipliers(violations: &[f64], total: f64, barrier: f64) -> Vec<f64> {
    let worst = violations.iter().copied().fold(f64::NEG_INFINITY, f64::max);
    // The sum is convex and falling in ξ, so Newton's method rises to the root from this lower bound.
    let mut room = barrier / total;
    loop {
        let multipliers: Vec<f64> =
            violations.iter().map(|violation| barrier / (room + (worst - violation))).collect();
        let sum: f64 = multipliers.iter().sum();
        let step = (sum - total) * barrier / dot(&multipliers, &multipliers);
        if step > 1e-14 * room {
            room += step;
        } else {
            return multipliers.iter().map(|mu| mu * total / sum).collect();
        }
    }
}
