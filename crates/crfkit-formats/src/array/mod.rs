//! Numeric arrays to and from bytes, one module per format. Nothing here knows about units or holes.

mod element;
pub(crate) mod exr;
mod mat5;
pub(crate) mod mat73;
pub(crate) mod matlab;
pub(crate) mod npy;
pub(crate) mod npz;
pub(crate) mod pfm;
pub(crate) mod png;
pub(crate) mod tiff;

use ndarray::{Array, Array2, ArrayD, Axis, Dimension};

use crate::error::Fault;

/// What a file's number type says about the meaning of its values.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Kind {
    Float,
    Integer,
    /// An 8-bit image or a Boolean mask.
    Shade,
}

/// A decoded array.
pub(crate) struct Numbers {
    pub values: ArrayD<f32>,
    pub kind: Kind,
}

impl Numbers {
    fn from_rows(height: usize, width: usize, values: Vec<f32>, kind: Kind) -> Result<Self, Fault> {
        Ok(Self { values: ArrayD::from_shape_vec(vec![height, width], values)?, kind })
    }

    /// The values as `(height, width)`, after dropping spare axes of length 1.
    pub fn into_plane(self) -> Result<Array2<f32>, Fault> {
        let shape = self.values.shape().to_vec();
        let mut values = self.values;
        while values.ndim() > 2
            && let Some(axis) = values.shape().iter().rposition(|&length| length == 1)
        {
            values = values.remove_axis(Axis(axis));
        }
        values.into_dimensionality().map(standard_layout).map_err(|_| {
            Fault::unsuitable(format!(
                "the array has shape {shape:?}; save one value per pixel, as [height, width]"
            ))
        })
    }
}

pub(crate) fn standard_layout<T: Clone, D: Dimension>(array: Array<T, D>) -> Array<T, D> {
    if array.is_standard_layout() { array } else { array.as_standard_layout().into_owned() }
}

fn colour_image() -> Fault {
    Fault::unsuitable(
        "the image has colour or alpha channels, where one value per pixel is needed; \
         use the single-channel file it was made from",
    )
}
