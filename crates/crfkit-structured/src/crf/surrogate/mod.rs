//! The smooth losses of a discrete CRF. Each is a function of one example's potentials, whose gradient is a
//! difference of marginals.

mod clamps;
mod exact;
mod local;
mod trees;

pub(crate) use clamps::Clamps;
use crfkit_core::{Monitor, Result};
pub(crate) use exact::{Exact, Risk};
pub(crate) use local::Local;
use rand_chacha::ChaCha8Rng;
pub(crate) use trees::Trees;

use super::data::Data;
use super::infer::Engine;
use super::potentials::{Buffers, Potentials};
use super::statistics::Statistics;
use crate::numeric::{Accumulator, Vector, random};
use crate::problem::Outline;
use crate::smooth::{Evaluator, Objective, Preconditioner};

/// One example under some weights, and the space to work on it.
pub(crate) struct Case<'a> {
    data: &'a Data<'a>,
    example: usize,
    potentials: Potentials<'a>,
    truth: &'a [u32],
    /// Where the gradient goes, if it is wanted.
    statistics: Option<&'a mut Statistics>,
    engine: &'a mut Engine,
    unary: &'a mut Vector,
    random: &'a mut ChaCha8Rng,
    monitor: &'a dyn Monitor,
}

pub(crate) trait Surrogate: Sync {
    /// The loss of one example.
    fn evaluate(&self, case: &mut Case<'_>) -> Result<f64>;

    /// The gradient for a stochastic step.
    fn visit(&self, case: &mut Case<'_>) -> Result<()> {
        self.evaluate(case).map(drop)
    }
}

/// A surrogate as a function of the weights.
pub(crate) struct Smooth<'a> {
    pub data: &'a Data<'a>,
    pub surrogate: &'a dyn Surrogate,
    pub seed: u64,
}

struct Worker<'a> {
    problem: &'a Smooth<'a>,
    buffers: Buffers,
    statistics: Statistics,
    engine: Engine,
    unary: Vector,
    random: ChaCha8Rng,
}

impl<'a> Smooth<'a> {
    fn worker(&'a self) -> Worker<'a> {
        let (buffers, statistics, engine, unary) = Default::default();
        Worker { problem: self, buffers, statistics, engine, unary, random: random(self.seed, 1) }
    }

    /// The result of `job` on each example, side by side.
    pub fn map<T: Send>(
        &self,
        weights: &[f64],
        monitor: &dyn Monitor,
        job: impl Fn(&mut Case<'_>) -> Result<T> + Sync,
    ) -> Result<Vec<T>> {
        let parts = self.data.outline.map(|examples| {
            let mut worker = self.worker();
            examples
                .map(|example| worker.run(example, weights, None, monitor, &job))
                .collect::<Result<Vec<_>>>()
        })?;
        Ok(parts.into_iter().flatten().collect())
    }
}

impl Objective for Smooth<'_> {
    fn outline(&self) -> &Outline {
        &self.data.outline
    }

    fn evaluator(&self) -> Box<dyn Evaluator + '_> {
        Box::new(self.worker())
    }

    fn moments(&self) -> Vec<[f64; 2]> {
        self.data.moments()
    }

    fn whitening(&self, c: f64) -> Option<Preconditioner> {
        self.data.whitening(c)
    }
}

impl Worker<'_> {
    fn run<T>(
        &mut self,
        example: usize,
        weights: &[f64],
        gradient: Option<&mut Accumulator>,
        monitor: &dyn Monitor,
        job: impl FnOnce(&mut Case<'_>) -> Result<T>,
    ) -> Result<T> {
        monitor.check()?;
        let Self { problem: Smooth { data, .. }, buffers, statistics, engine, unary, random } = self;
        let (potentials, truth) = (data.load(example, weights, buffers)?, &data.truths[example][..]);
        if gradient.is_some() {
            statistics.clear(potentials)?;
        }
        let wanted = gradient.is_some().then_some(&mut *statistics);
        let value = job(&mut Case {
            data,
            example,
            potentials,
            truth,
            statistics: wanted,
            engine,
            unary,
            random,
            monitor,
        })?;
        if let Some(gradient) = gradient {
            statistics.scale(data.examples[example].weight);
            statistics.scatter(potentials, gradient)?;
        }
        Ok(value)
    }
}

impl Evaluator for Worker<'_> {
    fn evaluate(
        &mut self,
        example: usize,
        weights: &[f64],
        gradient: Option<&mut Accumulator>,
        monitor: &dyn Monitor,
    ) -> Result<f64> {
        let surrogate = self.problem.surrogate;
        let value = self.run(example, weights, gradient, monitor, |case| surrogate.evaluate(case))?;
        Ok(self.problem.data.examples[example].weight * value)
    }

    fn visit(
        &mut self,
        example: usize,
        weights: &[f64],
        gradient: &mut Accumulator,
        monitor: &dyn Monitor,
    ) -> Result<()> {
        let surrogate = self.problem.surrogate;
        self.run(example, weights, Some(gradient), monitor, |case| surrogate.visit(case))
    }
}

impl Case<'_> {
    /// `E(y*)`, with its gradient.
    fn pay_truth(&mut self) -> f64 {
        if let Some(statistics) = &mut self.statistics {
            statistics.add_labelling(self.potentials, self.truth, -1.0);
        }
        self.potentials.energy(self.truth)
    }
}
