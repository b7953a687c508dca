//! MATLAB v7.3 files, which are HDF5 with every array's axes reversed.

use std::path::Path;

use hdf5_reader::{Dataset, Datatype, Hdf5File, SliceInfo, SliceInfoElem};

use super::element::unsupported_type;
use super::matlab::Variable;
use super::{Kind, Numbers};
use crate::error::{Error, Fault, Result};
use crate::file::{is_gzip, read_file};
use crate::limits::checked_size;

/// Opens a file without loading it, unless it is gzipped.
pub(crate) fn open(path: &Path) -> Result<Hdf5File> {
    let file = if is_gzip(path) { Hdf5File::from_vec(read_file(path)?) } else { Hdf5File::open(path) };
    file.map_err(|error| match error {
        hdf5_reader::error::Error::Io(cause) if cause.raw_os_error().is_some() => {
            Error::io(path, "read the file", cause)
        }
        hdf5_reader::error::Error::InvalidMagic => Error::invalid(
            path,
            "this is not a MATLAB v7.3 file like nyu_depth_v2_labeled.mat; give a data set's folder instead",
        ),
        error => Fault::from(error).at(path),
    })
}

pub(super) fn variables(bytes: &[u8]) -> Result<Vec<Variable>, Fault> {
    let datasets = Hdf5File::from_bytes(bytes)?.root_group()?.datasets()?;
    let variable = |dataset: Dataset| Variable {
        name: dataset.name().trim_start_matches('/').into(),
        shape: shape(&dataset),
        read: Box::new(move || read(&dataset, None)),
    };
    Ok(datasets.into_iter().filter(is_numeric).map(variable).collect())
}

fn is_numeric(dataset: &Dataset) -> bool {
    // Text and logical arrays are stored as integers, and an empty array as the list of its dimensions.
    let class = dataset.attribute("MATLAB_class").and_then(|class| class.read_string());
    matches!(dataset.dtype(), Datatype::FixedPoint { .. } | Datatype::FloatingPoint { .. })
        && !matches!(class.as_deref(), Ok("char" | "logical"))
        && dataset.attribute("MATLAB_empty").is_err()
}

/// The shape in MATLAB's order.
pub(crate) fn shape(dataset: &Dataset) -> Vec<usize> {
    dataset.shape().iter().rev().map(|&length| length as usize).collect()
}

/// Reads a whole array, or one index of its last axis, with the axes in MATLAB's order.
pub(crate) fn read(dataset: &Dataset, frame: Option<usize>) -> Result<Numbers, Fault> {
    let mut shape = shape(dataset);
    let mut selection = SliceInfo::all(shape.len());
    if let Some(frame) = frame {
        shape.pop();
        selection.selections[0] = SliceInfoElem::Index(frame as u64);
    }
    checked_size(&shape)?;

    macro_rules! read_as {
        ($element:ty, $kind:ident) => {
            (dataset.read_slice::<$element>(&selection)?.mapv(|value| value as f32), Kind::$kind)
        };
    }
    let (values, kind) = match dataset.dtype() {
        Datatype::FloatingPoint { size: 4, .. } => (dataset.read_slice::<f32>(&selection)?, Kind::Float),
        Datatype::FloatingPoint { size: 8, .. } => read_as!(f64, Float),
        Datatype::FixedPoint { size: 1, signed: false, .. } => read_as!(u8, Integer),
        Datatype::FixedPoint { size: 2, signed: false, .. } => read_as!(u16, Integer),
        Datatype::FixedPoint { size: 4, signed: false, .. } => read_as!(u32, Integer),
        Datatype::FixedPoint { size: 8, signed: false, .. } => read_as!(u64, Integer),
        Datatype::FixedPoint { size: 1, signed: true, .. } => read_as!(i8, Integer),
        Datatype::FixedPoint { size: 2, signed: true, .. } => read_as!(i16, Integer),
        Datatype::FixedPoint { size: 4, signed: true, .. } => read_as!(i32, Integer),
        Datatype::FixedPoint { size: 8, signed: true, .. } => read_as!(i64, Integer),
        _ => return Err(unsupported_type(format!("of {}", dataset.name()))),
    };
    Ok(Numbers { values: values.reversed_axes(), kind })
}
