//! The steps of BCFW on one part of the examples.
//!
//! With `S` shards each sees its own changes to `v` multiplied by `S`, and takes steps as if the curvature were
//! that much greater. Adding up all their changes then cannot lower the dual (CoCoA+: Ma et al., "Adding vs.
//! Averaging in Distributed Primal-Dual Optimization", 2015).

use crfkit_core::minima::LANES;
use crfkit_core::{Monitor, Result};
use rand::RngExt;
use rand::seq::SliceRandom;
use rand_chacha::ChaCha8Rng;

use super::block::Block;
use super::sampler::Sampler;
use super::{Margin, Oracle};
use crate::Training;
use crate::numeric::{Accumulator, Vector, add_scaled, argmax, random};
use crate::problem::in_example;

/// The cache answers if it offers this share of the block's gap at its last oracle call...
const BLOCK_SHARE: f64 = 0.25;
/// ... and this share of the mean gap at the last check.
const MEAN_SHARE: f64 = 0.01;
/// The most visits for each oracle call.
const MAX_VISITS: usize = 50;
/// A block holds this many corners with a share, or more if there are few blocks.
const MAX_ACTIVE: usize = 32;

pub(super) struct Shard<'a> {
    problem: &'a dyn Margin,
    training: &'a Training,
    oracle: Box<dyn Oracle + 'a>,
    /// Each with the number of its example.
    pub blocks: Vec<(usize, &'a mut Block)>,
    /// `v`, or its blend with a proximal centre, as this shard sees it.
    pub sums: Vector,
    /// `w`, if there are bounds.
    clipped: Vector,
    /// The changes to `v`, each times the sum of the averaging weights of the iterates before it.
    lag: Vector,
    direction: Accumulator,
    violations: Vec<f64>,
    sampler: Sampler,
    /// The blocks left in a pass in random order.
    queue: Vec<u32>,
    random: ChaCha8Rng,
    steps: usize,
    shards: f64,
    /// The factor on its own changes to `v` in what it sees.
    stiffness: f64,
    is_caching: bool,
    /// The mean gap of a block at the last check.
    mean_gap: f64,
}

