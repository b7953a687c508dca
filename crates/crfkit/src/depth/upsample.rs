//! From cells to pixels, keeping edges where the photo has them.
//!
//! This is joint bilateral upsampling (Kopf, Cohen, Lischinski and Uyttendaele, 2007): a pixel takes the mean
//! of the 4×4 cells around it, weighted by nearness in position and in colour.

use ndarray::{Array2, Array3};
use rayon::prelude::*;

use crate::vectorized;

/// The colour distance at which a cell's weight falls to a quarter.
const COLOUR_SCALE: f32 = 0.12;

/// The first of the four cells around a pixel, which may lie before the grid, and the weights of the four.
fn window(pixel: usize, pixels: usize, cells: usize) -> (isize, [f32; 4]) {
    let position = (pixel as f32 + 0.5) * cells as f32 / pixels as f32 - 0.5;
    let first = position.floor() - 1.0;
    (
        first as isize,
        [0.0, 1.0, 2.0, 3.0].map(|cell| (1.0 - ((first + cell - position) / 2.0).powi(2)).powi(3)),
    )
}

/// `labels` and `colours` are per cell; the result has the size of `guide`.
pub(super) fn upsample(labels: &Array2<f32>, colours: &Array3<f32>, guide: &Array3<f32>) -> Array2<f32> {
    let ((rows, columns), (height, width, _)) = (labels.dim(), guide.dim());
    let across: Vec<_> = (0..width).map(|x| window(x, width, columns)).collect();
    let guide = guide.as_slice().expect("the guide has the standard layout").as_chunks::<3>().0;
    let mut result = vec![0.0; height * width];
    result.par_chunks_mut(width).zip(guide.par_chunks(width)).enumerate().for_each(|(y, (result, guide))| {
        let (top, down) = window(y, height, rows);
        // Red, green, blue and the label of the sixteen cells.
        let (mut cells, mut loaded) = ([[0f32; 16]; 4], isize::MIN);
        vectorized(
            #[inline(always)]
            || {
                for ((result, colour), &(left, across)) in result.iter_mut().zip(guide).zip(&across) {
                    if left != loaded {
                        loaded = left;
                        let [red, green, blue, label] = &mut cells;
                        for cell in 0..16 {
                            let row = (top + cell as isize / 4).clamp(0, rows as isize - 1) as usize;
                            let column = (left + cell as isize % 4).clamp(0, columns as isize - 1) as usize;
                            [red[cell], green[cell], blue[cell]] =
                                [0, 1, 2].map(|channel| colours[[row, column, channel]]);
                            label[cell] = labels[[row, column]];
                        }
                    }
                    let (mut weights, mut values) = ([0f32; 16], [0f32; 16]);
                    for cell in 0..16 {
                        let offsets = [0, 1, 2].map(|channel| cells[channel][cell] - colour[channel]);
                        let spread = COLOUR_SCALE * COLOUR_SCALE
                            + offsets[0] * offsets[0]
                            + offsets[1] * offsets[1]
                            + offsets[2] * offsets[2];
                        weights[cell] = down[cell / 4] * across[cell % 4] / (spread * spread);
                        values[cell] = weights[cell] * cells[3][cell];
                    }
                    *result = total(values) / total(weights);
                }
            },
        );
    });
    Array2::from_shape_vec((height, width), result).expect("there is a value per pixel")
}

#[inline(always)]
fn total(lanes: [f32; 16]) -> f32 {
    let quarter: [f32; 4] =
        std::array::from_fn(|i| (lanes[i] + lanes[i + 8]) + (lanes[i + 4] + lanes[i + 12]));
    (quarter[0] + quarter[2]) + (quarter[1] + quarter[3])
}
