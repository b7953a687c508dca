//! Spreads the samples' planes over the image.
//!
//! Each pixel takes a weighted mean of the planes. A plane is linear in its coefficients, so it is enough to
//! diffuse three coefficients and the weight, within the edges of the guide. The diffusion lengths halve from the
//! size of the image down to a pixel, and the samples are added again before each. The kernel thus falls as a
//! power of distance, and suits a one-pixel gap and a missing sky alike. Samples also drain what passes them,
//! so a hole is filled from its rim and not from the far side of the surfaces around it.

use crfkit_core::{Monitor, Result};
use rayon::prelude::*;

use super::diffusion::{Diffusion, Pixel};
use super::guide::Guide;
use super::planes::Planes;
use super::samples::Samples;

/// Samples this share of the image apart, or more, miss whole objects: about 500 samples.
const SPARSEST: f32 = 0.05;
/// The powers of the length by which its weight rises to the peak, and falls after it.
const RISE: f32 = 0.8;
const FALL: f32 = 2.4;
/// Samples absorb what diffuses past them at this rate per squared spacing.
const DRAIN: f32 = 0.1;
/// A slope fades over this many spacings, or once it has changed the log-depth by `MAX_SWING`.
const REACH: f32 = 32.0;
const MAX_SWING: f32 = 0.4;
/// How far the result may leave the range of the trusted samples, in log-depth.
const MARGIN: f32 = 0.1;
/// Rows that a thread takes at once.
const GRAIN: usize = 32;

/// A plane in the coordinates of the result.
struct Seed {
    pixel: usize,
    weight: f32,
    value: f32,
    across: f32,
    down: f32,
    /// How far the plane rises from the origin to the sample.
    rise: f32,
}

/// The mix of diffusion lengths.
struct Kernel {
    spacing: f32,
    /// The length with the most weight.
    peak: f32,
    /// What passes even the strongest edge of the guide.
    leak: f32,
}

impl Kernel {
    /// The sparser the samples, the less sure it is which one a pixel belongs with, and the more are averaged.
    fn new(spacing: f32, guide: &Guide) -> Self {
        let sparsity = (spacing / (guide.shape.0 as f32 * guide.shape.1 as f32).sqrt() / SPARSEST).min(1.0);
        let peak = if guide.channels.is_empty() { 0.27 } else { 0.9 } * spacing * sparsity.sqrt().max(0.5);
        Self { spacing, peak, leak: 1e-6 + 1e-4 * sparsity.powi(3) }
    }

    /// The lengths and their weights, longest first.
    fn levels(&self, side: usize) -> impl Iterator<Item = (f32, f32)> {
        let first = (side as f32 / 3.0 / self.peak).log2().ceil().max(0.0) as i32;
        let last = (0.7 / self.peak).log2().round().min(0.0) as i32;
        (last..=first).rev().map(|level| {
            let ratio = 2f32.powi(level);
            (self.peak * ratio, ratio.powf(if level > 0 { -FALL } else { RISE }))
        })
    }
}

/// The log-depth at each pixel of the guide. `spacing` is that of the samples in the depth map.
pub(super) fn fill(
    samples: &Samples,
    planes: &Planes,
    spacing: f32,
    guide: &Guide,
    monitor: &dyn Monitor,
) -> Result<Vec<f32>> {
    let (height, width) = guide.shape;
    let zoom = (height as f32 / samples.shape.0 as f32, width as f32 / samples.shape.1 as f32);
    let seed = |i: usize| {
        let (y, x) = ((samples.y[i] + 0.5) * zoom.0, (samples.x[i] + 0.5) * zoom.1);
        let (across, down) = (planes.across[i] / zoom.1, planes.down[i] / zoom.0);
        let pixel = (y as usize).min(height - 1) * width + (x as usize).min(width - 1);
        let rise = across * (x - 0.5) + down * (y - 0.5);
        Seed { pixel, weight: planes.weight[i], value: planes.value[i], across, down, rise }
    };
    let seeds: Vec<Seed> = (0..samples.len()).into_par_iter().with_min_len(4096).map(seed).collect();
    let kernel = Kernel::new(spacing * zoom.0.max(zoom.1), guide);
    let [down, across] = guide.edge_weights(kernel.leak);
    let mut drains = vec![0.0; height * width];
    let drain = DRAIN / kernel.spacing.powi(2);
    seeds.iter().for_each(|seed| drains[seed.pixel] = drain * seed.weight);
    let mut diffusion = Diffusion::new(guide.shape, down, across, drains);
    // What no sample reaches takes the median depth, and sums stay clear of the slow subnormal numbers.
    let mut image: Vec<Pixel> = vec![[1e-30, 1e-36, 1e-36, 1e-36]; height * width];
    for (length, gain) in kernel.levels(height.max(width)) {
        monitor.check()?;
        let lean = (1.0 + (length / (REACH * kernel.spacing)).powi(2)).recip();
        image.par_chunks_mut(GRAIN * width).enumerate().for_each(|(band, rows)| {
            let first = band * GRAIN * width;
            let [start, end] =
                [first, first + rows.len()].map(|at| seeds.partition_point(|seed| seed.pixel < at));
            for &Seed { pixel, weight, value, across, down, rise } in &seeds[start..end] {
                let lean = lean / (1.0 + (across * across + down * down) * (length / MAX_SWING).powi(2));
                let plane = [1.0, value - lean * rise, lean * across, lean * down];
                let sum = &mut rows[pixel - first];
                *sum = std::array::from_fn(|c| sum[c] + gain * weight * plane[c]);
            }
        });
        diffusion.run(&mut image, length * length);
    }

    let (low, high) = trusted_range(&seeds);
    let mut result = vec![0.0; height * width];
    let rows = result.par_chunks_mut(width).zip(image.par_chunks(width)).enumerate().with_min_len(GRAIN);
    rows.for_each(|(y, (row, sums))| {
        for (x, (value, [weight, origin, across, down])) in row.iter_mut().zip(sums).enumerate() {
            *value = ((origin + across * x as f32 + down * y as f32) / weight).max(low).min(high);
        }
    });
    if guide.shape == samples.shape {
        for seed in &seeds {
            result[seed.pixel] += seed.weight * (seed.value - result[seed.pixel]);
        }
    }
    Ok(result)
}

fn trusted_range(seeds: &[Seed]) -> (f32, f32) {
    let most = seeds.iter().fold(0.0, |most: f32, seed| most.max(seed.weight));
    let trusted = seeds.iter().filter(|seed| seed.weight >= 1e-3 * most);
    trusted.fold((f32::MAX, f32::MIN), |(low, high), seed| {
        (low.min(seed.value - MARGIN), high.max(seed.value + MARGIN))
    })
}
