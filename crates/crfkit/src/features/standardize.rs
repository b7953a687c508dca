//! Giving each channel mean 0 and deviation 1.

use ndarray::{Array2, Array3, Axis};

/// Row 0 holds each channel's mean, and row 1 the inverse of its deviation.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Standardizer(pub Array2<f32>);

impl Standardizer {
    /// From some maps with the same channels; there must be at least one.
    pub fn fit<'a>(maps: impl Iterator<Item = &'a Array3<f32>> + Clone) -> Self {
        let cells = || maps.clone().flat_map(|map| map.lanes(Axis(2)));
        let (count, channels) = (cells().count() as f64, cells().next().map_or(0, |cell| cell.len()));
        let (mut means, mut variances) = (vec![0.0; channels], vec![0.0; channels]);
        cells().for_each(|cell| {
            means.iter_mut().zip(cell).for_each(|(mean, &value)| *mean += f64::from(value) / count)
        });
        for cell in cells() {
            for ((variance, mean), &value) in variances.iter_mut().zip(&means).zip(cell) {
                *variance += (f64::from(value) - mean).powi(2) / count;
            }
        }
        Self(Array2::from_shape_fn((2, channels), |(row, channel)| {
            let (mean, deviation) = (means[channel], variances[channel].sqrt());
            // A channel that was constant here may vary later, and must not be blown up then.
            let is_constant = deviation <= 1e-5 * mean.abs() + 1e-30;
            (if row == 0 {
                mean
            } else if is_constant {
                1.0 / mean.abs().max(1.0)
            } else {
                1.0 / deviation
            }) as f32
        }))
    }

    pub fn channels(&self) -> usize {
        self.0.ncols()
    }

    pub fn apply(&self, map: &mut Array3<f32>) {
        *map -= &self.0.row(0);
        *map *= &self.0.row(1);
    }
}
