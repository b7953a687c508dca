//! Block-coordinate Frank-Wolfe (Lacoste-Julien, Jaggi, Schmidt and Pletscher, 2013), with the gap sampling,
//! pairwise steps, cache and bounds of Osokin et al., "Minding the Gaps for Block Frank-Wolfe Optimization of
//! Structured SVMs" (2016).
//!
//! Shards take steps and agree on `v` in rounds. The gaps that steps see are stale, so they only say when a
//! *check* is due: a call of every oracle at the same weights, which gives the objective.

use crfkit_core::{Monitor, Result};
use rayon::prelude::*;

use super::block::Block;
use super::proximal::Proximal;
use super::shard::Shard;
use super::{Corner, Margin, dual_value};
use crate::Training;
use crate::numeric::{Vector, add_scaled};
use crate::problem::in_example;
use crate::report::{Fit, relative_gap};

/// The most passes between checks. Gap sampling overlooks a block whose gap has grown until the next one.
const CHECK_INTERVAL: usize = 5;
/// The dual variables after pass `t` count in their average with about this power of `t`.
const RECENCY: f64 = 7.0;
/// The least work of a shard in one round, in multiplications. Less would not repay the threads' meeting.
const ROUND_WORK: usize = 1 << 21;

/// The dual variables of all examples.
#[derive(Clone, Debug, Default)]
pub(crate) struct Duals {
    blocks: Vec<Block>,
    c: f64,
}

impl Duals {
    /// Under a greater `C` the shares shrink, so that the weights stay as they were.
    fn prepare(&mut self, examples: usize, c: f64) {
        if c > self.c {
            for block in &mut self.blocks {
                let truth = block.place(Corner::default());
                block.shift(self.c / c, truth);
            }
        }
        self.blocks.resize_with(examples, Block::default);
        self.c = c;
    }
}

struct Run<'a> {
    problem: &'a dyn Margin,
    training: &'a Training,
    monitor: &'a dyn Monitor,
    shards: Vec<Shard<'a>>,
    proximal: Proximal,
    /// The blend of `v` and the proximal centre.
    sums: Vector,
    /// `C Σ α Δ` and `v` of the averaged dual variables, which are feasible too.
    average: (f64, Vector),
    /// A place for weights that are being checked.
    trial: Vector,
    fit: Fit,
}

pub(super) fn learn(
    problem: &dyn Margin,
    training: &Training,
    start: Option<&[f64]>,
    duals: &mut Duals,
    monitor: &dyn Monitor,
) -> Result<Fit> {
    let outline = problem.outline();
    duals.prepare(outline.examples, training.c);
    let count = training.shards.min(outline.examples);
    let mut dealt: Vec<Vec<_>> = (0..count).map(|_| Vec::new()).collect();
    duals.blocks.iter_mut().enumerate().for_each(|block| dealt[block.0 % count].push(block));
    let shard = |(index, blocks)| Shard::new(problem, training, blocks, [index, count]);
    let mut run = Run {
        problem,
        training,
        monitor,
        shards: dealt.into_iter().enumerate().map(shard).collect::<Result<_>>()?,
        proximal: Proximal::new(
            training.proximal && training.line_search,
            outline.start(start)?,
            start.is_some(),
        ),
        sums: Vector::zeros(outline.weights)?,
        average: (0.0, Vector::zeros(outline.weights)?),
        trial: outline.start(start)?,
        fit: Fit::new(outline.start(start)?),
    };
    run.agree();
    run.proximal.blend(&mut run.sums);
    if start.is_some() {
        run.check(false)?;
    }
    // The true gap over the stale one, as last measured.
    let (mut staleness, mut last_check) = (1.0, 0);
    for pass in 1..=training.passes() {
        run.shards.iter_mut().for_each(|shard| shard.recentre(&run.sums, run.proximal.kappa));
        run.pass()?;
        let (dual, stale) = (run.dual(pass), training.c * run.stale_gap());
        let expected = (staleness * stale).min(run.fit.report.objective - dual);
        let is_due = pass - last_check >= CHECK_INTERVAL.min(pass.div_ceil(2)).max(2)
            || expected <= training.tolerance() * (dual + expected)
            || pass == training.passes();
        if is_due {
            run.check_iterates()?;
            if run.fit.record(pass, Some(dual), training.tolerance(), monitor) {
                break;
            }
            run.proximal.review(pass, relative_gap(run.fit.report.objective, dual));
            (staleness, last_check) =
                ((run.fit.report.objective - dual) / stale.max(f64::MIN_POSITIVE), pass);
        }
        run.sums = run.proximal.advance(&run.sums, training.c * run.stale_gap(), &outline.bounds)?;
    }
    Ok(run.fit)
}

