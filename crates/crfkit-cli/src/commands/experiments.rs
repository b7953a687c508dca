use std::path::PathBuf;

use clap::Args;
use crfkit::depth::{DepthSettings, Experiments, Trial};
use crfkit::formats::{Split, check_writable, write_file};
use crfkit::{Monitor, Result};

use super::Report;
use super::output::scores_line;
use crate::options::{BackboneOptions, DataOptions, LearningOptions};

/// Compare all learners and baselines, and write the tables, plots and pictures as one page
#[derive(Args)]
#[command(
    after_help = "Example:\n  crfkit depth experiments nyu/train nyu/test --preset nyu --features texture -o nyu.html"
)]
pub struct RunExperiments {
    /// The pairs to learn from
    train: PathBuf,
    /// The pairs to score on
    test: PathBuf,
    /// The HTML page to write
    #[arg(short, long, value_name = "PAGE")]
    output: PathBuf,
    #[command(flatten)]
    backbone: BackboneOptions,
    #[command(flatten)]
    data: DataOptions,
    #[command(flatten)]
    learning: LearningOptions,
}

impl RunExperiments {
    pub fn run(&self, monitor: &dyn Monitor) -> Result<Report> {
        check_writable(&self.output)?;
        let ((train, protocol), (test, _)) =
            (self.data.open(&self.train, Split::Train)?, self.data.open(&self.test, Split::Test)?);
        let settings = self.learning.settings(DepthSettings::default());
        let results =
            Experiments::run(&train, &test, &protocol, &settings, self.backbone.open()?.as_ref(), monitor)?;
        write_file(&self.output, results.to_html().as_bytes())?;
        let line = |trial: &Trial| format!("{:28} {}\n", trial.method, scores_line(&trial.scores));
        let text =
            format!("{}wrote {}", results.table.iter().map(line).collect::<String>(), self.output.display());
        Ok(Report { text, json: serde_json::json!(results) }.with_data(&test, &protocol))
    }
}
