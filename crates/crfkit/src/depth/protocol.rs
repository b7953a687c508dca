//! Which true depths count, in training and in scoring.

use crfkit_formats::is_measured;
use ndarray::{Array2, s};
use serde::{Deserialize, Serialize};

use crate::{Result, ensure, named_enum};

named_enum! {
    /// The conventions of a public data set.
    pub enum Preset as "preset" {
        /// None.
        #[default]
        None = "none",
        /// NYU Depth v2: millimetres, and Eigen's crop at any resolution.
        Nyu = "nyu",
        /// KITTI: 256 counts per metre, Garg's crop, and depths up to 80 m.
        Kitti = "kitti",
        /// TUM RGB-D: 5000 counts per metre.
        Tum = "tum",
        /// Middlebury 2014, whose disparities are converted to metres on reading.
        Middlebury = "middlebury",
        /// Make3D: depths are capped at 80 m.
        Make3d = "make3d",
    }
}

impl Preset {
    /// The counts per metre of the set's integer files.
    pub fn depth_scale(self) -> Option<f64> {
        match self {
            Self::Nyu => Some(1000.0),
            Self::Kitti => Some(256.0),
            Self::Tum => Some(5000.0),
            Self::None | Self::Middlebury | Self::Make3d => None,
        }
    }

    fn crop(self, (height, width): (usize, usize)) -> [usize; 4] {
        let share = |length: usize, share: f64| (length as f64 * share) as usize;
        match self {
            Self::Nyu => [
                (44 * height).div_ceil(480),
                (471 * height).div_ceil(480),
                (40 * width).div_ceil(640),
                (601 * width).div_ceil(640),
            ],
            Self::Kitti => [
                share(height, 0.40810811),
                share(height, 0.99189189),
                share(width, 0.03594771),
                share(width, 0.96405229),
            ],
            _ => [0, height, 0, width],
        }
    }
}

/// The rules for true depths. What is given here overrides the preset.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Protocol {
    /// A data set whose crop and limits apply.
    pub preset: Preset,
    /// Top, bottom, left and right, in pixels of the depth map, from 0 and without the ends.
    pub crop: Option<[usize; 4]>,
    /// True depths beyond this many metres are left out.
    pub max_depth: Option<f64>,
    /// True and predicted depths beyond this many metres count as this many.
    pub cap: Option<f64>,
}

impl Protocol {
    /// The same rules with the preset's limits written out.
    pub fn resolved(self) -> Self {
        let max_depth = self.max_depth.or((self.preset == Preset::Kitti).then_some(80.0));
        Self {
            max_depth,
            cap: self.cap.or(matches!(self.preset, Preset::Kitti | Preset::Make3d).then_some(80.0)),
            ..self
        }
    }

    /// Make3D's two criteria: C1 leaves out true depths beyond 70 m, and C2 keeps them.
    pub fn make3d_criteria(self) -> [Self; 2] {
        let all = Self { preset: Preset::Make3d, ..self };
        [Self { max_depth: Some(70.0), ..all }, all]
    }

    /// The crop of a depth map of this shape.
    pub fn crop_of(&self, shape: (usize, usize)) -> [usize; 4] {
        self.crop.unwrap_or_else(|| self.preset.crop(shape))
    }

    /// A depth after the cap.
    pub(super) fn capped(&self, depth: f32) -> f32 {
        self.resolved().cap.map_or(depth, |cap| depth.min(cap as f32))
    }

    /// The true depths that count, with NaN elsewhere.
    pub(super) fn apply(&self, depth: &Array2<f32>) -> Result<Array2<f32>> {
        let Self { max_depth, cap, .. } = self.resolved();
        for (name, limit) in [("the maximum depth", max_depth), ("the cap", cap)] {
            ensure!(limit.is_none_or(|limit| limit > 0.0), "{name} must be a positive number of metres");
        }
        let ((height, width), [top, bottom, left, right]) = (depth.dim(), self.crop_of(depth.dim()));
        ensure!(
            self.crop.is_none() || (top < bottom && bottom <= height && left < right && right <= width),
            "the crop {top},{bottom},{left},{right} (top, bottom, left, right) is empty or does not fit a depth map \
             {height} high and {width} wide"
        );
        let (window, mut kept) = (s![top..bottom, left..right], Array2::from_elem(depth.dim(), f32::NAN));
        let (limit, cap) = (max_depth.unwrap_or(f64::INFINITY) as f32, cap.unwrap_or(f64::INFINITY) as f32);
        kept.slice_mut(window).zip_mut_with(&depth.slice(window), |kept, &depth| {
            *kept = if is_measured(depth) && depth <= limit { depth.min(cap) } else { f32::NAN };
        });
        Ok(kept)
    }
}
