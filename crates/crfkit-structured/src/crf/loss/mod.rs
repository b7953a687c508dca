//! Losses, and finding the labelling that most violates the margin they ask for.

mod count;
mod overlap;
mod ranking;

use crfkit_core::{Monitor, Result, ensure, named_enum};
use serde::{Deserialize, Serialize};

use super::infer::{Engine, Minimum};
use super::layout::Layout;
use super::potentials::Potentials;
use super::{Example, UNLABELLED};
use crate::numeric::Vector;

named_enum! {
    /// What a wrong labelling costs. Each ignores unlabelled nodes, and is on the scale of a number of nodes.
    pub enum Loss as "loss" {
        /// The number of wrong nodes.
        #[default]
        Hamming = "hamming",
        /// The sum of the squared differences of the labels.
        Squared = "squared",
        /// The error in the number of nodes whose label is not 0.
        LabelCount = "label-count",
        /// `1 − F1` of label 1, times the number of nodes.
        F1 = "f1",
        /// `1 −` the intersection over union of label 1, times the number of nodes.
        Overlap = "overlap",
        /// The share of pairs of a true 1 and a true 0 that are ranked wrongly, times the number of nodes.
        Auc = "auc",
    }
}

impl Loss {
    /// Whether it is a sum over the nodes.
    pub fn is_per_node(self) -> bool {
        matches!(self, Self::Hamming | Self::Squared)
    }
}

/// A loss with its options.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct LossSettings {
    /// The loss.
    pub kind: Loss,
    /// Whether to divide it by the number of labelled nodes, or by their total weight.
    pub normalize: bool,
    /// How much a node with each true label counts, in a loss that is a sum over nodes. Empty if all count 1.
    pub class_weights: Vec<f64>,
    /// The label-count loss is the number of nodes times a convex function of the error in the share of nodes
    /// that are counted. These are points of that function, from left to right, and `(0, 0)` is one.
    pub count_points: Vec<[f64; 2]>,
    /// Whether the label-count loss takes one cut, with an auxiliary node at each kink, in place of one solve for
    /// each linear piece.
    pub auxiliary: bool,
}

impl Default for LossSettings {
    fn default() -> Self {
        Self {
            kind: Loss::default(),
            normalize: false,
            class_weights: Vec::new(),
            count_points: vec![[-1.0, 1.0], [0.0, 0.0], [1.0, 1.0]],
            auxiliary: false,
        }
    }
}

/// Refuses a loss that does not fit the model.
pub(crate) fn check_settings(layout: &Layout) -> Result<()> {
    let (LossSettings { kind, class_weights, .. }, labels) = (&layout.model.loss, layout.model.labels);
    if !class_weights.is_empty() {
        ensure!(kind.is_per_node(), "the loss {kind} takes no class weights");
        ensure!(
            class_weights.len() == labels,
            "there are {} class weights for {labels} labels",
            class_weights.len()
        );
    }
    for (label, weight) in class_weights.iter().enumerate() {
        ensure!(
            (0.0..=1e30).contains(weight),
            "label {label} has weight {weight}; it must be from 0 to 1e30"
        );
    }
    match kind {
        Loss::LabelCount => count::check(layout),
        Loss::F1 | Loss::Overlap | Loss::Auc => {
            ensure!(labels == 2, "the loss {kind} needs 2 labels, not {labels}");
            ensure!(*kind != Loss::Auc || layout.states == 2, "the loss auc takes no hidden states");
            Ok(())
        }
        Loss::Hamming | Loss::Squared => Ok(()),
    }
}

/// The loss of one example.
#[derive(Clone, Copy)]
pub(crate) struct Target<'a> {
    layout: &'a Layout,
    example: &'a Example,
    /// The factor on the loss.
    unit: f64,
    /// The weight of all nodes.
    total: f64,
}

/// The worst labelling found so far.
pub(crate) struct Worst<'a> {
    target: Target<'a>,
    potentials: Potentials<'a>,
    /// The truth's energy.
    base: f64,
    /// Empty for the truth.
    pub states: Vec<u32>,
    pub loss: f64,
    pub violation: f64,
    /// What the solvers' bounds allow.
    pub upper_bound: f64,
}

impl Worst<'_> {
    /// Takes a labelling whose slack bounds the violations of those that it was chosen from.
    pub fn offer(&mut self, Minimum { states, slack }: Minimum) {
        let loss = self.target.evaluate(&states);
        let violation = loss + (self.base - self.potentials.energy(&states));
        self.upper_bound = self.upper_bound.max(violation + slack);
        if violation > self.violation {
            (self.states, self.loss, self.violation) = (states, loss, violation);
        }
    }
}

impl<'a> Target<'a> {
    pub fn new(layout: &'a Layout, example: &'a Example) -> Self {
        let mut target = Self { layout, example, unit: 1.0, total: 0.0 };
        target.total = target.nodes().map(|(_, _, weight)| weight).sum();
        if layout.model.loss.normalize && target.total > 0.0 {
            target.unit = target.total.recip();
        }
        target
    }

