//! Solvers that minimise an energy.

pub mod laplacian;

use crate::Status;

/// A labelling, its energy, and how good it is known to be.
#[derive(Clone, Debug, PartialEq)]
pub struct Solution<L> {
    /// One label per node, in row-major order.
    pub labels: Vec<L>,
    /// The energy of `labels`.
    pub energy: f64,
    /// No labelling has a lower energy than this.
    pub lower_bound: f64,
    /// How the run ended.
    pub status: Status,
    /// The name of the solver that ran.
    pub solver: &'static str,
}
