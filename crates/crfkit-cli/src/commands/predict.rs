use std::path::{Path, PathBuf};

use clap::Args;
use crfkit::depth::DepthModel;
use crfkit::formats::{colorize, features_path, read_features, read_photo, write_photo};
use crfkit::{Monitor, Result, Saved};

use super::Report;
use super::batch::Batch;
use super::output::DepthFileOptions;
use crate::options::{BackboneOptions, PhotoOptions};

/// Predict the depth of photos
///
/// Writes DIR/STEM.FORMAT at the photo's size, and a colour-mapped DIR/STEM.preview.png.
#[derive(Args)]
#[command(after_help = "Example:\n  crfkit depth predict nyu.crf photo.jpg -o out/")]
pub struct Predict {
    /// A model from `crfkit depth train`
    model: PathBuf,
    #[command(flatten)]
    batch: Batch,
    /// The format of the depth maps
    #[arg(long, default_value = "npy", value_parser = ["npy", "npz", "png", "pfm", "tiff", "exr", "ply"])]
    format: String,
    /// Write no previews
    #[arg(long)]
    no_preview: bool,
    #[command(flatten)]
    backbone: BackboneOptions,
    #[command(flatten)]
    files: DepthFileOptions,
    #[command(flatten)]
    reading: PhotoOptions,
}

impl Predict {
    pub fn run(&self, monitor: &dyn Monitor) -> Result<Report> {
        let (model, backbone) = (DepthModel::load(&self.model)?, self.backbone.open()?);
        let predictor = model.predictor(backbone.as_ref()).map_err(|error| error.at(self.model.display()))?;
        let predict = |path: &Path| {
            let photo = read_photo(path, self.reading.orientation())?;
            let extra =
                (model.about().extra_features > 0).then(|| read_features(features_path(path))).transpose()?;
            Ok((predictor.predict(photo.view(), extra.as_ref().map(|extra| extra.view()), monitor)?, photo))
        };
        let extensions = &[&self.format, "preview.png"][..2 - usize::from(self.no_preview)];
        let mut report = self.batch.run(extensions, monitor, predict, |(depth, photo), outputs| {
            self.files.write(&outputs[0], &depth, Some(&photo))?;
            Ok(outputs[1..]
                .iter()
                .try_for_each(|preview| write_photo(preview, colorize(depth.view(), None).view()))?)
        })?;
        let assumptions = self.files.assumptions(&Path::new("depth").with_extension(&self.format));
        report.text += &format!("\n{assumptions}");
        (report.json["depth_scale"], report.json["note"]) =
            (self.files.depth_scale.into(), assumptions.into());
        Ok(report)
    }
}
