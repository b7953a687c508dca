//! Energies: costs of labellings, where lower is better.

pub(crate) mod discrete;
mod grid;
mod laplacian;
mod smoothness;

pub use discrete::{DiscreteEnergy, MAX_ARITY, MAX_COSTS, Neighbourhood, Pairwise, SharedCosts};
pub(crate) use grid::Grid;
pub use grid::{GridEdges, GridWeights};
pub use laplacian::LaplacianEnergy;
pub use smoothness::Smoothness;
pub(crate) use smoothness::{Terms, edge_cost};

/// The largest finite magnitude of a target, cost or weight, so that their products and sums cannot overflow.
pub const MAX_MAGNITUDE: f64 = 1e100;
