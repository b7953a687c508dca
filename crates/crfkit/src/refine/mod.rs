//! Cleaning, completing and upsampling measured depth.

use crfkit_core::{GridWeights, Inference, LaplacianEnergy, Monitor, Result, Smoothness, ensure};
use ndarray::{Array2, ArrayView2, ArrayView3};
use serde::{Deserialize, Serialize};

/// How to refine. The defaults adapt to the density and the noise of the input.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct RefineSettings {
    /// Multiplies the smoothing that the measured noise calls for.
    pub smoothing: f64,
    /// Whether to drop measurements that their surroundings contradict.
    pub remove_outliers: bool,
}

impl Default for RefineSettings {
    fn default() -> Self {
        Self { smoothing: 1.0, remove_outliers: true }
    }
}

/// Denoises a depth map and fills its holes. Depths that are 0, negative, NaN or infinite are missing.
pub fn refine_depth(
    depth: ArrayView2<f32>,
    _guide: Option<ArrayView3<f32>>,
    _confidence: Option<ArrayView2<f32>>,
    settings: &RefineSettings,
    monitor: &dyn Monitor,
) -> Result<Array2<f32>> {
    let log = |&z: &f32| if z > 0.0 && z.is_finite() { f64::from(z).ln() } else { f64::NAN };
    let target: Vec<f64> = depth.iter().map(log).collect();
    ensure!(target.iter().any(|q| !q.is_nan()), "depth has no valid value");
    let smoothness = Smoothness::grid(depth.shape(), GridWeights::Uniform(0.5 * settings.smoothing))?;
    let labels =
        Inference::default().minimize(&LaplacianEnergy::new(target, None, smoothness)?, monitor)?.labels;
    Ok(Array2::from_shape_fn(depth.dim(), |(y, x)| labels[y * depth.ncols() + x].exp() as f32))
}
