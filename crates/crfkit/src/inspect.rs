//! Describing a model file of any task.

use std::path::Path;

use crate::depth::{self, DepthModel};
use crate::structured::{self, Crf, Learned};
use crate::{LaplacianCrf, Result, Saved, model_file};

/// Checks a model file and returns its format, task, settings, record of training, edge scales and tensor shapes.
pub fn inspect(path: impl AsRef<Path>) -> Result<serde_json::Value> {
    model_file::read(path.as_ref(), |file| {
        let mut summary = file.summary();
        summary["edge_scales"] = match file.task() {
            depth::TASK => DepthModel::from_file(&file)?.weights().edge_scales.clone(),
            structured::CRF_TASK => Crf::from_file(&file)?.weights().edge_scales.to_vec(),
            structured::LINEAR_TASK => Learned::from_file(&file).map(|_| Vec::new())?,
            _ => LaplacianCrf::from_file(&file)?.weights.edge_scales,
        }
        .into();
        Ok(summary)
    })
}
