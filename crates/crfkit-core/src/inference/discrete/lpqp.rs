//! LPQP (Pletscher and Wulff, "LPQP for MAP: Putting LP Solvers to Better Use", 2012).
//!
//! It minimises `θ·μ + ρ Σ_f KL(μ_f ‖ Πᵢ μᵢ)` over the local polytope while `ρ` grows, which leads from the LP
//! to the exact but non-convex QP. The concave-convex procedure linearises the nodes' entropies, and leaves an
//! entropy-smoothed LP with changed unary costs.
//!
//! The uniform form leaves each factor its entropy. The tree-weighted form covers the graph with monotonic chains,
//! which on a grid are the rows and columns, and leaves each chain its entropy; TRW-S at a positive temperature
//! solves that. The objective is no lower bound, so the bound reported is that of plain TRW-S.

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::ascent::{self, SETTLED, Smoothed, mean_change};
use super::{Run, qp};
use crate::inference::factor_graph::{FactorGraph, Rule};
use crate::numeric::minima::{entropy, to_probabilities};
use crate::{Monitor, Result, Status};

/// The first `ρ`, as a share of a factor's range. Much more gives the QP's quality, and much less is slow.
const FIRST_PENALTY: f64 = 0.2;
const GROWTH: f64 = 1.5;
const MAX_STAGES: usize = 64;
const MAX_LINEARIZATIONS: usize = 60;
/// The mean entropy of a node at which the marginals count as a labelling.
const DECIDED: f64 = 1e-3;
/// A label whose probability underflowed could otherwise never return.
const LOG_FLOOR: f64 = -50.0;

pub(super) fn solve(run: &mut Run<'_>, by_trees: bool) -> Result<Status> {
    ascent::bound(run)?;
    let (graph, mut smoothed) = (run.graph, Smoothed::new(run.graph, run.iterations(usize::MAX).end)?);
    // Uniform marginals are a fixed point of a symmetric energy, so the start is jittered.
    let mut random = ChaCha8Rng::seed_from_u64(run.settings.seed);
    smoothed.marginals.fill_with(|| 1e-2 * random.random::<f64>());
    graph
        .domains
        .all()
        .for_each(|node| to_probabilities(&mut smoothed.marginals[graph.domains.range(node)], 1.0));
    let mut temperature = FIRST_PENALTY * graph.typical_range();
    for stage in 0..MAX_STAGES {
        if run.is_over() || smoothed.sweeps == 0 {
            return Ok(Status::IterationLimit);
        }
        let rule = if by_trees { Rule::Sequential { temperature } } else { Rule::Star { temperature } };
        let at_start = smoothed.marginals.clone();
        descend(graph, &mut smoothed, rule, run.deadline);
        run.offer(&qp::round(graph, &smoothed.marginals, run.scale.penalty()));
        let is_decided = entropy(&smoothed.marginals) < DECIDED * graph.domains.nodes as f64;
        if is_decided || stage > 0 && mean_change(graph, &at_start, &smoothed.marginals) < SETTLED {
            break;
        }
        temperature *= GROWTH;
    }
    Ok(Status::Converged)
}

/// The concave-convex procedure at one `ρ`, which is the rule's temperature. It ends early if cancelled.
pub(super) fn descend(
    graph: &FactorGraph<'_>,
    smoothed: &mut Smoothed<'_>,
    rule: Rule,
    monitor: &dyn Monitor,
) {
    let mut unary = graph.energy.unary.clone();
    for _ in 0..MAX_LINEARIZATIONS {
        for node in graph.domains.all() {
            let weight = rule.temperature() * rule.shares(graph.ports(node));
            for k in graph.domains.range(node) {
                unary[k] = graph.energy.unary[k] - weight * smoothed.marginals[k].ln().max(LOG_FLOOR);
            }
        }
        let before = smoothed.marginals.clone();
        let outcome = smoothed.settle(rule, &unary, monitor);
        if outcome.is_err() || mean_change(graph, &before, &smoothed.marginals) < SETTLED {
            break;
        }
    }
}
