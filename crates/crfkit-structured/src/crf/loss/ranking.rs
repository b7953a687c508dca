//! The AUC loss (Joachims, 2005). An output orders each pair of a true 1 and a true 0, and the worst one swaps
//! exactly the pairs whose scores are less than 1 apart.

use super::Target;
use crate::crf::potentials::Potentials;
use crate::crf::statistics::Statistics;

impl Target<'_> {
    /// Adds the worst output's `ψ` to `statistics`, and returns its loss.
    pub fn worst_ranking(&self, potentials: Potentials<'_>, statistics: &mut Statistics) -> f64 {
        // The margin is added to the zeros' scores once, so both counts below see the same pairs.
        let mut ranked = [Vec::new(), Vec::new()];
        for (node, truth, _) in self.nodes() {
            let costs = potentials.node(node);
            ranked[truth as usize].push((costs[0] - costs[1] + f64::from(truth == 0), node));
        }
        ranked.iter_mut().for_each(|nodes| nodes.sort_unstable_by(|a, b| a.0.total_cmp(&b.0)));
        let [zeros, ones] = &ranked;
        let (share, mut swapped) = (self.unit * self.total / (zeros.len() as f64 * ones.len() as f64), 0);
        let mut add =
            |node: usize, amount: f64| statistics.nodes[2 * node..][..2].copy_from_slice(&[-amount, amount]);
        for &(score, node) in ones {
            let above = zeros.len() - zeros.partition_point(|other| other.0 <= score);
            add(node, share * above as f64);
            swapped += above;
        }
        zeros.iter().for_each(|&(score, node)| {
            add(node, -share * ones.partition_point(|other| other.0 < score) as f64)
        });
        share * swapped as f64
    }
}
