//! Making shards agree on one set of weights, exchanging only vectors of that size.
//!
//! Shard `s` minimises its share of the objective plus `λ_s·w`. While the `λ_s` sum to zero, the sum of those
//! minima bounds the joint optimum from below, and the objective at the mean weights bounds it from above.
//!
//! Both methods measure distances in a metric `M`, the typical curvature of a shard, so that the scale of the
//! features does not matter. Dual decomposition is Algorithm 1 of the paper in those coordinates:
//! `λ_s += α M (w_s − mean)`. The step that is always safe is very slow, so `α` follows Barzilai and Borwein and
//! backs off when the bound suffers. ADMM adds a proximal term instead; its bound takes a further solve without it.

use rayon::prelude::*;

use super::newton::{Goal, Pull, Shard};
use crate::learn::blocks::{Blocks, add_scaled, difference, dot};
use crate::learn::{Consensus, LearnSettings, relative_gap};
use crate::monitor::Deadline;
use crate::{Monitor, Progress, Result};

pub(super) struct Agreement {
    /// The best common weights so far.
    pub weights: Vec<f64>,
    multipliers: Vec<Vec<f64>>,
    metric: Blocks,
}

/// The best objective and bound of one solve.
struct Bracket {
    objective: f64,
    bound: f64,
}

