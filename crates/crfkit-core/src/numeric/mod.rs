//! Linear algebra and the bridge to the general convex solver.

pub(crate) mod conic;
mod simd;
mod sparse;

pub use simd::vectorized;
pub use sparse::SparseMatrix;
