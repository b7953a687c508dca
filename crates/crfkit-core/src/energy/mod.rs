//! Energies: costs of labellings, where lower is better.

mod grid;
mod laplacian;
mod smoothness;

pub(crate) use grid::Grid;
pub use laplacian::LaplacianEnergy;
pub use smoothness::{GridWeights, Smoothness};
pub(crate) use smoothness::{Terms, edge_cost};

/// The largest finite magnitude of a target or weight, so that their products and sums cannot overflow.
pub const MAX_MAGNITUDE: f64 = 1e100;
