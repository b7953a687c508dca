//! The classes that masks hold, and scoring masks.

use ndarray::ArrayView2;
use serde::{Deserialize, Serialize};

use crate::structured::UNLABELLED;
use crate::{Result, ensure};

const MAX_CLASSES: usize = 64;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Classes {
    /// The value of each class in a mask, rising.
    pub values: Vec<u8>,
    pub ignored: Option<u8>,
}

impl Classes {
    /// From the number of pixels of each value. What is ignored by default is as the settings say.
    pub fn new(counts: [usize; 256], ignored: Option<u8>) -> Result<Self> {
        let mut values: Vec<u8> = (0..=255).filter(|&value| counts[usize::from(value)] > 0).collect();
        let ignored = ignored.or(match values[..] {
            [0, 128, 255] if 20 * counts[128] < counts.iter().sum() => Some(128),
            [_, .., last, 255] if usize::from(last) < MAX_CLASSES => Some(255),
            _ => None,
        });
        values.retain(|&value| Some(value) != ignored);
        let count = values.len();
        ensure!(count >= 2, "the masks need two classes, but they hold only {values:?}");
        ensure!(
            count <= MAX_CLASSES,
            "the masks hold {count} values, past the limit of {MAX_CLASSES}; were they smoothed?"
        );
        Ok(Self { values, ignored })
    }

    /// The class of a value. An object of two classes may be marked 1 or 255 alike.
    pub fn of(&self, value: u8) -> Result<u32> {
        let place = self.values.binary_search(&value).ok();
        let place = place.or(matches!((&self.values[..], value), ([0, 1 | 255], 1 | 255)).then_some(1));
        if Some(value) == self.ignored {
            return Ok(UNLABELLED);
        }
        ensure!(
            place.is_some(),
            "the mask holds the value {value}, but the model's classes are {:?}",
            self.values
        );
        Ok(place.unwrap_or(0) as u32)
    }
}

/// The pixels of each true class that got each class.
pub(super) struct Confusion(ndarray::Array2<u64>);

impl Confusion {
    pub fn new(classes: &Classes, truth: ArrayView2<'_, u8>, found: ArrayView2<'_, u8>) -> Result<Self> {
        let mut counts = ndarray::Array2::zeros([classes.values.len(); 2]);
        for (&truth, &found) in truth.iter().zip(found).filter(|&(&truth, _)| Some(truth) != classes.ignored)
        {
            counts[[classes.of(truth)? as usize, classes.of(found)? as usize]] += 1;
        }
        Ok(Self(counts))
    }

    /// The error in the share of the pixels that are not of the first class.
    fn count_error(&self) -> f64 {
        self.0.row(0).sum().abs_diff(self.0.column(0).sum()) as f64 / self.0.sum().max(1) as f64
    }
}

/// How well masks agree with the truth. Ignored pixels do not count.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct MaskScores {
    /// The share of all pixels that are right.
    pub accuracy: f64,
    /// The intersection over union, pooled over the images: the object's, or the mean over the classes that occur.
    pub iou: f64,
    /// The mean over the images of the error in the share of the pixels that are not background.
    pub count_error: f64,
    /// The number of images.
    pub images: usize,
}

impl MaskScores {
    /// There is at least one image.
    pub(super) fn new(images: &[Confusion]) -> Self {
        let all = images[1..].iter().fold(images[0].0.clone(), |sum, image| sum + &image.0);
        let iou = |class: usize| {
            all[[class; 2]] as f64 / (all.row(class).sum() + all.column(class).sum() - all[[class; 2]]) as f64
        };
        let ious: Vec<f64> =
            (usize::from(all.nrows() == 2)..all.nrows()).map(iou).filter(|iou| !iou.is_nan()).collect();
        Self {
            accuracy: all.diag().sum() as f64 / all.sum() as f64,
            iou: ious.iter().sum::<f64>() / ious.len() as f64,
            count_error: images.iter().map(Confusion::count_error).sum::<f64>() / images.len() as f64,
            images: images.len(),
        }
    }
}
