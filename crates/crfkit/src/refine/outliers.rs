//! How far each sample can be trusted.
//!
//! A sample is either like some of its neighbours or an outlier, which could have any depth. The share of
//! outliers is estimated with the trust, by expectation-maximisation, so clean input loses next to nothing.

use std::f32::consts::FRAC_2_PI;

use crfkit_core::{Monitor, Result};

use super::consensus;
use super::lanes::{LANES, Lanes, lanes};
use super::neighbours::{Block, DEGREE, Neighbours};
use super::samples::Samples;
use super::statistics::{bell, quantile, thinned};

const ROUNDS: usize = 3;
/// Differences in log-depth below this are never suspicious.
const MIN_SCATTER: f32 = 0.0016;
/// From this spacing on, a wrong sample spoils a large area and the Laplacian MAP is cheap.
const MAP_SPACING: f32 = 3.0;
/// The distance from the MAP, in scatters, at which a sample starts with half trust.
const MAP_WIDTH: f32 = 12.0;
/// A neighbour's vote is a bell of this many scatters, plus a share `TAIL` of one that is four times as wide.
const WIDTH: f32 = 2.0;
const TAIL: f32 = 0.3;
/// The share of true samples that resemble no neighbour, per spacing as a fraction of the image.
const NOVELTY: f32 = 0.25;

/// One entry per sample.
pub(super) struct Support {
    /// The probability that the sample is no outlier. Above zero.
    pub trust: Vec<f32>,
    /// How much samples hereabouts differ from their neighbours, through noise or relief.
    pub scatter: Vec<f32>,
    /// The weighted median of the neighbours.
    pub median: Vec<f32>,
}

impl Support {
    /// Trusts every sample.
    pub fn new(samples: &Samples, neighbours: &Neighbours, monitor: &dyn Monitor) -> Result<Self> {
        let median = consensus::medians(samples, neighbours, monitor)?;
        // Averaging capped square roots keeps edges and outliers from raising the scatter much.
        let roots: Vec<f32> = samples.value.iter().zip(&median).map(|(z, m)| (z - m).abs().sqrt()).collect();
        let typical = quantile(&roots, 0.5).max(MIN_SCATTER.sqrt());
        let [scatter] = neighbours.map(
            monitor,
            #[inline(always)]
            |block| {
                let mut sum = [0.0; LANES];
                for link in &block.links {
                    let root = link.to.gather(&roots);
                    sum = lanes(|l| sum[l] + root[l].min(3.0 * typical));
                }
                [lanes(|l| (0.45 * sum[l] / DEGREE as f32 + 0.55 * typical).powi(2))]
            },
        )?;
        Ok(Self { trust: vec![1.0; samples.len()], scatter, median })
    }

    /// Trust times confidence.
    pub fn weights(&self, samples: &Samples) -> Vec<f32> {
        self.trust.iter().zip(&samples.confidence).map(|(trust, confidence)| trust * confidence).collect()
    }

    /// Lowers the trust in samples that their neighbours do not bear out.
    pub fn find_outliers(
        &mut self,
        samples: &Samples,
        neighbours: &Neighbours,
        monitor: &dyn Monitor,
    ) -> Result<()> {
        if samples.len() <= DEGREE {
            return Ok(());
        }
        let spacing = neighbours.spacing;
        if spacing >= MAP_SPACING {
            let map = consensus::laplacian_map(samples, neighbours, monitor)?;
            let distance = |i: usize| (samples.value[i] - map[i]) / (MAP_WIDTH * self.scatter[i]);
            self.trust = (0..samples.len()).map(|i| (1.0 + distance(i).powi(4)).recip()).collect();
        }
        let range = (quantile(&samples.value, 0.995) - quantile(&samples.value, 0.005)).max(1.0);
        let doubt = |odds: f32, share: f32| share / (share + (1.0 - share) * odds);
        let mut share = 0.05;
        for _ in 0..ROUNDS {
            let weights = self.weights(samples);
            let [odds] = neighbours.map(
                monitor,
                #[inline(always)]
                |block| [self.odds(block, samples, &weights, spacing, range)],
            )?;
            let some = thinned(&odds);
            for _ in 0..8 {
                let total: f32 = some.iter().map(|&odds| doubt(odds, share)).sum();
                share = (total / some.len() as f32).clamp(1e-3, 0.5);
            }
            self.trust = odds.into_iter().map(|odds| (1.0 - doubt(odds, share)).max(1e-6)).collect();
        }
        // Sparse samples hit small objects once. If that explains all the odd ones, they are believed.
        let novelty = NOVELTY * (spacing - 1.0) / (samples.shape.0 as f32 * samples.shape.1 as f32).sqrt();
        let pardon = (1.0 + (share / novelty).powi(6)).recip();
        self.trust.iter_mut().for_each(|trust| *trust += pardon * (1.0 - *trust));
        Ok(())
    }

    /// The likelihood of each value among its neighbours, over its likelihood as an outlier within `range`.
    #[inline(always)]
    fn odds(&self, block: &Block, samples: &Samples, weights: &[f32], spacing: f32, range: f32) -> Lanes {
        let (own, scatter) = (block.own.gather(&samples.value), block.own.gather(&self.scatter));
        let sharpness = lanes(|l| (WIDTH * scatter[l]).recip());
        let (mut votes, mut strongest, mut total) = ([0.0; LANES], [0.0f32; LANES], [1e-20; LANES]);
        for link in &block.links {
            let (value, weight) = (link.to.gather(&samples.value), link.weigh(weights));
            for l in 0..LANES {
                let distance = (own[l] - value[l]) * sharpness[l];
                let vote = weight[l] * (bell(distance) + TAIL / 4.0 * bell(distance * 0.25));
                (votes[l], strongest[l]) = (votes[l] + vote, strongest[l].max(vote));
                total[l] += weight[l];
            }
        }
        // Two outliers often agree by chance, so one vote or a small minority counts for little; the more so the
        // denser the samples are, since true ones then have company.
        let (discount, quorum) = (3.0 / (3.0 + spacing.sqrt()), 0.3 / spacing);
        lanes(|l| {
            let support = (votes[l] - discount * strongest[l] + 1e-20) / total[l];
            let inlier = support * support / (support + quorum) * sharpness[l] * (FRAC_2_PI / (1.0 + TAIL));
            // Outliers that are spread evenly in depth are commoner at the far end in log-depth.
            inlier * range / (1.0 + own[l]).clamp(0.2, 3.0)
        })
    }
}