impl<'a> Shard<'a> {
    pub fn new(
        problem: &'a dyn Margin,
        training: &'a Training,
        blocks: Vec<(usize, &'a mut Block)>,
        [index, shards]: [usize; 2],
    ) -> Result<Self> {
        let outline = problem.outline();
        let mut shard = Self {
            problem,
            training,
            oracle: problem.oracle(),
            sums: Vector::zeros(outline.weights)?,
            clipped: Vector::zeros(if outline.bounds.is_free() { 0 } else { outline.weights })?,
            lag: Vector::zeros(outline.weights)?,
            direction: Accumulator::sparse(outline.weights)?,
            violations: Vec::new(),
            sampler: Sampler::new(blocks.iter().map(|_| 0.0)),
            queue: Vec::new(),
            blocks,
            random: random(training.seed, index),
            steps: 0,
            shards: shards as f64,
            mean_gap: 0.0,
            stiffness: shards as f64,
            is_caching: training.cache.unwrap_or_else(|| problem.is_slow()),
        };
        for (example, block) in &shard.blocks {
            shard.oracle.focus(*example);
            shard.oracle.add(&shard.sums, &block.terms(training.c * shard.shards), &mut shard.direction)?;
        }
        shard.direction.drain_into(1.0, &mut shard.sums);
        shard.shuffle();
        Ok(shard)
    }

    fn shuffle(&mut self) {
        self.queue.extend(0..self.blocks.len() as u32);
        self.queue.shuffle(&mut self.random);
    }

    /// Takes the `v` that all shards agree on.
    pub fn adopt(&mut self, sums: &[f64]) {
        self.sums.copy_from_slice(sums);
        if !self.clipped.is_empty() {
            self.clipped.copy_from_slice(sums);
            self.problem.outline().bounds.clip(0, &mut self.clipped);
        }
    }

    /// Takes a new proximal term, and the blend that it gives.
    pub fn recentre(&mut self, sums: &[f64], kappa: f64) {
        let before = elapsed(self.steps) / self.shards;
        let changes = sums.iter().zip(&*self.sums).map(|(new, old)| new - old);
        self.lag.iter_mut().zip(changes).for_each(|(lag, change)| *lag += before * change);
        self.stiffness = self.shards / (1.0 + kappa);
        self.adopt(sums);
    }

    /// Takes the gaps that a check has left in the blocks.
    pub fn refresh(&mut self, mean_gap: f64) {
        self.sampler = Sampler::new(self.blocks.iter().map(|(_, block)| block.gap));
        self.mean_gap = mean_gap;
    }

    /// The sum of the blocks' gaps, each as it was when last seen.
    pub fn stale_gap(&self) -> f64 {
        self.sampler.total()
    }

    /// Turns this shard's part of `v` into its weighted average over the steps.
    pub fn average(&self, sums: &mut [f64]) {
        add_scaled(sums, -1.0 / elapsed(self.steps).max(1.0), &self.lag);
    }

    /// Takes steps until the oracle has been called this often.
    pub fn run(&mut self, calls: usize, monitor: &dyn Monitor) -> Result<()> {
        for _ in 0..calls {
            for visit in 1..=MAX_VISITS {
                monitor.check()?;
                let is_sampling = self.training.gap_sampling && self.sampler.total() > 0.0;
                if self.queue.is_empty() && !is_sampling {
                    self.shuffle();
                }
                let place =
                    self.queue.pop().map_or_else(|| self.sampler.draw(self.random.random()), |p| p as usize);
                let called = self.visit(place, visit < MAX_VISITS, monitor);
                if in_example(self.blocks[place].0, called)? {
                    break;
                }
            }
        }
        Ok(())
    }

    /// One step on one block. Says whether it called the oracle.
    fn visit(&mut self, place: usize, may_skip: bool, monitor: &dyn Monitor) -> Result<bool> {
        let Self { problem, training, oracle, violations, direction, .. } = self;
        let (example, block) = &mut self.blocks[place];
        let weights: &[f64] = if self.clipped.is_empty() { &self.sums } else { &self.clipped };
        let is_caching = self.is_caching;
        oracle.focus(*example);
        let current = block.score(&mut **oracle, weights, problem.penalty(), violations)?;
        let mut best = argmax(violations.iter().copied());
        let enough = (BLOCK_SHARE * block.oracle_gap).max(MEAN_SHARE * self.mean_gap);
        let calls = !(is_caching && may_skip && violations[best] - current > enough);
        if calls {
            let answer = oracle.most_violated(weights, monitor)?;
            if answer.violation > violations[best] {
                best = block.place(answer.corner);
                violations.resize(block.held.len(), answer.violation);
            }
            block.oracle_gap = (violations[best] - current).max(0.0);
        }
        block.gap = (violations[best] - current).max(0.0);
        block.held[best].idle = 0;
        self.sampler.set(place, block.gap);

        let examples = problem.outline().examples;
        let is_pairwise = training.pairwise_steps && training.line_search;
        let curvature = |direction: &Accumulator| self.stiffness * training.c * direction.squared_norm();
        let mut length = 0.0;
        if block.gap > 0.0 && is_pairwise {
            let shares = block.held.iter().zip(&*violations);
            let worst = argmax(shares.map(|(held, h)| if held.share > 0.0 { -h } else { f64::NEG_INFINITY }));
            oracle.add(
                weights,
                &[(1.0, &block.held[best].corner), (-1.0, &block.held[worst].corner)],
                direction,
            )?;
            length =
                ((violations[best] - violations[worst]) / curvature(direction)).min(block.held[worst].share);
            block.held[worst].share -= length;
            block.held[best].share += length;
        } else if block.gap > 0.0 {
            let mut terms = block.terms(-1.0);
            terms.push((1.0, &block.held[best].corner));
            oracle.add(weights, &terms, direction)?;
            length = match training.line_search {
                true => (block.gap / curvature(direction)).min(1.0),
                false => 2.0 / (2.0 + self.steps as f64 * self.shards / examples as f64),
            };
            block.shift(1.0 - length, best);
        }

        let change = self.stiffness * length * training.c;
        let lagged = change * elapsed(self.steps) / self.shards;
        let (sums, lag, clipped) = (&mut *self.sums, &mut *self.lag, &mut *self.clipped);
        let bounds = &problem.outline().bounds;
        direction.drain(
            #[inline(always)]
            |start, line| {
                add_scaled(&mut sums[start..][..LANES], change, &line);
                add_scaled(&mut lag[start..][..LANES], lagged, &line);
                if let Some(clipped) = clipped.get_mut(start..start + LANES) {
                    clipped.copy_from_slice(&sums[start..][..LANES]);
                    bounds.clip(start, clipped);
                }
            },
        );
        self.steps += 1;
        let most = if is_pairwise { MAX_ACTIVE.max(MAX_ACTIVE * MAX_ACTIVE / examples) } else { 1 };
        if block.num_active() > most {
            block.merge(most - most / 4, &mut **oracle, &self.sums, direction)?;
        }
        block.tidy(is_caching);
        Ok(calls)
    }
}

/// The sum of the averaging weights of this many iterates. Late ones count most.
fn elapsed(steps: usize) -> f64 {
    (steps as f64).powi(4)
}
