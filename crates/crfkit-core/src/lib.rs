//! The mathematics of crfkit: max-flow, energies, inference and learning. It opens no file and prints nothing.
//!
//! Work runs on the current [rayon](https://docs.rs/rayon) pool, and no result depends on its size.

mod disjoint_sets;
pub mod energy;
mod error;
pub mod flow;
pub mod inference;
pub mod learn;
#[doc(hidden)]
pub mod memory;
mod monitor;
mod named;
mod numeric;
pub mod parallel;

pub use energy::{DiscreteEnergy, GridWeights, LaplacianEnergy, Neighbourhood, Pairwise, Smoothness};
pub use error::{Error, Result};
pub use inference::Solution;
pub use inference::laplacian::{Certified, Inference, Reweighting, Solver};
pub use monitor::{Monitor, Progress, Silent, Status};
#[doc(hidden)]
pub use numeric::minima;
pub use numeric::{SparseMatrix, vectorized, within};
