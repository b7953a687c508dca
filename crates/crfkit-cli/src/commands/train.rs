use std::path::PathBuf;

use clap::Args;
use crfkit::depth::{DepthModel, DepthSettings};
use crfkit::formats::{Split, check_writable};
use crfkit::{Monitor, Result, Saved};
use serde_json::json;

use super::Report;
use crate::options::{BackboneOptions, DataOptions, LearningOptions};

/// Learn depth from a folder of photos with depth maps
#[derive(Args)]
#[command(
    after_help = "Example:\n  crfkit depth train nyu/train -o nyu.crf --depth-scale 1000 --crop 22,236,20,301"
)]
pub struct Train {
    /// NAME.jpg with NAME.png, or another known layout
    #[arg(value_name = "DIR")]
    folder: PathBuf,
    /// The model file to write
    #[arg(short, long, value_name = "MODEL")]
    output: PathBuf,
    #[command(flatten)]
    backbone: BackboneOptions,
    #[command(flatten)]
    data: DataOptions,
    #[command(flatten)]
    learning: LearningOptions,
}

impl Train {
    pub fn run(&self, monitor: &dyn Monitor) -> Result<Report> {
        check_writable(&self.output)?;
        let (files, protocol) = self.data.open(&self.folder, Split::Train)?;
        let settings = self.learning.settings(DepthSettings::default());
        let model = DepthModel::train(&files, &protocol, &settings, self.backbone.open()?.as_ref(), monitor)?;
        model.save(&self.output)?;

        let (about, report) = (model.about(), &model.about().report);
        let ending = match report.gap() {
            Some(gap) => format!(", duality gap {gap:.1e}, status {}", report.status.name()),
            None => format!(" after {} epochs", report.history.len()),
        };
        let text = format!(
            "wrote {}: {} on {} images ({} more had no valid depth)\nobjective {:.6}{ending}",
            self.output.display(),
            settings.learner,
            about.images,
            about.skipped,
            report.objective,
        );
        let json = json!({
            "model": self.output.to_string_lossy(), "images": about.images, "skipped": about.skipped, "settings": about.settings,
            "objective": report.objective, "lower_bound": report.lower_bound, "gap": report.gap(), "status": report.status,
        });
        Ok(Report { text, json }.with_data(&files, &protocol))
    }
}
