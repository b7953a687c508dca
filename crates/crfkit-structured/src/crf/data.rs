//! The examples as the learners see them.

use crfkit_core::{Monitor, Result, ensure};
use rand::RngExt;

use super::infer::Engine;
use super::layout::Layout;
use super::potentials::{Buffers, Potentials};
use super::{Coupling, EdgeFeatures, Example, UNLABELLED, Unlabelled};
use crate::Training;
use crate::numeric::rows::stride;
use crate::numeric::{Bounds, Vector, add_scaled, random};
use crate::problem::{Outline, in_example};

pub(crate) struct Data<'a> {
    pub layout: &'a Layout,
    pub examples: Vec<&'a Example>,
    pub outline: Outline,
    /// The true state of every node. A hidden one is a guess, and an ignored one is 0.
    pub truths: Vec<Vec<u32>>,
    /// Whether unlabelled nodes are left out.
    pub ignores: bool,
}

/// Refuses examples that do not fit the model.
pub(crate) fn check(layout: &Layout, examples: &[Example]) -> Result<()> {
    let check = |example: &Example| {
        for (node, &label) in example.truth.iter().enumerate() {
            let labels = layout.model.labels;
            ensure!(
                (label as usize) < labels || label == UNLABELLED,
                "node {node} has label {label}, but there are {labels}, numbered from 0"
            );
        }
        layout.check(&example.input)
    };
    examples.iter().enumerate().try_for_each(|(index, example)| in_example(index, check(example)))?;
    let has_label = examples.iter().flat_map(|example| &example.truth).any(|&label| label != UNLABELLED);
    ensure!(has_label, "no node of any example has a label, so there is nothing to learn from");
    ensure!(examples.iter().any(|example| example.weight > 0.0), "the weight of every example is zero");
    Ok(())
}

impl<'a> Data<'a> {
    pub fn new(layout: &'a Layout, examples: Vec<&'a Example>, training: &Training) -> Result<Self> {
        let ([low, high], is_submodular) = (training.limits(), layout.model.coupling == Coupling::Submodular);
        ensure!(
            !is_submodular || high >= 0.0,
            "a submodular model needs weights of 0 or more, not at most {high}"
        );
        let edge_limits = [if is_submodular { low.max(0.0) } else { low }, high];
        let nodes = layout.node_slots().map(|slot| (slot, [low, high]));
        let bounds =
            Bounds::new(layout.len, nodes.chain(layout.edge_slots().map(|slot| (slot, edge_limits))));
        let work = |example: &&Example| {
            let input = &example.input;
            let edge_features =
                if let EdgeFeatures::Given(features) = &input.edges { features.num_stored() } else { 0 };
            let table = layout.states * layout.stride;
            let effort = if input.graph.forest().is_some() { 2 } else { 16 };
            input.nodes.num_stored() * stride(layout.columns).max(4)
                + edge_features * layout.edge_stride
                + input.graph.edges.len() * effort * (table + 32)
                + input.graph.nodes * 8 * layout.stride
        };
        let outline = Outline::new(examples.len(), layout.len, bounds, examples.iter().map(work).sum())?;
        let first_state =
            |&label: &u32| if label == UNLABELLED { 0 } else { label * layout.model.states as u32 };
        let truths = examples.iter().map(|example| example.truth.iter().map(first_state).collect()).collect();
        Ok(Self { layout, examples, outline, truths, ignores: layout.model.unlabelled == Unlabelled::Ignore })
    }

    /// Whether the true state of any node is not known.
    pub fn has_hidden(&self, example: usize) -> bool {
        self.layout.model.states > 1 || !self.ignores && self.examples[example].truth.contains(&UNLABELLED)
    }

    pub fn is_convex(&self) -> bool {
        !(0..self.examples.len()).any(|example| self.has_hidden(example))
    }

    pub fn load<'b>(
        &'b self,
        example: usize,
        weights: &[f64],
        buffers: &'b mut Buffers,
    ) -> Result<Potentials<'b>> {
        let Example { input, truth, .. } = self.examples[example];
        buffers.fill(self.layout, input, weights, if self.ignores { truth } else { &[] })?;
        Ok(buffers.view(self.layout, input))
    }

    /// The nodes' costs, with the states that contradict the truth forbidden.
    pub fn restrict(&self, example: usize, potentials: Potentials<'_>, unary: &mut Vector) -> Result<()> {
        unary.assign(potentials.unary)?;
        let nodes = unary.chunks_exact_mut(self.layout.stride).zip(&self.examples[example].truth);
        for (costs, &truth) in nodes.filter(|&(_, &truth)| truth != UNLABELLED) {
            let others = (0..).zip(costs).filter(|&(state, _)| self.layout.label(state) != truth);
            others.for_each(|(_, cost)| *cost = f64::INFINITY);
        }
        Ok(())
    }

    /// Gives the hidden nodes their best states under these weights, and says whether any changed.
    pub fn impute(&mut self, weights: &[f64], monitor: &dyn Monitor) -> Result<bool> {
        let truths = self.outline.map(|examples| {
            let (mut buffers, mut engine, mut unary) = <(Buffers, Engine, Vector)>::default();
            let impute = |example: usize| {
                monitor.check()?;
                let (potentials, old) = (self.load(example, weights, &mut buffers)?, &self.truths[example]);
                self.restrict(example, potentials, &mut unary)?;
                let new = in_example(example, engine.minimize(potentials.with(&unary), monitor))?.states;
                Ok(if potentials.energy(&new) < potentials.energy(old) { new } else { old.clone() })
            };
            examples.map(impute).collect::<Result<Vec<_>>>()
        })?;
        let old = std::mem::replace(&mut self.truths, truths.into_iter().flatten().collect());
        Ok(old != self.truths)
    }

    /// Splits the nodes of each label among its states, by random directions through their mean features. Equal
    /// weights would never tell the states apart.
    pub fn guess_states(&mut self, seed: u64) -> Result<()> {
        let (layout, mut random, mut buffers) = (self.layout, random(seed, 0), Buffers::default());
        let (mut weights, moments) = (Vector::zeros(layout.len)?, self.moments());
        layout
            .node_slots()
            .for_each(|slot| weights[slot] = (random.random::<f64>() - 0.5) / moments[slot][0].sqrt());
        let group = |label: u32| (label as usize).min(layout.model.labels);
        let mut means = vec![(0.0, vec![0.0; layout.states]); layout.model.labels + 1];
        for example in &self.examples {
            buffers.fill(layout, &example.input, &weights, &[])?;
            for (node, &label) in example.truth.iter().enumerate() {
                means[group(label)].0 += 1.0;
                add_scaled(&mut means[group(label)].1, 1.0, buffers.view(layout, &example.input).node(node));
            }
        }
        for (example, truth) in self.examples.iter().zip(&mut self.truths) {
            buffers.fill(layout, &example.input, &weights, &[])?;
            let nodes =
                example.truth.iter().enumerate().filter(|&(_, &label)| label != UNLABELLED || !self.ignores);
            for (node, &label) in nodes {
                let (costs, (count, sums)) =
                    (buffers.view(layout, &example.input).node(node), &means[group(label)]);
                let mut score =
                    |state: usize| match label == UNLABELLED || layout.label(state as u32) == label {
                        true => sums[state] / count - costs[state] + 1e-6 * random.random::<f64>(),
                        false => f64::NEG_INFINITY,
                    };
                truth[node] = crate::numeric::argmax((0..layout.states).map(&mut score)) as u32;
            }
        }
        Ok(())
    }
}
