//! The energy of a Laplacian CRF.

use std::sync::Arc;

use super::{MAX_MAGNITUDE, Smoothness};
use crate::{Error, Result, ensure, parallel};

/// `E(y) = Σ a_i |y_i − q_i| + ‖Q y‖₁`, with target `q`, confidence `a` and real labels `y`.
#[derive(Clone, Debug)]
pub struct LaplacianEnergy {
    /// Zero wherever the confidence is.
    target: Vec<f64>,
    confidence: Vec<f64>,
    smoothness: Arc<Smoothness>,
}

impl LaplacianEnergy {
    /// Checks and joins the terms. Arrays are in row-major order, and the confidence is 1 unless given.
    /// A node whose target is NaN or whose confidence is 0 has no data, and follows its neighbours.
    pub fn new(
        mut target: Vec<f64>,
        confidence: Option<Vec<f64>>,
        smoothness: impl Into<Arc<Smoothness>>,
    ) -> Result<Self> {
        let smoothness: Arc<Smoothness> = smoothness.into();
        let nodes = smoothness.num_nodes();
        let mut confidence = confidence.unwrap_or_else(|| vec![1.0; nodes]);
        for (name, len) in [("target", target.len()), ("confidence", confidence.len())] {
            ensure!(len == nodes, "{name} has {len} values, but there are {nodes} nodes");
        }
        let place = |node| position(smoothness.shape(), node);
        let mut complete = true;
        for (node, (q, a)) in target.iter_mut().zip(&mut confidence).enumerate() {
            if q.is_nan() && a.is_nan() {
                *a = 0.0;
            }
            ensure!(
                (0.0..=MAX_MAGNITUDE).contains(a),
                "confidence{:?} is {a}; it must be from 0 to 1e100",
                place(node)
            );
            if q.is_nan() || *a == 0.0 {
                (*q, *a, complete) = (0.0, 0.0, false);
            }
            ensure!(
                q.abs() <= MAX_MAGNITUDE,
                "target{:?} is {q:e}; it must be within ±1e100, or NaN where there is no data",
                place(node)
            );
        }
        if !complete && let Some(node) = smoothness.first_unanchored(|node| confidence[node] > 0.0) {
            return Err(Error::Invalid(format!(
                "node {:?} lies in a connected component with no data, so it has no answer; \
                 give one of its nodes a target, or tie it to the rest by a positive edge weight",
                place(node)
            )));
        }
        Ok(Self { target, confidence, smoothness })
    }

    /// The energy of a labelling.
    pub fn evaluate(&self, labels: &[f64]) -> Result<f64> {
        let nodes = self.target.len();
        ensure!(labels.len() == nodes, "there are {} labels for {nodes} nodes", labels.len());
        let misfit = parallel::sum(nodes, |range| {
            range.map(|node| self.confidence[node] * (labels[node] - self.target[node]).abs()).sum()
        });
        if !misfit.is_finite() {
            for (node, label) in labels.iter().enumerate() {
                ensure!(
                    label.is_finite(),
                    "labels{:?} is {label}; labels must be finite",
                    position(self.shape(), node)
                );
            }
        }
        let energy = misfit + self.smoothness.evaluate(labels);
        // Finite weights cannot come near this: it is an infinite weight between unequal labels.
        Ok(if energy > 1e250 { f64::INFINITY } else { energy })
    }

    /// The shape of a labelling.
    pub fn shape(&self) -> &[usize] {
        self.smoothness.shape()
    }

    /// The target `q`, which is 0 where there is no data.
    pub fn target(&self) -> &[f64] {
        &self.target
    }

    /// The confidence `a`, which is 0 where there is no data.
    pub fn confidence(&self) -> &[f64] {
        &self.confidence
    }

    /// The term `‖Q y‖₁`.
    pub fn smoothness(&self) -> &Arc<Smoothness> {
        &self.smoothness
    }

    /// The energy with each weight multiplied by `factor(|response|)`, which must be from 0 to 1.
    pub(crate) fn rescaled(&self, labels: &[f64], factor: impl Fn(f64) -> f64) -> Self {
        Self { smoothness: Arc::new(self.smoothness.rescaled(labels, factor)), ..self.clone() }
    }

    /// The least and greatest target among the nodes with data.
    pub(crate) fn range(&self) -> (f64, f64) {
        let data = self.target.iter().zip(&self.confidence).filter(|(_, a)| **a > 0.0);
        let (mut low, mut high) = (f64::INFINITY, f64::NEG_INFINITY);
        for (&q, _) in data {
            (low, high) = (if q < low { q } else { low }, if q > high { q } else { high });
        }
        if low <= high { (low, high) } else { (0.0, 0.0) }
    }
}

/// The index in an array of `shape` of its element number `node`.
fn position(shape: &[usize], mut node: usize) -> Vec<usize> {
    let mut index = shape.to_vec();
    for length in index.iter_mut().rev() {
        (*length, node) = (node % *length, node / *length);
    }
    index
}
