//! From a photo to maps over the grid, before anything is learned.

use crfkit_backbone::Backbone;
use ndarray::{Array3, ArrayView3};

use super::Features;
use crate::features::resample::{cell_means, mirrored, resize_photo};
use crate::features::surroundings::{self, Layer};
use crate::features::texture;
use crate::{Monitor, Result, ensure};

/// How photos are described.
#[derive(Clone, Copy)]
pub(super) struct Describer<'a> {
    pub features: Features,
    pub grid: [usize; 2],
    /// The number of the user's own features per pixel.
    pub extra_features: usize,
    pub backbone: Option<&'a Backbone>,
}

pub(super) struct Description {
    /// The mean colour of each cell.
    pub colours: Array3<f32>,
    /// The layers of the photo and, for learned features, those of its mirror image. The user's features are
    /// the last layer, even if there are none.
    pub views: Vec<Vec<Layer<f32>>>,
}

/// A grid of square cells for photos of this shape.
pub(super) fn default_grid(
    (height, width): (usize, usize),
    features: Features,
    has_backbone: bool,
) -> [usize; 2] {
    let cells: f64 = match features {
        Features::Texture => 3072.0,
        Features::Learned if has_backbone => 768.0,
        Features::Learned => 1200.0,
    };
    let side = ((height * width) as f64 / cells).sqrt().max(4.0);
    [height, width].map(|length| ((length as f64 / side).round() as usize).clamp(1, cells as usize))
}

impl Describer<'_> {
    pub fn describe(
        &self,
        photo: ArrayView3<'_, u8>,
        extra: Option<ArrayView3<'_, f32>>,
        monitor: &dyn Monitor,
    ) -> Result<Description> {
        let (given, [rows, columns]) = (extra.map_or(0, |extra| extra.dim().2), self.grid);
        ensure!(
            given == self.extra_features,
            "there are {given} extra features per pixel, but the model's other photos have {}",
            self.extra_features
        );
        let extra = match extra.filter(|_| given > 0) {
            None => Array3::zeros((rows, columns, 0)),
            Some(extra) => {
                ensure!(
                    !extra.is_empty() && extra.iter().all(|value| value.is_finite()),
                    "extra features must be finite"
                );
                cell_means(extra, self.grid)
            }
        };
        let patch = match (self.backbone, self.features) {
            (Some(backbone), _) => backbone.patch_size(),
            (None, Features::Learned) => 8,
            (None, Features::Texture) => 4,
        };
        let pixels = resize_photo(photo, [rows * patch, columns * patch])?;
        let view = |pixels: ArrayView3<'_, f32>, extra: ArrayView3<'_, f32>| -> Result<_> {
            let mut layers = match (self.backbone, self.features) {
                (Some(backbone), _) => {
                    let layers = [2, 3, 4].map(|quarters| (backbone.num_layers() * quarters).div_ceil(4));
                    surroundings::of_embedding(backbone.embed(pixels, &layers, monitor)?)
                }
                (None, Features::Learned) => surroundings::of_texture(texture(pixels, patch)?),
                (None, Features::Texture) => vec![Layer::here(texture(pixels, patch)?)],
            };
            layers.push(Layer::here(extra.to_owned()));
            Ok(layers)
        };
        let mut views = vec![view(pixels.view(), extra.view())?];
        if self.features == Features::Learned {
            views.push(view(mirrored(pixels.view()), mirrored(extra.view()))?);
        }
        Ok(Description { colours: cell_means(pixels.view(), self.grid), views })
    }
}
