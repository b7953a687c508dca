//! Losses that look at one node at a time, given its neighbours: pseudo-likelihood (Besag, 1975), and contrastive
//! divergence (Hinton, 2002). The latter has no objective, so its progress is measured by the former's.

use crfkit_core::Result;
use crfkit_core::minima::exponentiate;
use rand::RngExt;

use super::{Case, Surrogate};

/// The Gibbs sweeps of contrastive divergence.
const SWEEPS: usize = 5;

/// Batch learners get the pseudo-likelihood from it, and stochastic ones contrastive divergence.
pub(crate) struct Local;

impl Surrogate for Local {
    fn evaluate(&self, case: &mut Case<'_>) -> Result<f64> {
        let (potentials, mut shares, mut loss) = (case.potentials, Vec::new(), 0.0);
        for (node, &truth) in case.truth.iter().enumerate() {
            potentials.conditional(node, case.truth, &mut shares);
            let own = shares[truth as usize];
            let (least, sum) = exponentiate(&mut shares, 1.0);
            loss += own - least + sum.ln();
            let Some(statistics) = case.statistics.as_deref_mut() else { continue };
            for (state, share) in shares.iter().enumerate() {
                let amount = share / sum - f64::from(state == truth as usize);
                statistics.nodes[node * potentials.layout.stride + state] += amount;
                for link in potentials.links(node) {
                    statistics.add_link(
                        potentials,
                        link,
                        state,
                        case.truth[link.parent as usize] as usize,
                        amount,
                    );
                }
            }
        }
        Ok(loss)
    }

    fn visit(&self, case: &mut Case<'_>) -> Result<()> {
        let (mut sample, mut shares) = (case.truth.to_vec(), Vec::new());
        for node in (0..SWEEPS).flat_map(|_| 0..case.truth.len()) {
            case.potentials.conditional(node, &sample, &mut shares);
            let mut rest = exponentiate(&mut shares, 1.0).1 * case.random.random::<f64>();
            let exhausts = |share: &f64| {
                rest -= share;
                rest < 0.0
            };
            sample[node] = shares.iter().position(exhausts).map_or(sample[node], |state| state as u32);
        }
        if let Some(statistics) = &mut case.statistics {
            statistics.add_difference(case.potentials, &sample, case.truth, 1.0);
        }
        Ok(())
    }
}
