//! Linear models other than CRFs: boxes, and the user's own in Python.

use std::sync::OnceLock;

use crfkit::Monitor;
use crfkit::structured::{self, BoxModel, Entries, Error, Rectangle, Result, StructuredModel, Training};
use numpy::{PyArray1, PyReadonlyArray1, PyReadonlyArray3, ToPyArray};
use pyo3::prelude::*;
use serde_json::Value;

use crate::call::{parse, raise, run};
use crate::saved::{Noted, saved_class};

type Object = Py<PyAny>;

/// Calls the methods of the Python half's adapter.
#[derive(FromPyObject)]
pub struct Adapter {
    #[pyo3(attribute("itself"))]
    object: Object,
    size: usize,
    exact: bool,
    /// Empty if there are none.
    bounds: Vec<[f64; 2]>,
}

struct Callbacks {
    adapter: Adapter,
    /// The exception that ended the job.
    failure: OnceLock<PyErr>,
}

impl Callbacks {
    fn call<T>(&self, call: impl FnOnce(Python<'_>, &Bound<'_, PyAny>) -> PyResult<T>) -> Result<T> {
        Python::attach(|py| call(py, self.adapter.object.bind(py))).map_err(|error| {
            _ = self.failure.set(error);
            Error::Cancelled
        })
    }

    /// Runs a job on one thread, since the user's model need not be safe for more.
    fn run<T: Send>(
        py: Python<'_>,
        adapter: Adapter,
        verbose: bool,
        job: impl FnOnce(&Self, &dyn Monitor) -> Result<T> + Send,
    ) -> PyResult<T> {
        let callbacks = Self { adapter, failure: OnceLock::new() };
        let outcome = run(py, Some(1), verbose, |monitor| Ok(job(&callbacks, monitor)?));
        callbacks.failure.into_inner().map_or(outcome, Err)
    }
}

fn entries(pair: &Bound<'_, PyAny>) -> PyResult<Entries> {
    let (indices, values): (PyReadonlyArray1<'_, u32>, PyReadonlyArray1<'_, f64>) = pair.extract()?;
    Ok(indices
        .as_array()
        .iter()
        .zip(values.as_array())
        .map(|(&index, &value)| (index as usize, value))
        .collect())
}

impl StructuredModel for Callbacks {
    type Input = Object;
    type Output = Object;

    fn num_weights(&self) -> usize {
        self.adapter.size
    }

    fn is_exact(&self) -> bool {
        self.adapter.exact
    }

    fn bounds(&self, index: usize) -> [f64; 2] {
        self.adapter.bounds.get(index).copied().unwrap_or([f64::NEG_INFINITY, f64::INFINITY])
    }

    fn joint_feature(&self, input: &Object, output: &Object) -> Result<Entries> {
        self.call(|_, model| entries(&model.call_method1("joint_feature", (input, output))?))
    }

    fn loss(&self, truth: &Object, output: &Object) -> Result<f64> {
        self.call(|_, model| model.call_method1("loss", (truth, output))?.extract())
    }

    fn predict(&self, input: &Object, weights: &[f64], _: &dyn Monitor) -> Result<Object> {
        self.call(|py, model| Ok(model.call_method1("inference", (input, weights.to_pyarray(py)))?.unbind()))
    }

    fn most_violated(
        &self,
        input: &Object,
        truth: &Object,
        weights: &[f64],
        _: &dyn Monitor,
    ) -> Result<Object> {
        self.call(|py, model| {
            Ok(model
                .call_method1("loss_augmented_inference", (input, truth, weights.to_pyarray(py)))?
                .unbind())
        })
    }

    fn log_partition(&self, input: &Object, weights: &[f64]) -> Result<(f64, Entries)> {
        self.call(|py, model| {
            let (log_z, expected) =
                model.call_method1("log_partition", (input, weights.to_pyarray(py)))?.extract()?;
            Ok((log_z, entries(&expected)?))
        })
    }
}

impl Learned {
    fn weights_of(start: Option<&Self>) -> Option<&[f64]> {
        start.map(|start| &start.0.model.weights[..])
    }
}

saved_class! {
    pub struct Learned(Noted<structured::Learned>);

    #[staticmethod]
    fn fit(
        py: Python<'_>,
        adapter: Adapter,
        examples: Vec<(Object, Object)>,
        settings: &str,
        start: Option<&Self>,
        verbose: bool,
    ) -> PyResult<Self> {
        let training: Training = parse(settings)?;
        let learned = Callbacks::run(py, adapter, verbose, |model, monitor| {
            structured::Learned::fit(model, &examples, &training, Self::weights_of(start), monitor)
        })?;
        Ok(Self(Noted { model: learned, notes: Value::Null }))
    }

    fn predict(&self, py: Python<'_>, adapter: Adapter, inputs: Vec<Object>) -> PyResult<Vec<Object>> {
        Callbacks::run(py, adapter, false, |model, monitor| self.0.model.predict(model, &inputs, monitor))
    }

    /// `options` holds the model, which is kept as the notes, and the settings.
    #[staticmethod]
    fn fit_boxes(
        py: Python<'_>,
        examples: Vec<(PyReadonlyArray3<'_, f32>, Option<Rectangle>)>,
        options: &str,
        start: Option<&Self>,
        threads: Option<usize>,
        verbose: bool,
    ) -> PyResult<Self> {
        let (model, training): (BoxModel, Training) = parse(options)?;
        let examples: Vec<_> =
            examples.iter().map(|(image, truth)| (image.as_array().to_owned(), *truth)).collect();
        let learned = run(py, threads, verbose, |monitor| {
            Ok(structured::Learned::fit(&model, &examples, &training, Self::weights_of(start), monitor)?)
        })?;
        Ok(Self(Noted { model: learned, notes: serde_json::json!(model) }))
    }

    fn predict_boxes(
        &self,
        py: Python<'_>,
        images: Vec<PyReadonlyArray3<'_, f32>>,
        threads: Option<usize>,
    ) -> PyResult<Vec<Option<Rectangle>>> {
        let model: BoxModel = parse(&self.0.notes.to_string())?;
        let images: Vec<_> = images.iter().map(|image| image.as_array().to_owned()).collect();
        run(py, threads, false, |monitor| Ok(self.0.model.predict(&model, &images, monitor)?))
    }

    #[staticmethod]
    fn box_loss(truth: Option<Rectangle>, found: Option<Rectangle>) -> PyResult<f64> {
        BoxModel { features: 0, may_be_absent: true }.loss(&truth, &found).map_err(raise)
    }

    fn weights<'py>(&self, py: Python<'py>) -> Bound<'py, PyArray1<f64>> {
        self.0.model.weights.to_pyarray(py)
    }

    fn about(&self) -> String {
        let structured::Learned { training, report, .. } = &self.0.model;
        serde_json::json!({"settings": training, "report": report, "gap": report.gap(), "notes": self.0.notes})
            .to_string()
    }
}
