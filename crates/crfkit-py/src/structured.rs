//! Discrete CRFs on the user's own features.

use crfkit::structured::{Crf, Example, Input, Model, Training};
use crfkit::{Monitor, Silent};
use numpy::{IntoPyArray, PyArray1, PyArray2, PyReadonlyArray1};
use pyo3::prelude::*;
use serde_json::Value;

use crate::call::{parse, raise, run};
use crate::discrete::DiscreteEnergy;
use crate::inputs::Inputs;
use crate::saved::{Noted, saved_class};

/// A forest of at most this many nodes is labelled sooner than threads start.
const INLINE_NODES: usize = 1024;

type Matrix<'py> = Bound<'py, PyArray2<f64>>;
type Weights<'py> = Option<PyReadonlyArray1<'py, f64>>;
/// The labels of all examples, end to end, and any weights of the nodes and of the examples.
type Truths<'py> = (PyReadonlyArray1<'py, u32>, Weights<'py>, Weights<'py>);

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
    fn call<T: Send>(
        &self,
        py: Python<'_>,
        inputs: &[Input],
        threads: Option<usize>,
        job: impl FnOnce(&dyn Monitor) -> crfkit::Result<T> + Send,
    ) -> PyResult<T> {
        let is_exact = self.0.model.model().solver == Default::default();
        match inputs {
            [input] if is_exact && input.graph().num_nodes() <= INLINE_NODES && input.graph().is_forest() => {
                py.detach(|| job(&Silent)).map_err(raise)
            }
            _ => run(py, threads, false, job),
        }
    }
}

saved_class! {
    pub struct DiscreteCrf(Noted<Crf>);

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
                (None, Some(start)) => vec![start.0.model.refit(&examples, &model, &training, monitor)?],
                (None, None) => vec![Crf::fit(&examples, &model, &training, monitor)?],
            })
        })?;
        Ok(fitted.into_iter().map(|crf| Self(Noted { model: crf, notes: notes.clone() })).collect())
    }

    /// A copy with the solver and predictor of another model.
    fn predicting(&self, model: &str) -> PyResult<Self> {
        let mut crf = self.0.model.clone();
        crf.set_prediction(&parse(model)?);
        Ok(Self(Noted { model: crf, notes: self.0.notes.clone() }))
    }

    /// The labels of all inputs, end to end.
    fn predict<'py>(
        &self,
        py: Python<'py>,
        inputs: &Inputs,
        threads: Option<usize>,
    ) -> PyResult<Bound<'py, PyArray1<u32>>> {
        let labels =
            self.call(py, &inputs.list, threads, |monitor| Ok(self.0.model.predict(&inputs.list, monitor)?))?;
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
            self.call(py, &inputs.list, threads, |monitor| Ok(self.0.model.marginals(&inputs.list, monitor)?))?;
        Ok(marginals.into_iter().flatten().collect::<Vec<_>>().into_pyarray(py))
    }

    fn energies(&self, py: Python<'_>, inputs: &Inputs) -> PyResult<Vec<DiscreteEnergy>> {
        py.detach(|| {
            inputs
                .list
                .iter()
                .map(|input| self.0.model.energy(input).map(DiscreteEnergy).map_err(raise))
                .collect()
        })
    }

    fn weights<'py>(&self, py: Python<'py>) -> (Matrix<'py>, Matrix<'py>, Bound<'py, PyArray1<f64>>) {
        let weights = self.0.model.weights();
        (weights.nodes.into_pyarray(py), weights.edges.into_pyarray(py), weights.edge_scales.into_pyarray(py))
    }

    fn about(&self) -> String {
        let (crf, report) = (&self.0.model, self.0.model.report());
        let about = serde_json::json!({
            "model": crf.model(), "settings": crf.training(), "report": report, "gap": report.gap(), "notes": self.0.notes,
        });
        about.to_string()
    }

    #[staticmethod]
    fn is_probabilistic(learner: &str) -> bool {
        learner.parse().is_ok_and(crfkit::structured::Learner::is_probabilistic)
    }
}
