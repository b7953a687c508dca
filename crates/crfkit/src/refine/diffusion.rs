//! Implicit diffusion along the rows and columns of an image.
//!
//! Along each line this minimises `Σ (u_i − f_i)² + λ Σ w_i (u_i − u_{i+1})² + λ Σ d_i u_i²` exactly, by tridiagonal
//! elimination. Without the drains `d` it is a pass of Min et al., "Fast global image smoothing based on weighted
//! least squares" (2014). It costs a few operations per pixel whatever `λ` is.

use crfkit_core::vectorized;
use rayon::prelude::*;

/// The channels that diffuse together.
pub(super) type Pixel = [f32; 4];

/// Columns that are solved side by side.
const STRIP: usize = 16;

/// The columns of an image, with one number of each kind per pixel in row-major order.
struct Columns {
    height: usize,
    /// The weight to the pixel below.
    weights: Vec<f32>,
    drains: Vec<f32>,
}

pub(super) struct Diffusion {
    columns: Columns,
    /// The columns of the transposed image.
    rows: Columns,
    transposed: Vec<Pixel>,
}

impl Diffusion {
    /// All arrays have one entry per pixel, in row-major order. Weights that would leave the image are ignored.
    pub fn new((height, width): (usize, usize), down: Vec<f32>, across: Vec<f32>, drains: Vec<f32>) -> Self {
        let transpose = |plane: &[f32]| {
            let mut turned = Vec::with_capacity(plane.len());
            (0..width).for_each(|x| turned.extend(plane[x..].iter().step_by(width)));
            turned
        };
        let (weights, turned_drains) = rayon::join(|| transpose(&across), || transpose(&drains));
        Self {
            columns: Columns { height, weights: down, drains },
            rows: Columns { height: width, weights, drains: turned_drains },
            transposed: vec![[0.0; 4]; height * width],
        }
    }

    /// Diffuses down the columns and then along the rows.
    pub fn run(&mut self, image: &mut [Pixel], lambda: f32) {
        solve(&self.columns, image, lambda, &mut self.transposed);
        solve(&self.rows, &self.transposed, lambda, image);
    }
}

/// Solves each column of `image`, and writes it as a row of `result`.
fn solve(columns: &Columns, image: &[Pixel], lambda: f32, result: &mut [Pixel]) {
    let &Columns { height, ref weights, ref drains } = columns;
    let width = image.len() / height;
    let scratch = || vec![([[0.0f32; 4]; STRIP], [0.0f32; STRIP]); height];
    let strips = result.par_chunks_mut(STRIP * height).enumerate().with_min_len(4);
    strips.for_each_init(scratch, |eliminated, (strip, result)| {
        let count = result.len() / height;
        vectorized(
            #[inline(always)]
            || {
                // What the rows above pass down: a value, and the stiffness with which they hold it.
                let (mut carried, mut stiffness) = ([[0.0; 4]; STRIP], [0.0; STRIP]);
                for (y, (partial, pull)) in eliminated.iter_mut().enumerate() {
                    let first = y * width + strip * STRIP;
                    let (pixels, links) = (padded(&image[first..], count), padded(&weights[first..], count));
                    let drains = padded(&drains[first..], count);
                    let coupling = if y + 1 < height { lambda } else { 0.0 };
                    let mut share = [0.0; STRIP];
                    for x in 0..STRIP {
                        let held = 1.0 + lambda * drains[x] + stiffness[x];
                        share[x] = (held + coupling * links[x]).recip();
                        pull[x] = coupling * links[x] * share[x];
                        stiffness[x] = pull[x] * held;
                    }
                    for x in 0..STRIP {
                        let sum: Pixel = std::array::from_fn(|c| pixels[x][c] + carried[x][c]);
                        (partial[x], carried[x]) = (sum.map(|v| v * share[x]), sum.map(|v| v * pull[x]));
                    }
                }
                for (strip, rows) in result.chunks_mut(4 * height).enumerate() {
                    let mut below = [[0.0; 4]; 4];
                    for (y, (partial, pull)) in eliminated.iter().enumerate().rev() {
                        for (k, below) in below.iter_mut().enumerate() {
                            let x = (4 * strip + k) % STRIP;
                            *below = std::array::from_fn(|c| partial[x][c] + pull[x] * below[c]);
                            if let Some(pixel) = rows.get_mut(k * height + y) {
                                *pixel = *below;
                            }
                        }
                    }
                }
            },
        );
    });
}

/// The first `count` items, and zeros after them.
#[inline(always)]
fn padded<T: Copy + Default>(items: &[T], count: usize) -> [T; STRIP] {
    match items.first_chunk() {
        Some(full) if count == STRIP => *full,
        _ => std::array::from_fn(|x| if x < count { items[x] } else { T::default() }),
    }
}
