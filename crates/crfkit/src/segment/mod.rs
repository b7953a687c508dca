//! Segmenting photos: learned from masks, or [cut out](cut_out) with no training.
//!
//! A [`Segmenter`] has two stages. Logistic regression gives coarse cells the probability of each class. A grid CRF
//! on fine cells then joins those with the photo's own colours and with contrast-sensitive edges.

mod cells;
mod classes;
mod cutout;
mod describe;
mod train;

use std::path::{Path, PathBuf};

pub use classes::MaskScores;
use classes::{Classes, Confusion};
pub use cutout::cut_out;
use ndarray::{Array2, Array3, ArrayView2, ArrayView3, Axis};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::features::resample::check_photo;
use crate::features::standardize::Standardizer;
use crate::formats::{self, Orientation, image_pairs, read_mask, read_photo};
use crate::model_file::{ModelFile, Saved};
use crate::structured::{self, Crf, CrfHeader, Loss};
use crate::{Backbone, Monitor, Result, ensure};

pub(crate) const TASK: &str = "segment";

/// How to train a segmenter.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct SegmentSettings {
    /// Hamming or the label count; for two classes also overlap or F1.
    pub loss: Loss,
    /// The value of a mask's pixels that have no class. By default it is 255 beside two or more values below 64,
    /// or 128 if that is under 5% of masks that hold only 0, 128 and 255.
    pub ignore: Option<u8>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct About {
    settings: SegmentSettings,
    classes: Classes,
    /// The backbone's fingerprint.
    backbone: Option<String>,
}

/// The first stage.
#[derive(Clone, Debug)]
struct Appearance {
    standardizer: Standardizer,
    crf: Crf,
}

impl Appearance {
    fn probabilities(&self, mut map: Array3<f32>, monitor: &dyn Monitor) -> Result<Array3<f32>> {
        let (height, width, channels) = map.dim();
        ensure!(channels == self.standardizer.channels(), "the model's features are damaged");
        self.standardizer.apply(&mut map);
        let shares = self.crf.marginals(&[train::cells(describe::rows(map))?], monitor)?.remove(0);
        Ok(Array3::from_shape_fn((height, width, shares.ncols()), |(y, x, class)| {
            shares[[y * width + x, class]] as f32
        }))
    }
}

/// A trained segmenter.
#[derive(Clone, Debug)]
pub struct Segmenter {
    about: About,
    appearance: Appearance,
    crf: Crf,
}

/// The scores of a segmenter.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct SegmentScores {
    /// Of its masks.
    #[serde(flatten)]
    pub masks: MaskScores,
    /// Of the masks that it would give without its edges.
    pub unaries: MaskScores,
}

fn pairs(folder: &Path) -> Result<Vec<[PathBuf; 2]>> {
    Ok(image_pairs(folder, "images", &["masks", "labels"])?)
}

fn read_pair([photo, path]: &[PathBuf; 2]) -> Result<(Array3<u8>, Array2<u8>)> {
    let (photo, mask) = (read_photo(photo, Orientation::Exif)?, read_mask(path)?);
    if mask.shape() != &photo.shape()[..2] {
        let cause = format!("the mask has shape {:?}, but its image {:?}", mask.shape(), &photo.shape()[..2]);
        return Err(formats::Error::invalid(path, cause).into());
    }
    Ok((photo, mask))
}

impl Segmenter {
    /// The value of each class in a mask.
    pub fn classes(&self) -> &[u8] {
        &self.about.classes.values
    }

    /// The value that was ignored in the masks.
    pub fn ignored(&self) -> Option<u8> {
        self.about.classes.ignored
    }

    /// How it was trained.
    pub fn settings(&self) -> &SegmentSettings {
        &self.about.settings
    }

    /// The CRF of the second stage.
    pub fn crf(&self) -> &Crf {
        &self.crf
    }

    fn input(
        &self,
        photo: ArrayView3<'_, u8>,
        backbone: Option<&Backbone>,
        monitor: &dyn Monitor,
    ) -> Result<([usize; 2], structured::Input)> {
        check_photo(photo)?;
        let cause = match (self.about.backbone.as_deref(), backbone.map(Backbone::fingerprint)) {
            (Some(_), None) => "with a backbone; give the same one",
            (None, Some(_)) => "without a backbone; give none",
            (wanted, given) => {
                if wanted == given {
                    ""
                } else {
                    "with another backbone"
                }
            }
        };
        ensure!(cause.is_empty(), "the model was trained {cause}");
        let shares =
            self.appearance.probabilities(describe::appearance(photo, backbone, monitor)?, monitor)?;
        describe::fine(photo, shares.view())
    }

