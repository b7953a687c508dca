//! What every learner knows of a problem.

use std::ops::Range;

use crfkit_core::minima::LANES;
use crfkit_core::{Result, ensure};
use rayon::prelude::*;

use crate::numeric::{Bounds, Vector};

/// The most weights in a model.
pub const MAX_WEIGHTS: usize = 1 << 30;
/// A pass is split into at most this many jobs.
const MAX_JOBS: usize = 16;
/// The least work that repays a job, in multiplications.
const JOB_WORK: usize = 1 << 16;

pub(crate) struct Outline {
    pub examples: usize,
    /// The length of a vector of weights: a whole number of lines.
    pub weights: usize,
    pub bounds: Bounds,
    /// About how many multiplications a pass takes.
    pub work: usize,
}

impl Outline {
    pub fn new(examples: usize, weights: usize, bounds: Bounds, work: usize) -> Result<Self> {
        ensure!(examples > 0, "there are no examples to learn from");
        debug_assert!(weights.is_multiple_of(LANES));
        Ok(Self { examples, weights, bounds, work })
    }

    /// The given weights, or zero, moved within the bounds.
    pub fn start(&self, weights: Option<&[f64]>) -> Result<Vector> {
        let mut start = weights.map_or_else(|| Vector::zeros(self.weights), Vector::copy_of)?;
        self.bounds.clip(0, &mut start);
        Ok(start)
    }

    /// Splits the examples among jobs that each fill a vector of weights. The split depends on the data alone,
    /// and the vectors together are small beside it.
    pub fn jobs(&self) -> Vec<Range<usize>> {
        let wanted = (self.work / JOB_WORK.max(64 * self.weights)).clamp(1, MAX_JOBS.min(self.examples));
        split(self.examples, 1 << wanted.ilog2())
    }

    /// The results of `work` on parts of the examples, in order. The first error in that order is returned.
    pub fn map<T: Send>(&self, work: impl Fn(Range<usize>) -> Result<T> + Sync) -> Result<Vec<T>> {
        let parts = split(self.examples, (self.work / JOB_WORK).clamp(1, (4 * MAX_JOBS).min(self.examples)));
        parts.into_par_iter().map(&work).collect::<Vec<_>>().into_iter().collect()
    }
}

fn split(len: usize, parts: usize) -> Vec<Range<usize>> {
    (0..parts).map(|part| part * len / parts..(part + 1) * len / parts).collect()
}

/// Says in which example an error arose.
pub(crate) fn in_example<T>(example: usize, result: Result<T>) -> Result<T> {
    result.map_err(|error| error.at(format_args!("example {example}")))
}
