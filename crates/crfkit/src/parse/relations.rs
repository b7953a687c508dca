//! Naming the relation of each arc of a finished tree, with features hashed as those of the arcs are.

use super::arcs::{Words, features};
use crate::Monitor;
use crate::keys::join;
use crate::structured::{Entries, Result, StructuredModel};

const BITS: u32 = 21;

/// An input is where each of its features' weights start, and an output is a relation.
pub(super) struct Relations(pub usize);

/// The input for each word of a tree.
pub(super) fn inputs(words: &Words, tree: &[u32]) -> Vec<Vec<u32>> {
    let input = |dependent: usize| {
        let (head, mut keys) = (tree[dependent - 1] as usize, Vec::new());
        features(words, dependent, head, |key| keys.push(key));
        let tags = join(words.around(head)[1].tag, words.around(dependent)[1].tag);
        for (child, _) in (1..).zip(tree).filter(|&(_, &head)| head as usize == dependent) {
            keys.extend([words.around(child)[1].tag, words.around(child)[1].form].map(|key| join(tags, key)));
        }
        keys.into_iter().map(|key| (join(key, u64::from(head < dependent)) >> (64 - BITS)) as u32).collect()
    };
    (1..=words.len()).map(input).collect()
}

impl Relations {
    fn best(&self, starts: &[u32], weights: &[f64], truth: Option<usize>) -> usize {
        let mut scores = vec![0.0; self.0];
        truth.into_iter().for_each(|truth| scores[truth] = -1.0);
        for &start in starts {
            scores.iter_mut().zip(&weights[start as usize..]).for_each(|(score, weight)| *score += weight);
        }
        (0..self.0).rev().max_by(|&a, &b| scores[a].total_cmp(&scores[b])).unwrap_or(0)
    }
}

impl StructuredModel for Relations {
    type Input = Vec<u32>;
    type Output = usize;

    fn num_weights(&self) -> usize {
        (1 << BITS) + self.0
    }

    fn is_exact(&self) -> bool {
        true
    }

    fn joint_feature(&self, starts: &Vec<u32>, relation: &usize) -> Result<Entries> {
        Ok(starts.iter().map(|&start| (start as usize + relation, 1.0)).collect())
    }

    fn loss(&self, truth: &usize, relation: &usize) -> Result<f64> {
        Ok(f64::from(truth != relation))
    }

    fn predict(&self, starts: &Vec<u32>, weights: &[f64], _: &dyn Monitor) -> Result<usize> {
        Ok(self.best(starts, weights, None))
    }

    fn most_violated(
        &self,
        starts: &Vec<u32>,
        truth: &usize,
        weights: &[f64],
        _: &dyn Monitor,
    ) -> Result<usize> {
        Ok(self.best(starts, weights, Some(*truth)))
    }
}
