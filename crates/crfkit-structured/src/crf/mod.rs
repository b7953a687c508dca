//! Pairwise discrete CRFs that are linear in their weights.

mod curvature;
mod data;
mod features;
mod fit;
mod forest;
mod graph;
mod infer;
mod input;
mod layout;
mod loss;
mod model;
mod oracle;
mod potentials;
mod predict;
mod statistics;
mod support;
mod surrogate;
#[cfg(test)]
mod tests;
mod warm;

use std::hash::{Hash, Hasher};
use std::sync::Arc;

use crfkit_core::{Monitor, Result, ensure};
use data::Data;
pub use features::Features;
use fit::Job;
pub use graph::Graph;
pub use input::{EdgeFeatures, Example, Input, UNLABELLED};
use layout::Layout;
pub use loss::{Loss, LossSettings};
pub use model::{Coupling, Model, Predictor, Unary, Unlabelled};
use ndarray::{Array1, Array2};
pub use support::Pattern;

use crate::margin::{self, Duals};
use crate::numeric::Vector;
use crate::report::Fit;
use crate::{Learner, Report, Training};

/// A trained discrete CRF.
#[derive(Clone, Debug)]
pub struct Crf {
    layout: Layout,
    weights: Vector,
    edge_scales: Vec<f64>,
    training: Training,
    report: Report,
    /// BCFW's dual variables, with a hash of the problem that they belong to.
    duals: Option<Arc<(u64, Duals)>>,
}

/// The numbers of a [`Crf`]. All are scores, so a labelling's energy is minus their sum.
#[derive(Clone, Debug, PartialEq)]
pub struct Weights {
    /// A row for each node feature, then for any intercept, first row and last row. The columns are as the
    /// model's [`Unary`] says.
    pub nodes: Array2<f64>,
    /// With [`Model::seen_nodes`], which entries of that matrix exist. `nodes` is then one column of them.
    pub pattern: Option<Pattern>,
    /// A row for each edge feature, with the columns of the model's [`Coupling`]: a table in row-major order, its
    /// lower triangle, the distances, or the one Potts weight, which is a cost.
    pub edges: Array2<f64>,
    /// The factor on each row of `edges` in prediction. It is 1 unless the learner was spanning trees.
    pub edge_scales: Array1<f64>,
}

/// Checks everything, and finds the layout that fits the examples.
fn prepare(examples: &[Example], model: &Model, training: &Training, start: Option<&Crf>) -> Result<Layout> {
    training.check()?;
    let telling = examples
        .iter()
        .rev()
        .max_by_key(|example| (example.input.graph.edges.len().min(1), example.truth.len().min(1)));
    ensure!(telling.is_some(), "there are no examples to learn from");
    let mut layout = Layout::of(model, &telling.unwrap_or(&examples[0]).input)?;
    data::check(&layout, examples)?;
    start.map_or(Ok(()), |start| start.check_growth(&layout))?;
    if model.seen_nodes {
        let known =
            start.into_iter().flat_map(|start| start.node_weights().map(|(row, column, _)| (row, column)));
        layout.restrict(Pattern::seen(examples, [layout.node_features, model.states], known)?)?;
    }
    if model.seen_edges && layout.edge_features > 0 {
        layout.mask_edges(examples, start.into_iter().flat_map(Crf::used_pairs));
    }
    Ok(layout)
}

impl Crf {
    /// Trains on the current rayon pool. The result does not depend on the pool's size.
    pub fn fit(
        examples: &[Example],
        model: &Model,
        training: &Training,
        monitor: &dyn Monitor,
    ) -> Result<Self> {
        Self::train(examples, model, training, None, monitor)
    }

    /// Trains from these weights. BCFW also goes on from any dual variables that it has
    /// [kept](Training::keep_duals), if the examples and the model are the same. A model without an intercept,
    /// ends or hidden states, and with full tables, may gain features and labels after its old ones.
    pub fn refit(
        &self,
        examples: &[Example],
        model: &Model,
        training: &Training,
        monitor: &dyn Monitor,
    ) -> Result<Self> {
        Self::train(examples, model, training, Some(self), monitor)
    }

    fn train(
        examples: &[Example],
        model: &Model,
        training: &Training,
        start: Option<&Self>,
        monitor: &dyn Monitor,
    ) -> Result<Self> {
        let layout = prepare(examples, model, training, start)?;
        let mut data = Data::new(&layout, examples.iter().collect(), training)?;
        fit::check(&data, training.learner)?;
        let weights = start.map(|start| start.weights_in(&layout)).transpose()?;
        let kept = start.and_then(|start| start.duals.as_deref());
        let hash = (training.keep_duals || kept.is_some()).then(|| {
            let mut hasher = rustc_hash::FxHasher::default();
            (examples, format!("{model:?}"), training.learner.name()).hash(&mut hasher);
            hasher.finish()
        });
        let duals = kept.filter(|kept| Some(kept.0) == hash).map(|kept| kept.1.clone()).unwrap_or_default();
        let mut job = Job { training, monitor, duals, edge_scales: vec![1.0; layout.edge_features] };
        let fit = job.run(&mut data, weights.as_deref())?;
        let duals = hash.filter(|_| training.keep_duals).map(|hash| Arc::new((hash, job.duals)));
        let mut crf = Self { edge_scales: job.edge_scales, duals, ..Self::of(&layout, training, fit) };
        if model.loss.kind == Loss::Auc {
            crf.place_threshold(examples)?;
        }
        Ok(crf)
    }

    fn of(layout: &Layout, training: &Training, Fit { weights, report }: Fit) -> Self {
        let edge_scales = vec![1.0; layout.edge_features];
        Self { layout: layout.clone(), weights, edge_scales, training: training.clone(), report, duals: None }
    }