    /// The fine cells' classes as a mask of the photo's size. A pixel takes the class that most surrounds it.
    fn mask(&self, labels: &[u32], size: [usize; 2], photo: ArrayView3<'_, u8>) -> Array2<u8> {
        let (height, width, _) = photo.dim();
        let (mut mask, mut best) = (Array2::zeros((height, width)), Array2::zeros((height, width)));
        for (class, &value) in (0..).zip(self.classes()).filter(|(class, _)| labels.contains(class)) {
            let own = Array3::from_shape_fn((size[0], size[1], 1), |(y, x, _)| {
                f32::from(labels[y * size[1] + x] == class)
            });
            let shares = cells::stretch(own.view(), [height, width]).remove_axis(Axis(2));
            ndarray::azip!((pixel in &mut mask, best in &mut best, &share in &shares) if share > *best { (*pixel, *best) = (value, share) });
        }
        mask
    }

    /// The mask of an RGB photo, with the values that the training masks had.
    pub fn predict(
        &self,
        photo: ArrayView3<'_, u8>,
        backbone: Option<&Backbone>,
        monitor: &dyn Monitor,
    ) -> Result<Array2<u8>> {
        let (size, input) = self.input(photo, backbone, monitor)?;
        Ok(self.mask(&self.crf.predict(&[input], monitor)?[0], size, photo))
    }

    /// Segments the images of a folder, and scores that against its masks.
    pub fn evaluate(
        &self,
        folder: impl AsRef<Path>,
        backbone: Option<&Backbone>,
        monitor: &dyn Monitor,
    ) -> Result<SegmentScores> {
        let compare = |pair: &[PathBuf; 2]| {
            let (photo, truth) = read_pair(pair)?;
            let (size, input) = self.input(photo.view(), backbone, monitor)?;
            let energy = self.crf.energy(&input)?;
            let alone =
                energy.unary().chunks(self.classes().len()).map(crfkit_core::minima::cheapest).collect();
            let [both, alone] = [self.crf.predict(&[input], monitor)?.remove(0), alone].map(|labels| {
                let found = self.mask(&labels, size, photo.view());
                Confusion::new(&self.about.classes, truth.view(), found.view())
                    .map_err(|error| error.at(pair[1].display()))
            });
            Ok((both?, alone?))
        };
        let compared = pairs(folder.as_ref())?.par_iter().map(compare).collect::<Vec<Result<_>>>();
        let (masks, unaries): (Vec<_>, Vec<_>) = compared.into_iter().collect::<Result<_>>()?;
        Ok(SegmentScores { masks: MaskScores::new(&masks), unaries: MaskScores::new(&unaries) })
    }
}

/// The photo, with each value of the mask but 0 tinted in a colour of its own. They have the same size.
pub fn overlay(photo: ArrayView3<'_, u8>, mask: ArrayView2<'_, u8>) -> Array3<u8> {
    Array3::from_shape_fn(photo.dim(), |(y, x, channel)| {
        // Hues a golden angle apart stay distinct.
        let hue = f32::from(mask[[y, x]]) * 2.399_963 + channel as f32 * std::f32::consts::TAU / 3.0;
        let tint = (127.5 + 127.5 * hue.cos()) as u8;
        if mask[[y, x]] == 0 { photo[[y, x, channel]] } else { photo[[y, x, channel]].midpoint(tint) }
    })
}

#[derive(Serialize, Deserialize)]
struct Header {
    #[serde(flatten)]
    about: About,
    appearance: CrfHeader,
    crf: CrfHeader,
}

impl Saved for Segmenter {
    fn to_file(&self) -> ModelFile {
        let (appearance, crf) = (CrfHeader::of(&self.appearance.crf), CrfHeader::of(&self.crf));
        let (mut file, mut first) = (
            ModelFile::new(TASK, &Header { about: self.about.clone(), appearance, crf }),
            ModelFile::new(TASK, &()),
        );
        structured::write_weights(&mut file, &self.crf);
        structured::write_weights(&mut first, &self.appearance.crf);
        first.insert("standardizer", self.appearance.standardizer.0.view());
        file.nest("appearance.", first);
        file
    }

    fn from_file(file: &ModelFile) -> Result<Self> {
        let (Header { about, appearance, crf }, first) = (file.header(TASK)?, file.nested("appearance."));
        let appearance = Appearance {
            standardizer: Standardizer(first.tensor("standardizer")?),
            crf: appearance.read(&first)?,
        };
        let crf = crf.read(file)?;
        let fits = |crf: &Crf| (crf.model().labels, crf.model().states) == (about.classes.values.len(), 1);
        ensure!(
            fits(&crf) && fits(&appearance.crf) && appearance.standardizer.0.nrows() == 2,
            "the model's classes do not fit its weights"
        );
        Ok(Self { about, appearance, crf })
    }
}
