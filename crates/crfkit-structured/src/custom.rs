//! Learning any model that is linear in its weights.

use crfkit_core::minima::LANES;
use crfkit_core::{Error, Monitor, Result, ensure};
use rayon::prelude::*;

use crate::margin::{self, Answer, Corner, Duals, Margin, Oracle};
use crate::numeric::{Accumulator, Bounds, SparseVector};
use crate::problem::{Outline, in_example};
use crate::smooth::{Evaluator, Objective, Schedule, descend, minimize};
use crate::{Learner, MAX_WEIGHTS, Report, Training};

/// What one call of a model is taken to cost, in multiplications.
const CALL_WORK: usize = 1 << 15;

/// Entries `(index, value)` of a vector, in any order. Repeated ones add up.
pub type Entries = Vec<(usize, f64)>;

/// A model with the energy `E(x, y) = −⟨w, φ(x, y)⟩`.
///
/// The learners bcfw, cutting-plane and subgradient need [`StructuredModel::most_violated`]. The learners
/// likelihood and sgd need [`StructuredModel::log_partition`].
pub trait StructuredModel: Sync {
    /// `x`.
    type Input: Sync;
    /// `y`.
    type Output: Send + Sync;

    /// The length of `w`.
    fn num_weights(&self) -> usize;
    /// `φ(x, y)`.
    fn joint_feature(&self, input: &Self::Input, output: &Self::Output) -> Result<Entries>;
    /// `Δ(y*, y)`, which is never negative, and zero for the truth.
    fn loss(&self, truth: &Self::Output, output: &Self::Output) -> Result<f64>;
    /// The `y` of least energy.
    fn predict(&self, input: &Self::Input, weights: &[f64], monitor: &dyn Monitor) -> Result<Self::Output>;

    /// The `y` of least `E − Δ`.
    fn most_violated(
        &self,
        input: &Self::Input,
        truth: &Self::Output,
        weights: &[f64],
        monitor: &dyn Monitor,
    ) -> Result<Self::Output>;

    /// Whether [`StructuredModel::most_violated`] always finds the least. If not, no gap is a proof.
    fn is_exact(&self) -> bool;

    /// The least and greatest value of a weight.
    fn bounds(&self, _index: usize) -> [f64; 2] {
        [f64::NEG_INFINITY, f64::INFINITY]
    }

    /// `ln Σ_y exp(−E(x, y))`, and its gradient, which is the expected `φ`.
    fn log_partition(&self, _input: &Self::Input, _weights: &[f64]) -> Result<(f64, Entries)> {
        Err(Error::Invalid("the model has no log_partition, so only max-margin learners can train it".into()))
    }
}

/// The weights of a [`StructuredModel`].
#[derive(Clone, Debug, PartialEq)]
pub struct Learned {
    /// `w`.
    pub weights: Vec<f64>,
    /// How it was trained.
    pub training: Training,
    /// How training went.
    pub report: Report,
}

struct Problem<'a, M: StructuredModel> {
    model: &'a M,
    examples: &'a [(M::Input, M::Output)],
    /// `φ(x, y*)` of each example.
    truths: Vec<SparseVector>,
    outline: Outline,
}

struct Cursor<'a, M: StructuredModel>(&'a Problem<'a, M>, usize);

fn checked(entries: Entries, len: usize) -> Result<Entries> {
    for &(index, value) in &entries {
        ensure!(index < len, "the joint feature has an entry {index}, but there are {len} weights");
        ensure!(
            value.abs() <= 1e38,
            "entry {index} of the joint feature is {value}; it must be within ±1e38"
        );
    }
    Ok(entries)
}

