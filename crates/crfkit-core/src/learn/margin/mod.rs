//! The max-margin program MMQP of Batra and Saxena, equations (10) and (11), and its cutting planes.
//!
//! With `A = ‖y* − Xθ‖₁`, `B_i = ‖yⁱ − Xθ‖₁` for cut `i` and `c_i = Δ_i + ‖Q y*‖₁ − ‖Q yⁱ‖₁`, eliminating the
//! paper's auxiliary variables leaves, per example and for `C2 > C`,
//!
//! `f(θ) = C1·A + C2·Σ_i B_i + C·max(0, max_i (A + c_i − B_i))`.
//!
//! The objective is `½‖θ‖²` plus the mean of `f`. With no cuts it is ℓ1 regression. Where `β` is learned it joins
//! `θ` in the norm, and `c_i` is linear in it.

mod consensus;
mod image;
mod newton;
mod printed;

use rayon::prelude::*;

pub use self::printed::{PrintedSolution, solve_as_printed};

use self::consensus::Agreement;
use self::image::{Costs, Image};
use self::newton::{Goal, Shard};
use super::design::Design;
use super::{Example, LearnSettings, Learner, Model, Report, Risk, relative_gap};
use crate::{Monitor, Progress, Result, Status, ensure};

/// A cut is new if it lies further from the truth and from every older cut than this share of `A`.
const NOVELTY: f64 = 0.01;
/// The relative gap to which the program is solved while more cuts are to come.
const INTERIM_TOLERANCE: f64 = 3e-3;

/// A bad labelling that the truth should beat.
#[derive(Clone, Debug)]
pub struct Cut {
    /// One label per node; those at holes are ignored.
    pub labels: Vec<f64>,
    /// `Δ`, the margin wanted.
    pub risk: f64,
}

/// MMQP over the cuts added so far. Each solve starts from the last.
pub struct MarginProgram<'a> {
    shards: Vec<Shard<'a>>,
    agreement: Agreement,
    settings: LearnSettings,
}

impl<'a> MarginProgram<'a> {
    /// The program with no cuts.
    pub fn new(examples: &'a [Example], settings: &LearnSettings, monitor: &dyn Monitor) -> Result<Self> {
        settings.check()?;
        let design = Design::new(examples, settings.sharing)?;
        let share = 1.0 / examples.len() as f64;
        let costs = Costs {
            slack: settings.c * share,
            truth: settings.truth_cost() * share,
            cut: settings.cut_cost() * share,
        };

        // Near its optimum the ℓ1 loss curves about like least squares over the typical residual.
        let gram = design.gram(None, monitor)?;
        let typical = |weights: &[f64]| design.total(weights, f64::abs) / design.num_nodes() as f64;
        let size = typical(&vec![0.0; design.num_weights()]);
        let size = if size > 0.0 { size } else { 1.0 };
        let mut weights = design.least_squares(&gram, 10.0 * costs.truth / size)?;
        let residual = typical(&weights).max(1e-6 * size);

        let num_scales =
            if settings.learn_edges && settings.learner == Learner::MaxMargin { design.num_terms } else { 0 };
        weights.resize(weights.len() + num_scales, 1.0);
        let edge_curvature = costs.slack * residual * design.num_nodes() as f64;
        let curvature = gram.scaled(costs.truth / residual).extended(vec![edge_curvature; num_scales]);
        let parts = design.split(settings.shards);
        let agreement = Agreement::new(weights.clone(), &curvature, parts.len());
        let ridge = 1.0 / parts.len() as f64;
        let shards =
            parts.into_iter().map(|part| Shard::new(part, costs, ridge, weights.clone(), residual)).collect();
        Ok(Self { shards, agreement, settings: settings.clone() })
    }

    /// Adds a cut to one example.
    pub fn add_cut(&mut self, example: usize, cut: &Cut) -> Result<()> {
        let mut all =
            self.shards.iter_mut().flat_map(|shard| shard.design.rows.iter().zip(&mut shard.images));
        let Some((rows, image)) = all.nth(example) else {
            return Err(crate::Error::Invalid(format!("there is no example {example}")));
        };
        let nodes = rows.example.truth().len();
        ensure!(cut.labels.len() == nodes, "the cut has {} labels for {nodes} nodes", cut.labels.len());
        ensure!(
            cut.risk.is_finite() && cut.labels.iter().all(|label| label.is_finite()),
            "the cut is not finite"
        );
        image.add_cut(rows, cut)
    }

