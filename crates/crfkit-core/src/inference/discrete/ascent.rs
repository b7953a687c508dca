//! Ascent on the dual of the local-polytope LP, which gives a bound at every step.
//!
//! - TRW-S: Kolmogorov, "Convergent Tree-reweighted Message Passing for Energy Minimization" (2006), with
//!   factors of any size as in his "A New Look at Reweighted Message Passing" (2015).
//! - MPLP: Globerson and Jaakkola, "Fixing Max-Product" (2007).
//! - The smoothed LP: Hazan and Shashua, "Norm-Product Belief Propagation" (2010). The first two can stall below
//!   the LP's value; this one does not.

use super::Run;
use crate::inference::factor_graph::{Dual, FactorGraph, Rule};
use crate::numeric::minima::to_probabilities;
use crate::{Error, Monitor, Result, Status};

const MAX_ITERATIONS: usize = 1000;
/// Ascent has stalled if a round of this many iterations gains less than `STALL` of all that it has gained.
const ROUND: usize = 10;
const STALL: f64 = 1e-7;
/// A smoothed problem is solved once a sweep moves a node's probabilities by less than this, on average.
pub(super) const SETTLED: f64 = 1e-4;
const MAX_SWEEPS: usize = 300;

pub(super) struct Trws<'a> {
    dual: Dual<'a>,
    /// The bound of the last iteration, without any rounding.
    pub bound: f64,
}

impl<'a> Trws<'a> {
    pub fn new(run: &Run<'a>) -> Result<Self> {
        Ok(Self { dual: Dual::compact(run.graph)?, bound: run.scale.floor })
    }

    /// Says whether the bound has stalled.
    pub fn ascend(&mut self, run: &mut Run<'_>, iterations: usize) -> Result<bool> {
        let before = self.bound;
        for _ in 0..iterations {
            run.deadline.check()?;
            self.bound =
                self.dual.ascend(&run.graph.energy.unary, &mut [], run.deadline).ok_or(Error::Cancelled)?;
            run.raise(self.bound);
        }
        Ok(has_stalled(run, before, self.bound))
    }

    /// The last message across an edge, and 1 if it went to the first end or −1 if to the second.
    pub fn last_message(&self, edge: u32) -> (f64, &[f64]) {
        let end = self.dual.earlier_end(edge);
        ([1.0, -1.0][end], self.dual.delta(edge, end))
    }

    pub fn decode(&self, run: &Run<'_>) -> Vec<u32> {
        self.dual.decode(&run.graph.energy.unary, run.scale.penalty())
    }
}

fn has_stalled(run: &Run<'_>, before: f64, after: f64) -> bool {
    after == f64::INFINITY || after - before <= STALL * (after - run.scale.floor)
}

/// Calls `step` with a number of iterations, until it reports a stall. The first rounds are short, so that an
/// early end still has a labelling.
fn in_rounds(run: &mut Run<'_>, mut step: impl FnMut(&mut Run<'_>, usize) -> Result<bool>) -> Result<Status> {
    let (limit, mut done) = (run.iterations(MAX_ITERATIONS).end, 0);
    while done < limit && !run.is_over() {
        let iterations = done.clamp(1, ROUND).min(limit - done);
        done += iterations;
        if step(run, iterations)? && iterations == ROUND {
            return Ok(Status::Converged);
        }
    }
    Ok(Status::IterationLimit)
}

pub(super) fn trws(run: &mut Run<'_>) -> Result<Status> {
    let mut trws = Trws::new(run)?;
    in_rounds(run, |run, iterations| {
        let stalled = trws.ascend(run, iterations)?;
        run.offer(&trws.decode(run));
        Ok(stalled)
    })
}

/// A bound for the solvers that have none of their own, for a fixed amount of work.
pub(super) fn bound(run: &mut Run<'_>) -> Result<()> {
    let mut trws = Trws::new(run)?;
    for _ in 0..(20_000_000 / run.graph.work.max(1)).clamp(1, 20) {
        if trws.ascend(run, 3)? || run.is_proved() {
            break;
        }
    }
    Ok(())
}

