//! Reading and writing files.

use std::path::PathBuf;

use crfkit::formats::{self, Intrinsics, Orientation};
use numpy::{IntoPyArray, PyArray2, PyArray3, PyReadonlyArray2, PyReadonlyArray3};
use pyo3::prelude::*;

use crate::call::raise;

pub fn orientation(exif: bool) -> Orientation {
    if exif { Orientation::Exif } else { Orientation::Stored }
}

#[pyfunction]
pub fn read_photo(py: Python<'_>, path: PathBuf, exif: bool) -> PyResult<Bound<'_, PyArray3<u8>>> {
    Ok(py.detach(|| formats::read_photo(path, orientation(exif))).map_err(raise)?.into_pyarray(py))
}

#[pyfunction]
pub fn read_depth(py: Python<'_>, path: PathBuf, scale: Option<f64>) -> PyResult<Bound<'_, PyArray2<f32>>> {
    Ok(py.detach(|| formats::read_depth(path, scale)).map_err(raise)?.into_pyarray(py))
}

#[pyfunction]
pub fn write_depth(
    py: Python<'_>,
    path: PathBuf,
    depth: PyReadonlyArray2<'_, f32>,
    scale: Option<f64>,
) -> PyResult<()> {
    let depth = depth.as_array();
    py.detach(|| formats::write_depth(path, depth, scale)).map_err(raise)
}

#[pyfunction]
pub fn write_point_cloud(
    py: Python<'_>,
    path: PathBuf,
    depth: PyReadonlyArray2<'_, f32>,
    photo: Option<PyReadonlyArray3<'_, u8>>,
    intrinsics: [f64; 4],
) -> PyResult<()> {
    let ([fx, fy, cx, cy], depth, photo) =
        (intrinsics, depth.as_array(), photo.as_ref().map(|photo| photo.as_array()));
    py.detach(|| formats::write_point_cloud(path, depth, photo, Intrinsics { fx, fy, cx, cy })).map_err(raise)
}

#[pyfunction]
pub fn inspect(path: PathBuf) -> PyResult<String> {
    Ok(crfkit::inspect(path).map_err(raise)?.to_string())
}
