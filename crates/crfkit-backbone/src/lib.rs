//! DINOv2 image features on the CPU, from a model folder in the Hugging Face layout.
//!
//! Work runs on the current [rayon](https://docs.rs/rayon) pool, and no result depends on its size.
//!
//! ```no_run
//! # fn main() -> crfkit_backbone::Result<()> {
//! let backbone = crfkit_backbone::Backbone::open("dinov2-small")?;
//! let pixels = ndarray::Array3::from_elem((336, 448, 3), 0.5);
//! let embedding = backbone.embed(pixels.view(), &[6, 12], &crfkit_core::Silent)?;
//! assert_eq!(embedding.patches.dim(), (24, 32, 2 * backbone.width()));
//! # Ok(())
//! # }
//! ```

mod attention;
mod backbone;
mod config;
mod error;
mod fixture;
mod kernels;
mod layer;
mod linear;
mod network;
mod norm;
mod position;
mod stem;
mod weights;

pub use backbone::{Backbone, Embedding, MAX_PATCHES};
pub use error::{Error, Result};
#[doc(hidden)]
pub use fixture::write_random;
