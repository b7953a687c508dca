//! Point clouds as PLY.

use std::path::Path;

use ndarray::{ArrayView2, ArrayView3, s};

use crate::depth::is_measured;
use crate::error::{Error, Result};
use crate::file::write_file;
use crate::preview::colorize;

/// A pinhole camera, in pixels of the depth map. The centre of the top left pixel is (0, 0).
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Intrinsics {
    /// The horizontal focal length.
    pub fx: f64,
    /// The vertical focal length.
    pub fy: f64,
    /// The column of the principal point.
    pub cx: f64,
    /// The row of the principal point.
    pub cy: f64,
}

/// Writes one coloured point per measured pixel, as binary little-endian PLY.
///
/// Points are in metres, with x to the right, y down and z, the depth, forward. `photo` must have the size of
/// `depth`; without one, the colours are those of [`colorize`].
pub fn write_point_cloud(
    path: impl AsRef<Path>,
    depth: ArrayView2<f32>,
    photo: Option<ArrayView3<u8>>,
    intrinsics: Intrinsics,
) -> Result<()> {
    let Intrinsics { fx, fy, cx, cy } = intrinsics;
    if !([fx, fy, cx, cy].iter().all(|value| value.is_finite()) && fx > 0.0 && fy > 0.0) {
        let message = format!(
            "the camera has fx {fx}, fy {fy}, cx {cx}, cy {cy}; give finite values and positive focal lengths"
        );
        return Err(Error::invalid(path, message));
    }
    let colours = photo.map_or_else(|| colorize(depth, None), |photo| photo.to_owned());
    let wanted = [depth.nrows(), depth.ncols(), 3];
    if colours.shape() != wanted {
        let message =
            format!("the photo has shape {:?}; resize it to {wanted:?} to match the depth", colours.shape());
        return Err(Error::invalid(path, message));
    }

    let points = depth.indexed_iter().filter(|&(_, &z)| is_measured(z));
    let mut bytes = format!(
        "ply\nformat binary_little_endian 1.0\nelement vertex {}\n\
         property float x\nproperty float y\nproperty float z\n\
         property uchar red\nproperty uchar green\nproperty uchar blue\nend_header\n",
        points.clone().count()
    )
    .into_bytes();
    for ((row, column), &z) in points {
        let x = (column as f64 - cx) / fx * f64::from(z);
        let y = (row as f64 - cy) / fy * f64::from(z);
        bytes.extend([x as f32, y as f32, z].map(f32::to_le_bytes).as_flattened());
        bytes.extend(colours.slice(s![row, column, ..]));
    }
    write_file(path, &bytes)
}
