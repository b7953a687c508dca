//! What a trained discrete CRF says of new inputs.

use std::borrow::Cow;

use crfkit_core::inference::marginal::Marginalizer;
use crfkit_core::{DiscreteEnergy, Monitor, Result};
use ndarray::Array2;
use rayon::prelude::*;

use super::forest::Forest;
use super::infer::{Engine, can_sum};
use super::potentials::{Buffers, Potentials};
use super::statistics::Statistics;
use super::{Crf, Input, Predictor};
use crate::Learner;
use crate::numeric::{argmax, random};

const VOTES: usize = 100;

impl Crf {
    /// The weights for the whole graph.
    fn scaled_weights(&self) -> Cow<'_, [f64]> {
        let mut weights = Cow::Borrowed(&*self.weights);
        for (row, &scale) in self.edge_scales.iter().enumerate().filter(|&(_, &scale)| scale != 1.0) {
            let start = self.layout.edge_start + row * self.layout.edge_stride;
            weights.to_mut()[start..][..self.layout.edge_stride]
                .iter_mut()
                .for_each(|weight| *weight *= scale);
        }
        weights
    }

    /// The result of `job` on each input, side by side.
    fn map<T: Send>(
        &self,
        inputs: &[Input],
        weights: &[f64],
        monitor: &dyn Monitor,
        job: impl Fn(Potentials<'_>, &mut Engine) -> Result<T> + Sync,
    ) -> Result<Vec<T>> {
        let space = || (Buffers::default(), Engine { is_thorough: true, ..Engine::default() });
        let run = |(buffers, engine): &mut (Buffers, Engine), (index, input): (usize, &Input)| {
            let result = monitor.check().and_then(|()| {
                self.layout.check(input)?;
                buffers.fill(&self.layout, input, weights, &[])?;
                job(buffers.view(&self.layout, input), engine)
            });
            result.map_err(|error| error.at(format_args!("input {index}")))
        };
        if let [input] = inputs {
            return run(&mut space(), (0, input)).map(|result| vec![result]);
        }
        inputs.par_iter().enumerate().map_init(space, run).collect::<Vec<_>>().into_iter().collect()
    }

    /// A label for each node of each input, by the model's [`Predictor`]. Where its solver is not exact,
    /// minimising [`Crf::energy`] also gives a bound.
    pub fn predict(&self, inputs: &[Input], monitor: &dyn Monitor) -> Result<Vec<Vec<u32>>> {
        let layout = &self.layout;
        let predictor = match layout.model.predictor {
            Predictor::Auto if layout.model.states > 1 && !self.training.learner.is_max_margin() => {
                Predictor::Mpm
            }
            predictor => predictor,
        };
        let weights =
            if predictor == Predictor::Vote { Cow::Borrowed(&*self.weights) } else { self.scaled_weights() };
        self.map(inputs, &weights, monitor, |potentials, engine| {
            let shares = match predictor {
                Predictor::Auto | Predictor::Map => {
                    let states = engine.minimize(potentials, monitor)?.states;
                    return Ok(states.into_iter().map(|state| layout.label(state)).collect());
                }
                Predictor::Vote => self.votes(potentials, engine, monitor)?,
                Predictor::Mpm | Predictor::Mmse => self.probabilities(potentials, engine, monitor)?,
            };
            let choose = |row: ndarray::ArrayView1<'_, f64>| match predictor {
                Predictor::Mmse => {
                    row.iter().enumerate().map(|(label, p)| label as f64 * p).sum::<f64>().round() as u32
                }
                _ => argmax(row.iter().copied()) as u32,
            };
            Ok(shares.rows().into_iter().map(choose).collect())
        })
    }

    /// The probability of each label at each node. They are exact on forests and small graphs, and calibrated only
    /// if the learner [is probabilistic](Learner::is_probabilistic).
    pub fn marginals(&self, inputs: &[Input], monitor: &dyn Monitor) -> Result<Vec<Array2<f64>>> {
        self.map(inputs, &self.scaled_weights(), monitor, |potentials, engine| {
            self.probabilities(potentials, engine, monitor)
        })
    }

    /// The mean of the exact marginals on this many random spanning trees of each input. For a model that was
    /// trained on such trees, it is a quick estimate of [`Crf::marginals`].
    pub fn tree_marginals(
        &self,
        inputs: &[Input],
        trees: usize,
        monitor: &dyn Monitor,
    ) -> Result<Vec<Array2<f64>>> {
        self.map(inputs, &self.weights, monitor, |potentials, engine| {
            let (mut sums, mut random) = (Statistics::default(), random(self.training.seed, 0));
            sums.clear(potentials)?;
            for _ in 0..trees {
                let tree = Forest::uniform(&potentials.input.graph, &mut random, monitor)?;
                engine.passer.soft_minimum(&tree, potentials, 1.0)?;
                engine.passer.add_marginals(&tree, potentials, (trees as f64).recip(), &mut sums)?;
            }
            Ok(self.by_label(&sums.nodes, self.layout.stride))
        })
    }

    /// Adds up the probabilities of each label's states.
    fn by_label(&self, states: &[f64], stride: usize) -> Array2<f64> {
        let per_label = self.layout.model.states;
        let sum = |(node, label): (usize, usize)| {
            states[node * stride + label * per_label..][..per_label].iter().sum()
        };
        Array2::from_shape_fn((states.len() / stride, self.layout.model.labels), sum)
    }

    /// The energy of an input, over the states of its nodes.
    pub fn energy(&self, input: &Input) -> Result<DiscreteEnergy> {
        self.layout.check(input)?;
        let mut buffers = Buffers::default();
        buffers.fill(&self.layout, input, &self.scaled_weights(), &[])?;
        buffers.view(&self.layout, input).to_energy(&[], false)
    }

    fn probabilities(
        &self,
        potentials: Potentials<'_>,
        engine: &mut Engine,
        monitor: &dyn Monitor,
    ) -> Result<Array2<f64>> {
        let (layout, mut sums) = (&self.layout, Statistics::default());
        let (states, stride) = if can_sum(&potentials.input.graph, layout.states) {
            let beta = if self.training.learner == Learner::SoftmaxMargin { self.training.beta } else { 1.0 };
            sums.clear(potentials)?;
            engine.soft_minimum(potentials, beta, 1.0, Some(&mut sums))?;
            (Cow::Borrowed(&*sums.nodes), layout.stride)
        } else {
            let max_iterations = layout.model.solver_iterations;
            let marginalizer =
                Marginalizer { max_iterations, seed: self.training.seed, ..Marginalizer::default() };
            (
                Cow::Owned(
                    marginalizer.marginals(&potentials.to_energy(&[], false)?, monitor)?.probabilities,
                ),
                layout.states,
            )
        };
        Ok(self.by_label(&states, stride))
    }

    fn votes(
        &self,
        potentials: Potentials<'_>,
        engine: &mut Engine,
        monitor: &dyn Monitor,
    ) -> Result<Array2<f64>> {
        let mut votes = Array2::zeros((potentials.num_nodes(), self.layout.model.labels));
        let mut random = random(self.training.seed, 0);
        for _ in 0..VOTES {
            let tree = Forest::uniform(&potentials.input.graph, &mut random, monitor)?;
            for (node, state) in engine.passer.minimize(&tree, potentials)?.0.into_iter().enumerate() {
                votes[[node, self.layout.label(state) as usize]] += 1.0;
            }
        }
        Ok(votes)
    }
}
