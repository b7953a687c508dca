use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use clap::Args;
use crfkit::depth::DepthModel;
use crfkit::formats::{colorize, features_path, read_features, read_photo, stem, write_photo};
use crfkit::{Error, Monitor, Progress, Result, Saved};
use rayon::prelude::*;

use super::Report;
use super::output::{DepthFileOptions, create_folder, protect_inputs};
use crate::options::{BackboneOptions, PhotoOptions};

/// Predict the depth of photos
///
/// Writes DIR/STEM.FORMAT at the photo's size, and a colour-mapped DIR/STEM.preview.png.
#[derive(Args)]
#[command(after_help = "Example:\n  crfkit depth predict nyu.crf photo.jpg -o out/")]
pub struct Predict {
    /// A model from `crfkit depth train`
    model: PathBuf,
    /// JPEG or PNG photos
    #[arg(required = true, value_name = "IMAGE")]
    photos: Vec<PathBuf>,
    /// The folder to write into
    #[arg(short, long, value_name = "DIR")]
    output: PathBuf,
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
    /// Per photo, the depth map's path and then the preview's, if wanted.
    fn destinations(&self) -> Result<Vec<Vec<PathBuf>>> {
        let mut writers = HashMap::new();
        let destination = |photo: &PathBuf| {
            let extensions =
                [&self.format, "preview.png"].into_iter().take(if self.no_preview { 1 } else { 2 });
            let paths: Vec<PathBuf> = extensions
                .map(|extension| self.output.join(stem(photo)).with_added_extension(extension))
                .collect();
            let beside = photo.with_file_name(paths[0].file_name().unwrap_or_default()).canonicalize();
            if beside.is_ok_and(|beside| paths[0].canonicalize().is_ok_and(|path| path == beside)) {
                let cause = "the output would replace an input or its true depth; choose another folder";
                return Err(Error::invalid(format!("{}: {cause}", paths[0].display())));
            }
            for path in &paths {
                if let Some(other) = writers.insert(path.clone(), photo.clone()) {
                    let [other, photo, path] = [&other, photo, path].map(|path| path.display());
                    return Err(Error::invalid(format!(
                        "{other} and {photo} would both be written to {path}"
                    )));
                }
            }
            Ok(paths)
        };
        self.photos.iter().map(destination).collect()
    }

    pub fn run(&self, monitor: &dyn Monitor) -> Result<Report> {
        let (model, backbone) = (DepthModel::load(&self.model)?, self.backbone.open()?);
        let predictor = model.predictor(backbone.as_ref()).map_err(|error| error.at(self.model.display()))?;
        let destinations = self.destinations()?;
        protect_inputs(
            self.photos.iter().map(PathBuf::as_path),
            destinations.iter().flatten().map(PathBuf::as_path),
        )?;

        let done = AtomicUsize::new(0);
        let predict = |path: &Path, outputs: &[PathBuf]| -> Result<()> {
            let photo = read_photo(path, self.reading.orientation())?;
            let extra =
                (model.about().extra_features > 0).then(|| read_features(features_path(path))).transpose()?;
            let depth = predictor.predict(photo.view(), extra.as_ref().map(|extra| extra.view()), monitor);
            let depth = depth.map_err(|error| error.at(path.display()))?;
            create_folder(&self.output)?;
            self.files.write(&outputs[0], &depth, Some(&photo))?;
            outputs[1..]
                .iter()
                .try_for_each(|preview| write_photo(preview, colorize(depth.view(), None).view()))?;
            monitor.report(&Progress {
                stage: "predicting",
                done: done.fetch_add(1, Relaxed) + 1,
                total: Some(self.photos.len()),
                gap: None,
            });
            Ok(())
        };
        self.photos.par_iter().zip(&destinations).try_for_each(|(photo, outputs)| predict(photo, outputs))?;

        let outputs: Vec<_> = destinations.iter().map(|paths| paths[0].to_string_lossy()).collect();
        let assumptions = self.files.assumptions(&destinations[0][0]);
        let text = format!(
            "wrote the depth of {} photo(s) to {}\n{assumptions}",
            outputs.len(),
            self.output.display()
        );
        Ok(Report {
            text,
            json: serde_json::json!({"outputs": outputs, "depth_scale": self.files.depth_scale, "note": assumptions}),
        })
    }
}
