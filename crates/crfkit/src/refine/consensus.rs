//! The depth that a sample's surroundings suggest, by absolute differences, which outliers cannot drag far.

use crfkit_core::{Inference, LaplacianEnergy, Monitor, Result, Smoothness};

use super::lanes::{LANES, Lanes, lanes};
use super::neighbours::{Block, DEGREE, Neighbours};
use super::samples::Samples;

/// The nearest neighbours that a sample is tied to in the CRF.
const CRF_DEGREE: usize = 8;

/// The weighted median of each sample's neighbours.
pub(super) fn medians(samples: &Samples, neighbours: &Neighbours, monitor: &dyn Monitor) -> Result<Vec<f32>> {
    let [medians] = neighbours.map(
        monitor,
        #[inline(always)]
        |block| [median(samples, block)],
    )?;
    Ok(medians)
}

#[inline(always)]
fn median(samples: &Samples, block: &Block) -> Lanes {
    let (mut values, mut weights) = ([[0.0; LANES]; DEGREE], [[0.0; LANES]; DEGREE]);
    for (k, link) in block.links.iter().enumerate() {
        (values[k], weights[k]) = (link.to.gather(&samples.value), link.weigh(&samples.confidence));
    }
    // Trying every candidate needs no branch, which makes it quicker than sorting.
    let (mut median, mut least) = (values[0], [f32::INFINITY; LANES]);
    for candidate in &values {
        let mut cost = [0.0; LANES];
        for (value, weight) in values.iter().zip(&weights) {
            cost = lanes(|l| cost[l] + weight[l] * (value[l] - candidate[l]).abs());
        }
        median = lanes(|l| if cost[l] < least[l] { candidate[l] } else { median[l] });
        least = lanes(|l| cost[l].min(least[l]));
    }
    median
}

/// The exact MAP of a Laplacian CRF on the graph of the samples.
///
/// The edges that leave a sample weigh as much as its own measurement, and about as much again arrives. So a
/// lone sample gives way, while a group that agrees holds.
pub(super) fn laplacian_map(
    samples: &Samples,
    neighbours: &Neighbours,
    monitor: &dyn Monitor,
) -> Result<Vec<f32>> {
    let (mut edges, mut weights) = (Vec::new(), Vec::new());
    for sample in 0..samples.len() {
        let links = || neighbours.of(sample).take(CRF_DEGREE).filter(|&(_, affinity)| affinity > 0.0);
        let total: f32 = links().map(|(_, affinity)| affinity).sum();
        for (other, affinity) in links() {
            edges.push([sample as u32, other]);
            // Sums of multiples of a power of two are exact, so the flow never chases rounding errors.
            weights.push(f64::from((4096.0 * affinity / total).round()) / 4096.0);
        }
    }
    let widen = |values: &[f32]| values.iter().copied().map(f64::from).collect();
    let smoothness = Smoothness::graph(samples.len(), edges, weights)?;
    let energy = LaplacianEnergy::new(widen(&samples.value), Some(widen(&samples.confidence)), smoothness)?;
    let labels = Inference::default().minimize(&energy, monitor)?.labels;
    monitor.check()?;
    Ok(labels.into_iter().map(|label| label as f32).collect())
}
