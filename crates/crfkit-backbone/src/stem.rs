//! From pixels to the tokens that enter the first layer.

use ndarray::{ArrayView3, s};
use rayon::prelude::*;

use crate::config::Config;
use crate::kernels::add_scaled;
use crate::linear::{Affine, Linear, block_len};
use crate::position::Positions;
use crate::weights::Source;

/// The mean and standard deviation of red, green and blue in ImageNet.
const CHANNELS: [(f32, f32); 3] = [(0.485, 0.229), (0.456, 0.224), (0.406, 0.225)];

pub(crate) struct Stem {
    class: Vec<f32>,
    project: Linear,
    positions: Positions,
    patch: usize,
}

impl Stem {
    pub fn load(source: &mut dyn Source, config: &Config) -> Result<Self, String> {
        let (width, patch) = (config.hidden_size, config.patch_size);
        let mut class = source.tensor("embeddings.cls_token", &[1, 1, width])?;
        let positions = Positions::load(source, config)?;
        add_scaled(&mut class, 1.0, positions.class());
        let project =
            Affine::load(source, "embeddings.patch_embeddings.projection", &[width, 3, patch, patch], true)?;
        Ok(Self { class, project: project.into(), positions, patch })
    }

    /// The class token, then a token for each patch of the `(rows, columns)`, row by row.
    pub fn tokens(&self, pixels: ArrayView3<f32>, (rows, columns): (usize, usize)) -> Vec<f32> {
        let width = self.class.len();
        let block = block_len(rows * columns);
        let mut tokens = self.class.clone();
        tokens.resize((1 + rows * columns) * width, 0.0);
        tokens[width..].par_chunks_mut(block * width).enumerate().for_each(|(b, tokens)| {
            let places = (b * block..).take(tokens.len() / width).map(|i| (i / columns, i % columns));
            self.project.apply_into(&self.patches(pixels, places.clone()), tokens);
            for (token, place) in tokens.chunks_exact_mut(width).zip(places) {
                self.positions.add_to(token, place, (rows, columns));
            }
        });
        tokens
    }

    /// The standardised pixels of the patches at these places, ordered by patch, channel, row and column.
    fn patches(&self, pixels: ArrayView3<f32>, places: impl Iterator<Item = (usize, usize)>) -> Vec<f32> {
        let span = |index: usize| index * self.patch..(index + 1) * self.patch;
        let mut values = Vec::new();
        for (row, column) in places {
            for (channel, (mean, deviation)) in CHANNELS.into_iter().enumerate() {
                let plane = pixels.slice(s![span(row), span(column), channel]);
                plane.iter().for_each(|value| values.push((value - mean) / deviation));
            }
        }
        values
    }
}
