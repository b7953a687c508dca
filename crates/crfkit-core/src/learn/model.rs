//! Inputs, examples and the learned weights that turn an input into an energy.

use ndarray::{Array2, Axis};

use super::design::row_dot;
use crate::energy::{Grid, MAX_MAGNITUDE, Terms};
use crate::{
    Error, Inference, LaplacianEnergy, Monitor, Result, Smoothness, SparseMatrix, ensure, vectorized,
};

/// What a model sees of one image or graph.
#[derive(Clone, Debug)]
pub struct Input {
    features: Array2<f32>,
    smoothness: Vec<Smoothness>,
}

impl Input {
    /// `features` has a row per node. Each smoothness term gets its own weight `β_b`; they must all be grids
    /// of one shape, graphs with the same edges, or filters.
    pub fn new(features: Array2<f32>, smoothness: Vec<Smoothness>) -> Result<Self> {
        ensure!(!smoothness.is_empty(), "an input needs at least one smoothness term");
        let (first, (nodes, width)) = (&smoothness[0], features.dim());
        ensure!(
            nodes == first.num_nodes(),
            "there are features for {nodes} nodes, but {} nodes",
            first.num_nodes()
        );
        ensure!(width > 0, "there must be at least one feature per node");
        for (index, term) in smoothness.iter().enumerate().skip(1) {
            let alike = match (&first.terms, &term.terms) {
                (Terms::Graph { edges, .. }, Terms::Graph { edges: others, .. }) => edges == others,
                (a, b) => std::mem::discriminant(a) == std::mem::discriminant(b),
            };
            ensure!(
                alike && term.shape() == first.shape(),
                "smoothness term {index} is not over the nodes and edges of term 0"
            );
        }
        if !features.fold(true, |finite, value| finite & value.is_finite()) {
            for ((node, feature), value) in features.indexed_iter() {
                ensure!(
                    value.is_finite(),
                    "feature {feature} of node {node} is {value}; features must be finite in single precision"
                );
            }
        }
        let features =
            if features.is_standard_layout() { features } else { features.as_standard_layout().into_owned() };
        Ok(Self { features, smoothness })
    }

    /// The shape of a labelling.
    pub fn shape(&self) -> &[usize] {
        self.smoothness[0].shape()
    }

    /// The number of features per node.
    pub fn num_features(&self) -> usize {
        self.features.ncols()
    }

    pub(super) fn features(&self) -> &[f32] {
        self.features.as_slice().expect("`new` gives the features the standard layout")
    }

    pub(super) fn terms(&self) -> &[Smoothness] {
        &self.smoothness
    }

    /// `Σ_b β_b ‖Q_b y‖₁` as one term.
    pub(super) fn combined(&self, scales: &[f64]) -> Smoothness {
        combine(&self.smoothness, scales)
    }
}

fn combine(terms: &[Smoothness], scales: &[f64]) -> Smoothness {
    let mut sum = terms[0].clone();
    match &mut sum.terms {
        Terms::Grid(Grid { weights: total, .. }) | Terms::Graph { weights: total, .. } => {
            total.fill(0.0);
            for (term, &scale) in terms.iter().zip(scales).filter(|(_, scale)| **scale > 0.0) {
                if let Terms::Grid(Grid { weights, .. }) | Terms::Graph { weights, .. } = &term.terms {
                    total.iter_mut().zip(weights).for_each(|(total, weight)| *total += scale * weight);
                }
            }
        }
        Terms::Filters(stack) => {
            *stack = SparseMatrix::empty(stack.num_columns());
            for (term, &scale) in terms.iter().zip(scales) {
                if let Terms::Filters(filters) = &term.terms {
                    for row in 0..filters.num_rows() {
                        stack.push_row(filters.row(row).map(|(node, value)| (node, scale * value)));
                    }
                }
            }
        }
    }
    sum
}

/// An input with its true labels.
#[derive(Clone, Debug)]
pub struct Example {
    input: Input,
    truth: Vec<f64>,
}

impl Example {
    /// `truth` is in row-major order. Nodes where it is NaN or infinite are holes, which training skips.
    pub fn new(input: Input, mut truth: Vec<f64>) -> Result<Self> {
        let nodes = input.features.nrows();
        ensure!(truth.len() == nodes, "there are {} true labels for {nodes} nodes", truth.len());
        for (node, label) in truth.iter_mut().enumerate() {
            if label.is_finite() {
                ensure!(
                    label.abs() <= 1e30,
                    "the true label of node {node} is {label:e}; it must be within ±1e30"
                );
            } else {
                *label = f64::NAN;
            }
        }
        Ok(Self { input, truth })
    }

