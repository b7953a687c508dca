//! Choosing `C` and the smoothing on validation examples.
//!
//! Least squares stands in for the learner here: it takes a second where the others take many, and the best
//! values differ little between them.

use crfkit_core::learn::{self, Example, LearnSettings, Learner, Model};
use rayon::prelude::*;

use crate::{Monitor, Progress, Result};

/// From the most regularised to the least.
const COSTS: [f64; 8] = [1e-4, 3e-4, 1e-3, 3e-3, 1e-2, 1e-1, 1.0, 10.0];
const SMOOTHINGS: [f64; 10] = [0.125, 0.25, 0.35, 0.5, 1.0, 1.5, 2.0, 3.0, 5.0, 8.0];
/// A smaller rise of the error, as a factor, may be noise on a plateau.
const CLEAR_RISE: f64 = 1.002;
/// `C` and the smoothing where there are too few examples to hold any out.
const UNTUNED: (f64, f64) = (1e-2, 2.0);

/// `C` and the smoothing with the least absolute error on `validation`, unless they are given.
pub(crate) fn choose(
    training: &[Example],
    validation: &[Example],
    settings: &LearnSettings,
    (c, smoothing): (Option<f64>, Option<f64>),
    monitor: &dyn Monitor,
) -> Result<(f64, f64)> {
    if training.is_empty() || (c.is_some() && smoothing.is_some()) {
        return Ok((c.unwrap_or(UNTUNED.0), smoothing.unwrap_or(UNTUNED.1)));
    }
    let learning = LearnSettings { learner: Learner::LeastSquares, ..settings.clone() };
    let mut done = 0;
    let mut error = |model: &Model, smoothing: f64| -> Result<f64> {
        monitor.report(&Progress { stage: "choosing settings", done, total: None, gap: None });
        done += 1;
        let model = Model {
            edge_scales: vec![smoothing; model.edge_scales.len()],
            coefficients: model.coefficients.clone(),
        };
        let of = |example: &Example| -> Result<f64> {
            monitor.check()?;
            let labels = if smoothing > 0.0 {
                model.predict(example.input(), learning.inference(), monitor)?
            } else {
                model.unaries(example.input())?
            };
            Ok(absolute_error(&labels, example))
        };
        Ok(validation.par_iter().map(of).collect::<Result<Vec<f64>>>()?.iter().sum())
    };
    let costs = c.map_or(COSTS.to_vec(), |c| vec![c]);
    let (c, model) = descend(&costs, |c| {
        let (model, _) = learn::fit(training, &LearnSettings { c, ..learning.clone() }, monitor)?;
        Ok((error(&model, 0.0)?, model))
    })?;
    let smoothings = smoothing.map_or(SMOOTHINGS.to_vec(), |smoothing| vec![smoothing]);
    Ok((c, descend(&smoothings, |smoothing| Ok((error(&model, smoothing)?, ())))?.0))
}

/// The sum over the nodes that have a truth.
pub(crate) fn absolute_error(labels: &[f64], example: &Example) -> f64 {
    labels
        .iter()
        .zip(example.truth())
        .map(|(y, truth)| (y - truth).abs())
        .filter(|error| !error.is_nan())
        .sum()
}

/// Walks along `candidates` until the error rises clearly. Returns the best, with what its trial made.
pub(crate) fn descend<T>(
    candidates: &[f64],
    mut trial: impl FnMut(f64) -> Result<(f64, T)>,
) -> Result<(f64, T)> {
    let (mut best, (mut least, mut made)) = (candidates[0], trial(candidates[0])?);
    for &candidate in &candidates[1..] {
        let (error, product) = trial(candidate)?;
        if error <= least {
            (best, least, made) = (candidate, error, product);
        } else if error > CLEAR_RISE * least {
            break;
        }
    }
    Ok((best, made))
}