impl Run<'_> {
    /// Adds up the shards' changes. Each has seen its own once for every shard, so that is the mean of their views.
    fn agree(&mut self) {
        let share = (self.shards.len() as f64).recip();
        self.sums.fill(0.0);
        self.shards.iter().for_each(|shard| add_scaled(&mut self.sums, share, &shard.sums));
        self.shards.iter_mut().for_each(|shard| shard.adopt(&self.sums));
    }

    fn pass(&mut self) -> Result<()> {
        let (outline, count, monitor) = (self.problem.outline(), self.shards.len(), self.monitor);
        let round_work = ROUND_WORK.max(64 * count * outline.weights);
        let rounds = if count == 1 { 1 } else { (outline.work / count / round_work).max(1) };
        let rounds = rounds.min(outline.examples / count);
        for round in 0..rounds {
            let run = |shard: &mut Shard<'_>| {
                let blocks = shard.blocks.len();
                shard.run((round + 1) * blocks / rounds - round * blocks / rounds, monitor)
            };
            self.shards.par_iter_mut().map(run).collect::<Vec<_>>().into_iter().collect::<Result<()>>()?;
            self.agree();
        }
        Ok(())
    }

    fn stale_gap(&self) -> f64 {
        self.shards.iter().map(Shard::stale_gap).sum()
    }

    /// The dual's value after this pass: that of the variables or of their average, whichever is greater.
    fn dual(&mut self, pass: usize) -> f64 {
        let penalty = self.problem.penalty();
        let offset =
            |shard: &mut Shard<'_>| shard.blocks.iter().map(|(_, block)| block.offset(penalty)).sum::<f64>();
        let offsets: Vec<f64> = self.shards.par_iter_mut().map(offset).collect();
        let (offset, mut sums) = (self.training.c * offsets.iter().sum::<f64>(), self.sums.clone());
        self.proximal.unblend(&mut sums);
        let share = if self.training.averaging { (RECENCY + 1.0) / (RECENCY + pass as f64) } else { 1.0 };
        self.average.0 += share * (offset - self.average.0);
        self.average.1.iter_mut().zip(&*sums).for_each(|(mean, sum)| *mean += share * (sum - *mean));
        let mut value = |offset: f64, sums: &[f64]| {
            self.trial.copy_from_slice(sums);
            self.problem.outline().bounds.clip(0, &mut self.trial);
            dual_value(offset, sums, &self.trial)
        };
        value(offset, &sums).max(value(self.average.0, &self.average.1))
    }

    /// Checks the current weights, and their average.
    fn check_iterates(&mut self) -> Result<()> {
        for is_current in [true, false].into_iter().take(1 + usize::from(self.training.averaging)) {
            self.trial.copy_from_slice(&self.sums);
            self.shards.iter().filter(|_| !is_current).for_each(|shard| shard.average(&mut self.trial));
            self.problem.outline().bounds.clip(0, &mut self.trial);
            self.check(is_current)?;
        }
        Ok(())
    }

    /// Measures the objective at `trial`. If those are the current weights, it renews the blocks' gaps.
    fn check(&mut self, is_current: bool) -> Result<()> {
        let (problem, weights, count, monitor) =
            (self.problem, &*self.trial, self.shards.len(), self.monitor);
        let blocks: Vec<_> = self.shards.iter().map(|shard| &shard.blocks).collect();
        let parts = problem.outline().map(|examples| {
            let (mut oracle, mut violations) = (problem.oracle(), Vec::new());
            let measure = |example: usize| {
                monitor.check()?;
                oracle.focus(example);
                let answer = in_example(example, oracle.most_violated(weights, monitor))?;
                let (mut violation, mut current) = (answer.violation, 0.0);
                // An earlier answer may beat an inexact oracle's.
                if is_current || answer.upper_bound > violation {
                    let block = &blocks[example % count][example / count].1;
                    current = block.score(&mut *oracle, weights, problem.penalty(), &mut violations)?;
                    violation = violations.iter().copied().fold(violation, f64::max);
                }
                Ok([violation, answer.upper_bound.max(violation), (violation - current).max(0.0)])
            };
            examples.map(measure).collect::<Result<Vec<_>>>()
        })?;
        let sum = |field: usize| parts.iter().flatten().map(|measured| measured[field]).sum::<f64>();
        let objective = |field: usize| self.training.penalty(weights) + self.training.c * sum(field);
        self.fit.offer(weights, objective(0), objective(1))?;
        if is_current {
            for (example, &[_, _, gap]) in parts.iter().flatten().enumerate() {
                let block = &mut self.shards[example % count].blocks[example / count].1;
                (block.gap, block.oracle_gap) = (gap, gap);
            }
            let mean_gap = sum(2) / problem.outline().examples as f64;
            self.shards.iter_mut().for_each(|shard| shard.refresh(mean_gap));
        }
        Ok(())
    }
}
