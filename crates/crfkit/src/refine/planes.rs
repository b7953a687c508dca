//! A plane through each sample, which denoises it and gives the slope that carries it into the gaps.
//!
//! The fit is by least squares, reweighted from the sample's own depth so that it stays on one side of an edge.

use crfkit_core::{Monitor, Result, within};

use super::lanes::{LANES, Lanes, lanes};
use super::neighbours::{Block, DEGREE, Neighbours};
use super::outliers::Support;
use super::samples::Samples;
use super::statistics::{bell, quantile};

/// Denoising moves a trusted sample by at most this many median residuals, so clean input hardly changes.
const MAX_CORRECTION: f32 = 10.0;
/// Beyond about this spacing a residual is relief and not noise.
const DENOISED_SPACING: f32 = 3.0;
/// Keeps a fit to samples in line well-posed, in squared spacings.
const RIDGE: f32 = 1e-3;
/// A slope is halved where the variance that it explains is this share of what it leaves.
const SLOPE_DOUBT: f32 = 0.4;

/// One entry per sample. Slopes are per pixel of the depth map.
pub(super) struct Planes {
    pub value: Vec<f32>,
    pub across: Vec<f32>,
    pub down: Vec<f32>,
    /// Trust times confidence.
    pub weight: Vec<f32>,
}

impl Planes {
    pub fn fit(
        samples: &Samples,
        neighbours: &Neighbours,
        support: &Support,
        smoothing: f32,
        monitor: &dyn Monitor,
    ) -> Result<Self> {
        let (weight, measured) = (support.weights(samples), &samples.value);
        let pass = |values: &[f32], start: &[f32], width: f32, own_affinity: f32| {
            let pass = Pass { samples, support, weights: &weight, values, start, width, own_affinity };
            neighbours.map(
                monitor,
                #[inline(always)]
                |block| pass.fit(block),
            )
        };
        let start = |i: usize| support.median[i] + weight[i] * (measured[i] - support.median[i]);
        let start: Vec<f32> = (0..samples.len()).map(start).collect();
        let [mut value, mut across, mut down] = pass(measured, &start, 3.0, 0.05)?;

        let residuals: Vec<f32> = value.iter().zip(measured).map(|(fit, z)| (fit - z).abs()).collect();
        let limit = smoothing * MAX_CORRECTION * quantile(&residuals, 0.5);
        let noise_share = (1.0 + (neighbours.spacing / DENOISED_SPACING).powi(4)).recip();
        let settle = |fitted: &mut [f32]| {
            for ((fit, z), weight) in fitted.iter_mut().zip(measured).zip(&weight) {
                *fit = z + (1.0 - weight) * (*fit - z) + weight * noise_share * within(*fit - z, limit);
            }
        };
        settle(&mut value);
        // Each further pass fits the denoised values, and so reaches further.
        for _ in 0..if noise_share > 0.1 { smoothing.ceil() as usize } else { 0 } {
            [value, across, down] = pass(&value, &value, 2.0, 0.3)?;
            settle(&mut value);
        }
        Ok(Self { value, across, down, weight })
    }
}

struct Pass<'a> {
    samples: &'a Samples,
    support: &'a Support,
    weights: &'a [f32],
    /// What is fitted.
    values: &'a [f32],
    /// The height of the level plane that each fit starts from.
    start: &'a [f32],
    /// The residual, in scatters, beyond which a neighbour belongs to another surface.
    width: f32,
    own_affinity: f32,
}

impl Pass<'_> {
    /// The heights of the planes at their samples, and their slopes across and down.
    #[inline(always)]
    fn fit(&self, block: &Block) -> [Lanes; 3] {
        let (samples, own) = (self.samples, &block.own);
        let (x, y, start) = (own.gather(&samples.x), own.gather(&samples.y), own.gather(self.start));
        let (value, weight) = (own.gather(self.values), own.gather(self.weights));
        let scatter = own.gather(&self.support.scatter);
        let mut points = [[[0.0; LANES]; 4]; DEGREE];
        for (point, link) in points.iter_mut().zip(&block.links) {
            let (to_x, to_y) = (link.to.gather(&samples.x), link.to.gather(&samples.y));
            let to_value = link.to.gather(self.values);
            *point = [
                lanes(|l| to_x[l] - x[l]),
                lanes(|l| to_y[l] - y[l]),
                lanes(|l| to_value[l] - start[l]),
                link.weigh(self.weights),
            ];
        }
        // A clean slope has no scatter, so the first round also admits what lies within the typical relief.
        let (mut roots, mut total) = ([0.0; LANES], [1e-18; LANES]);
        for [_, _, dz, weight] in &points {
            roots = lanes(|l| roots[l] + weight[l] * dz[l].abs().sqrt());
            total = lanes(|l| total[l] + weight[l]);
        }
        let [mut level, mut across, mut down, mut belief] = [[0.0; LANES]; 4];
        for share in [1.0, 0.0] {
            let sharpness =
                lanes(|l| (self.width * scatter[l]).max(share * (roots[l] / total[l]).powi(2)).recip());
            // Weighted sums of 1, of the offsets x, y and z, of their products, and of the squared residual.
            let mut total = lanes(|l| self.own_affinity * weight[l] + 1e-18);
            let mut sz = lanes(|l| self.own_affinity * weight[l] * (value[l] - start[l]));
            let [mut sx, mut sy, mut xx, mut xy, mut yy, mut xz, mut yz, mut rr] = [[0.0; LANES]; 8];
            for [dx, dy, dz, weight] in &points {
                for l in 0..LANES {
                    let (x, y, z) = (dx[l], dy[l], dz[l]);
                    let r = z - level[l] - across[l] * x - down[l] * y;
                    let w = weight[l] * bell(r * sharpness[l]);
                    (total[l], rr[l]) = (total[l] + w, rr[l] + w * r * r);
                    (sx[l], sy[l], sz[l]) = (sx[l] + w * x, sy[l] + w * y, sz[l] + w * z);
                    (xx[l], xy[l], yy[l]) = (xx[l] + w * x * x, xy[l] + w * x * y, yy[l] + w * y * y);
                    (xz[l], yz[l]) = (xz[l] + w * x * z, yz[l] + w * y * z);
                }
            }
            for l in 0..LANES {
                let per = total[l].recip();
                let (x, y, z) = (sx[l] * per, sy[l] * per, sz[l] * per);
                let ridge = RIDGE * block.spacing[l].powi(2);
                let (a, b, c) =
                    (xx[l] * per - x * x + ridge, xy[l] * per - x * y, yy[l] * per - y * y + ridge);
                let (p, q, determinant) = (xz[l] * per - x * z, yz[l] * per - y * z, a * c - b * b);
                (across[l], down[l]) = ((c * p - b * q) / determinant, (a * q - b * p) / determinant);
                level[l] = z - across[l] * x - down[l] * y;
                let explained = (across[l] * p + down[l] * q).abs();
                belief[l] = explained / (explained + SLOPE_DOUBT * rr[l] * per + 1e-20);
            }
        }
        [lanes(|l| start[l] + level[l]), lanes(|l| across[l] * belief[l]), lanes(|l| down[l] * belief[l])]
    }
}
