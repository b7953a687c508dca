//! Position embeddings, resized to the grid of a picture.

use crfkit_core::vectorized;

use crate::config::Config;
use crate::kernels::add_scaled;
use crate::weights::Source;

/// The learned embeddings: the class token's, then those of a square grid.
pub(crate) struct Positions {
    table: Vec<f32>,
    side: usize,
    width: usize,
}

impl Positions {
    pub fn load(source: &mut dyn Source, config: &Config) -> Result<Self, String> {
        let (side, width) = (config.grid_side(), config.hidden_size);
        let table = source.tensor("embeddings.position_embeddings", &[1, 1 + side * side, width])?;
        Ok(Self { table, side, width })
    }

    /// The embedding of the class token.
    pub fn class(&self) -> &[f32] {
        &self.table[..self.width]
    }

    /// Adds to `token` the embedding at `(row, column)` of a grid of `(rows, columns)`.
    pub fn add_to(&self, token: &mut [f32], (row, column): (usize, usize), (rows, columns): (usize, usize)) {
        let (down, across) = (cubic_taps(row, rows, self.side), cubic_taps(column, columns, self.side));
        vectorized(
            #[inline(always)]
            || {
                for (y, y_weight) in down {
                    for (x, x_weight) in across {
                        let entry = &self.table[(1 + y * self.side + x) * self.width..][..self.width];
                        add_scaled(token, y_weight * x_weight, entry);
                    }
                }
            },
        );
    }
}

/// The samples, out of `from`, and their weights that make sample `index` out of `to`. This is PyTorch's
/// bicubic `interpolate` with `align_corners=False` and no antialiasing.
fn cubic_taps(index: usize, to: usize, from: usize) -> [(usize, f32); 4] {
    const A: f64 = -0.75;
    let centre = (index as f64 + 0.5) * from as f64 / to as f64 - 0.5;
    [-1.0, 0.0, 1.0, 2.0].map(|offset| {
        let sample = centre.floor() + offset;
        let d = (sample - centre).abs();
        let weight = if d <= 1.0 {
            ((A + 2.0) * d - (A + 3.0)) * d * d + 1.0
        } else {
            A * (((d - 5.0) * d + 8.0) * d - 4.0)
        };
        (sample.clamp(0.0, (from - 1) as f64) as usize, weight as f32)
    })
}
