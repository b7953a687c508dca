//! Extra per-pixel features, kept beside a photo.

use std::path::{Path, PathBuf};

use ndarray::{Array3, Axis};

use crate::array::{npy, standard_layout};
use crate::error::{Fault, Result};
use crate::file::{decode_file, stem};

pub(crate) const SUFFIX: &str = ".features.npy";

/// Where the extra features of a photo are kept: `STEM.features.npy`, in the same folder.
pub fn features_path(photo: impl AsRef<Path>) -> PathBuf {
    let photo = photo.as_ref();
    let mut name = stem(photo).to_owned();
    name.push(SUFFIX);
    photo.with_file_name(name)
}

/// Reads a `.npy` of shape `(height, width, k)`, or `(height, width)` for one feature. All must be finite.
pub fn read_features(path: impl AsRef<Path>) -> Result<Array3<f32>> {
    decode_file(path.as_ref(), |bytes| {
        let values = npy::decode(bytes)?.values;
        let features: Array3<f32> = match values.ndim() {
            2 => values.insert_axis(Axis(2)).into_dimensionality()?,
            3 => values.into_dimensionality()?,
            _ => {
                return Err(Fault::unsuitable(format!(
                    "the features have shape {:?}; save them as [height, width, k] or [height, width]",
                    values.shape()
                )));
            }
        };
        match features.indexed_iter().find(|(_, value)| !value.is_finite()) {
            Some(((row, column, feature), value)) => Err(Fault::unsuitable(format!(
                "feature {feature} is {value} at row {row}, column {column}; replace it with a finite number"
            ))),
            None => Ok(standard_layout(features)),
        }
    })
}
