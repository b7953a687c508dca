//! The stochastic subgradient method, with the steps of Shalev-Shwartz et al., "Pegasos" (2007).

use crfkit_core::{Monitor, Result};

use super::{Margin, Oracle};
use crate::Training;
use crate::numeric::Accumulator;
use crate::problem::Outline;
use crate::report::Fit;
use crate::smooth::{Evaluator, Objective, Schedule, descend};

struct Hinge<'a>(&'a dyn Margin);

impl Objective for Hinge<'_> {
    fn outline(&self) -> &Outline {
        self.0.outline()
    }

    fn evaluator(&self) -> Box<dyn Evaluator + '_> {
        Box::new(self.0.oracle())
    }
}

impl Evaluator for Box<dyn Oracle + '_> {
    fn evaluate(
        &mut self,
        example: usize,
        weights: &[f64],
        gradient: Option<&mut Accumulator>,
        monitor: &dyn Monitor,
    ) -> Result<f64> {
        self.focus(example);
        let answer = self.most_violated(weights, monitor)?;
        gradient.map_or(Ok(()), |gradient| self.add(weights, &[(-1.0, &answer.corner)], gradient))?;
        Ok(answer.violation)
    }
}

pub(super) fn learn(
    problem: &dyn Margin,
    training: &Training,
    start: Option<&[f64]>,
    monitor: &dyn Monitor,
) -> Result<Fit> {
    descend(&Hinge(problem), training, start, Schedule::Pegasos, monitor)
}
