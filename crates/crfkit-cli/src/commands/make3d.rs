use std::path::PathBuf;

use clap::Args;
use crfkit::depth::{DepthModel, DepthSettings, Pairs};
use crfkit::formats::{Layout, Split, check_writable};
use crfkit::{Error, Monitor, Result, Saved};

use super::Report;
use crate::options::{DataOptions, LearningOptions};

/// Train and score on Make3D as Batra and Saxena did
///
/// Unless told otherwise: texture features, max-margin, one weight vector per row of the 55 by 305 grid, and
/// depths capped at 80 m. Both criteria, C1 and C2, are reported.
#[derive(Args)]
#[command(after_help = "Example:\n  crfkit depth make3d Make3D/ -o make3d.crf")]
pub struct Make3d {
    /// The folder that holds Train400Img, Train400Depth, Test134 and Gridlaserdata
    root: PathBuf,
    /// Keep the model in this file
    #[arg(short, long, value_name = "MODEL")]
    output: Option<PathBuf>,
    #[command(flatten)]
    data: DataOptions,
    #[command(flatten)]
    learning: LearningOptions,
}

impl Make3d {
    pub fn run(&self, monitor: &dyn Monitor) -> Result<Report> {
        self.output.iter().try_for_each(check_writable)?;
        let ((train, protocol), (test, _)) =
            (self.data.open(&self.root, Split::Train)?, self.data.open(&self.root, Split::Test)?);
        if train.set.layout() != Layout::Make3d || train.name(0) == test.name(0) {
            let folders = "Train400Img, Train400Depth, Test134 and Gridlaserdata";
            return Err(Error::invalid(format!(
                "{}: expected Make3D's four folders, {folders}",
                self.root.display()
            )));
        }
        let model = DepthModel::train(
            &train,
            &protocol,
            &self.learning.settings(DepthSettings::make3d()),
            None,
            monitor,
        )?;
        self.output.iter().try_for_each(|path| model.save(path))?;
        super::eval::score(model.predictor(None)?, &test, protocol, monitor)
    }
}
