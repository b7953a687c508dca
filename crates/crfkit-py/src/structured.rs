//! Discrete CRFs on the user's own features.

use std::path::PathBuf;

use crfkit::structured::{Crf, Example, Input, Model, Training};
use crfkit::{ModelFile, Monitor, Saved, Silent};
use numpy::{IntoPyArray, PyArray1, PyArray2, PyReadonlyArray1};
use pyo3::prelude::*;
use serde_json::Value;

use crate::call::{parse, raise, run};
use crate::discrete::DiscreteEnergy;
use crate::inputs::Inputs;

/// A forest of at most this many nodes is labelled sooner than threads start.
const INLINE_NODES: usize = 1024;

type Matrix<'py> = Bound<'py, PyArray2<f64>>;
type Weights<'py> = Option<PyReadonlyArray1<'py, f64>>;
/// The labels of all examples, end to end, and any weights of the nodes and of the examples.
type Truths<'py> = (PyReadonlyArray1<'py, u32>, Weights<'py>, Weights<'py>);

#[pyclass(frozen, module = "crfkit._native")]
pub struct DiscreteCrf {
    crf: Crf,
    notes: Value,
}

/// Empties `inputs`.
fn examples(inputs: &mut Inputs, (labels, weights, factors): &Truths<'_>) -> PyResult<Vec<Example>> {
    let (mut labels, mut weights) = (labels.as_slice()?, weights.as_ref().map(|w| w.as_slice()).transpose()?);
    let example = |(index, input): (usize, Input)| {
        let nodes = input.graph().num_nodes();
        let mut example = Example::new(input, labels.split_off(..nodes).unwrap_or_default().to_vec());
        if let Some(weights) = &mut weights {
            example = example.and_then(|example| {
                example.with_node_weights(weights.split_off(..nodes).unwrap_or_default().to_vec())
            });
        }
        if let Some(&factor) = factors.as_ref().and_then(|factors| factors.get(index)) {
            example = example.and_then(|example| example.with_weight(factor));
        }
        example.map_err(|error| raise(error.at(format_args!("example {index}"))))
    };
    std::mem::take(&mut inputs.list).into_iter().enumerate().map(example).collect()
}

impl DiscreteCrf {
    fn open(file: &ModelFile) -> crfkit::Result<Self> {
        Ok(Self { crf: Crf::from_file(file)?, notes: file.notes() })
    }

    fn file(&self) -> ModelFile {
        self.crf.to_file().with_notes(self.notes.clone())
    }

    fn call<T: Send>(
        &self,
        py: Python<'_>,
        inputs: &[Input],
        threads: Option<usize>,
        job: impl FnOnce(&dyn Monitor) -> crfkit::Result<T> + Send,
    ) -> PyResult<T> {
        let is_exact = self.crf.model().solver == Default::default();
        match inputs {
            [input] if is_exact && input.graph().num_nodes() <= INLINE_NODES && input.graph().is_forest() => {
                py.detach(|| job(&Silent)).map_err(raise)
            }
            _ => run(py, threads, false, job),
        }
    }
}

#[pymethods]
impl DiscreteCrf {
    #[new]
    fn new(bytes: &[u8]) -> PyResult<Self> {
        ModelFile::from_bytes(bytes).and_then(|file| Self::open(&file)).map_err(raise)
    }

    fn __getnewargs__(&self) -> (Vec<u8>,) {
        (self.file().to_bytes(),)
    }

    /// `options` holds the model, the settings, the notes to keep, and the last `C` if a path is wanted.
    #[staticmethod]
    fn fit(
        mut inputs: PyRefMut<'_, Inputs>,
        truths: Truths<'_>,
        options: &str,
        start: Option<&Self>,
        threads: Option<usize>,
        verbose: bool,
    ) -> PyResult<Vec<Self>> {
        let (model, training, notes, last): (Model, Training, Value, Option<f64>) = parse(options)?;
        let examples = examples(&mut inputs, &truths)?;
        let fitted = run(inputs.py(), threads, verbose, |monitor| {
            Ok(match (last, start) {
                (Some(last), _) => Crf::path(&examples, &model, &training, last, monitor)?,
                (None, Some(start)) => vec![start.crf.refit(&examples, &model, &training, monitor)?],
                (None, None) => vec![Crf::fit(&examples, &model, &training, monitor)?],
            })
        })?;
        Ok(fitted.into_iter().map(|crf| Self { crf, notes: notes.clone() }).collect())
    }

    /// A copy with the solver and predictor of another model.
    fn predicting(&self, model: &str) -> PyResult<Self> {
        let mut crf = self.crf.clone();
        crf.set_prediction(&parse(model)?);
        Ok(Self { crf, notes: self.notes.clone() })
    }

    /// The labels of all inputs, end to end.
    fn predict<'py>(
        &self,
        py: Python<'py>,
        inputs: &Inputs,
        threads: Option<usize>,
    ) -> PyResult<Bound<'py, PyArray1<u32>>> {
        let labels =
            self.call(py, &inputs.list, threads, |monitor| Ok(self.crf.predict(&inputs.list, monitor)?))?;
        Ok(labels.concat().into_pyarray(py))
    }

    /// The probabilities of all nodes of all inputs, end to end.
    fn marginals<'py>(
        &self,
        py: Python<'py>,
        inputs: &Inputs,
        threads: Option<usize>,
    ) -> PyResult<Bound<'py, PyArray1<f64>>> {
        let marginals =
            self.call(py, &inputs.list, threads, |monitor| Ok(self.crf.marginals(&inputs.list, monitor)?))?;
        Ok(marginals.into_iter().flatten().collect::<Vec<_>>().into_pyarray(py))
    }

    fn energies(&self, py: Python<'_>, inputs: &Inputs) -> PyResult<Vec<DiscreteEnergy>> {
        py.detach(|| {
            inputs
                .list
                .iter()
                .map(|input| self.crf.energy(input).map(DiscreteEnergy).map_err(raise))
                .collect()
        })
    }

    fn weights<'py>(&self, py: Python<'py>) -> (Matrix<'py>, Matrix<'py>, Bound<'py, PyArray1<f64>>) {
        let weights = self.crf.weights();
        (weights.nodes.into_pyarray(py), weights.edges.into_pyarray(py), weights.edge_scales.into_pyarray(py))
    }

    fn about(&self) -> String {
        let (crf, report) = (&self.crf, self.crf.report());
        let about = serde_json::json!({
            "model": crf.model(), "settings": crf.training(), "report": report, "gap": report.gap(), "notes": self.notes,
        });
        about.to_string()
    }

    #[staticmethod]
    fn is_probabilistic(learner: &str) -> bool {
        learner.parse().is_ok_and(crfkit::structured::Learner::is_probabilistic)
    }

    fn save(&self, path: PathBuf) -> PyResult<()> {
        self.file().save(path).map_err(raise)
    }

    #[staticmethod]
    fn load(path: PathBuf) -> PyResult<Self> {
        let file = ModelFile::load(&path).map_err(raise)?;
        Self::open(&file).map_err(|error| raise(error.at(path.display())))
    }
}