    /// A ranking has no threshold, so the intercept is set to predict as many ones as the examples have.
    fn place_threshold(&mut self, examples: &[Example]) -> Result<()> {
        let (layout, mut buffers) = (&self.layout, potentials::Buffers::default());
        let (mut scores, mut zeros) = (Vec::new(), 0);
        for example in
            examples.iter().filter(|_| layout.model.intercept && layout.model.unary != Unary::Shared)
        {
            buffers.fill(layout, &example.input, &self.weights, &[])?;
            let nodes = buffers.view(layout, &example.input).unary.as_chunks().0.iter().zip(&example.truth);
            scores.extend(nodes.filter(|&(_, &label)| label != UNLABELLED).map(|([off, on], _)| off - on));
            zeros += example.truth.iter().filter(|&&label| label == 0).count();
        }
        scores.sort_unstable_by(f64::total_cmp);
        if let Some([below, above]) = scores.get(zeros.saturating_sub(1)..).and_then(<[f64]>::first_chunk) {
            let slots = layout.node_slots().skip(layout.node_features * layout.columns).take(layout.columns);
            let of_ones = slots.skip(usize::from(layout.model.unary == Unary::PerLabel));
            of_ones.for_each(|slot| self.weights[slot] -= below.midpoint(*above));
        }
        Ok(())
    }

    /// The regularisation path of BCFW, from `training.c` up to `last`. Each model is within the tolerance for
    /// every `C` from its own to the next one's.
    pub fn path(
        examples: &[Example],
        model: &Model,
        training: &Training,
        last: f64,
        monitor: &dyn Monitor,
    ) -> Result<Vec<Self>> {
        let layout = prepare(examples, model, training, None)?;
        let data = Data::new(&layout, examples.iter().collect(), training)?;
        ensure!(
            training.learner == Learner::Bcfw,
            "only bcfw has a path, and the learner is {}",
            training.learner
        );
        ensure!(data.is_convex(), "a path needs a convex objective, so it takes no hidden variables");
        fit::check(&data, training.learner)?;
        let finish = |(c, fit)| {
            let mut crf = Self::of(&layout, &Training { c, ..training.clone() }, fit);
            if model.loss.kind == Loss::Auc {
                crf.place_threshold(examples)?;
            }
            Ok(crf)
        };
        margin::path(&oracle::Hinge::new(&data, false), training, last, monitor)?
            .into_iter()
            .map(finish)
            .collect()
    }

    /// Puts together what a file holds.
    pub fn from_parts(model: &Model, weights: &Weights, training: &Training, report: Report) -> Result<Self> {
        let constants = usize::from(model.intercept) + 2 * usize::from(model.ends);
        let rows =
            weights.pattern.as_ref().map_or(weights.nodes.nrows(), |pattern| pattern.starts.len().max(1) - 1);
        let edge_features = weights.edges.nrows();
        let mut layout =
            Layout::new(model, rows.saturating_sub(constants), weights.nodes.ncols().max(1), edge_features)?;
        weights.pattern.clone().map_or(Ok(()), |pattern| layout.restrict(pattern))?;
        let (shapes, wanted) = ([weights.nodes.dim(), weights.edges.dim()], layout.stored_shapes());
        ensure!(
            shapes == wanted
                && weights.edge_scales.len() == edge_features
                && model.seen_nodes == weights.pattern.is_some(),
            "the weights have shapes {shapes:?}, but the model needs {wanted:?}"
        );
        training.check()?;
        let (mut vector, values) = (Vector::zeros(layout.len)?, weights.nodes.iter().chain(&weights.edges));
        for (slot, &value) in layout.node_slots().chain(layout.edge_slots()).zip(values) {
            ensure!(value.abs() <= 1e50, "a weight is {value}; it must be within ±1e50");
            vector[slot] = value;
        }
        Ok(Self {
            edge_scales: weights.edge_scales.to_vec(),
            ..Self::of(&layout, training, Fit { weights: vector, report })
        })
    }

    /// A copy of the weights.
    pub fn weights(&self) -> Weights {
        let [nodes, edges] = self.layout.stored_shapes();
        let matrix = |shape, slots: &mut dyn Iterator<Item = usize>| {
            Array2::from_shape_vec(shape, slots.map(|slot| self.weights[slot]).collect())
                .expect("a slot for each entry")
        };
        Weights {
            nodes: matrix(nodes, &mut self.layout.node_slots()),
            pattern: self.layout.support.as_ref().map(|support| support.pattern.clone()),
            edges: matrix(edges, &mut self.layout.edge_slots()),
            edge_scales: self.edge_scales.clone().into(),
        }
    }

    /// The row, the column and the value of each of the nodes' weights.
    pub fn node_weights(&self) -> impl Iterator<Item = (usize, usize, f64)> {
        self.layout.node_entries().map(|(row, column, slot)| (row, column, self.weights[slot]))
    }

    /// The number of node features that an input must have.
    pub fn num_features(&self) -> usize {
        self.layout.node_features
    }

    /// Its form.
    pub fn model(&self) -> &Model {
        &self.layout.model
    }

    /// Changes how it predicts.
    pub fn set_prediction(&mut self, Model { solver, solver_iterations, predictor, .. }: &Model) {
        let model = &mut self.layout.model;
        (model.solver, model.solver_iterations, model.predictor) = (*solver, *solver_iterations, *predictor);
    }

    /// How it was trained.
    pub fn training(&self) -> &Training {
        &self.training
    }

    /// How training went.
    pub fn report(&self) -> &Report {
        &self.report
    }
}