    fn kind(&self) -> Loss {
        self.layout.model.loss.kind
    }

    /// Refuses an example on which the loss cannot be augmented.
    pub fn check(&self) -> Result<()> {
        let kind = self.kind();
        ensure!(
            self.example.node_weights.is_empty() || kind.is_per_node() || kind == Loss::LabelCount,
            "the loss {kind} takes no node weights"
        );
        if kind == Loss::Auc {
            ensure!(
                self.example.input.graph.edges.is_empty(),
                "the loss auc ranks single nodes, so it takes no edges"
            );
            let has = |wanted| self.nodes().any(|(_, label, _)| label == wanted);
            ensure!(has(0) && has(1), "the loss auc needs nodes of both labels");
        }
        Ok(())
    }

    /// Each labelled node, with its label and its weight.
    #[inline(always)]
    fn nodes(&self) -> impl Iterator<Item = (usize, u32, f64)> + use<'a> {
        let (nodes, classes) = (&self.example.node_weights, &self.layout.model.loss.class_weights);
        let labelled = self.example.truth.iter().enumerate().filter(|&(_, &label)| label != UNLABELLED);
        labelled.map(|(node, &label)| {
            (node, label, nodes.get(node).unwrap_or(&1.0) * classes.get(label as usize).unwrap_or(&1.0))
        })
    }

    /// One node's loss, before its weight.
    #[inline(always)]
    fn at_node(&self, truth: u32, state: u32) -> f64 {
        let difference = f64::from(truth.abs_diff(self.layout.label(state)));
        if self.kind() == Loss::Squared { difference * difference } else { f64::from(difference != 0.0) }
    }

    /// The loss of a labelling. For AUC, which is not one of labellings, it is the Hamming loss.
    pub fn evaluate(&self, states: &[u32]) -> f64 {
        self.unit
            * match self.kind() {
                Loss::LabelCount => self.count_loss(states),
                Loss::F1 | Loss::Overlap => self.total * self.overlap_loss(self.hits(states)),
                _ => {
                    self.nodes().map(|(node, truth, weight)| weight * self.at_node(truth, states[node])).sum()
                }
            }
    }

    /// The most that one node adds to a loss that is a sum over nodes.
    pub fn largest_step(&self) -> f64 {
        let step = self.at_node(0, self.layout.states as u32 - 1).max(1.0);
        self.unit * step * self.nodes().map(|(_, _, weight)| weight).fold(0.0, f64::max)
    }

    /// The nodes' costs less `factor` times a loss that is a sum over nodes.
    pub fn augment(&self, potentials: Potentials<'_>, factor: f64, unary: &mut Vector) -> Result<()> {
        unary.assign(potentials.unary)?;
        let is_plain = self.kind() == Loss::Hamming && self.layout.model.states == 1;
        for (node, truth, weight) in self.nodes() {
            let (costs, amount) =
                (&mut unary[node * self.layout.stride..][..self.layout.stride], factor * self.unit * weight);
            if is_plain {
                let own = costs[truth as usize];
                costs.iter_mut().for_each(|cost| *cost -= amount);
                costs[truth as usize] = own;
            } else {
                (0..).zip(costs).for_each(|(state, cost)| *cost -= amount * self.at_node(truth, state));
            }
        }
        Ok(())
    }

    /// The nodes' costs less a reward for each state whose label is not 0, given the node's truth and weight.
    fn reward(
        &self,
        potentials: Potentials<'_>,
        unary: &mut Vector,
        amount: impl Fn(u32, f64) -> f64,
    ) -> Result<()> {
        unary.assign(potentials.unary)?;
        for (node, truth, weight) in self.nodes() {
            let costs = &mut unary[node * self.layout.stride..][self.layout.model.states..self.layout.states];
            costs.iter_mut().for_each(|cost| *cost -= amount(truth, weight));
        }
        Ok(())
    }

    /// The start of a search, in which only the truth, of energy `base`, is known.
    pub fn worst(self, potentials: Potentials<'a>, base: f64) -> Worst<'a> {
        Worst {
            target: self,
            potentials,
            base,
            states: Vec::new(),
            loss: 0.0,
            violation: 0.0,
            upper_bound: 0.0,
        }
    }
}

impl Worst<'_> {
    /// Loss-augmented inference, for any loss of labellings. `unary` is scratch space.
    pub fn search(&mut self, engine: &mut Engine, unary: &mut Vector, monitor: &dyn Monitor) -> Result<()> {
        match self.target.kind() {
            Loss::LabelCount => self.search_counts(engine, unary, monitor),
            Loss::F1 | Loss::Overlap => self.search_overlaps(engine, unary, monitor),
            _ => {
                self.target.augment(self.potentials, 1.0, unary)?;
                engine.minimize(self.potentials.with(unary), monitor).map(|minimum| self.offer(minimum))
            }
        }
    }
}
