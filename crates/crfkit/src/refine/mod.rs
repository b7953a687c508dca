//! Cleaning, completing and upsampling measured depth.
//!
//! All work is on the logarithm of depth, so its unit does not matter. Each measurement is linked to its nearest
//! others, weighed by how well they support it, and given a local plane. The planes are then spread over the
//! image, within the edges of the guide.

mod consensus;
mod diffusion;
mod fill;
mod guide;
mod lanes;
mod neighbours;
mod outliers;
mod planes;
mod samples;
mod statistics;

use crfkit_core::{Monitor, Result, ensure};
use ndarray::{Array2, ArrayView2, ArrayView3};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use guide::Guide;
use neighbours::Neighbours;
use outliers::Support;
use planes::Planes;
use samples::Samples;

/// How to refine. The defaults adapt to the density and the noise of the input.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct RefineSettings {
    /// The strength of denoising, from 0 for none to 20, relative to what the measured noise calls for.
    pub smoothing: f64,
    /// Whether to drop measurements that their surroundings contradict.
    pub remove_outliers: bool,
}

impl Default for RefineSettings {
    fn default() -> Self {
        Self { smoothing: 1.0, remove_outliers: true }
    }
}

/// Denoises a depth map, removes its outliers, and fills its holes or the space between its samples.
///
/// - `depth` is height × width, in any unit. Values that are 0, negative, NaN or infinite are missing.
/// - `guide` is a picture of the same view, height × width × channels, in any range of values. If it is larger
///   than `depth`, with the same aspect ratio, the result has its size.
/// - `confidence` has the shape of `depth`. Only its ratios matter, and 0 or NaN marks a depth as missing.
///
/// Every value of the result is positive and finite, and none depends on the number of threads.
///
/// ```
/// use crfkit::refine::{RefineSettings, refine_depth};
///
/// let mut depth = ndarray::Array2::from_elem((48, 64), 2.0);
/// (depth[[10, 10]], depth[[30, 40]]) = (0.0, 9.0);
/// let refined = refine_depth(depth.view(), None, None, &RefineSettings::default(), &crfkit::Silent)?;
/// assert!(refined.iter().all(|z| (z - 2.0).abs() < 0.01));
/// # Ok::<(), crfkit::Error>(())
/// ```
pub fn refine_depth(
    depth: ArrayView2<f32>,
    guide: Option<ArrayView3<f32>>,
    confidence: Option<ArrayView2<f32>>,
    settings: &RefineSettings,
    monitor: &dyn Monitor,
) -> Result<Array2<f32>> {
    let smoothing = settings.smoothing;
    ensure!((0.0..=20.0).contains(&smoothing), "smoothing is {smoothing}; it must be from 0 to 20");
    let samples = Samples::new(depth, confidence)?;
    let guide = Guide::new(guide, samples.shape)?;
    monitor.check()?;
    let neighbours = Neighbours::new(&samples, &guide.shrunk(samples.shape), monitor)?;
    let mut support = Support::new(&samples, &neighbours, monitor)?;
    if settings.remove_outliers {
        support.find_outliers(&samples, &neighbours, monitor)?;
    }
    let planes = Planes::fit(&samples, &neighbours, &support, smoothing as f32, monitor)?;
    let spacing = neighbours.spacing;
    drop((neighbours, support));
    let mut values = fill::fill(&samples, &planes, spacing, &guide, monitor)?;
    values.par_iter_mut().with_min_len(4096).for_each(|value| *value = samples.to_depth(*value));
    Ok(Array2::from_shape_vec(guide.shape, values).expect("one value per pixel"))
}
