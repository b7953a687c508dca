//! Describing a model file of any task.

use std::path::Path;

use serde_json::json;

use crate::classify::{self, Classifier};
use crate::denoise::{self, Denoiser};
use crate::depth::{self, DepthModel};
use crate::parse::{self, Parser};
use crate::segment::{self, Segmenter};
use crate::structured::{self, Crf, Learned};
use crate::tag::{self, Tagger};
use crate::{LaplacianCrf, Result, Saved, model_file};

const STRONGEST: usize = 20;

/// Checks a model file and returns its format, task, settings, record of training and tensor shapes.
/// It adds `β` for a Laplacian CRF, and the strongest weights for a tagger.
pub fn inspect(path: impl AsRef<Path>) -> Result<serde_json::Value> {
    model_file::read(path.as_ref(), |file| {
        let mut summary = file.summary();
        match file.task() {
            depth::TASK => {
                summary["edge_scales"] = json!(DepthModel::from_file(&file)?.weights().edge_scales)
            }
            structured::CRF_TASK => drop(Crf::from_file(&file)?),
            structured::LINEAR_TASK => drop(Learned::from_file(&file)?),
            classify::TASK => drop(Classifier::from_file(&file)?),
            denoise::TASK => drop(Denoiser::from_file(&file)?),
            segment::TASK => drop(Segmenter::from_file(&file)?),
            parse::TASK => drop(Parser::from_file(&file)?),
            tag::TASK => {
                let tagger = Tagger::from_file(&file)?;
                let first =
                    |all: Vec<_>| json!(all.into_iter().take(STRONGEST).collect::<Vec<(&str, &str, f64)>>());
                summary["strongest"] = json!({"attributes": first(tagger.state_weights()), "transitions": first(tagger.transition_weights())});
            }
            _ => summary["edge_scales"] = json!(LaplacianCrf::from_file(&file)?.weights.edge_scales),
        }
        Ok(summary)
    })
}
