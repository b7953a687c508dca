//! Running a learner on a discrete CRF.

use crfkit_core::{Monitor, Result, Status, ensure};
use rand::seq::SliceRandom;

use super::data::Data;
use super::infer::{Engine, MAX_SUMMED, can_sum};
use super::loss::{self, Target};
use super::oracle::Hinge;
use super::potentials::Buffers;
use super::surrogate::{Clamps, Exact, Local, Risk, Smooth, Surrogate, Trees};
use crate::margin::{self, Duals};
use crate::numeric::random;
use crate::problem::in_example;
use crate::report::Fit;
use crate::smooth::{Schedule, descend, minimize};
use crate::{Learner, Training};

/// The most rounds of guessing hidden states, and of tightening Part & Clamp.
const MAX_GUESSES: usize = 20;
const MAX_TIGHTENINGS: usize = 15;
/// Direct loss minimisation doubles `β` from 1 at most this often, and holds out one in so many examples.
const MAX_DOUBLINGS: usize = 7;
const HOLD_OUT: usize = 5;
/// The LPQP penalty starts at this share of a node's greatest loss, and grows by a factor in each stage.
const FIRST_PENALTY: f64 = 0.02;
const PENALTY_GROWTH: f64 = 1.5;
const MAX_STAGES: usize = 20;
const STAGE_PASSES: usize = 5;

/// Refuses a learner that cannot take the model, its loss or an example.
pub(super) fn check(data: &Data<'_>, learner: Learner) -> Result<()> {
    let (layout, kind) = (data.layout, data.layout.model.loss.kind);
    let needs_sums =
        matches!(learner, Learner::Likelihood | Learner::Sgd | Learner::SoftmaxMargin | Learner::Direct);
    loss::check_settings(layout)?;
    ensure!(
        kind.is_per_node() || matches!(learner, Learner::Bcfw | Learner::CuttingPlane | Learner::Subgradient),
        "the learner {learner} cannot train for the loss {kind}, which is no sum over nodes; use bcfw or cutting-plane"
    );
    let check = |example: &super::Example| {
        ensure!(
            !needs_sums || can_sum(&example.input.graph, layout.states),
            "the learner {learner} needs a graph without cycles, or one of at most {MAX_SUMMED} labellings; use \
             part-and-clamp, spanning-trees, pseudo-likelihood or bcfw"
        );
        ensure!(
            !learner.is_probabilistic()
                || example.node_weights.is_empty() && layout.model.loss.class_weights.is_empty(),
            "the learner {learner} has no loss in which to weigh nodes or classes; drop those weights, or use bcfw or softmax-margin"
        );
        Target::new(layout, example).check()
    };
    data.examples.iter().enumerate().try_for_each(|(index, example)| in_example(index, check(example)))
}

pub(super) struct Job<'a> {
    pub training: &'a Training,
    pub monitor: &'a dyn Monitor,
    pub duals: Duals,
    /// The factor on each edge feature's weights in prediction.
    pub edge_scales: Vec<f64>,
}

/// Runs one more round after `fit`, from its weights.
fn resume(fit: Fit, round: impl FnOnce(Option<&[f64]>) -> Result<Fit>) -> Result<Fit> {
    let mut next = round(Some(&fit.weights))?;
    next.report.follow(&fit.report);
    Ok(next)
}

