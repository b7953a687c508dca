//! Minimising a [`DiscreteEnergy`].
//!
//! ```
//! use crfkit_core::inference::discrete::Minimizer;
//! use crfkit_core::{DiscreteEnergy, Pairwise, Silent, Status};
//!
//! let unary = ndarray::array![[0.0, 5.0], [2.0, 1.0], [6.0, 0.0], [3.0, 2.5]].into_dyn();
//! let edges = [[0, 1], [1, 2], [2, 3]];
//! let energy = DiscreteEnergy::graph(unary.view(), &edges, Pairwise::Potts, &[3.0, 0.5, 1.0])?;
//! let solution = Minimizer::default().minimize(&energy, &Silent)?;
//! assert_eq!((solution.labels, solution.energy, solution.status), (vec![0, 0, 1, 1], 5.0, Status::Optimal));
//! # Ok::<(), crfkit_core::Error>(())
//! ```

mod annealing;
mod ascent;
mod auto;
mod binary;
mod dead_ends;
mod descent;
mod exact;
mod expansion;
mod explore;
mod fusion;
mod graph_cut;
mod lpqp;
mod moves;
mod qp;
mod qpbo;
mod relaxed;
mod run;
mod search;

pub use exact::n_best;
pub use fusion::fuse;
pub use graph_cut::{Cut, graph_cut};
pub use relaxed::{Relaxation, Relaxed};
use run::Run;
pub use run::Step;

use super::Solution;
use super::factor_graph::FactorGraph;
use crate::monitor::Deadline;
use crate::{DiscreteEnergy, Error, Monitor, Result, Status, named_enum};

named_enum! {
    /// A method of minimising a discrete energy.
    pub enum Solver as "solver" {
        /// An exact method where one is quick, and otherwise a portfolio. It takes any energy.
        #[default]
        Auto = "auto",
        /// Exact on chains and forests.
        Tree = "tree",
        /// Exact for two labels and submodular edges.
        GraphCut = "graph-cut",
        /// Variable elimination: exact where its tables fit in 1 GiB.
        Elimination = "elimination",
        /// Exact on any energy, given time.
        BranchAndBound = "branch-and-bound",
        /// Moves in which any node may take one given label. For edges only.
        Expansion = "expansion",
        /// Moves among the nodes of two labels. For edges only.
        Swap = "swap",
        /// Roof duality, for two labels and edges of any sign.
        Qpbo = "qpbo",
        /// Moves by QPBO towards constant labellings and those of TRW-S. For edges only.
        Fusion = "fusion",
        /// Sequential tree-reweighted message passing.
        Trws = "trws",
        /// Max-product linear programming.
        Mplp = "mplp",
        /// The local-polytope LP, smoothed less and less so that it does not stall.
        Lp = "lp",
        /// The convex quadratic relaxation. For edges only.
        Qp = "qp",
        /// From the LP to the QP, with the same penalty on every factor.
        Lpqp = "lpqp",
        /// From the LP to the QP, with penalties weighted by trees.
        LpqpTree = "lpqp-tree",
        /// Changes one node at a time while that helps.
        Icm = "icm",
        /// Annealing, recombination and exact search in neighbourhoods.
        LocalSearch = "local-search",
    }
}

/// How to minimise.
#[derive(Clone, Copy, Debug)]
pub struct Minimizer {
    /// The method.
    pub solver: Solver,
    /// Seconds after which the best labelling so far is returned, with its bound.
    pub time_limit: Option<f64>,
    /// Moves stop once the next cycle promises less than this share of the energy above the sum of all terms'
    /// minima. The LP, and [`Solver::Auto`] on large energies, stop at a gap of that size.
    pub tolerance: f64,
    /// The most sweeps or cycles of an iterative solver, in place of its own limit.
    pub max_iterations: Option<usize>,
    /// Whether to finish with [`Solver::Icm`].
    pub polish: bool,
    /// For the solvers that draw random numbers.
    pub seed: u64,
}

impl Default for Minimizer {
    fn default() -> Self {
        Self {
            solver: Solver::Auto,
            time_limit: None,
            tolerance: 1e-4,
            max_iterations: None,
            polish: false,
            seed: 0,
        }
    }
}