fn mean(shards: &[Shard<'_>]) -> Vec<f64> {
    let mut mean = vec![0.0; shards[0].weights.len()];
    shards.iter().for_each(|shard| add_scaled(&mut mean, 1.0 / shards.len() as f64, &shard.weights));
    mean
}

impl Agreement {
    /// `curvature` is that of the whole loss, roughly.
    pub fn new(weights: Vec<f64>, curvature: &Blocks, shards: usize) -> Self {
        let metric = curvature.clone().plus_identity(1.0).scaled(1.0 / shards as f64);
        Self { multipliers: vec![vec![0.0; weights.len()]; shards], weights, metric }
    }

    /// Returns the objective at the agreed weights and a lower bound.
    pub fn solve(
        &mut self,
        shards: &mut [Shard<'_>],
        settings: &LearnSettings,
        goal: Goal,
        monitor: &dyn Monitor,
    ) -> Result<(f64, f64)> {
        let mut bracket = Bracket { objective: f64::INFINITY, bound: f64::NEG_INFINITY };
        if let [shard] = shards {
            bracket.bound = shard.solve(Pull::default(), goal, monitor)?;
            self.offer(shards[0].weights.clone(), shards, &mut bracket);
            return Ok((bracket.objective, bracket.bound));
        }
        let quiet = Deadline::new(monitor, None)?;
        let inner = Goal { tolerance: 0.1 * goal.tolerance, certified: true };
        let mut ascent = Ascent { step: 0.5, last: None, bounds: Vec::new() };
        let (mut centre, mut next_check) = (self.weights.clone(), 0);
        for round in 0..settings.max_rounds {
            if settings.consensus == Consensus::DualDecomposition {
                let bound = self.solve_shards(
                    shards,
                    None,
                    Goal { tolerance: 0.01 * inner.tolerance, ..inner },
                    &quiet,
                )?;
                bracket.bound = bracket.bound.max(bound);
                centre = mean(shards);
                self.offer(centre.clone(), shards, &mut bracket);
                let gradient = shards.iter().map(|shard| difference(&shard.weights, &centre)).collect();
                ascent.advance(&mut self.multipliers, gradient, bound, &self.metric);
            } else {
                let residual =
                    self.admm_round(shards, &mut centre, Goal { certified: false, ..inner }, &quiet)?;
                self.offer(centre.clone(), shards, &mut bracket);
                let promising = residual <= goal.tolerance * bracket.objective && round >= next_check;
                if promising && !goal.certified {
                    break;
                }
                if promising || round + 1 == settings.max_rounds {
                    bracket.bound = bracket.bound.max(self.solve_shards(shards, None, inner, &quiet)?);
                    next_check = round + 3 + round / 4;
                }
            }
            let gap = relative_gap(bracket.objective, bracket.bound);
            monitor.report(&Progress {
                stage: "consensus rounds",
                done: round + 1,
                total: None,
                gap: Some(gap),
            });
            if gap <= goal.tolerance {
                break;
            }
        }
        Ok((bracket.objective, bracket.bound))
    }

    /// Keeps `weights` if they are the best so far.
    fn offer(&mut self, weights: Vec<f64>, shards: &[Shard<'_>], bracket: &mut Bracket) {
        let objective = shards.iter().map(|shard| shard.objective(&weights)).sum();
        if objective < bracket.objective {
            (bracket.objective, self.weights) = (objective, weights);
        }
    }

    /// Returns the sum of the shards' bounds.
    fn solve_shards(
        &self,
        shards: &mut [Shard<'_>],
        centre: Option<&[f64]>,
        goal: Goal,
        monitor: &dyn Monitor,
    ) -> Result<f64> {
        let proximal = centre.map(|centre| (&self.metric, centre));
        let solve = |(shard, linear): (&mut Shard<'_>, &Vec<f64>)| {
            shard.solve(Pull { linear, proximal }, goal, monitor)
        };
        Ok(shards
            .par_iter_mut()
            .zip(&self.multipliers)
            .map(solve)
            .collect::<Result<Vec<f64>>>()?
            .iter()
            .sum())
    }

    /// Returns how far the shards are from each other and from the last centre, in units of the objective.
    fn admm_round(
        &mut self,
        shards: &mut [Shard<'_>],
        centre: &mut Vec<f64>,
        goal: Goal,
        monitor: &dyn Monitor,
    ) -> Result<f64> {
        self.solve_shards(shards, Some(centre), goal, monitor)?;
        let next = mean(shards);
        let drift = difference(&next, centre);
        let mut residual = dot(&drift, &self.metric.times(&drift)) * shards.len() as f64;
        for (shard, multipliers) in shards.iter().zip(&mut self.multipliers) {
            let offset = difference(&shard.weights, &next);
            let force = self.metric.times(&offset);
            residual += dot(&offset, &force);
            add_scaled(multipliers, 1.0, &force);
        }
        *centre = next;
        Ok(residual)
    }
}

/// One vector per shard.
type PerShard = Vec<Vec<f64>>;

/// The step size of dual decomposition.
struct Ascent {
    step: f64,
    /// The last accepted multipliers and the gradient there.
    last: Option<(PerShard, PerShard)>,
    bounds: Vec<f64>,
}

impl Ascent {
    fn advance(&mut self, multipliers: &mut PerShard, gradient: PerShard, bound: f64, metric: &Blocks) {
        let safe = 1.0 / (multipliers.len() as f64 * metric.norm());
        let floor = self.bounds.iter().rev().take(8).copied().reduce(f64::min);
        if floor.is_some_and(|floor| bound < floor) && self.step > safe {
            self.step = (self.step / 4.0).max(safe);
        } else {
            if let Some((_, before)) = &self.last {
                let (mut along, mut square) = (0.0, 0.0);
                for (before, now) in before.iter().zip(&gradient) {
                    let change = difference(before, now);
                    let force = metric.times(&change);
                    (along, square) = (along + dot(before, &force), square + dot(&change, &force));
                }
                self.step *= if along > 0.0 { (along / square).clamp(0.1, 10.0) } else { 4.0 };
                self.step = self.step.min(1e3).max(safe);
            }
            self.bounds.push(bound);
            self.last = Some((multipliers.clone(), gradient));
        }
        if let Some((start, gradient)) = &self.last {
            multipliers.clone_from(start);
            for (multipliers, gradient) in multipliers.iter_mut().zip(gradient) {
                add_scaled(multipliers, self.step, &metric.times(gradient));
            }
        }
    }
}