/// Takes the bound and a labelling from any messages, and returns the bound.
fn harvest(run: &mut Run<'_>, dual: &Dual<'_>) -> f64 {
    let unary = &run.graph.energy.unary;
    let bound = dual.bound(&dual.potentials(unary));
    run.raise(bound);
    run.offer(&dual.decode(unary, run.scale.penalty()));
    bound
}

pub(super) fn mplp(run: &mut Run<'_>) -> Result<Status> {
    let (mut dual, mut potentials, mut bound) =
        (Dual::new(run.graph)?, run.graph.energy.unary.clone(), run.scale.floor);
    in_rounds(run, |run, iterations| {
        for _ in 0..iterations {
            run.deadline.check()?;
            dual.sweep_factors(&mut potentials);
        }
        let before = std::mem::replace(&mut bound, harvest(run, &dual));
        Ok(has_stalled(run, before, bound))
    })
}

/// Messages at a positive temperature, with the marginals that they imply.
pub(super) struct Smoothed<'a> {
    graph: &'a FactorGraph<'a>,
    pub dual: Dual<'a>,
    pub marginals: Vec<f64>,
    beliefs: Vec<f64>,
    /// Sweeps that may still be made.
    pub sweeps: usize,
}

impl<'a> Smoothed<'a> {
    pub fn new(graph: &'a FactorGraph<'a>, sweeps: usize) -> Result<Self> {
        let zeros = vec![0.0; graph.energy.unary.len()];
        Ok(Self { graph, dual: Dual::new(graph)?, marginals: zeros.clone(), beliefs: zeros, sweeps })
    }

    /// Sweeps until the marginals settle.
    pub fn settle(&mut self, rule: Rule, unary: &[f64], monitor: &dyn Monitor) -> Result<()> {
        let graph = self.graph;
        for _ in 0..MAX_SWEEPS.min(self.sweeps) {
            monitor.check()?;
            self.sweeps -= 1;
            let is_sequential = matches!(rule, Rule::Sequential { .. });
            if is_sequential {
                self.dual.sweep(rule, false, unary, &mut [], monitor).ok_or(Error::Cancelled)?;
            }
            self.dual
                .sweep(rule, is_sequential, unary, &mut self.beliefs, monitor)
                .ok_or(Error::Cancelled)?;
            for node in graph.domains.all() {
                to_probabilities(
                    &mut self.beliefs[graph.domains.range(node)],
                    rule.temperature() * rule.shares(graph.ports(node)),
                );
            }
            std::mem::swap(&mut self.marginals, &mut self.beliefs);
            if mean_change(graph, &self.marginals, &self.beliefs) < SETTLED {
                break;
            }
        }
        Ok(())
    }
}

pub(super) fn mean_change(graph: &FactorGraph<'_>, a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| (a - b).abs()).sum::<f64>() / graph.domains.nodes.max(1) as f64
}

pub(super) fn smoothed(run: &mut Run<'_>) -> Result<Status> {
    let (graph, mut smoothed) =
        (run.graph, Smoothed::new(run.graph, run.iterations(10 * MAX_ITERATIONS).end)?);
    // Smoothing moves the LP's value by at most the temperature times this.
    let entropy: f64 = graph.terms().map(|term| (term.size() as f64).ln()).sum();
    let mut temperature = 0.2 * graph.typical_range();
    for _ in 0..40 {
        if smoothed.sweeps == 0 || run.is_over() {
            return Ok(Status::IterationLimit);
        }
        smoothed.settle(Rule::Star { temperature }, &graph.energy.unary, run.deadline)?;
        harvest(run, &smoothed.dual);
        if run.is_negligible(temperature * entropy) {
            break;
        }
        temperature /= 2.0;
    }
    for _ in 0..ROUND {
        smoothed.dual.ascend(&graph.energy.unary, &mut [], run.deadline).ok_or(Error::Cancelled)?;
    }
    harvest(run, &smoothed.dual);
    Ok(Status::Converged)
}
