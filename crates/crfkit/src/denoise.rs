//! Denoising binary and grey images: with learned potentials, or [by a Laplacian CRF](smooth) with no training.
//!
//! A [`Denoiser`] learns a cost for each difference between a pixel's level and its noisy value, and one for each
//! difference between neighbouring levels, by the likelihood on spanning trees. Colour channels are taken one by one.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use ndarray::{Array2, Array3, ArrayView2, ArrayView3, Axis, s};
use rayon::prelude::*;
use serde::Serialize;

use crate::formats::{self, Orientation, image_pairs, read_photo};
use crate::model_file::{ModelFile, Saved};
use crate::structured::{
    self, Coupling, Crf, CrfHeader, EdgeFeatures, Example, Features, Graph, Input, Learner, Model, Training,
    Unary,
};
use crate::{
    GridWeights, Inference, LaplacianEnergy, Monitor, Neighbourhood, Result, Smoothness, ensure, named_enum,
};

pub(crate) const TASK: &str = "denoise";
const GREY_LEVELS: usize = 32;
/// The cost of a difference from the noisy value is linear between knots this far apart.
const KNOT_STEP: usize = 8;
const KNOTS: usize = 512 / KNOT_STEP + 1;
/// Training takes at most this many squares of this side, spread evenly.
const MAX_CROPS: usize = 200;
const CROP: usize = 24;
/// Prediction works on tiles of this side, each with a margin.
const TILE: usize = 128;
const MARGIN: usize = 8;
const TREES: usize = 8;
/// The default weight of [`smooth`]'s edges. From 0.25 on, single pixels go.
pub const STRENGTH: f64 = 0.6;

named_enum! {
    /// What a denoiser returns.
    pub enum Estimate as "estimate" {
        /// Each pixel's mean, over random spanning trees. In a binary image it is rounded to a level.
        #[default]
        Mmse = "mmse",
        /// The image of least energy.
        Map = "map",
    }
}

/// A trained denoiser.
#[derive(Clone, Debug)]
pub struct Denoiser {
    crf: Crf,
    /// The grey value of each level.
    levels: Vec<f32>,
}

/// How near images are to the clean ones.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct DenoiseScores {
    /// The peak signal-to-noise ratio in decibels, pooled over the images.
    pub psnr: f64,
    /// That of the noisy images.
    pub noisy_psnr: f64,
    /// The share of the values that are exactly right.
    pub accuracy: f64,
    /// The number of images.
    pub images: usize,
}

