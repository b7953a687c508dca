//! The Laplacian CRF on the user's own features.

use std::path::PathBuf;

use crfkit::learn::{Example, Input};
use crfkit::{LaplacianCrf, ModelFile, Saved};
use numpy::{
    IntoPyArray, PyArray1, PyArray2, PyArrayMethods, PyReadonlyArray2, PyReadonlyArrayDyn, ToPyArray,
};
use pyo3::prelude::*;

use crate::call::{parse, raise, run};
use crate::energy::Smoothness;

#[pyclass(frozen, module = "crfkit._native")]
pub struct Crf(LaplacianCrf);

/// Copies each `(features, terms)` as the iterable yields it, so Python need not hold them all converted.
fn inputs(items: &Bound<'_, PyAny>) -> PyResult<Vec<Input>> {
    let input = |(index, item): (usize, PyResult<Bound<'_, PyAny>>)| {
        let (features, terms): (PyReadonlyArray2<'_, f32>, Vec<PyRef<'_, Smoothness>>) = item?.extract()?;
        let terms = terms.iter().map(|term| (*term.0).clone()).collect();
        Input::new(features.as_array().to_owned(), terms)
            .map_err(|error| raise(error.at(format!("X[{index}]"))))
    };
    items.try_iter()?.enumerate().map(input).collect()
}

#[pymethods]
impl Crf {
    #[new]
    fn new(bytes: &[u8]) -> PyResult<Self> {
        ModelFile::from_bytes(bytes).and_then(|file| LaplacianCrf::from_file(&file)).map(Self).map_err(raise)
    }

    fn __getnewargs__(&self) -> (Vec<u8>,) {
        (self.0.to_file().to_bytes(),)
    }

    /// `options` holds the settings, the smoothing and the notes to keep.
    #[staticmethod]
    fn fit(
        items: &Bound<'_, PyAny>,
        truths: Vec<PyReadonlyArrayDyn<'_, f64>>,
        options: &str,
        threads: Option<usize>,
        verbose: bool,
    ) -> PyResult<Self> {
        let (settings, smoothing, notes) = parse(options)?;
        let example = |(index, (input, truth)): (usize, (Input, &PyReadonlyArrayDyn<'_, f64>))| {
            Example::new(input, truth.to_vec()?).map_err(|error| raise(error.at(format!("Y[{index}]"))))
        };
        let examples =
            inputs(items)?.into_iter().zip(&truths).enumerate().map(example).collect::<PyResult<_>>()?;
        let mut crf = run(items.py(), threads, verbose, |monitor| {
            LaplacianCrf::fit(examples, &settings, smoothing, monitor)
        })?;
        crf.about.notes = notes;
        Ok(Self(crf))
    }

    fn predict<'py>(
        &self,
        items: &Bound<'py, PyAny>,
        threads: Option<usize>,
    ) -> PyResult<Vec<Bound<'py, PyArray1<f64>>>> {
        let inputs = inputs(items)?;
        let predictions = run(items.py(), threads, false, |monitor| self.0.predict(&inputs, monitor))?;
        Ok(predictions.into_iter().map(|labels| labels.into_pyarray(items.py())).collect())
    }

    fn weights<'py>(&self, py: Python<'py>) -> (Bound<'py, PyArray2<f64>>, Bound<'py, PyArray1<f64>>) {
        (self.0.weights.coefficients.to_pyarray(py), self.0.weights.edge_scales.to_pyarray(py))
    }

    fn about(&self) -> String {
        serde_json::json!(self.0.about).to_string()
    }

    fn save(&self, path: PathBuf) -> PyResult<()> {
        self.0.save(path).map_err(raise)
    }

    #[staticmethod]
    fn load(path: PathBuf) -> PyResult<Self> {
        LaplacianCrf::load(path).map(Self).map_err(raise)
    }
}
