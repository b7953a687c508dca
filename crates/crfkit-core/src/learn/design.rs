//! The feature matrix `X` of a training set, restricted to the nodes that have a truth.
//!
//! Weights are one flat vector: a block of `width` numbers per group of nodes that share them. Sums over the
//! examples run in a fixed order, so the number of threads does not change them.

use std::ops::Range;

use faer::linalg::matmul::triangular::{BlockStructure, matmul};
use faer::{Accum, Mat, MatRef, Par};
use ndarray::Array2;
use rayon::prelude::*;

use super::blocks::{Blocks, add_scaled};
use super::{Example, Model, Sharing};
use crate::{Monitor, Result, ensure, vectorized};

/// The most numbers in the normal equations: 4 GiB.
const MAX_GRAM: usize = 1 << 29;
/// Long sums are split into about this many parts for the threads.
const PARTS: usize = 32;
/// Nodes per matrix product.
const PANEL: usize = 256;

#[inline(always)]
pub(super) fn row_dot(features: &[f32], weights: &[f64]) -> f64 {
    let ((features, tail), (weights, tail_weights)) = (features.as_chunks::<8>(), weights.as_chunks::<8>());
    let mut lanes = [0.0; 8];
    for (features, weights) in features.iter().zip(weights) {
        for lane in 0..8 {
            lanes[lane] += f64::from(features[lane]) * weights[lane];
        }
    }
    let mut total =
        ((lanes[0] + lanes[4]) + (lanes[2] + lanes[6])) + ((lanes[1] + lanes[5]) + (lanes[3] + lanes[7]));
    for (&feature, weight) in tail.iter().zip(tail_weights) {
        total += f64::from(feature) * weight;
    }
    total
}

/// The rows of `X` that belong to one example.
pub(super) struct Rows<'a> {
    pub example: &'a Example,
    /// The nodes used, ascending.
    pub nodes: Vec<u32>,
    /// The truth at those nodes.
    pub truth: Vec<f64>,
    /// Per block of weights, its positions in `nodes`.
    blocks: Vec<Range<usize>>,
}

impl<'a> Rows<'a> {
    pub fn new(example: &'a Example, num_blocks: usize, keep: impl Fn(f64) -> bool) -> Self {
        let all = example.truth();
        let nodes: Vec<u32> = (0..all.len() as u32).filter(|&node| keep(all[node as usize])).collect();
        let start =
            |block: usize| nodes.partition_point(|&node| (node as usize) < all.len() / num_blocks * block);
        let blocks = (0..num_blocks).map(|block| start(block)..start(block + 1)).collect();
        Self { example, truth: nodes.iter().map(|&node| all[node as usize]).collect(), nodes, blocks }
    }

    /// The values of a whole labelling at the nodes used.
    pub fn gather(&self, labels: &[f64]) -> Vec<f64> {
        self.nodes.iter().map(|&node| labels[node as usize]).collect()
    }

    #[inline(always)]
    fn features(&self, position: usize) -> &[f32] {
        let input = self.example.input();
        &input.features()[self.nodes[position] as usize * input.num_features()..][..input.num_features()]
    }

    /// `X θ`.
    pub fn times(&self, weights: &[f64]) -> Vec<f64> {
        let mut product = vec![0.0; self.nodes.len()];
        vectorized(
            #[inline(always)]
            || {
                for (block, weights) in
                    self.blocks.iter().zip(weights.chunks(self.example.input().num_features()))
                {
                    for position in block.clone() {
                        product[position] = row_dot(self.features(position), weights);
                    }
                }
            },
        );
        product
    }

    /// `total += Xᵀ values`.
    pub fn add_transposed(&self, values: &[f64], total: &mut [f64]) {
        vectorized(
            #[inline(always)]
            || {
                for (block, total) in
                    self.blocks.iter().zip(total.chunks_mut(self.example.input().num_features()))
                {
                    for position in block.clone() {
                        let value = values[position];
                        for (total, &feature) in total.iter_mut().zip(self.features(position)) {
                            *total += value * f64::from(feature);
                        }
                    }
                }
            },
        );
    }
}

pub(super) struct Design<'a> {
    pub rows: Vec<Rows<'a>>,
    pub num_blocks: usize,
    width: usize,
    pub num_terms: usize,
}

impl<'a> Design<'a> {
    pub fn new(examples: &'a [Example], sharing: Sharing) -> Result<Self> {
        ensure!(!examples.is_empty(), "there are no examples to learn from");
        let describe = |example: &Example| {
            let input = example.input();
            let blocks = if sharing == Sharing::Rows {
                input.shape().first().map_or(1, |&rows| rows.max(1))
            } else {
                1
            };
            [input.num_features(), input.terms().len(), blocks]
        };
        let first @ [width, num_terms, num_blocks] = describe(&examples[0]);
        for (index, example) in examples.iter().enumerate() {
            let names = ["features", "smoothness terms", "rows, each with its own weights"];
            for ((found, wanted), name) in describe(example).into_iter().zip(first).zip(names) {
                ensure!(found == wanted, "example {index} has {found} {name}, but example 0 has {wanted}");
            }
        }
        ensure!(
            width.saturating_mul(width).saturating_mul(num_blocks.max(PARTS)) <= MAX_GRAM,
            "{width} features in {num_blocks} weight vector(s) are over the limit; use fewer features or shared weights"
        );
        let rows: Vec<Rows<'_>> =
            examples.iter().map(|example| Rows::new(example, num_blocks, f64::is_finite)).collect();
        ensure!(rows.iter().any(|rows| !rows.nodes.is_empty()), "no example has a true label at any node");
        Ok(Self { rows, num_blocks, width, num_terms })
    }

