//! Minimising a [`LaplacianEnergy`].

mod certificate;
mod linear_program;
mod nested_cuts;
mod warm_start;

use super::Solution;
use crate::energy::Terms;
use crate::monitor::Deadline;
use crate::{LaplacianEnergy, Monitor, Result, named_enum};

named_enum! {
    /// A method of minimising a Laplacian energy.
    pub enum Solver as "solver" {
        /// Nested cuts on grids and graphs, the linear program for filters.
        #[default]
        Auto = "auto",
        /// Nested minimum cuts: exact and fast, for grids and graphs.
        Cuts = "cuts",
        /// The linear program, by an interior-point method: any energy of modest size.
        LinearProgram = "lp",
    }
}

/// How to minimise.
#[derive(Clone, Copy, Debug, Default)]
pub struct Inference {
    /// The method.
    pub solver: Solver,
    /// Seconds after which the best labelling so far is returned, with its bound.
    pub time_limit: Option<f64>,
}

/// A solution with the dual point that certifies it.
#[derive(Clone, Debug)]
pub struct Certified {
    /// The labelling, its energy and the bound.
    pub solution: Solution<f64>,
    /// `u = Qᵀz` with `|z| ≤ 1`. At the optimum it is a subgradient of the least energy with respect to the target.
    pub dual: Vec<f64>,
}

impl Inference {
    /// Minimises `energy` on the current rayon pool.
    pub fn minimize(&self, energy: &LaplacianEnergy, monitor: &dyn Monitor) -> Result<Solution<f64>> {
        Ok(self.certify(energy, monitor)?.solution)
    }

    /// Like [`Inference::minimize`], keeping the dual point.
    pub fn certify(&self, energy: &LaplacianEnergy, monitor: &dyn Monitor) -> Result<Certified> {
        let deadline = Deadline::new(monitor, self.time_limit)?;
        match (self.solver, &energy.smoothness().terms) {
            (Solver::LinearProgram, _) | (Solver::Auto, Terms::Filters(_)) => {
                linear_program::solve(energy, &deadline)
            }
            (Solver::Auto | Solver::Cuts, _) => nested_cuts::solve(energy, &deadline),
        }
    }
}
