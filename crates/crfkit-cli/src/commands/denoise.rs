use std::path::{Path, PathBuf};

use clap::Subcommand;
use crfkit::denoise::{Denoiser, Estimate, STRENGTH, planes, smooth};
use crfkit::formats::{Orientation, read_photo, write_mask, write_photo};
use crfkit::ndarray::{Array3, ArrayView3};
use crfkit::{Monitor, Result, Saved};
use serde_json::json;

use super::Report;
use super::batch::Batch;
use super::output::{check_outputs, training_line};
use crate::options::{choice, non_negative};

#[derive(Subcommand)]
pub enum Denoise {
    /// Learn to denoise binary or grey images, from a folder that holds noisy/ and clean/
    #[command(after_help = "Example:\n  crfkit denoise train scans/ -o scans.crf")]
    Train {
        /// The images, paired by name
        #[arg(value_name = "DIR")]
        folder: PathBuf,
        /// The model file to write
        #[arg(short, long, value_name = "MODEL")]
        output: PathBuf,
    },
    /// Denoise images, and write each as DIR/STEM.png
    #[command(after_help = "Example:\n  crfkit denoise predict scans.crf page.png -o out/")]
    Predict {
        /// A model from `crfkit denoise train`
        model: PathBuf,
        #[command(flatten)]
        batch: Batch,
        /// Each pixel's mean, or the image of least energy
        #[arg(long, value_parser = choice!(Estimate), default_value_t)]
        estimate: Estimate,
    },
    /// Denoise a folder's noisy images and score that against its clean ones
    #[command(after_help = "Example:\n  crfkit denoise eval scans.crf test/")]
    Eval {
        /// A model from `crfkit denoise train`
        model: PathBuf,
        /// The images, paired by name
        #[arg(value_name = "DIR")]
        folder: PathBuf,
        /// Each pixel's mean, or the image of least energy
        #[arg(long, value_parser = choice!(Estimate), default_value_t)]
        estimate: Estimate,
    },
    /// Denoise images by a Laplacian CRF, with no training, and write each as DIR/STEM.png
    #[command(after_help = "Example:\n  crfkit denoise smooth page.png -o out/")]
    Smooth {
        #[command(flatten)]
        batch: Batch,
        /// The weight of the differences between neighbours; more removes larger specks
        #[arg(long, value_parser = non_negative, default_value_t = STRENGTH)]
        strength: f64,
    },
}

fn each(
    batch: &Batch,
    monitor: &dyn Monitor,
    denoise: impl Fn(ArrayView3<'_, u8>) -> Result<Array3<u8>> + Sync,
) -> Result<Report> {
    let predict = |path: &Path| denoise(read_photo(path, Orientation::Exif)?.view());
    batch.run(&["png"], monitor, predict, |image, outputs| {
        Ok(match planes(image.view())[..] {
            [grey] => write_mask(&outputs[0], grey),
            _ => write_photo(&outputs[0], image.view()),
        }?)
    })
}

impl Denoise {
    pub fn run(&self, monitor: &dyn Monitor) -> Result<Report> {
        match self {
            Self::Train { folder, output } => {
                check_outputs(&[], &[Some(output)])?;
                let model = Denoiser::train(folder, monitor)?;
                model.save(output)?;
                let (report, kind) =
                    (model.crf().report(), if model.is_binary() { "binary" } else { "grey" });
                let text = format!(
                    "{kind} images\n{}\nwrote {}",
                    training_line(report.objective, report),
                    output.display()
                );
                Ok(Report { text, json: json!({"kind": kind, "objective": report.objective}) })
            }
            Self::Predict { model, batch, estimate } => {
                let model = Denoiser::load(model)?;
                each(batch, monitor, |image| model.predict(image, *estimate, monitor))
            }
            Self::Eval { model, folder, estimate } => {
                let scores = Denoiser::load(model)?.evaluate(folder, *estimate, monitor)?;
                let text = format!(
                    "{} images, psnr {:.2} dB from {:.2} dB, accuracy {:.4}",
                    scores.images, scores.psnr, scores.noisy_psnr, scores.accuracy
                );
                Ok(Report { text, json: json!(scores) })
            }
            Self::Smooth { batch, strength } => {
                each(batch, monitor, |image| smooth(image, *strength, monitor))
            }
        }
    }
}
