//! The usual measures of depth error.

use ndarray::{Array2, Zip};
use serde::Serialize;

use super::Protocol;
use crate::{Result, ensure};

/// Errors as means over the images of each image's mean over its valid pixels.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct Scores {
    /// `|prediction − truth| / truth`.
    pub rel: f64,
    /// The absolute difference of base-10 logarithms.
    pub log10: f64,
    /// The root of the mean squared error, in metres.
    pub rms: f64,
    /// The share of pixels within a factor of 1.25.
    pub delta1: f64,
    /// The share within 1.25².
    pub delta2: f64,
    /// The share within 1.25³.
    pub delta3: f64,
    /// The images scored.
    pub images: usize,
    /// The images left out because they had no valid pixel.
    pub skipped: usize,
    /// The valid pixels of all images.
    pub pixels: usize,
}

impl Scores {
    /// The scores of one prediction, in metres like `truth` and of its shape.
    pub fn of(prediction: &Array2<f32>, truth: &Array2<f32>, protocol: &Protocol) -> Result<Self> {
        ensure!(
            prediction.dim() == truth.dim(),
            "the prediction has shape {:?}, and the truth {:?}",
            prediction.dim(),
            truth.dim()
        );
        let (mut sums, mut pixels) = ([0.0; 6], 0);
        Zip::from(prediction).and(&protocol.apply(truth)?).for_each(|&predicted, &truth| {
            if !truth.is_nan() {
                let (predicted, truth) = (f64::from(protocol.capped(predicted)), f64::from(truth));
                let (error, ratio) = (predicted - truth, (predicted / truth).max(truth / predicted));
                let within = |factor: f64| f64::from(u8::from(ratio < factor));
                let terms = [
                    error.abs() / truth,
                    ratio.log10(),
                    error * error,
                    within(1.25),
                    within(1.5625),
                    within(1.953125),
                ];
                sums.iter_mut().zip(terms).for_each(|(sum, term)| *sum += term);
                pixels += 1;
            }
        });
        if pixels == 0 {
            return Ok(Self { skipped: 1, ..Self::default() });
        }
        let [rel, log10, square, delta1, delta2, delta3] = sums.map(|sum| sum / pixels as f64);
        Ok(Self { rel, log10, rms: square.sqrt(), delta1, delta2, delta3, images: 1, skipped: 0, pixels })
    }

    /// The scores of several images together.
    pub fn mean(each: impl Iterator<Item = Self> + Clone) -> Result<Self> {
        let count = |field: fn(Self) -> usize| each.clone().map(field).sum::<usize>();
        let (images, skipped, pixels) = (count(|s| s.images), count(|s| s.skipped), count(|s| s.pixels));
        ensure!(
            images > 0,
            "none of the {skipped} images has a true depth that counts; check the crop, the limits and the scale"
        );
        let mean = |field: fn(&Self) -> f64| {
            each.clone().map(|s| field(&s) * s.images as f64).sum::<f64>() / images as f64
        };
        let (rel, log10, rms) = (mean(|s| s.rel), mean(|s| s.log10), mean(|s| s.rms));
        Ok(Self {
            rel,
            log10,
            rms,
            delta1: mean(|s| s.delta1),
            delta2: mean(|s| s.delta2),
            delta3: mean(|s| s.delta3),
            images,
            skipped,
            pixels,
        })
    }
}
