//! The 1-slack cutting-plane method (Joachims, Finley and Yu, "Cutting-plane Training of Structural SVMs", 2009).
//!
//! Each pass adds the sum of all oracles' answers as one plane. The dual over the planes is then solved by
//! pairwise steps on their Gram matrix.

use crfkit_core::{Monitor, Result};
use rayon::prelude::*;

use super::{Margin, dual_value};
use crate::Training;
use crate::numeric::{Accumulator, Bounds, Vector, add_scaled, argmax, dot};
use crate::problem::in_example;
use crate::report::Fit;

/// A plane is dropped after this many passes without a share.
const MAX_IDLE: usize = 50;
/// The dual over the planes is solved to this share of the whole problem's gap.
const INNER_GAP: f64 = 0.1;
/// The most steps between two computations of the weights, and the most of those in a pass.
const MAX_STEPS: usize = 10_000;
const MAX_ROUNDS: usize = 20;

/// `C Σ Δ` and `C Σ ψ` of one answer from each oracle.
struct Plane {
    offset: f64,
    normal: Vector,
    /// The products of `normal` with every plane's.
    products: Vec<f64>,
    share: f64,
    idle: usize,
}

struct Planes {
    list: Vec<Plane>,
    sums: Vector,
    weights: Vector,
}

pub(super) fn learn(
    problem: &dyn Margin,
    training: &Training,
    start: Option<&[f64]>,
    monitor: &dyn Monitor,
) -> Result<Fit> {
    let (outline, c) = (problem.outline(), training.c);
    let zeros = || Vector::zeros(outline.weights);
    let truth = Plane { offset: 0.0, normal: zeros()?, products: vec![0.0], share: 1.0, idle: 0 };
    let mut planes = Planes { list: vec![truth], sums: zeros()?, weights: outline.start(start)? };
    let mut fit = Fit::new(outline.start(start)?);
    let job = |examples| Ok((examples, problem.oracle(), Accumulator::dense(outline.weights)?));
    let mut jobs = outline.jobs().into_iter().map(job).collect::<Result<Vec<_>>>()?;
    for pass in 1..=training.passes() {
        let weights = &planes.weights;
        let totals = jobs.par_iter_mut().map(|(examples, oracle, normal)| {
            let mut totals = [0.0; 3];
            normal.values().fill(0.0);
            for example in examples.clone() {
                monitor.check()?;
                oracle.focus(example);
                let answer = in_example(example, oracle.most_violated(weights, monitor))?;
                oracle.add(weights, &[(c, &answer.corner)], normal)?;
                add_scaled(&mut totals, c, &[answer.corner.loss, answer.violation, answer.upper_bound]);
            }
            Ok(totals)
        });
        let (totals, mut sums, mut normal) = (totals.collect::<Vec<Result<_>>>(), [0.0; 3], zeros()?);
        for (totals, job) in totals.into_iter().zip(&mut jobs) {
            add_scaled(&mut sums, 1.0, &totals?);
            add_scaled(&mut normal, 1.0, job.2.values());
        }
        // An earlier plane may beat an inexact oracle's.
        let [offset, violation, upper] = sums;
        let (violation, penalty) =
            (planes.violations().into_iter().fold(violation, f64::max), training.penalty(weights));
        fit.offer(weights, penalty + violation, penalty + upper.max(violation))?;
        planes.push(offset, normal);
        let gap = fit.report.objective - fit.report.dual_objective.unwrap_or(0.0);
        let dual = planes.solve(INNER_GAP * gap, &outline.bounds, monitor)?;
        if fit.record(pass, Some(dual), training.tolerance(), monitor) {
            break;
        }
    }
    Ok(fit)
}

impl Planes {
    fn violations(&self) -> Vec<f64> {
        self.list.iter().map(|plane| plane.offset - dot(&plane.normal, &self.weights)).collect()
    }

    fn push(&mut self, offset: f64, normal: Vector) {
        while let Some(idle) = self.list.iter().position(|plane| plane.idle > MAX_IDLE) {
            self.list.swap_remove(idle);
            self.list.iter_mut().for_each(|plane| _ = plane.products.swap_remove(idle));
        }
        let mut products: Vec<f64> = self.list.iter().map(|plane| dot(&plane.normal, &normal)).collect();
        self.list.iter_mut().zip(&products).for_each(|(plane, &product)| plane.products.push(product));
        products.push(dot(&normal, &normal));
        self.list.push(Plane { offset, normal, products, share: 0.0, idle: 0 });
    }

    /// Returns the dual's value. Under bounds the Gram matrix overstates the curvature, so rounds of steps
    /// alternate with measuring the violations anew.
    fn solve(&mut self, tolerance: f64, bounds: &Bounds, monitor: &dyn Monitor) -> Result<f64> {
        for round in 0..=MAX_ROUNDS {
            monitor.check()?;
            self.sums.fill(0.0);
            for plane in self.list.iter().filter(|plane| plane.share > 0.0) {
                add_scaled(&mut self.sums, plane.share, &plane.normal);
            }
            self.weights.copy_from_slice(&self.sums);
            bounds.clip(0, &mut self.weights);
            if round == MAX_ROUNDS || round > 0 && bounds.is_free() {
                break;
            }
            let mut violations = self.violations();
            let steps = (0..MAX_STEPS).take_while(|&step| {
                self.step(&mut violations, if step + round == 0 { 0.0 } else { tolerance })
            });
            if steps.count() == 0 {
                break;
            }
        }
        self.list
            .iter_mut()
            .for_each(|plane| plane.idle = if plane.share > 0.0 { 0 } else { plane.idle + 1 });
        let offset = self.list.iter().map(|plane| plane.share * plane.offset).sum();
        Ok(dual_value(offset, &self.sums, &self.weights))
    }

    /// Moves weight to the most violated plane from the one that gains most, unless the gap is small enough.
    fn step(&mut self, violations: &mut [f64], tolerance: f64) -> bool {
        let (list, best) = (&mut self.list, argmax(violations.iter().copied()));
        let current: f64 = list.iter().zip(&*violations).map(|(plane, h)| plane.share * h).sum();
        if violations[best] - current <= tolerance {
            return false;
        }
        let products = &list[best].products;
        let plan = |from: usize| {
            let slope = violations[best] - violations[from];
            let curvature = (products[best] + list[from].products[from] - 2.0 * products[from]).max(0.0);
            let length = if slope > 0.0 { (slope / curvature).min(list[from].share) } else { 0.0 };
            (length, length * (slope - 0.5 * length * curvature))
        };
        let from = argmax((0..list.len()).map(|from| plan(from).1));
        let length = plan(from).0;
        add_scaled(violations, -length, &list[best].products);
        add_scaled(violations, length, &list[from].products);
        list[from].share -= length;
        list[best].share += length;
        length > 0.0
    }
}