impl Job<'_> {
    /// Learns, with any hidden variables. The exact smooth losses sum them out. The others alternate between
    /// guessing them and learning, which for max-margin is the concave-convex procedure.
    pub fn run(&mut self, data: &mut Data<'_>, start: Option<&[f64]>) -> Result<Fit> {
        if data.is_convex() {
            return self.learn(data, start, false);
        }
        let sums = matches!(
            self.training.learner,
            Learner::Likelihood | Learner::Sgd | Learner::SoftmaxMargin | Learner::Direct
        );
        let (ignores, has_states) = (data.ignores, data.layout.model.states > 1);
        match start {
            Some(weights) => _ = data.impute(weights, self.monitor)?,
            None if has_states => data.guess_states(self.training.seed)?,
            None => data.ignores = !sums,
        }
        let is_guessed = has_states && start.is_none();
        let mut fit = self.learn(data, start, sums && !is_guessed)?;
        if sums && is_guessed {
            fit = resume(fit, |start| self.learn(data, start, true))?;
        }
        for _ in (0..MAX_GUESSES).filter(|_| !sums) {
            let was_partial = std::mem::replace(&mut data.ignores, ignores) != ignores;
            if !data.impute(&fit.weights, self.monitor)? && !was_partial {
                break;
            }
            let before = fit.report.objective;
            self.duals = Duals::default();
            fit = resume(fit, |start| self.learn(data, start, false))?;
            if !was_partial && before - fit.report.objective <= 0.1 * self.training.tolerance() * before {
                break;
            }
        }
        self.duals = Duals::default();
        fit.report.withdraw_proof();
        Ok(fit)
    }

    fn learn(&mut self, data: &Data<'_>, start: Option<&[f64]>, sums_hidden: bool) -> Result<Fit> {
        let (training, monitor) = (self.training, self.monitor);
        let likelihood = Exact { beta: 1.0, has_margin: false, sums_hidden };
        let stochastic = |surrogate: &dyn Surrogate| {
            descend(
                &Smooth { data, surrogate, seed: training.seed },
                training,
                start,
                Schedule::Calibrated,
                monitor,
            )
        };
        match training.learner {
            Learner::Bcfw | Learner::CuttingPlane | Learner::Subgradient => {
                margin::learn(&Hinge::new(data, false), training, start, &mut self.duals, monitor)
            }
            Learner::Lp | Learner::Lpqp => self.relaxed(data, start),
            Learner::Likelihood => self.batch(data, &likelihood, start),
            Learner::Sgd => stochastic(&likelihood),
            Learner::SoftmaxMargin => self.softmax_margin(data, start, sums_hidden),
            Learner::Direct => self.direct(data, start, sums_hidden),
            Learner::PartAndClamp => self.part_and_clamp(data, start),
            Learner::PartAndClampOnline => stochastic(&Clamps::new(data, training, false)?),
            Learner::CompositeLikelihood => self.batch(data, &Clamps::new(data, training, true)?, start),
            Learner::PseudoLikelihood => self.batch(data, &Local, start),
            Learner::ContrastiveDivergence => stochastic(&Local),
            Learner::SpanningTrees => {
                let trees = Trees::draw(data, training, monitor)?;
                self.edge_scales = trees.shares(data);
                let mut fit = self.batch(data, &trees, start)?;
                if training.forests > 1 {
                    fit.report.withdraw_proof();
                }
                Ok(fit)
            }
        }
    }

    fn batch(&self, data: &Data<'_>, surrogate: &dyn Surrogate, start: Option<&[f64]>) -> Result<Fit> {
        minimize(&Smooth { data, surrogate, seed: self.training.seed }, self.training, start, self.monitor)
    }

    /// A low temperature is badly conditioned, so a cold start reaches it in steps.
    fn softmax_margin(&self, data: &Data<'_>, start: Option<&[f64]>, sums_hidden: bool) -> Result<Fit> {
        let at = |beta: f64, start: Option<&[f64]>| {
            self.batch(data, &Exact { beta, has_margin: true, sums_hidden }, start)
        };
        let steps = if start.is_some() { 0 } else { self.training.beta.log10().max(0.0) as i32 };
        let first = at(self.training.beta / 10f64.powi(steps), start)?;
        (0..steps).rev().try_fold(first, |fit, step| {
            resume(fit, |start| at(self.training.beta / 10f64.powi(step), start))
        })
    }

    /// Held-out examples choose how far `β` is doubled, if there are enough. Then all examples are trained on.
    fn direct(&self, data: &Data<'_>, start: Option<&[f64]>, sums_hidden: bool) -> Result<Fit> {
        let stage = |data: &Data<'_>, fit, doublings: usize| {
            resume(fit, |start| self.batch(data, &Risk { beta: f64::from(1 << doublings) }, start))
        };
        let mut order: Vec<usize> = (0..data.examples.len()).collect();
        order.shuffle(&mut random(self.training.seed, 0));
        let (held, kept) = order.split_at(order.len() / HOLD_OUT);
        let mut best = (f64::INFINITY, 1);
        if !held.is_empty() {
            let mut part =
                Data::new(data.layout, kept.iter().map(|&n| data.examples[n]).collect(), self.training)?;
            part.truths = kept.iter().map(|&n| data.truths[n].clone()).collect();
            let mut fit = self.softmax_margin(&part, start, sums_hidden)?;
            best = (self.held_out_loss(data, held, &fit.weights)?, 0);
            for stages in 1..=MAX_DOUBLINGS {
                fit = stage(&part, fit, stages - 1)?;
                let loss = self.held_out_loss(data, held, &fit.weights)?;
                if loss < best.0 {
                    best = (loss, stages);
                } else if stages >= best.1 + 2 {
                    break;
                }
            }
        }
        let first = self.softmax_margin(data, start, sums_hidden)?;
        let mut fit = (0..best.1).try_fold(first, |fit, doublings| stage(data, fit, doublings))?;
        fit.report.withdraw_proof();
        Ok(fit)
    }

    fn held_out_loss(&self, data: &Data<'_>, examples: &[usize], weights: &[f64]) -> Result<f64> {
        let (mut buffers, mut engine) = (Buffers::default(), Engine::default());
        let loss = |&example: &usize| {
            let states = engine.minimize(data.load(example, weights, &mut buffers)?, self.monitor)?.states;
            Ok(Target::new(data.layout, data.examples[example]).evaluate(&states)
                * data.examples[example].weight)
        };
        examples.iter().map(loss).sum()
    }

    /// The dual objective stays a bound on the exact log-loss's optimum, since each round's loss is below that.
    fn part_and_clamp(&self, data: &Data<'_>, start: Option<&[f64]>) -> Result<Fit> {
        let clamps = Clamps::new(data, self.training, false)?;
        let (problem, mut fit) =
            (Smooth { data, surrogate: &clamps, seed: 0 }, self.batch(data, &clamps, start)?);
        for _ in 0..MAX_TIGHTENINGS {
            let before = fit.report.objective;
            if !problem
                .map(&fit.weights, self.monitor, |case| clamps.tighten(case, usize::MAX))?
                .contains(&true)
            {
                break;
            }
            fit = resume(fit, |start| self.batch(data, &clamps, start))?;
            if fit.report.objective - before <= 0.1 * self.training.tolerance() * before {
                break;
            }
        }
        fit.report.upper_bound = None;
        if fit.report.status == Status::Optimal {
            fit.report.status = Status::Converged;
        }
        Ok(fit)
    }

    /// BCFW on the local polytope. For LPQP the penalty then grows until the oracle's answers are labellings.
    fn relaxed(&mut self, data: &Data<'_>, start: Option<&[f64]>) -> Result<Fit> {
        let (mut problem, training, monitor) = (Hinge::new(data, true), self.training, self.monitor);
        let mut fit = margin::learn(&problem, training, start, &mut self.duals, monitor)?;
        if training.learner == Learner::Lpqp {
            let steps = data.examples.iter().map(|example| Target::new(data.layout, example).largest_step());
            let first = FIRST_PENALTY * steps.sum::<f64>() / data.examples.len() as f64;
            let brief =
                Training { max_passes: Some(STAGE_PASSES.min(training.passes())), ..training.clone() };
            for stage in 0..MAX_STAGES as i32 {
                if problem.integral_share() == 1.0 {
                    break;
                }
                problem.penalty = first * PENALTY_GROWTH.powi(stage);
                fit = resume(fit, |start| margin::learn(&problem, &brief, start, &mut self.duals, monitor))?;
            }
            fit = resume(fit, |start| margin::learn(&problem, training, start, &mut self.duals, monitor))?;
        }
        fit.report.integral_share = Some(problem.integral_share());
        Ok(fit)
    }
}
