//! The valid measurements of a depth map.

use crfkit_core::{Result, ensure};
use crfkit_formats::is_measured;
use ndarray::ArrayView2;

use super::statistics::quantile;

/// The most pixels in a depth map or a guide.
pub(super) const MAX_PIXELS: usize = 1 << 26;

/// One entry per measurement, in row-major order.
pub(super) struct Samples {
    pub shape: (usize, usize),
    pub x: Vec<f32>,
    pub y: Vec<f32>,
    pub pixel: Vec<u32>,
    /// The logarithm of depth over the median depth.
    pub value: Vec<f32>,
    /// Above 0 and at most 1.
    pub confidence: Vec<f32>,
    median: f64,
}

impl Samples {
    pub fn new(depth: ArrayView2<f32>, confidence: Option<ArrayView2<f32>>) -> Result<Self> {
        let shape = depth.dim();
        ensure!(depth.len() <= MAX_PIXELS, "depth has shape {shape:?}; the limit is {MAX_PIXELS} pixels");
        if let Some(confidence) = confidence {
            let found = confidence.dim();
            ensure!(found == shape, "confidence has shape {found:?}, but it needs that of depth, {shape:?}");
        }
        let (mut x, mut y, mut pixel, mut depths, mut weights) = (vec![], vec![], vec![], vec![], vec![]);
        for ((row, column), &z) in depth.indexed_iter().filter(|(_, z)| is_measured(**z)) {
            let weight = confidence.map_or(1.0, |confidence| confidence[[row, column]]);
            ensure!(
                weight.is_nan() || (0.0..f32::INFINITY).contains(&weight),
                "confidence[{row}, {column}] is {weight}; it must be finite and zero or more"
            );
            if weight > 0.0 {
                x.push(column as f32);
                y.push(row as f32);
                pixel.push((row * shape.1 + column) as u32);
                depths.push(z);
                weights.push(weight);
            }
        }
        ensure!(
            !depths.is_empty(),
            "depth of shape {shape:?} has no measurement: it needs a positive, finite value with a positive confidence"
        );
        let (median, full) = (f64::from(quantile(&depths, 0.5)), quantile(&weights, 0.9));
        let value = depths.into_iter().map(|z| (f64::from(z) / median).ln() as f32).collect();
        let confidence = weights.into_iter().map(|weight| (weight / full).clamp(1e-6, 1.0)).collect();
        Ok(Self { shape, x, y, pixel, value, confidence, median })
    }

    pub fn len(&self) -> usize {
        self.value.len()
    }

    /// The positive, finite depth that a value stands for.
    pub fn to_depth(&self, value: f32) -> f32 {
        ((self.median * f64::from(value).exp()) as f32).clamp(f32::from_bits(1), f32::MAX)
    }
}
