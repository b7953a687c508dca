//! What a cell sees of the photo around it.
//!
//! A cell's input to the network is many hundred numbers, mostly shared with other cells. So a photo is kept as
//! a few maps of bytes, and each input is gathered from them when it is needed.

use crfkit_backbone::Embedding;
use ndarray::{Array3, ArrayView3, Axis, s};

use super::resample::{blur, cell_means, stack};
use super::texture::FILTERS;

/// Steps of a stored byte per standard deviation.
const RESOLUTION: f32 = 24.0;

/// The leading layers, which describe the cell itself. The others are its context.
const OWN_LAYERS: usize = 2;

/// A map over the grid, or over only its rows, only its columns or neither, and where a cell reads it.
pub(crate) struct Layer<T> {
    pub map: Array3<T>,
    /// Offsets from the cell, in cells. Reads past a border stop at it.
    taps: Vec<(isize, isize)>,
}

impl Layer<f32> {
    /// A map that each cell reads at its own position.
    pub fn here(map: Array3<f32>) -> Self {
        Self { map, taps: vec![(0, 0)] }
    }

    /// The map blurred over `radius`, read at the cell and at the eight blocks of that size around it.
    fn ring(map: ArrayView3<'_, f32>, radius: usize) -> Self {
        let step = 2 * radius as isize + 1;
        Self {
            map: blur(map, radius),
            taps: (0..9).map(|tap| ((tap / 3 - 1) * step, (tap % 3 - 1) * step)).collect(),
        }
    }

    /// The numbers that a cell reads.
    pub fn width(&self) -> usize {
        self.taps.len() * self.map.dim().2
    }
}

fn position([height, width]: [usize; 2]) -> Layer<f32> {
    Layer::here(Array3::from_shape_fn((height, width, 12), |(y, x, channel)| {
        let along =
            if channel < 8 { (y as f32 + 0.5) / height as f32 } else { (x as f32 + 0.5) / width as f32 };
        (along * std::f32::consts::PI * (1 + channel % 8) as f32).cos()
    }))
}

/// The cell's own texture and position, and the texture around it at two distances and in its column.
pub(crate) fn of_texture(texture: Array3<f32>) -> Vec<Layer<f32>> {
    let grid @ [_, width] = [texture.dim().0, texture.dim().1];
    let logarithms = |scale: usize| texture.slice(s![.., .., 2 * scale * FILTERS..(2 * scale + 1) * FILTERS]);
    let summary = stack(&[logarithms(0), logarithms(2)], grid);
    let (near, far) = (Layer::ring(summary.view(), 2), Layer::ring(summary.view(), 5));
    let bands = cell_means(blur(summary.view(), 1).view(), [3, width]);
    let column = stack(&bands.axis_chunks_iter(Axis(0), 1).collect::<Vec<_>>(), [1, width]);
    vec![Layer::here(texture), position(grid), near, far, Layer::here(column)]
}

/// The cell's own token, its position, and the photo's class token.
pub(crate) fn of_embedding(embedding: Embedding) -> Vec<Layer<f32>> {
    let grid = [embedding.patches.dim().0, embedding.patches.dim().1];
    let class = embedding.class.insert_axis(Axis(0)).insert_axis(Axis(0));
    vec![Layer::here(embedding.patches), position(grid), Layer::here(class)]
}

/// The standardised layers of one photo.
pub(crate) struct Surroundings(Vec<Layer<i8>>);

impl Surroundings {
    pub fn new(layers: Vec<Layer<f32>>) -> Self {
        let store = |Layer { map, taps }: Layer<f32>| Layer {
            map: map.as_standard_layout().mapv(|value| (value * RESOLUTION + 0.5f32.copysign(value)) as i8),
            taps,
        };
        Self(layers.into_iter().map(store).collect())
    }

    /// The length of a cell's input.
    pub fn width(&self) -> usize {
        self.0.iter().map(|layer| layer.taps.len() * layer.map.dim().2).sum()
    }

    /// Writes the input of cell `(y, x)`. Each block of context is multiplied by a value from `gain`.
    #[inline(always)]
    pub fn gather(&self, (y, x): (usize, usize), mut input: &mut [f32], mut gain: impl FnMut() -> f32) {
        for (index, Layer { map, taps }) in self.0.iter().enumerate() {
            let (height, width, channels) = map.dim();
            let bytes = map.as_slice().expect("`new` gives the maps the standard layout");
            for &(dy, dx) in taps {
                let cell = y.saturating_add_signed(dy).min(height - 1) * width
                    + x.saturating_add_signed(dx).min(width - 1);
                let (part, gain) = (
                    input.split_off_mut(..channels).expect("the input has the full width"),
                    if index < OWN_LAYERS { 1.0 } else { gain() } / RESOLUTION,
                );
                part.iter_mut()
                    .zip(&bytes[cell * channels..])
                    .for_each(|(value, &byte)| *value = gain * f32::from(byte));
            }
        }
    }
}