impl Learned {
    /// Trains on the current rayon pool, from `start` or from zero.
    pub fn fit<M: StructuredModel>(
        model: &M,
        examples: &[(M::Input, M::Output)],
        training: &Training,
        start: Option<&[f64]>,
        monitor: &dyn Monitor,
    ) -> Result<Self> {
        training.check()?;
        let (len, [low, high]) = (model.num_weights(), training.limits());
        ensure!(
            (1..=MAX_WEIGHTS).contains(&len),
            "the model has {len} weights; it must have 1 to {MAX_WEIGHTS}"
        );
        let limits = |index| (index, [model.bounds(index)[0].max(low), model.bounds(index)[1].min(high)]);
        for (index, [low, high]) in (0..len).map(limits) {
            ensure!(low <= high, "the bounds on weight {index} are {low} and {high}, which leaves no value");
        }
        let padded = len.next_multiple_of(LANES);
        let work = examples.len().saturating_mul(CALL_WORK);
        let outline = Outline::new(examples.len(), padded, Bounds::new(padded, (0..len).map(limits)), work)?;
        let truth = |(index, (input, truth)): (usize, &(M::Input, M::Output))| {
            let entries = monitor.check().and_then(|()| checked(model.joint_feature(input, truth)?, len));
            in_example(index, entries.map(SparseVector::sum))
        };
        let truths = examples.iter().enumerate().map(truth).collect::<Result<_>>()?;
        let problem = Problem { model, examples, truths, outline };

        let given = start.map_or(len, <[f64]>::len);
        ensure!(given == len, "a warm start needs {len} weights, but there are {given}");
        let start = start.map(|start| [start, &[0.0; LANES][..padded - len]].concat());
        let start = start.as_deref();
        let fit = match training.learner {
            Learner::Bcfw | Learner::CuttingPlane | Learner::Subgradient => {
                margin::learn(&problem, training, start, &mut Duals::default(), monitor)
            }
            Learner::Likelihood => minimize(&problem, training, start, monitor),
            Learner::Sgd => descend(&problem, training, start, Schedule::Calibrated, monitor),
            other => Err(Error::Invalid(format!(
                "the learner {other} needs a graph; use bcfw, cutting-plane, subgradient, likelihood or sgd"
            ))),
        }?;
        Ok(Self { weights: fit.weights[..len].to_vec(), training: training.clone(), report: fit.report })
    }

    /// The output of least energy for each input.
    pub fn predict<M: StructuredModel>(
        &self,
        model: &M,
        inputs: &[M::Input],
        monitor: &dyn Monitor,
    ) -> Result<Vec<M::Output>> {
        let (given, len) = (self.weights.len(), model.num_weights());
        ensure!(given == len, "the model needs {len} weights, but there are {given}");
        let predict = |(index, input)| {
            let output = monitor.check().and_then(|()| model.predict(input, &self.weights, monitor));
            output.map_err(|error| error.at(format_args!("input {index}")))
        };
        inputs.par_iter().enumerate().map(predict).collect::<Vec<_>>().into_iter().collect()
    }
}

impl<M: StructuredModel> Margin for Problem<'_, M> {
    fn outline(&self) -> &Outline {
        &self.outline
    }

    fn oracle(&self) -> Box<dyn Oracle + '_> {
        Box::new(Cursor(self, 0))
    }

    fn is_slow(&self) -> bool {
        true
    }
}

impl<M: StructuredModel> Oracle for Cursor<'_, M> {
    fn focus(&mut self, example: usize) {
        self.1 = example;
    }

    fn most_violated(&mut self, weights: &[f64], monitor: &dyn Monitor) -> Result<Answer> {
        let (Problem { model, examples, truths, .. }, example) = (self.0, self.1);
        let ((input, truth), len) = (&examples[example], model.num_weights());
        let output = model.most_violated(input, truth, &weights[..len], monitor)?;
        let loss = model.loss(truth, &output)?;
        ensure!((0.0..=1e38).contains(&loss), "the loss is {loss}; it must be from 0 to 1e38");
        let own = SparseVector::sum(checked(model.joint_feature(input, &output)?, len)?);
        let plane =
            SparseVector::sum(truths[example].entries().chain(own.entries().map(|(i, x)| (i, -x))).collect());
        let violation = loss - plane.dot(weights);
        let corner =
            if violation > 0.0 { Corner { loss, plane, ..Corner::default() } } else { Corner::default() };
        let violation = violation.max(0.0);
        Ok(Answer {
            corner,
            violation,
            upper_bound: if model.is_exact() { violation } else { f64::INFINITY },
        })
    }
}

impl<M: StructuredModel> Objective for Problem<'_, M> {
    fn outline(&self) -> &Outline {
        &self.outline
    }

    fn evaluator(&self) -> Box<dyn Evaluator + '_> {
        Box::new(Cursor(self, 0))
    }
}

impl<M: StructuredModel> Evaluator for Cursor<'_, M> {
    fn evaluate(
        &mut self,
        example: usize,
        weights: &[f64],
        gradient: Option<&mut Accumulator>,
        _: &dyn Monitor,
    ) -> Result<f64> {
        let Problem { model, examples, truths, .. } = self.0;
        let len = model.num_weights();
        let (log_z, expected) = model.log_partition(&examples[example].0, &weights[..len])?;
        if let Some(gradient) = gradient {
            checked(expected, len)?.into_iter().for_each(|(index, value)| gradient.add(index, value));
            gradient.add_sparse(-1.0, &truths[example]);
        }
        Ok(log_z - truths[example].dot(weights))
    }
}
