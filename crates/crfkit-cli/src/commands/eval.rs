use std::path::PathBuf;

use clap::Args;
use crfkit::depth::{DepthModel, Files, Predictor, Preset, Protocol};
use crfkit::formats::Split;
use crfkit::{Monitor, Result, Saved};
use serde_json::json;

use super::Report;
use super::output::scores_line;
use crate::options::{BackboneOptions, DataOptions};

/// Score a model on a folder of photos with depth maps
#[derive(Args)]
#[command(
    after_help = "Example:\n  crfkit depth eval nyu.crf nyu/test --depth-scale 1000 --crop 22,236,20,301"
)]
pub struct Eval {
    /// A model from `crfkit depth train`
    model: PathBuf,
    /// NAME.jpg with NAME.png, or another known layout
    #[arg(value_name = "DIR")]
    folder: PathBuf,
    /// Score the predictions without the smoothness term
    #[arg(long)]
    no_inference: bool,
    #[command(flatten)]
    backbone: BackboneOptions,
    #[command(flatten)]
    data: DataOptions,
}

impl Eval {
    pub fn run(&self, monitor: &dyn Monitor) -> Result<Report> {
        let (model, backbone) = (DepthModel::load(&self.model)?, self.backbone.open()?);
        let predictor = model.predictor(backbone.as_ref()).map_err(|error| error.at(self.model.display()))?;
        let (files, protocol) = self.data.open(&self.folder, Split::Test)?;
        score(
            if self.no_inference { predictor.without_inference() } else { predictor },
            &files,
            protocol,
            monitor,
        )
    }
}

/// Make3D is scored under both of its criteria.
pub fn score(
    predictor: Predictor<'_>,
    files: &Files,
    protocol: Protocol,
    monitor: &dyn Monitor,
) -> Result<Report> {
    let (scores, mut report) = if protocol.preset == Preset::Make3d {
        let [c1, c2] = predictor.evaluate(files, protocol.make3d_criteria(), monitor)?;
        let mut json = json!(c2);
        (json["c1"], json["c2"]) = (json!(c1), json!(c2));
        (
            c2,
            Report {
                text: format!("C1 (to 70 m)  {}\nC2 (all)      {}", scores_line(&c1), scores_line(&c2)),
                json,
            },
        )
    } else {
        let [scores] = predictor.evaluate(files, [protocol], monitor)?;
        (scores, Report { text: scores_line(&scores), json: json!(scores) })
    };
    report.text += &format!(
        "\nmeans per image, with no scale alignment, over {} images and {} valid pixels ({} more images had none)",
        scores.images, scores.pixels, scores.skipped
    );
    Ok(report.with_data(files, &protocol))
}
