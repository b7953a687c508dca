//! Linear algebra and the bridge to the general convex solver.

pub(crate) mod conic;
pub(crate) mod diagonals;
pub mod minima;
mod simd;
mod sparse;

pub use simd::{vectorized, within};
pub use sparse::SparseMatrix;
