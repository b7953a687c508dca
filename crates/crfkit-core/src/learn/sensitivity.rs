//! How a loss on the minimiser changes with the target and the edge weights.
//!
//! Each flat region `R` of the minimiser sits where its forces balance:
//! `Σ_R a_i sign(y − q_i) + Σ_border w_ij sign(y − y_j) = 0`. Exactly, it follows the target of one of its
//! nodes and ignores small changes of the weights. Softening the first `sign` over a bandwidth `h` and
//! differentiating the balance shares the gradient among the nodes whose target is near `y`, and gives the
//! weights a gradient too. For filters, which have no flat regions, each node is a region of its own.

use crate::energy::Terms;
use crate::{LaplacianEnergy, Result, Smoothness, ensure};

/// The gradients of a loss through the minimiser of an energy.
#[derive(Clone, Debug)]
pub struct Sensitivity {
    /// The gradient with respect to the target.
    pub target: Vec<f64>,
    /// The gradient with respect to an upward force on each node. That for the weight of edge `(i, j)` is
    /// `sign(y_j − y_i) · (force[i] − force[j])`.
    pub force: Vec<f64>,
}

impl Sensitivity {
    /// `labels` minimise `energy`, and `gradient` is that of the loss with respect to them. The bandwidth is
    /// `softness` times the mean distance from label to target. With a softness of 0 the target's gradient is
    /// the exact one, and the force's is zero.
    pub fn new(energy: &LaplacianEnergy, labels: &[f64], gradient: &[f64], softness: f64) -> Result<Self> {
        let (target, confidence) = (energy.target(), energy.confidence());
        let nodes = target.len();
        ensure!(
            labels.len() == nodes && gradient.len() == nodes,
            "the labels and their gradient need {nodes} values each"
        );
        ensure!(softness >= 0.0 && softness.is_finite(), "softness is {softness}; it must be zero or more");
        let misfit: f64 = (0..nodes).map(|i| confidence[i] * (labels[i] - target[i]).abs()).sum();
        let roughness = energy.smoothness().evaluate(labels);
        // A minimiser that equals its target still needs a bandwidth, or no edge weight could ever grow.
        let bandwidth = softness * (misfit + 0.1 * roughness) / confidence.iter().sum::<f64>();
        let is_filters = matches!(energy.smoothness().terms, Terms::Filters(_));
        let nearness = |i: usize| {
            let offset = if is_filters { 0.0 } else { labels[i] - target[i] };
            let kernel =
                if offset == 0.0 { 1.0 } else { (1.0 + (offset / bandwidth).powi(2)).powi(3).sqrt().recip() };
            confidence[i] * kernel
        };
        let nearness: Vec<f64> = (0..nodes).map(nearness).collect();

        let regions = flat_regions(energy.smoothness(), labels);
        let mut totals = vec![(0.0, 0.0); nodes];
        for (i, &region) in regions.iter().enumerate() {
            totals[region] = (totals[region].0 + gradient[i], totals[region].1 + nearness[i]);
        }
        let share =
            |&region: &usize| if totals[region].1 > 0.0 { totals[region].0 / totals[region].1 } else { 0.0 };
        Ok(Self {
            target: regions
                .iter()
                .map(share)
                .zip(&nearness)
                .map(|(share, nearness)| share * nearness)
                .collect(),
            force: regions.iter().map(|region| share(region) * bandwidth).collect(),
        })
    }

    /// The gradient with respect to a factor on a smoothness term.
    pub(super) fn for_scale(&self, term: &Smoothness, labels: &[f64]) -> f64 {
        let against =
            |response: f64, push: f64| if response == 0.0 { 0.0 } else { -response.signum() * push };
        match &term.terms {
            Terms::Filters(filters) => (0..filters.num_rows())
                .map(|row| against(filters.row_dot(row, labels), filters.row_dot(row, &self.force)))
                .sum(),
            _ => term.sum_edges(|_, i, j, weight| {
                against(labels[i] - labels[j], weight * (self.force[i] - self.force[j]))
            }),
        }
    }
}

/// For each node, the least node that edges between equal labels join it to.
fn flat_regions(smoothness: &Smoothness, labels: &[f64]) -> Vec<usize> {
    let mut sets = crate::disjoint_sets::DisjointSets::new(labels.len());
    smoothness.for_each_edge(|i, j, _| {
        if labels[i] == labels[j] {
            sets.join(i, j);
        }
    });
    (0..labels.len()).map(|node| sets.root(node)).collect()
}
