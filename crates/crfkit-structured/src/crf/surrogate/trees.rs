//! The log-loss on random spanning trees (Pletscher, Ong and Buhmann, "Spanning Tree Approximations for
//! Conditional Random Fields", 2009): `−ln` of the mean over an example's trees of the truth's probability.

use crfkit_core::minima::{soft_least, to_probabilities};
use crfkit_core::{Monitor, Result};

use super::{Case, Surrogate};
use crate::Training;
use crate::crf::EdgeFeatures;
use crate::crf::data::Data;
use crate::crf::forest::Forest;
use crate::numeric::random;

pub(crate) struct Trees(Vec<Vec<Forest>>);

impl Trees {
    pub fn draw(data: &Data<'_>, training: &Training, monitor: &dyn Monitor) -> Result<Self> {
        let draw = |example: usize| {
            let (graph, mut random) =
                (&data.examples[example].input.graph, random(training.seed, example + 2));
            (0..training.forests).map(|_| Forest::uniform(graph, &mut random, monitor)).collect()
        };
        let parts = data.outline.map(|examples| examples.map(draw).collect::<Result<Vec<_>>>())?;
        Ok(Self(parts.into_iter().flatten().collect()))
    }

    /// For each edge feature, the share of its mass that lies in the trees. Weights that were learned on trees
    /// smooth too much on the whole graph, unless they are multiplied by this.
    pub fn shares(&self, data: &Data<'_>) -> Vec<f64> {
        let (mut masses, mut kinds) = (vec![[0.0; 2]; data.layout.edge_features], Vec::new());
        for (example, trees) in data.examples.iter().zip(&self.0) {
            let mut counts = vec![0.0; example.input.graph.edges.len()];
            trees.iter().flat_map(Forest::edges).for_each(|edge| counts[edge] += 1.0);
            let mut add = |edge: usize, feature: usize, value: f64| {
                masses[feature][0] += value.abs() * counts[edge];
                masses[feature][1] += value.abs() * trees.len() as f64;
            };
            if let EdgeFeatures::Given(features) = &example.input.edges {
                features.for_each(add);
            } else {
                example.input.kinds(&mut kinds);
                kinds.iter().enumerate().for_each(|(edge, &kind)| add(edge, kind as usize, 1.0));
            }
        }
        masses.into_iter().map(|[inside, all]| if all > 0.0 { inside / all } else { 1.0 }).collect()
    }
}

impl Case<'_> {
    /// `−ln p(y*)` on one tree. It adds `share` times the gradient, if that is wanted and not zero.
    fn tree_loss(&mut self, tree: &Forest, share: f64) -> Result<f64> {
        let potentials = self.potentials;
        let loss = potentials.energy_on(self.truth, tree.edges())
            - self.engine.passer.soft_minimum(tree, potentials, 1.0)?;
        if let Some(statistics) = self.statistics.as_deref_mut().filter(|_| share > 0.0) {
            statistics.add_labelling_on(potentials, self.truth, tree.edges(), -share);
            self.engine.passer.add_marginals(tree, potentials, share, statistics)?;
        }
        Ok(loss)
    }
}

impl Surrogate for Trees {
    fn evaluate(&self, case: &mut Case<'_>) -> Result<f64> {
        let trees = &self.0[case.example];
        if let [tree] = &trees[..] {
            return case.tree_loss(tree, 1.0);
        }
        let mut losses = trees.iter().map(|tree| case.tree_loss(tree, 0.0)).collect::<Result<Vec<_>>>()?;
        if case.statistics.is_some() {
            let mut shares = losses.clone();
            to_probabilities(&mut shares, 1.0);
            trees.iter().zip(shares).try_for_each(|(tree, share)| case.tree_loss(tree, share).map(drop))?;
        }
        Ok(soft_least(&mut losses, 1.0) + (trees.len() as f64).ln())
    }
}