/// A solution, and how its energy and bound got there.
#[derive(Clone, Debug)]
pub struct Traced {
    /// The best labelling and bound.
    pub solution: Solution<u32>,
    /// Each improvement to either, ending with the solution.
    pub history: Vec<Step>,
}

impl Minimizer {
    /// Minimises `energy` on the current rayon pool.
    pub fn minimize(&self, energy: &DiscreteEnergy, monitor: &dyn Monitor) -> Result<Solution<u32>> {
        Ok(self.trace(energy, None, monitor)?.solution)
    }

    /// Like [`Minimizer::minimize`], keeping the history. The result is no worse than `start`, and moves and
    /// local search begin there.
    pub fn trace(
        &self,
        energy: &DiscreteEnergy,
        start: Option<&[u32]>,
        monitor: &dyn Monitor,
    ) -> Result<Traced> {
        let (clock, deadline) = (std::time::Instant::now(), Deadline::new(monitor, self.time_limit)?);
        super::check_tolerance(self.tolerance)?;
        start.into_iter().try_for_each(|start| energy.check_labels(start))?;
        if let Solver::Auto | Solver::GraphCut = self.solver
            && let Some(mut solution) = graph_cut::attempt(energy, &deadline)?
        {
            if let Some(start) = start.filter(|start| energy.total(start) < solution.energy) {
                (solution.labels, solution.energy) = (start.to_vec(), energy.evaluate(start)?);
            }
            return Ok(Traced { history: vec![Step::last(&solution, clock)], solution });
        }
        let graph = FactorGraph::new(energy);
        if let Solver::Expansion | Solver::Swap | Solver::Fusion | Solver::Qp = self.solver {
            check_pairwise(&graph, self.solver)?;
        }
        let mut run = Run::new(&graph, self, start, clock, &deadline, monitor);
        let outcome = match self.solver {
            Solver::Auto => auto::solve(&mut run),
            Solver::Tree => exact::solve_forest(&mut run),
            Solver::GraphCut => graph_cut::solve_restricted(&mut run),
            Solver::Elimination => exact::solve(&mut run),
            Solver::BranchAndBound => search::solve(&mut run),
            Solver::Expansion => expansion::solve(&mut run),
            Solver::Swap => fusion::solve_by_swaps(&mut run),
            Solver::Qpbo => qpbo::solve(&mut run),
            Solver::Fusion => fusion::solve(&mut run),
            Solver::Trws => ascent::trws(&mut run),
            Solver::Mplp => ascent::mplp(&mut run),
            Solver::Lp => ascent::smoothed(&mut run),
            Solver::Qp => qp::solve(&mut run),
            Solver::Lpqp => lpqp::solve(&mut run, false),
            Solver::LpqpTree => lpqp::solve(&mut run, true),
            Solver::Icm => ascent::bound(&mut run).map(|()| descent::polish(&mut run)),
            Solver::LocalSearch => explore::solve(&mut run),
        };
        let status = match outcome {
            Err(Error::Cancelled) => deadline.status(),
            outcome => outcome?,
        };
        if self.polish {
            descent::polish(&mut run);
        }
        Ok(run.finish(status))
    }
}

fn check_pairwise(graph: &FactorGraph<'_>, solver: Solver) -> Result<()> {
    match graph.higher_order_scope() {
        Some(scope) => {
            Err(refusal(solver, format!("the factor on nodes {scope:?} joins more than two"), "trws"))
        }
        None => Ok(()),
    }
}

fn refusal(solver: Solver, reason: String, remedy: &str) -> Error {
    Error::Invalid(format!("the solver {solver} cannot take this energy: {reason}; use {remedy} or auto"))
}

/// Fills in the status that a bound implies, and applies the energy's ceiling.
fn conclude(energy: &DiscreteEnergy, mut solution: Solution<u32>) -> Solution<u32> {
    solution.lower_bound = solution.lower_bound.min(solution.energy);
    if solution.lower_bound >= energy.ceiling {
        (solution.lower_bound, solution.status) = (f64::INFINITY, Status::Infeasible);
    } else if solution.lower_bound == solution.energy {
        solution.status = Status::Optimal;
    }
    solution.energy = energy.forbid_above_ceiling(solution.energy);
    solution
}