/// The channels of an image; one if all are the same.
pub fn planes(image: ArrayView3<'_, u8>) -> Vec<ArrayView2<'_, u8>> {
    let mut planes: Vec<_> =
        (0..image.dim().2).map(|channel| image.index_axis_move(Axis(2), channel)).collect();
    planes.truncate(if planes.iter().all(|plane| plane == planes[0]) { 1 } else { usize::MAX });
    planes
}

/// An image `(height, width, channels)` with each distinct channel replaced.
fn map_planes(
    image: ArrayView3<'_, u8>,
    change: impl Fn(ArrayView2<'_, u8>) -> Result<Array2<u8>>,
) -> Result<Array3<u8>> {
    ensure!(!image.is_empty(), "the image is empty");
    let planes = planes(image).into_iter().map(change).collect::<Result<Vec<_>>>()?;
    Ok(Array3::from_shape_fn(image.dim(), |(y, x, channel)| planes[channel % planes.len()][[y, x]]))
}

/// Minimises `Σ |y − x| + strength · Σ |yᵢ − yⱼ|` exactly, which removes specks and keeps edges.
pub fn smooth(image: ArrayView3<'_, u8>, strength: f64, monitor: &dyn Monitor) -> Result<Array3<u8>> {
    map_planes(image, |plane| {
        let smoothness = Smoothness::grid(plane.shape(), GridWeights::Uniform(strength))?;
        let energy =
            LaplacianEnergy::new(plane.iter().map(|&value| value.into()).collect(), None, smoothness)?;
        let labels = Inference::default().minimize(&energy, monitor)?.labels;
        monitor.check()?;
        Ok(Array2::from_shape_fn(plane.dim(), |(y, x)| labels[y * plane.ncols() + x].round() as u8))
    })
}

fn read_pair(pair: &[PathBuf; 2]) -> Result<[Array3<u8>; 2]> {
    let [noisy, clean] = [read_photo(&pair[0], Orientation::Exif)?, read_photo(&pair[1], Orientation::Exif)?];
    if noisy.dim() != clean.dim() {
        let cause =
            format!("it has shape {:?}, but the noisy image {:?}", &clean.shape()[..2], &noisy.shape()[..2]);
        return Err(formats::Error::invalid(&pair[1], cause).into());
    }
    Ok([noisy, clean])
}

fn input(noisy: ArrayView2<'_, u8>, levels: &[f32]) -> Result<Input> {
    let (mut indices, mut values) = (Vec::new(), Vec::new());
    for (&value, level) in noisy.iter().flat_map(|value| levels.iter().map(move |level| (value, level))) {
        let place = (f32::from(value) - level + 256.0) / KNOT_STEP as f32;
        indices.extend([place as u32, place as u32 + 1]);
        values.extend([1.0 - place.fract(), place.fract()]);
    }
    let features = Features::sparse(KNOTS, (0..=indices.len() as u32).step_by(2).collect(), indices, values)?;
    Ok(Input::new(
        Arc::new(Graph::grid(noisy.shape(), Neighbourhood::Axes)?),
        features,
        EdgeFeatures::Shared,
    )?)
}

/// The corners of the squares of a side that cover a plane.
fn corners((height, width): (usize, usize), side: usize) -> Vec<(usize, usize)> {
    (0..height).step_by(side).flat_map(|top| (0..width).step_by(side).map(move |left| (top, left))).collect()
}

impl Denoiser {
    /// Trains on a folder that holds `noisy/` and `clean/`. If the clean images have two values it is binary.
    pub fn train(folder: impl AsRef<Path>, monitor: &dyn Monitor) -> Result<Self> {
        let (pairs, mut is_seen, mut crops) =
            (image_pairs(&folder, "noisy", &["clean"])?, [false; 256], Vec::new());
        for (index, pair) in pairs.iter().enumerate().step_by(pairs.len().div_ceil(MAX_CROPS)) {
            monitor.check()?;
            let images = read_pair(pair)?;
            images[1].iter().for_each(|&value| is_seen[usize::from(value)] = true);
            let (height, width, _) = images[0].dim();
            let all = corners((height, width), CROP);
            let count = (MAX_CROPS / pairs.len()).clamp(1, all.len());
            for turn in 0..count {
                let (top, left) = all[(2 * turn + 1) * all.len() / (2 * count)];
                let part = s![top..height.min(top + CROP), left..width.min(left + CROP), (index + turn) % 3];
                crops.push(images.each_ref().map(|image| image.slice(part).to_owned()));
            }
        }
        let mut levels: Vec<f32> =
            (0..=255u8).filter(|&value| is_seen[usize::from(value)]).map(f32::from).collect();
        ensure!(levels.len() > 1, "{}: the clean images have only one value", folder.as_ref().display());
        if levels.len() > 2 {
            levels = ndarray::Array1::linspace(0.0, 255.0, GREY_LEVELS).to_vec();
        }
        let nearest = |&value: &u8| {
            levels.array_windows().filter(|&&[low, high]| f32::from(value) > f32::midpoint(low, high)).count()
                as u32
        };
        let example = |[noisy, clean]: &[Array2<u8>; 2]| {
            Ok(Example::new(input(noisy.view(), &levels)?, clean.iter().map(nearest).collect())?)
        };
        let model = Model {
            labels: levels.len(),
            unary: Unary::Shared,
            coupling: Coupling::Distance,
            intercept: false,
            ..Model::default()
        };
        let training =
            Training { learner: Learner::SpanningTrees, max_passes: Some(100), ..Training::default() };
        let crf =
            Crf::fit(&crops.iter().map(example).collect::<Result<Vec<_>>>()?, &model, &training, monitor)?;
        Ok(Self { crf, levels })
    }

    /// Whether it gives two values only.
    pub fn is_binary(&self) -> bool {
        self.levels.len() == 2
    }

    /// The CRF within.
    pub fn crf(&self) -> &Crf {
        &self.crf
    }

    fn restore(
        &self,
        noisy: ArrayView2<'_, u8>,
        estimate: Estimate,
        monitor: &dyn Monitor,
    ) -> Result<Array2<u8>> {
        let inputs = [input(noisy, &self.levels)?];
        let values: Vec<f64> = if estimate == Estimate::Map {
            self.crf.predict(&inputs, monitor)?[0]
                .iter()
                .map(|&level| self.levels[level as usize].into())
                .collect()
        } else {
            let shares = self.crf.tree_marginals(&inputs, TREES, monitor)?.remove(0);
            let shares = if self.is_binary() { shares.mapv(f64::round) } else { shares };
            shares
                .dot(&self.levels.iter().map(|&level| f64::from(level)).collect::<ndarray::Array1<_>>())
                .to_vec()
        };
        Ok(Array2::from_shape_fn(noisy.dim(), |(y, x)| values[y * noisy.ncols() + x].round() as u8))
    }

    /// Denoises an image `(height, width, channels)`, on the current rayon pool.
    pub fn predict(
        &self,
        image: ArrayView3<'_, u8>,
        estimate: Estimate,
        monitor: &dyn Monitor,
    ) -> Result<Array3<u8>> {
        map_planes(image, |plane| {
            let ((height, width), corners) = (plane.dim(), corners(plane.dim(), TILE));
            let tiles = corners.par_iter().map(|&(top, left)| {
                let [rows, columns] = [(top, height), (left, width)]
                    .map(|(start, end)| start.saturating_sub(MARGIN)..end.min(start + TILE + MARGIN));
                Ok((
                    (rows.start, columns.start),
                    self.restore(plane.slice(s![rows, columns]), estimate, monitor)?,
                ))
            });
            let tiles = tiles.collect::<Result<Vec<_>>>()?;
            Ok(Array2::from_shape_fn(plane.dim(), |(y, x)| {
                let ((top, left), tile) = &tiles[y / TILE * width.div_ceil(TILE) + x / TILE];
                tile[[y - top, x - left]]
            }))
        })
    }

    /// Denoises the noisy images of a folder, and scores that against its clean ones.
    pub fn evaluate(
        &self,
        folder: impl AsRef<Path>,
        estimate: Estimate,
        monitor: &dyn Monitor,
    ) -> Result<DenoiseScores> {
        let (pairs, mut sums) = (image_pairs(folder, "noisy", &["clean"])?, [0u64; 4]);
        for pair in &pairs {
            let [noisy, clean] = read_pair(pair)?;
            ndarray::azip!((&found in &self.predict(noisy.view(), estimate, monitor)?, &noisy in &noisy, &clean in &clean) {
                let [error, noise] = [found, noisy].map(|value| u64::from(value.abs_diff(clean)).pow(2));
                sums = [sums[0] + error, sums[1] + noise, sums[2] + u64::from(error == 0), sums[3] + 1];
            });
        }
        let [error, noise, accuracy, _] = sums.map(|sum| sum as f64 / sums[3] as f64);
        let [psnr, noisy_psnr] = [error, noise].map(|square| 10.0 * (255.0 * 255.0 / square).log10());
        Ok(DenoiseScores { psnr, noisy_psnr, accuracy, images: pairs.len() })
    }
}

impl Saved for Denoiser {
    fn to_file(&self) -> ModelFile {
        let mut file = ModelFile::new(TASK, &CrfHeader::of(&self.crf));
        structured::write_weights(&mut file, &self.crf);
        file.insert_list("levels", &self.levels);
        file
    }

    fn from_file(file: &ModelFile) -> Result<Self> {
        let (crf, levels) = (file.header::<CrfHeader>(TASK)?.read(file)?, file.list::<f32>("levels")?);
        ensure!(crf.model().labels == levels.len(), "the model's levels do not fit its weights");
        Ok(Self { crf, levels })
    }
}
