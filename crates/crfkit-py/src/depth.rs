//! Depth models, their data, and refinement.

use std::path::PathBuf;

use crfkit::depth::{self, Files, Pair, Protocol};
use crfkit::formats::{ReadOptions, Split};
use crfkit::{ModelFile, Saved};
use numpy::{IntoPyArray, PyArray2, PyArray3, PyReadonlyArray2, PyReadonlyArray3};
use pyo3::prelude::*;

use crate::call::{parse, raise, run};
use crate::files::orientation;

#[pyclass(frozen, module = "crfkit._native")]
pub struct Backbone(pub crfkit::Backbone);

#[pymethods]
impl Backbone {
    #[new]
    fn new(py: Python<'_>, folder: PathBuf) -> PyResult<Self> {
        run(py, None, false, |_| Ok(Self(crfkit::Backbone::open(folder)?)))
    }
}

#[pyclass(frozen, module = "crfkit._native")]
pub struct Pairs(Box<dyn depth::Pairs + Send>);

#[pymethods]
impl Pairs {
    /// Copies each `(photo, depth, extra features)` that the iterable yields.
    #[new]
    fn new(items: &Bound<'_, PyAny>) -> PyResult<Self> {
        let pair = |item: PyResult<Bound<'_, PyAny>>| {
            let (photo, depth, extra): (
                PyReadonlyArray3<'_, u8>,
                PyReadonlyArray2<'_, f32>,
                Option<PyReadonlyArray3<'_, f32>>,
            ) = item?.extract()?;
            let features = extra.map(|extra| extra.as_array().to_owned());
            Ok(Pair { photo: photo.as_array().to_owned(), depth: depth.as_array().to_owned(), features })
        };
        Ok(Self(Box::new(items.try_iter()?.map(pair).collect::<PyResult<Vec<Pair>>>()?)))
    }

    #[staticmethod]
    fn open(folder: PathBuf, training: bool, preset: &str, scale: Option<f64>, exif: bool) -> PyResult<Self> {
        let (split, options) = (
            if training { Split::Train } else { Split::Test },
            ReadOptions { scale, orientation: orientation(exif), ..ReadOptions::default() },
        );
        Ok(Self(Box::new(
            Files::open(folder, split, preset.parse().map_err(raise)?, options).map_err(raise)?,
        )))
    }
}

#[pyclass(frozen, module = "crfkit._native")]
pub struct DepthModel(depth::DepthModel);

#[pymethods]
impl DepthModel {
    #[new]
    fn new(bytes: &[u8]) -> PyResult<Self> {
        ModelFile::from_bytes(bytes)
            .and_then(|file| depth::DepthModel::from_file(&file))
            .map(Self)
            .map_err(raise)
    }

    fn __getnewargs__(&self) -> (Vec<u8>,) {
        (self.0.to_file().to_bytes(),)
    }

    /// `options` holds the protocol and the settings.
    #[staticmethod]
    fn train(
        py: Python<'_>,
        pairs: &Pairs,
        options: &str,
        backbone: Option<&Backbone>,
        threads: Option<usize>,
        verbose: bool,
    ) -> PyResult<Self> {
        let ((protocol, settings), backbone) = (parse(options)?, backbone.map(|backbone| &backbone.0));
        run(py, threads, verbose, |monitor| {
            depth::DepthModel::train(&*pairs.0, &protocol, &settings, backbone, monitor).map(Self)
        })
    }

    fn predict<'py>(
        &self,
        photo: PyReadonlyArray3<'py, u8>,
        extra: Option<PyReadonlyArray3<'py, f32>>,
        backbone: Option<&Backbone>,
        threads: Option<usize>,
    ) -> PyResult<Bound<'py, PyArray2<f32>>> {
        let predictor = self.0.predictor(backbone.map(|backbone| &backbone.0)).map_err(raise)?;
        let (py, photo, extra) = (photo.py(), photo.as_array(), extra.as_ref().map(|extra| extra.as_array()));
        Ok(run(py, threads, false, |monitor| predictor.predict(photo, extra, monitor))?.into_pyarray(py))
    }

    fn evaluate(
        &self,
        py: Python<'_>,
        pairs: &Pairs,
        protocol: &str,
        backbone: Option<&Backbone>,
        threads: Option<usize>,
        verbose: bool,
    ) -> PyResult<String> {
        let protocol: Protocol = parse(protocol)?;
        let predictor = self.0.predictor(backbone.map(|backbone| &backbone.0)).map_err(raise)?;
        let [scores] =
            run(py, threads, verbose, |monitor| predictor.evaluate(&*pairs.0, [protocol], monitor))?;
        Ok(serde_json::json!(scores).to_string())
    }

    fn about(&self) -> String {
        serde_json::json!(self.0.about()).to_string()
    }

    fn save(&self, path: PathBuf) -> PyResult<()> {
        self.0.save(path).map_err(raise)
    }

    #[staticmethod]
    fn load(path: PathBuf) -> PyResult<Self> {
        depth::DepthModel::load(path).map(Self).map_err(raise)
    }
}

#[pyfunction]
pub fn refine_depth<'py>(
    depth: PyReadonlyArray2<'py, f32>,
    guide: Option<PyReadonlyArray3<'py, f32>>,
    confidence: Option<PyReadonlyArray2<'py, f32>>,
    settings: &str,
    threads: Option<usize>,
) -> PyResult<Bound<'py, PyArray2<f32>>> {
    let (py, depth, settings) = (depth.py(), depth.as_array(), parse(settings)?);
    let (guide, confidence) = (
        guide.as_ref().map(|guide| guide.as_array()),
        confidence.as_ref().map(|confidence| confidence.as_array()),
    );
    let refined = run(py, threads, false, |monitor| {
        Ok(crfkit::refine::refine_depth(depth, guide, confidence, &settings, monitor)?)
    })?;
    Ok(refined.into_pyarray(py))
}

#[pyfunction]
pub fn stereo<'py>(
    left: PyReadonlyArray3<'py, u8>,
    right: PyReadonlyArray3<'py, u8>,
    max_disparity: Option<usize>,
    smoothing: f64,
    threads: Option<usize>,
) -> PyResult<(Bound<'py, PyArray2<f32>>, usize, f64)> {
    let (py, left, right) = (left.py(), left.as_array(), right.as_array());
    let settings = crfkit::stereo::StereoSettings { max_disparity, smoothing };
    let found =
        run(py, threads, false, |monitor| crfkit::stereo::match_pair(left, right, &settings, monitor))?;
    Ok((found.disparity.into_pyarray(py), found.max_disparity, found.gap))
}

#[pyfunction]
pub fn texture<'py>(photo: PyReadonlyArray3<'py, f32>, patch: usize) -> PyResult<Bound<'py, PyArray3<f32>>> {
    let (py, photo) = (photo.py(), photo.as_array());
    Ok(run(py, None, false, |_| crfkit::features::texture(photo, patch))?.into_pyarray(py))
}

#[pyfunction]
pub fn render_scene(
    py: Python<'_>,
    seed: u64,
    shape: [u16; 2],
) -> (Bound<'_, PyArray3<u8>>, Bound<'_, PyArray2<f32>>) {
    let Pair { photo, depth, .. } = py.detach(|| depth::render_scene(seed, shape.map(usize::from)));
    (photo.into_pyarray(py), depth.into_pyarray(py))
}
