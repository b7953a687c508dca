//! The file formats of crfkit: photos, masks, depth maps, point clouds, energies, text and data set layouts.
//!
//! A photo is a `(height, width, 3)` array of bytes. A depth map is a `(height, width)` array of metres with
//! NaN where nothing was measured. Row 0 is the top, and every array returned is in standard layout.
//!
//! A file's format is its extension, in any case, and a further `.gz` means gzip. Files are written whole or
//! not at all.
//!
//! ```
//! use crfkit_formats::{read_depth, write_depth};
//!
//! let folder = tempfile::tempdir()?;
//! let path = folder.path().join("depth.png");
//! write_depth(&path, ndarray::array![[1.5, f32::NAN]].view(), Some(1000.0))?;
//!
//! let depth = read_depth(&path, Some(1000.0))?;
//! assert_eq!(depth[[0, 0]], 1.5);
//! assert!(depth[[0, 1]].is_nan());
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod array;
mod depth;
mod energy;
mod error;
mod features;
mod file;
mod limits;
mod mask;
mod photo;
mod ply;
mod preview;
mod set;
mod text;

pub use depth::{is_measured, read_depth, read_values, write_depth, write_disparity};
pub use energy::{read_energy, write_energy, write_labels, write_marginals};
pub use error::{Error, Result};
pub use features::{features_path, read_features};
pub use file::{check_writable, read_file, stem, write_file};
pub use limits::{MAX_BYTES, MAX_PIXELS};
pub use mask::{read_mask, write_mask};
pub use photo::{Orientation, encode_png, read_photo, write_photo};
pub use ply::{Intrinsics, write_point_cloud};
pub use preview::{colorize, depth_range, side_by_side};
pub use set::images::image_pairs;
pub use set::{DepthSet, Layout, Pair, ReadOptions, Split, same_view};
pub use text::{
    Libsvm, Sentence, Table, TokenFile, TokenFormat, WordVectors, attribute, canonical_label, lines,
    read_libsvm, read_text, read_word_vectors,
};
