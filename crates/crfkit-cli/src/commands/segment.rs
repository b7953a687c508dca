use std::path::{Path, PathBuf};

use clap::Subcommand;
use crfkit::formats::{Orientation, read_mask, read_photo, write_mask, write_photo};
use crfkit::segment::{MaskScores, SegmentSettings, Segmenter, cut_out, overlay};
use crfkit::structured::Loss;
use crfkit::{Monitor, Result, Saved};
use serde_json::json;

use super::Report;
use super::batch::Batch;
use super::output::{check_outputs, training_line};
use crate::options::{BackboneOptions, choice, numbers};

#[derive(Subcommand)]
pub enum Segment {
    /// Learn to segment from a folder that holds images/ with masks/ or labels/
    #[command(after_help = "Example:\n  crfkit segment train horses/ -o horses.crf --loss overlap")]
    Train {
        /// The images and their masks: grey or palette PNGs of the same names
        #[arg(value_name = "DIR")]
        folder: PathBuf,
        /// The model file to write
        #[arg(short, long, value_name = "MODEL")]
        output: PathBuf,
        /// hamming or label-count; for two classes also overlap or f1
        #[arg(long, value_parser = choice!(Loss), default_value_t, hide_possible_values = true)]
        loss: Loss,
        /// The value of pixels without a class [default: 255 beside small numbers, or a little 128 beside 0 and 255]
        #[arg(long, value_name = "VALUE")]
        ignore: Option<u8>,
        #[command(flatten)]
        backbone: BackboneOptions,
    },
    /// Segment photos
    ///
    /// Writes the mask DIR/STEM.png, with the values of the training masks, and DIR/STEM.overlay.png.
    #[command(after_help = "Example:\n  crfkit segment predict horses.crf photo.jpg -o out/")]
    Predict {
        /// A model from `crfkit segment train`
        model: PathBuf,
        #[command(flatten)]
        batch: Batch,
        /// Write no overlays
        #[arg(long)]
        no_overlay: bool,
        #[command(flatten)]
        backbone: BackboneOptions,
    },
    /// Segment a folder's images and score that against its masks
    #[command(after_help = "Example:\n  crfkit segment eval horses.crf test/")]
    Eval {
        /// A model from `crfkit segment train`
        model: PathBuf,
        /// The images and their masks
        #[arg(value_name = "DIR")]
        folder: PathBuf,
        #[command(flatten)]
        backbone: BackboneOptions,
    },
    /// Cut an object out of a photo, from a box or scribbles, with no training
    #[command(after_help = "Example:\n  crfkit segment cut photo.jpg --box 20,300,40,420 -o mask.png")]
    Cut {
        /// A JPEG or PNG photo
        #[arg(value_name = "IMAGE")]
        photo: PathBuf,
        /// A box around the object; the bounds count from 0 and exclude the end
        #[arg(long = "box", value_name = "TOP,BOTTOM,LEFT,RIGHT", value_parser = numbers::<u32, 4>, required_unless_present = "scribbles")]
        bounds: Option<[u32; 4]>,
        /// A grey or palette PNG in which 1 marks the background, 2 or more the object, and 0 nothing
        #[arg(long, value_name = "FILE")]
        scribbles: Option<PathBuf>,
        /// The mask to write, as PNG with 255 for the object
        #[arg(short, long, value_name = "FILE")]
        output: PathBuf,
        /// Also write the photo with the object tinted
        #[arg(long, value_name = "FILE")]
        overlay: Option<PathBuf>,
    },
}

fn line(scores: &MaskScores) -> String {
    format!("accuracy {:.4}  iou {:.4}  count error {:.4}", scores.accuracy, scores.iou, scores.count_error)
}

impl Segment {
    pub fn run(&self, monitor: &dyn Monitor) -> Result<Report> {
        match self {
            &Self::Train { ref folder, ref output, loss, ignore, ref backbone } => {
                check_outputs(&[], &[Some(output)])?;
                let model = Segmenter::train(
                    folder,
                    &SegmentSettings { loss, ignore },
                    backbone.open()?.as_ref(),
                    monitor,
                )?;
                model.save(output)?;
                let (report, ignored) =
                    (model.crf().report(), model.ignored().map_or("none".into(), |value| value.to_string()));
                let progress = training_line(report.objective, report);
                let text = format!(
                    "classes {:?}; ignored {ignored}\n{progress}\nwrote {}",
                    model.classes(),
                    output.display()
                );
                Ok(Report {
                    text,
                    json: json!({"classes": model.classes(), "ignored": model.ignored(), "objective": report.objective}),
                })
            }
            Self::Predict { model, batch, no_overlay, backbone } => {
                let (model, backbone) = (Segmenter::load(model)?, backbone.open()?);
                let predict = |path: &Path| {
                    let photo = read_photo(path, Orientation::Exif)?;
                    Ok((model.predict(photo.view(), backbone.as_ref(), monitor)?, photo))
                };
                batch.run(
                    &["png", "overlay.png"][..2 - usize::from(*no_overlay)],
                    monitor,
                    predict,
                    |(mask, photo), outputs| {
                        write_mask(&outputs[0], mask.view())?;
                        Ok(outputs[1..].iter().try_for_each(|path| {
                            write_photo(path, overlay(photo.view(), mask.view()).view())
                        })?)
                    },
                )
            }
            Self::Eval { model, folder, backbone } => {
                let scores = Segmenter::load(model)?.evaluate(folder, backbone.open()?.as_ref(), monitor)?;
                let text = format!(
                    "{} images\n{}\n{}  without edges",
                    scores.masks.images,
                    line(&scores.masks),
                    line(&scores.unaries)
                );
                Ok(Report { text, json: json!(scores) })
            }
            Self::Cut { photo: path, bounds, scribbles, output, overlay: tinted } => {
                check_outputs(&[Some(path), scribbles.as_ref()], &[Some(output), tinted.as_ref()])?;
                let (photo, marks) =
                    (read_photo(path, Orientation::Exif)?, scribbles.as_ref().map(read_mask).transpose()?);
                let bounds = bounds.map(|[top, bottom, left, right]| [top, left, bottom, right]);
                let object = cut_out(photo.view(), bounds, marks.as_ref().map(|marks| marks.view()), monitor);
                let mask = object
                    .map_err(|error| error.at(path.display()))?
                    .mapv(|is_object| 255 * u8::from(is_object));
                write_mask(output, mask.view())?;
                tinted
                    .iter()
                    .try_for_each(|path| write_photo(path, overlay(photo.view(), mask.view()).view()))?;
                let pixels = mask.iter().filter(|&&value| value > 0).count();
                Ok(Report {
                    text: format!("the object has {pixels} pixels\nwrote {}", output.display()),
                    json: json!({"pixels": pixels}),
                })
            }
        }
    }
}