    /// The features and smoothness terms.
    pub fn input(&self) -> &Input {
        &self.input
    }

    /// The true labels, NaN at holes.
    pub fn truth(&self) -> &[f64] {
        &self.truth
    }

    /// Multiplies every smoothness term by `factor`, so that `β = 1` smooths that much more.
    pub fn scale_smoothness(&mut self, factor: f64) -> Result<()> {
        ensure!((0.0..=1e30).contains(&factor), "the smoothing is {factor}; it must be from 0 to 1e30");
        self.input
            .smoothness
            .iter_mut()
            .for_each(|term| *term = combine(std::slice::from_ref(term), &[factor]));
        Ok(())
    }

    /// A smoothness term of this example without the edges that touch a hole.
    pub(super) fn masked(&self, term: &Smoothness) -> Smoothness {
        term.restricted(|node| !self.truth[node].is_nan())
    }

    /// `‖Q_b y‖₁` for each term, away from the holes.
    pub(super) fn roughness(&self, labels: &[f64]) -> Vec<f64> {
        let labels: Vec<f64> = labels.iter().map(|&label| if label.is_nan() { 0.0 } else { label }).collect();
        self.input.terms().iter().map(|term| self.masked(term).evaluate(&labels)).collect()
    }

    /// The model's energy with every hole cut off from its neighbours.
    pub(super) fn masked_energy(&self, model: &Model) -> Result<LaplacianEnergy> {
        LaplacianEnergy::new(
            model.unaries(&self.input)?,
            None,
            self.masked(&self.input.combined(&model.edge_scales)),
        )
    }
}

/// The weights of a Laplacian CRF.
#[derive(Clone, Debug, PartialEq)]
pub struct Model {
    /// `θ`: one row, or one per index of the inputs' first axis; a column per feature.
    pub coefficients: Array2<f64>,
    /// `β`: one weight, zero or more, per smoothness term.
    pub edge_scales: Vec<f64>,
}

impl Model {
    /// Refuses weights that could not have been learned.
    pub fn check(&self) -> Result<()> {
        ensure!(!self.coefficients.is_empty(), "the model has no coefficients");
        ensure!(
            self.coefficients.iter().all(|value| value.is_finite()),
            "a coefficient of the model is not finite"
        );
        let in_range = |scale: &f64| (0.0..=MAX_MAGNITUDE).contains(scale);
        ensure!(
            self.edge_scales.iter().all(in_range),
            "an edge scale of the model is negative or not finite"
        );
        Ok(())
    }

    /// `Xθ`, the prediction before inference.
    pub fn unaries(&self, input: &Input) -> Result<Vec<f64>> {
        let (rows, width) = self.coefficients.dim();
        ensure!(
            input.num_features() == width,
            "the input has {} features, but the model has {width}",
            input.num_features()
        );
        if rows != 1 && input.shape().first() != Some(&rows) {
            return Err(Error::Invalid(format!(
                "the model has weights for each of {rows} rows, but the input has shape {:?}",
                input.shape()
            )));
        }
        let mut unaries = Vec::with_capacity(input.features.nrows());
        let per_row = (input.features().len() / rows.max(1)).max(1);
        for (features, weights) in input.features().chunks(per_row).zip(self.coefficients.axis_iter(Axis(0)))
        {
            let weights = weights.to_vec();
            vectorized(
                #[inline(always)]
                || {
                    for node in features.chunks_exact(width) {
                        unaries.push(row_dot(node, &weights));
                    }
                },
            );
        }
        Ok(unaries)
    }

    /// The energy whose minimiser is the prediction.
    pub fn energy(&self, input: &Input) -> Result<LaplacianEnergy> {
        self.check()?;
        let (terms, scales) = (input.terms().len(), self.edge_scales.len());
        ensure!(terms == scales, "the input has {terms} smoothness terms, but the model has {scales}");
        LaplacianEnergy::new(self.unaries(input)?, None, input.combined(&self.edge_scales))
    }

    /// The minimiser of [`Model::energy`]. A cancelled solve is an error.
    pub fn predict(&self, input: &Input, inference: Inference, monitor: &dyn Monitor) -> Result<Vec<f64>> {
        let labels = inference.minimize(&self.energy(input)?, monitor)?.labels;
        monitor.check().map(|()| labels)
    }
}
