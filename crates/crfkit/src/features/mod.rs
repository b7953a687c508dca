//! Features of a photo on a grid of cells, for any task that labels pixels.

mod contrast;
pub(crate) mod network;
pub(crate) mod resample;
pub(crate) mod standardize;
pub(crate) mod surroundings;
mod texture;

pub use contrast::contrast_weights;
pub use texture::{TEXTURE_FEATURES, texture};
