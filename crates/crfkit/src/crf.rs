//! A Laplacian CRF on the user's own features, which can be saved.

use crfkit_core::learn::{self, Example, Input, LearnSettings, Model, Report};
use ndarray::{ArrayView1, Ix1};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::model_file::{ModelFile, Saved};
use crate::{Monitor, Result, tune};

const TASK: &str = "laplacian-crf";

/// Learned weights, with how they were learned.
#[derive(Clone, Debug, PartialEq)]
pub struct LaplacianCrf {
    /// `θ` and `β`.
    pub weights: Model,
    /// Everything else in the file.
    pub about: About,
}

/// What a [`LaplacianCrf`] records beside its weights.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct About {
    /// The settings of training, which also fix how predictions are inferred.
    pub settings: LearnSettings,
    /// How training went.
    pub report: Report,
    /// Whatever the caller needs to build its inputs again. It is saved and never interpreted.
    pub notes: serde_json::Value,
}

impl LaplacianCrf {
    /// Trains on the current rayon pool. `smoothing` is a factor on all smoothness terms, and ends up in `β`;
    /// without one, the factor that predicts the examples best is chosen.
    pub fn fit(
        mut examples: Vec<Example>,
        settings: &LearnSettings,
        smoothing: Option<f64>,
        monitor: &dyn Monitor,
    ) -> Result<Self> {
        let (_, smoothing) =
            tune::choose(&examples, &examples, settings, (Some(settings.c), smoothing), monitor)?;
        examples.iter_mut().try_for_each(|example| example.scale_smoothness(smoothing))?;
        let (mut weights, report) = learn::fit(&examples, settings, monitor)?;
        weights.edge_scales.iter_mut().for_each(|scale| *scale *= smoothing);
        Ok(Self {
            weights,
            about: About { settings: settings.clone(), report, notes: serde_json::Value::Null },
        })
    }

    /// The most probable labelling of each input, in row-major order.
    pub fn predict(&self, inputs: &[Input], monitor: &dyn Monitor) -> Result<Vec<Vec<f64>>> {
        let predict = |input| self.weights.predict(input, self.about.settings.inference(), monitor);
        let predictions = inputs
            .par_iter()
            .enumerate()
            .map(|(index, input)| predict(input).map_err(|e| e.at(format!("input {index}"))));
        Ok(predictions.collect::<crfkit_core::Result<_>>()?)
    }
}

pub(crate) fn write_weights(file: &mut ModelFile, weights: &Model) {
    file.insert("coefficients", weights.coefficients.view());
    file.insert("edge_scales", ArrayView1::from(&weights.edge_scales));
}

pub(crate) fn read_weights(file: &ModelFile) -> Result<Model> {
    let edge_scales = file.tensor::<f64, Ix1>("edge_scales")?.to_vec();
    let weights = Model { coefficients: file.tensor("coefficients")?, edge_scales };
    weights.check()?;
    Ok(weights)
}

impl Saved for LaplacianCrf {
    fn to_file(&self) -> ModelFile {
        let mut file = ModelFile::new(TASK, &self.about);
        write_weights(&mut file, &self.weights);
        file
    }

    fn from_file(file: &ModelFile) -> Result<Self> {
        Ok(Self { about: file.header(TASK)?, weights: read_weights(file)? })
    }
}
