//! Describing a model file of any task.

use std::path::Path;

use crate::depth::{self, DepthModel};
use crate::{LaplacianCrf, Result, Saved, model_file};

/// Checks a model file and returns its format, task, settings, record of training, `β` and tensor shapes.
pub fn inspect(path: impl AsRef<Path>) -> Result<serde_json::Value> {
    model_file::read(path.as_ref(), |file| {
        let edge_scales = match file.task() {
            depth::TASK => DepthModel::from_file(&file)?.weights().edge_scales.clone(),
            _ => LaplacianCrf::from_file(&file)?.weights.edge_scales,
        };
        let mut summary = file.summary();
        summary["edge_scales"] = edge_scales.into();
        Ok(summary)
    })
}
