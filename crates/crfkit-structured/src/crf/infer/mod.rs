//! Inference on potentials. Forests and small graphs are solved here, in buffers that are used again, and with the
//! edge marginals that learning needs. Other graphs go to the general solvers.

mod energy;
mod enumeration;
mod passing;
mod tables;

use crfkit_core::inference::discrete::{Minimizer, Solver};
use crfkit_core::{DiscreteEnergy, Monitor, Result};
pub(crate) use enumeration::{Enumeration, MAX_SEARCHED, MAX_SUMMED, count_labellings};
pub(crate) use passing::Passer;

use super::Graph;
use super::potentials::Potentials;
use super::statistics::Statistics;

const TRAINING_ITERATIONS: usize = 10;
const PREDICTION_ITERATIONS: usize = 100;
/// A prediction that TRW-S has not proved gets a round of search, on graphs of at most this many nodes.
const MAX_SEARCHED_NODES: usize = 1 << 10;

/// A labelling, and how far above the least energy it may be.
pub(crate) struct Minimum {
    pub states: Vec<u32>,
    pub slack: f64,
}

#[derive(Default)]
pub(crate) struct Engine {
    pub passer: Passer,
    pub enumeration: Enumeration,
    /// Whether it predicts, and so spends more on hard graphs.
    pub is_thorough: bool,
}

/// Whether [`Engine::soft_minimum`] can take a graph.
pub(crate) fn can_sum(graph: &Graph, states: usize) -> bool {
    graph.forest().is_some() || count_labellings(graph.nodes, states) <= MAX_SUMMED
}

impl Engine {
    pub fn minimize(&mut self, potentials: Potentials<'_>, monitor: &dyn Monitor) -> Result<Minimum> {
        let (graph, solver) = (&*potentials.input.graph, potentials.layout.model.solver);
        let (states, _) = match (solver, graph.forest()) {
            (Solver::Auto | Solver::Tree, Some(forest)) => self.passer.minimize(forest, potentials)?,
            (Solver::Auto, _) if count_labellings(graph.nodes, potentials.layout.states) <= MAX_SEARCHED => {
                self.enumeration.fill(potentials)?;
                self.enumeration.best(potentials)
            }
            _ => return self.solve(potentials, &potentials.to_energy(&[], false)?, monitor),
        };
        Ok(Minimum { states, slack: 0.0 })
    }

    /// Minimises an energy that is submodular if the potentials are.
    pub fn solve(
        &self,
        potentials: Potentials<'_>,
        energy: &DiscreteEnergy,
        monitor: &dyn Monitor,
    ) -> Result<Minimum> {
        let model = &potentials.layout.model;
        let is_hard = model.solver == Solver::Auto && !potentials.is_submodular();
        let solver = if is_hard { Solver::Trws } else { model.solver };
        let iterations = if self.is_thorough { PREDICTION_ITERATIONS } else { TRAINING_ITERATIONS };
        // For these solvers an iteration is a sweep, and the others have stopping rules of their own.
        let default = matches!(solver, Solver::Trws | Solver::Mplp).then_some(iterations);
        let max_iterations = model.solver_iterations.or(default);
        let minimizer = Minimizer { solver, max_iterations, polish: is_hard, ..Minimizer::default() };
        let mut solution = minimizer.minimize(energy, monitor)?;
        let is_open = solution.lower_bound < solution.energy;
        if is_hard && is_open && self.is_thorough && energy.num_nodes() <= MAX_SEARCHED_NODES {
            let search = Minimizer { max_iterations: Some(1), ..Minimizer::default() };
            solution = search.trace(energy, Some(&solution.labels), monitor)?.solution;
        }
        monitor.check()?;
        Ok(Minimum { states: solution.labels, slack: solution.energy - solution.lower_bound })
    }

    /// `−ln Σ exp(−βE) / β`, on a graph that passes [`can_sum`]. It adds `amount` times the marginals to any sums.
    pub fn soft_minimum(
        &mut self,
        potentials: Potentials<'_>,
        beta: f64,
        amount: f64,
        statistics: Option<&mut Statistics>,
    ) -> Result<f64> {
        let Some(forest) = potentials.input.graph.forest() else {
            let value = self.enumeration.soft_minimum(potentials, beta)?;
            statistics.into_iter().for_each(|sums| self.enumeration.add_marginals(potentials, amount, sums));
            return Ok(value);
        };
        let value = self.passer.soft_minimum(forest, potentials, beta)?;
        statistics.map_or(Ok(()), |sums| self.passer.add_marginals(forest, potentials, amount, sums))?;
        Ok(value)
    }
}
