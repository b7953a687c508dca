//! The guide image, in a form where distance between colours suggests a jump in depth.

use std::borrow::Cow;

use crfkit_core::{Error, Result, ensure};
use ndarray::ArrayView3;
use rayon::prelude::*;

use super::samples::MAX_PIXELS;
use super::statistics::{quantile, thinned};

/// Levels are raised by this before their root is taken, which stretches the shadows a little.
const BLACK: f32 = 0.6;
/// A change of hue counts this much more than one of brightness, which shading also causes.
const CHROMA: f32 = 2.5;
/// The contrast that cuts an edge's weight by a factor of e, as a share of the image's mean contrast.
const EDGE_SCALE: f32 = 0.23;

/// One plane per channel. Without a guide, or with a blank one, there are none.
#[derive(Clone)]
pub(super) struct Guide {
    pub shape: (usize, usize),
    pub channels: Vec<Vec<f32>>,
}

impl Guide {
    /// Checks the guide against a depth map of shape `wanted`, and scales its range of values to about 1.
    pub fn new(guide: Option<ArrayView3<f32>>, wanted: (usize, usize)) -> Result<Self> {
        let Some(guide) = guide else { return Ok(Self { shape: wanted, channels: Vec::new() }) };
        let (height, width, count) = guide.dim();
        check_shape(guide.dim(), wanted)?;
        let guide = guide.as_standard_layout();
        let values = guide.as_slice().expect("the layout is standard");
        if let Some(at) = values.iter().position(|value| !value.is_finite()) {
            let place = [at / count / width, at / count % width, at % count];
            return Err(Error::Invalid(format!(
                "guide{place:?} is {}; its values must be finite",
                values[at]
            )));
        }
        let (mut low, mut high) = (quantile(values, 0.005), quantile(values, 0.995));
        if low == high {
            (low, high) = values.iter().fold((low, high), |(low, high), &v| (low.min(v), high.max(v)));
        }
        let scale = (f64::from(high) - f64::from(low)).recip();
        if !scale.is_finite() {
            return Ok(Self { shape: (height, width), channels: Vec::new() });
        }
        let level = |value: f32| {
            let level = ((f64::from(value) - f64::from(low)) * scale) as f32;
            2.0 * (level.clamp(-BLACK, 4.0) + BLACK).sqrt()
        };
        let plane = |channel: usize| values.chunks_exact(count).map(|pixel| level(pixel[channel])).collect();
        let mut channels: Vec<Vec<f32>> = (0..count).into_par_iter().map(plane).collect();
        let mut mean = vec![0.0; height * width];
        for channel in &channels {
            mean.iter_mut().zip(channel).for_each(|(mean, level)| *mean += level / count as f32);
        }
        let norm = (count as f32).sqrt().recip();
        for channel in &mut channels {
            channel
                .iter_mut()
                .zip(&mean)
                .for_each(|(level, mean)| *level = norm * (mean + CHROMA * (*level - mean)));
        }
        Ok(Self { shape: (height, width), channels })
    }

    /// The guide averaged over the pixels of a grid that is no larger.
    pub fn shrunk(&self, shape: (usize, usize)) -> Cow<'_, Self> {
        if shape == self.shape {
            return Cow::Borrowed(self);
        }
        let span = |i: usize, from: usize, to: usize| i * from / to..(i + 1) * from / to;
        let average = |channel: &[f32], cell: usize| {
            let rows = span(cell / shape.1, self.shape.0, shape.0);
            let columns = span(cell % shape.1, self.shape.1, shape.1);
            let area = (rows.len() * columns.len()) as f32;
            rows.flat_map(|row| &channel[row * self.shape.1..][columns.clone()]).sum::<f32>() / area
        };
        let plane = |channel: &Vec<f32>| (0..shape.0 * shape.1).map(|cell| average(channel, cell)).collect();
        Cow::Owned(Self { shape, channels: self.channels.iter().map(plane).collect() })
    }

    /// How freely depth flows from each pixel to the one below, and to the one on its right: from `leak` up.
    pub fn edge_weights(&self, leak: f32) -> [Vec<f32>; 2] {
        let (down, across) = rayon::join(|| self.contrasts(self.shape.1), || self.contrasts(1));
        let some = [thinned(&down), thinned(&across)].concat();
        let scale = EDGE_SCALE * (some.iter().sum::<f32>() / some.len() as f32 + 0.005);
        [down, across].map(|mut edges| {
            edges.par_iter_mut().with_min_len(4096).for_each(|edge| *edge = (-*edge / scale).exp() + leak);
            edges
        })
    }

    /// The distance in colour from each pixel to the one `step` further on, or 0 if there is none.
    fn contrasts(&self, step: usize) -> Vec<f32> {
        let mut squares = vec![0.0f32; self.shape.0 * self.shape.1];
        for channel in &self.channels {
            for ((sum, here), next) in squares.iter_mut().zip(channel).zip(&channel[step..]) {
                *sum += (here - next) * (here - next);
            }
        }
        squares.into_iter().map(f32::sqrt).collect()
    }
}

fn check_shape(found: (usize, usize, usize), wanted: (usize, usize)) -> Result<()> {
    // Some common factor must give both sides of the depth map, each rounded either way.
    let fits = |height: usize, width: usize| {
        let (rows, columns) = (wanted.0 as f64 / height as f64, wanted.1 as f64 / width as f64);
        let similar = (rows - columns).abs() < 1.0 / height as f64 + 1.0 / width as f64;
        (height, width) == wanted || (rows < 1.0 && columns < 1.0 && similar)
    };
    let (height, width, channels) = found;
    let hint =
        if !fits(height, width) && fits(width, height) { "; check the orientation of the two" } else { "" };
    ensure!(
        fits(height, width) && channels > 0,
        "guide has shape {found:?}, but depth of shape {wanted:?} needs ({}, {}, channels), or a larger size with \
         the same aspect ratio{hint}",
        wanted.0,
        wanted.1
    );
    ensure!(height * width <= MAX_PIXELS, "guide has shape {found:?}; the limit is {MAX_PIXELS} pixels");
    Ok(())
}
