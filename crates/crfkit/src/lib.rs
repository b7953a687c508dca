//! Learn and solve conditional random fields.
//!
//! ```
//! use crfkit::{GridWeights, Inference, LaplacianEnergy, Silent, Smoothness, Status};
//!
//! // A step with one outlier and one missing value.
//! let target = vec![1.0, 1.0, 9.0, 1.0, 1.0, 4.0, f64::NAN, 4.0];
//! let energy = LaplacianEnergy::new(target, None, Smoothness::grid(&[8], GridWeights::Uniform(0.75))?)?;
//! let solution = Inference::default().minimize(&energy, &Silent)?;
//! assert_eq!(solution.labels, [1.0, 1.0, 1.0, 1.0, 1.0, 4.0, 4.0, 4.0]);
//! assert_eq!(solution.status, Status::Optimal);
//! # Ok::<(), crfkit::Error>(())
//! ```
//!
//! [`depth`] learns depth from photos, [`refine`] cleans measured depth, and [`LaplacianCrf`] learns from your
//! own features. [`discrete`] minimises a [`DiscreteEnergy`], [`marginal`] gives its marginals, and [`stereo`]
//! matches two photos with one. [`structured`] learns discrete CRFs, and [`tag`], [`parse`], [`segment`],
//! [`denoise`] and [`classify`] apply it to files. Work runs on the current rayon pool (see
//! [`thread_pool`]), and no result depends on its size.

pub mod classify;
pub mod crf;
pub mod denoise;
pub mod depth;
mod error;
pub mod features;
mod inspect;
mod keys;
mod model_file;
pub mod parse;
mod plot;
pub mod refine;
pub mod segment;
pub mod stereo;
pub mod structured;
pub mod tag;
mod threads;
mod tune;

pub use crf::LaplacianCrf;
pub use crfkit_backbone::Backbone;
pub use crfkit_core::energy::SharedCosts;
pub use crfkit_core::inference::{discrete, marginal};
pub use crfkit_core::{
    Certified, DiscreteEnergy, GridWeights, Inference, LaplacianEnergy, Monitor, Neighbourhood, Pairwise,
    Progress, Reweighting, Silent, Smoothness, Solution, Solver, SparseMatrix, Status, flow, learn,
};
use crfkit_core::{ensure, named_enum, vectorized};
pub use crfkit_formats as formats;
pub use error::{Error, Result};
pub use inspect::inspect;
pub use model_file::{ModelFile, Saved};
pub use ndarray;
pub use plot::plot_history;
pub use threads::thread_pool;
