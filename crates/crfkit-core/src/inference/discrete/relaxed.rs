//! Points of the local polytope with a low `θ·μ + ρ Σ_e KL(μ_e ‖ μᵢ μⱼ)`, for learning on the relaxation.

use super::ascent::Smoothed;
use super::{Solver, check_pairwise, lpqp, qp};
use crate::inference::factor_graph::{FactorGraph, Rule};
use crate::numeric::minima::{entropy, to_probabilities};
use crate::{DiscreteEnergy, Monitor, Result};

/// The LP is smoothed at these shares of a factor's range, in turn.
const COOLING: [f64; 3] = [0.1, 0.02, 0.004];
/// The most sweeps at one temperature. The next call goes on from where this one stops.
const SWEEPS: usize = 40;
/// The share of uniform marginals in a warm start, so that a label that was ruled out can return.
const FORGETTING: f64 = 0.1;

/// What one solve leaves for the next, on an energy with the same nodes and edges.
#[derive(Clone, Debug, Default)]
pub struct Relaxation {
    messages: Vec<f64>,
    marginals: Vec<f64>,
}

/// A point of the local polytope.
#[derive(Clone, Debug)]
pub struct Relaxed {
    /// The marginals of the nodes, laid out like [`DiscreteEnergy::unary`].
    pub nodes: Vec<f64>,
    /// The row-major table of each edge whose weight is not zero. Its sums are its nodes' marginals.
    pub edges: Vec<f64>,
    /// `Σ_e KL(μ_e ‖ μᵢ μⱼ)`, which is zero at a labelling.
    pub information: f64,
    /// A labelling near the point.
    pub labels: Vec<u32>,
    /// No point of the polytope has a lower energy.
    pub lower_bound: f64,
}

impl Relaxation {
    /// Approaches the LP's optimum if `penalty` is zero, and otherwise a local optimum with `ρ = penalty`.
    pub fn solve(&mut self, energy: &DiscreteEnergy, penalty: f64, monitor: &dyn Monitor) -> Result<Relaxed> {
        let graph = FactorGraph::new(energy);
        check_pairwise(&graph, Solver::Lpqp)?;
        let mut smoothed = Smoothed::new(&graph, 0)?;
        if self.messages.len() == smoothed.dual.values.len() {
            smoothed.dual.values.copy_from_slice(&self.messages);
        }
        let mut temperature = penalty;
        if penalty > 0.0 {
            self.marginals.resize(energy.unary.len(), 0.0);
            let uniform = FORGETTING / graph.domains.widest as f64;
            smoothed.marginals = self.marginals.iter().map(|p| (1.0 - FORGETTING) * p + uniform).collect();
            smoothed.sweeps = COOLING.len() * SWEEPS;
            lpqp::descend(&graph, &mut smoothed, Rule::Star { temperature }, monitor);
            monitor.check()?;
        } else {
            let range = graph.typical_range();
            for share in COOLING {
                (temperature, smoothed.sweeps) = (share * range, SWEEPS);
                smoothed.settle(Rule::Star { temperature }, &energy.unary, monitor)?;
            }
        }
        let (mut dual, nodes) = (smoothed.dual, smoothed.marginals);
        let (mut edges, mut information) = (Vec::new(), 0.0);
        for (factor, term) in (0..).zip(graph.terms()) {
            let (first, second) = (dual.delta(factor, 0), dual.delta(factor, 1));
            let mut table = term.table();
            for (index, cost) in table.iter_mut().enumerate() {
                let sent = first[index / second.len()] + second[index % second.len()];
                *cost = if sent.is_finite() { *cost - sent } else { f64::INFINITY };
            }
            to_probabilities(&mut table, temperature);
            let [rows, columns] = [0, 1].map(|end| &nodes[graph.domains.range(term.scope[end])]);
            match_sums(&mut table, rows, columns);
            information += (entropy(rows) + entropy(columns) - entropy(&table)).max(0.0);
            edges.extend(table);
        }
        (self.messages, self.marginals) = (dual.values.clone(), nodes.clone());
        for _ in 0..4 {
            dual.ascend(&energy.unary, &mut [], monitor).ok_or(crate::Error::Cancelled)?;
        }
        let lower_bound = dual.bound(&dual.potentials(&energy.unary));
        let labels = qp::round(&graph, &nodes, f64::MAX);
        Ok(Relaxed { nodes, edges, information, labels, lower_bound })
    }
}

/// Changes a table of probabilities a little, so that its sums are exactly `rows` and `columns` (Altschuler, Weed
/// and Rigollet, "Near-linear Time Approximation Algorithms for Optimal Transport", 2017).
fn match_sums(table: &mut [f64], rows: &[f64], columns: &[f64]) {
    let width = columns.len();
    let shrink = |sum: f64, wanted: f64| if sum > wanted { wanted / sum } else { 1.0 };
    for (row, &wanted) in table.chunks_mut(width).zip(rows) {
        let factor = shrink(row.iter().sum(), wanted);
        row.iter_mut().for_each(|p| *p *= factor);
    }
    let mut lacking = columns.to_vec();
    for (column, lack) in lacking.iter_mut().enumerate() {
        let sum = table[column..].iter().step_by(width).sum();
        let factor = shrink(sum, *lack);
        table[column..].iter_mut().step_by(width).for_each(|p| *p *= factor);
        *lack = (*lack - sum).max(0.0);
    }
    let total: f64 = lacking.iter().sum();
    for (row, &wanted) in table.chunks_mut(width).zip(rows).filter(|_| total > 0.0) {
        let lack = (wanted - row.iter().sum::<f64>()).max(0.0);
        row.iter_mut().zip(&lacking).for_each(|(p, other)| *p += lack * (other / total));
    }
}
