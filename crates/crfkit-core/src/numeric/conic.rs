//! General convex quadratic programs, through Clarabel.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::time::Duration;

use clarabel::algebra::CscMatrix;
use clarabel::solver::{DefaultInfo, DefaultSettings, DefaultSolver, IPSolver, NonnegativeConeT};

use crate::{Error, Monitor, Result};

/// Minimise `½ Σ curvature_j x_j² + cost·x` subject to linear inequalities.
#[derive(Default)]
pub(crate) struct Program {
    curvature: Vec<f64>,
    cost: Vec<f64>,
    rows: Vec<usize>,
    columns: Vec<usize>,
    values: Vec<f64>,
    limits: Vec<f64>,
}

/// The last iterate, which the caller must judge.
pub(crate) struct Iterate {
    pub variables: Vec<f64>,
    /// One per inequality.
    pub multipliers: Vec<f64>,
    pub objective: f64,
}

impl Program {
    /// Adds a variable and returns its index.
    pub fn variable(&mut self, curvature: f64, cost: f64) -> usize {
        self.curvature.push(curvature);
        self.cost.push(cost);
        self.cost.len() - 1
    }

    /// Requires `Σ value · x[column] ≤ limit`.
    pub fn at_most(&mut self, terms: impl Iterator<Item = (usize, f64)>, limit: f64) {
        for (column, value) in terms {
            self.rows.push(self.limits.len());
            self.columns.push(column);
            self.values.push(value);
        }
        self.limits.push(limit);
    }

    /// Adds a variable of the given cost that is at least `|Σ value · x[column] + constant|`, by two
    /// inequalities, and returns its index.
    pub fn absolute(
        &mut self,
        cost: f64,
        terms: impl Iterator<Item = (usize, f64)> + Clone,
        constant: f64,
    ) -> usize {
        let bound = self.variable(0.0, cost);
        for sign in [1.0, -1.0] {
            let signed = terms.clone().map(|(column, value)| (column, sign * value));
            self.at_most(signed.chain([(bound, -1.0)]), -sign * constant);
        }
        bound
    }

    pub fn solve(self, tolerance: f64, monitor: &dyn Monitor) -> Result<Iterate> {
        let (width, height) = (self.cost.len(), self.limits.len());
        let curved: Vec<usize> = (0..width).filter(|&j| self.curvature[j] != 0.0).collect();
        let diagonal = curved.iter().map(|&j| self.curvature[j]).collect();
        let quadratic = CscMatrix::new_from_triplets(width, width, curved.clone(), curved, diagonal);
        let constraints = CscMatrix::new_from_triplets(height, width, self.rows, self.columns, self.values);
        let settings = DefaultSettings {
            verbose: false,
            tol_gap_abs: tolerance,
            tol_gap_rel: tolerance,
            tol_feas: tolerance,
            ..DefaultSettings::default()
        };
        let cones = [NonnegativeConeT(height)];
        let mut solver =
            DefaultSolver::new(&quadratic, &self.cost, &constraints, &self.limits, &cones, settings)
                .map_err(|error| {
                    Error::Numerical(format!("the convex solver refused the program: {error}"))
                })?;

        // Clarabel's callback cannot borrow the monitor, so this thread relays it while another solves.
        let stop = Arc::new(AtomicBool::new(monitor.is_cancelled()));
        let stopped = Arc::clone(&stop);
        solver.set_termination_callback(move |_: &DefaultInfo<f64>| stopped.load(Relaxed));
        std::thread::scope(|scope| {
            let (running, finished) = channel::<()>();
            let solver = &mut solver;
            scope.spawn(move || {
                solver.solve();
                drop(running);
            });
            while finished.recv_timeout(Duration::from_millis(10)) == Err(RecvTimeoutError::Timeout) {
                stop.store(monitor.is_cancelled(), Relaxed);
            }
        });
        let (variables, multipliers) = (solver.solution.x, solver.solution.z);
        if variables.iter().chain(&multipliers).any(|value| !value.is_finite()) {
            return Err(Error::Numerical(format!("the convex solver failed: {}", solver.solution.status)));
        }
        Ok(Iterate { variables, multipliers, objective: solver.solution.obj_val })
    }
}