    /// Minimises to the tolerance of the settings.
    pub fn solve(&mut self, monitor: &dyn Monitor) -> Result<(Model, Report)> {
        self.solve_to(Goal { tolerance: self.settings.tolerance, certified: true }, monitor)
    }

    /// The slack `ξ` of each example at the last solution.
    pub fn slacks(&self) -> Vec<f64> {
        self.shards
            .iter()
            .flat_map(|shard| shard.losses(&self.agreement.weights))
            .map(|(_, slack)| slack)
            .collect()
    }

    fn solve_to(&mut self, goal: Goal, monitor: &dyn Monitor) -> Result<(Model, Report)> {
        let (objective, bound) = self.agreement.solve(&mut self.shards, &self.settings, goal, monitor)?;
        let proved = relative_gap(objective, bound) <= goal.tolerance;
        let status = if proved { Status::Optimal } else { Status::IterationLimit };
        let design = &self.shards[0].design;
        let (weights, edge_scales) = self.agreement.weights.split_at(design.num_weights());
        let report =
            Report { objective, lower_bound: Some(bound.max(0.0)), status, history: vec![objective] };
        Ok((design.model(weights, edge_scales), report))
    }

    /// Adds each example's most probable labelling under `model`, if it is new. Returns how many were.
    fn add_most_probable(&mut self, model: &Model, monitor: &dyn Monitor) -> Result<usize> {
        let (inference, risk) = (self.settings.inference(), self.settings.risk);
        let add = |(rows, image): (&super::design::Rows<'_>, &mut Image)| {
            let energy = rows.example.masked_energy(model)?;
            let labels = inference.minimize(&energy, monitor)?.labels;
            monitor.check()?;
            let from_truth = |labels: &[f64]| image::distance(&rows.gather(labels), &rows.truth);
            if image.distance_to_nearest(&rows.gather(&labels)) <= NOVELTY * from_truth(energy.target()) {
                return Ok(0);
            }
            let risk = if risk == Risk::ZeroOne { 1.0 } else { from_truth(&labels) };
            image.add_cut(rows, &Cut { labels, risk }).map(|()| 1)
        };
        self.shards
            .par_iter_mut()
            .flat_map(|shard| shard.design.rows.par_iter().zip(&mut shard.images))
            .map(add)
            .sum()
    }
}

/// Alternates solving the program and adding the most probable labellings as cuts.
pub(super) fn cutting_planes(
    examples: &[Example],
    settings: &LearnSettings,
    monitor: &dyn Monitor,
) -> Result<(Model, Report)> {
    let mut program = MarginProgram::new(examples, settings, monitor)?;
    let interim = Goal { tolerance: settings.tolerance.max(INTERIM_TOLERANCE), certified: false };
    let (mut history, mut exhausted) = (Vec::new(), false);
    for round in 0..settings.max_cuts {
        monitor.report(&Progress {
            stage: "cutting planes",
            done: round,
            total: Some(settings.max_cuts + 1),
            gap: None,
        });
        let (mut model, report) = program.solve_to(interim, monitor)?;
        if round == 0 {
            // With no cuts yet, nothing holds a learned β away from zero.
            model.edge_scales.fill(1.0);
        }
        exhausted = program.add_most_probable(&model, monitor)? == 0;
        if exhausted {
            break;
        }
        history.push(report.objective);
    }
    let (mut model, mut report) = program.solve(monitor)?;
    if history.is_empty() {
        model.edge_scales.fill(1.0);
    }
    history.push(report.objective);
    // The gap proves nothing about cuts that were never generated.
    if report.status == Status::Optimal {
        report.status = if exhausted { Status::Converged } else { Status::IterationLimit };
    }
    Ok((model, Report { history, ..report }))
}
