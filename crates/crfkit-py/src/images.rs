//! Segmenting and denoising.

use std::path::PathBuf;

use crfkit::structured::Rectangle;
use crfkit::{denoise, segment};
use numpy::{IntoPyArray, PyArray2, PyArray3, PyReadonlyArray2, PyReadonlyArray3};
use pyo3::prelude::*;
use serde_json::json;

use crate::call::{parse, raise, run};
use crate::depth::Backbone;
use crate::saved::saved_class;

type Image<'py> = PyReadonlyArray3<'py, u8>;

saved_class! {
    pub struct Segmenter(segment::Segmenter);

    #[staticmethod]
    fn fit(
        py: Python<'_>,
        folder: PathBuf,
        settings: &str,
        threads: Option<usize>,
        verbose: bool,
        backbone: Option<&Backbone>,
    ) -> PyResult<Self> {
        let (settings, backbone) = (parse(settings)?, backbone.map(|backbone| &backbone.0));
        run(py, threads, verbose, |monitor| segment::Segmenter::train(folder, &settings, backbone, monitor)).map(Self)
    }

    fn predict<'py>(
        &self,
        photo: Image<'py>,
        threads: Option<usize>,
        backbone: Option<&Backbone>,
    ) -> PyResult<Bound<'py, PyArray2<u8>>> {
        let (pixels, backbone) = (photo.as_array(), backbone.map(|backbone| &backbone.0));
        let mask = run(photo.py(), threads, false, |monitor| self.0.predict(pixels, backbone, monitor))?;
        Ok(mask.into_pyarray(photo.py()))
    }

    fn evaluate(
        &self,
        py: Python<'_>,
        folder: PathBuf,
        threads: Option<usize>,
        backbone: Option<&Backbone>,
    ) -> PyResult<String> {
        let backbone = backbone.map(|backbone| &backbone.0);
        run(py, threads, false, |monitor| Ok(json!(self.0.evaluate(folder, backbone, monitor)?).to_string()))
    }

    fn about(&self) -> String {
        json!({"settings": self.0.settings()}).to_string()
    }
}

saved_class! {
    pub struct Denoiser(denoise::Denoiser);

    #[staticmethod]
    fn fit(
        py: Python<'_>,
        folder: PathBuf,
        _settings: &str,
        threads: Option<usize>,
        verbose: bool,
        estimate: &str,
    ) -> PyResult<Self> {
        estimate.parse::<denoise::Estimate>().map_err(raise)?;
        run(py, threads, verbose, |monitor| denoise::Denoiser::train(folder, monitor)).map(Self)
    }

    fn predict<'py>(
        &self,
        image: Image<'py>,
        threads: Option<usize>,
        estimate: &str,
    ) -> PyResult<Bound<'py, PyArray3<u8>>> {
        let pixels = image.as_array();
        let clean = run(image.py(), threads, false, |monitor| self.0.predict(pixels, estimate.parse()?, monitor))?;
        Ok(clean.into_pyarray(image.py()))
    }

    fn evaluate(&self, py: Python<'_>, folder: PathBuf, threads: Option<usize>, estimate: &str) -> PyResult<String> {
        run(py, threads, false, |monitor| Ok(json!(self.0.evaluate(folder, estimate.parse()?, monitor)?).to_string()))
    }

    fn about(&self) -> String {
        json!({"settings": {}}).to_string()
    }
}

#[pyfunction]
pub fn cut_out<'py>(
    photo: Image<'py>,
    bounds: Option<Rectangle>,
    scribbles: Option<PyReadonlyArray2<'py, u8>>,
    threads: Option<usize>,
) -> PyResult<Bound<'py, PyArray2<bool>>> {
    let (pixels, marks) = (photo.as_array(), scribbles.as_ref().map(|marks| marks.as_array()));
    Ok(run(photo.py(), threads, false, |monitor| segment::cut_out(pixels, bounds, marks, monitor))?
        .into_pyarray(photo.py()))
}

#[pyfunction]
pub fn smooth(
    image: Image<'_>,
    strength: Option<f64>,
    threads: Option<usize>,
) -> PyResult<Bound<'_, PyArray3<u8>>> {
    let (pixels, strength) = (image.as_array(), strength.unwrap_or(denoise::STRENGTH));
    Ok(run(image.py(), threads, false, |monitor| denoise::smooth(pixels, strength, monitor))?
        .into_pyarray(image.py()))
}