    /// Consecutive parts of nearly equal numbers of examples.
    pub fn split(mut self, parts: usize) -> Vec<Self> {
        let (len, parts) = (self.rows.len(), parts.min(self.rows.len()));
        let part = |part: usize| Self { rows: self.rows.split_off(len * part / parts), ..self };
        let mut parts: Vec<Self> = (0..parts).rev().map(part).collect();
        parts.reverse();
        parts
    }

    pub fn num_weights(&self) -> usize {
        self.num_blocks * self.width
    }

    pub fn num_nodes(&self) -> usize {
        self.rows.iter().map(|rows| rows.nodes.len()).sum()
    }

    /// The model with these weights. Without edge scales, they are 1.
    pub fn model(&self, weights: &[f64], edge_scales: &[f64]) -> Model {
        let coefficients =
            Array2::from_shape_fn((self.num_blocks, self.width), |(i, j)| weights[i * self.width + j]);
        let edge_scales =
            if edge_scales.is_empty() { vec![1.0; self.num_terms] } else { edge_scales.to_vec() };
        Model { coefficients, edge_scales }
    }

    /// The sum over all nodes of `loss(Xθ − truth)`.
    pub fn total(&self, weights: &[f64], loss: impl Fn(f64) -> f64 + Sync) -> f64 {
        let of =
            |rows: &Rows<'_>| rows.times(weights).iter().zip(&rows.truth).map(|(q, y)| loss(q - y)).sum();
        self.rows.par_iter().map(of).collect::<Vec<f64>>().iter().sum()
    }

    /// The vector of length `len` to which `add(example, total)` has added for every example.
    pub fn accumulate(&self, len: usize, add: impl Fn(usize, &mut [f64]) + Sync) -> Vec<f64> {
        let part = |examples: Vec<usize>| {
            let mut total = vec![0.0; len];
            examples.into_iter().for_each(|example| add(example, &mut total));
            total
        };
        let parts: Vec<_> =
            (0..self.rows.len()).into_par_iter().chunks(self.rows.len().div_ceil(PARTS)).map(part).collect();
        let mut total = vec![0.0; len];
        parts.iter().for_each(|part| add_scaled(&mut total, 1.0, part));
        total
    }

    /// The minimiser of `½‖θ‖² + ½ cost ‖Xθ − truth‖²`, given `XᵀX`.
    pub fn least_squares(&self, gram: &Blocks, cost: f64) -> Result<Vec<f64>> {
        let moments = self.accumulate(self.num_weights(), |example, total| {
            self.rows[example].add_transposed(&self.rows[example].truth, total);
        });
        Ok(gram.clone().plus_identity(1.0 / cost).factor()?.solve(&moments))
    }

    /// `Xᵀ D X`, with one diagonal of `D` per example, or `XᵀX`.
    pub fn gram(&self, diagonals: Option<&[Vec<f64>]>, monitor: &dyn Monitor) -> Result<Blocks> {
        let (len, width) = (self.rows.len(), self.width);
        let parts =
            PARTS.div_ceil(self.num_blocks).min(len).min(self.num_nodes().div_ceil(16 * PANEL)).max(1);
        let block = |block: usize| {
            let part = |part: usize| {
                self.partial_gram(block, len * part / parts..len * (part + 1) / parts, diagonals, monitor)
            };
            let lower =
                (0..parts).into_par_iter().map(part).collect::<Vec<_>>().into_iter().reduce(|a, b| a + b);
            let lower = lower.expect("there is at least one part");
            Mat::from_fn(width, width, |i, j| lower[(i.max(j), i.min(j))])
        };
        let blocks = (0..self.num_blocks).into_par_iter().map(block).collect();
        monitor.check().map(|()| Blocks(blocks))
    }

    /// The lower triangle of one block, over some examples.
    fn partial_gram(
        &self,
        block: usize,
        examples: Range<usize>,
        diagonals: Option<&[Vec<f64>]>,
        monitor: &dyn Monitor,
    ) -> Mat<f64> {
        let width = self.width;
        let (mut gram, mut panel) = (Mat::zeros(width, width), vec![0.0; PANEL * width]);
        let mut positions = examples
            .flat_map(|example| self.rows[example].blocks[block].clone().map(move |at| (example, at)));
        loop {
            let mut filled = 0;
            vectorized(
                #[inline(always)]
                || {
                    for (column, (example, position)) in panel.chunks_exact_mut(width).zip(&mut positions) {
                        let scale = diagonals.map_or(1.0, |diagonals| diagonals[example][position].sqrt());
                        for (value, &feature) in column.iter_mut().zip(self.rows[example].features(position))
                        {
                            *value = scale * f64::from(feature);
                        }
                        filled += 1;
                    }
                },
            );
            if filled == 0 || monitor.is_cancelled() {
                return gram;
            }
            let panel = MatRef::from_column_major_slice(&panel[..filled * width], width, filled);
            let (lower, full) = (BlockStructure::TriangularLower, BlockStructure::Rectangular);
            matmul(&mut gram, lower, Accum::Add, panel, full, panel.transpose(), full, 1.0, Par::Seq);
        }
    }
}
