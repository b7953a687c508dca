//! Symmetric block-diagonal matrices, and the few vector operations that go with them.

use faer::linalg::solvers::{Llt, Solve};
use faer::{ColMut, ColRef, Mat, Side};

use crate::{Error, Result};

pub(super) fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

/// `total += scale * vector`.
pub(super) fn add_scaled(total: &mut [f64], scale: f64, vector: &[f64]) {
    total.iter_mut().zip(vector).for_each(|(total, value)| *total += scale * value);
}

/// `a - b`.
pub(super) fn difference(a: &[f64], b: &[f64]) -> Vec<f64> {
    a.iter().zip(b).map(|(a, b)| a - b).collect()
}

/// The blocks along the diagonal, each stored whole.
#[derive(Clone)]
pub(super) struct Blocks(pub Vec<Mat<f64>>);

impl Blocks {
    pub fn scaled(&self, scale: f64) -> Self {
        Self(self.0.iter().map(|block| block * faer::Scale(scale)).collect())
    }

    /// The same matrix followed by a diagonal.
    pub fn extended(mut self, diagonal: impl IntoIterator<Item = f64>) -> Self {
        self.0.extend(diagonal.into_iter().map(|value| Mat::full(1, 1, value)));
        self
    }

    pub fn plus_identity(mut self, scale: f64) -> Self {
        self.0.iter_mut().for_each(|block| (0..block.nrows()).for_each(|i| block[(i, i)] += scale));
        self
    }

    pub fn plus(mut self, other: &Self) -> Self {
        self.0.iter_mut().zip(&other.0).for_each(|(block, other)| *block += other);
        self
    }

    /// An upper bound on the eigenvalues.
    pub fn norm(&self) -> f64 {
        self.0.iter().map(|block| block.norm_l2()).fold(0.0, f64::max)
    }

    pub fn times(&self, mut vector: &[f64]) -> Vec<f64> {
        let mut product = Vec::with_capacity(vector.len());
        for block in &self.0 {
            let part;
            (part, vector) = vector.split_at(block.nrows());
            product.extend((block * ColRef::from_slice(part)).iter());
        }
        product
    }

    /// The Cholesky factors. A block that rounding has left indefinite, as with collinear features and weak
    /// regularisation, has its diagonal raised by the least share that mends it.
    pub fn factor(&self) -> Result<Factors> {
        let factor = |block: &Mat<f64>| {
            let raised = |share: f64| {
                let mut block = block.clone();
                (0..block.nrows()).for_each(|i| block[(i, i)] *= 1.0 + share);
                block.llt(Side::Lower).ok()
            };
            [0.0, 1e-14, 1e-11, 1e-8].into_iter().find_map(raised).ok_or_else(|| {
                Error::Numerical(
                    "the normal equations cannot be solved; scale the features and labels nearer to 1".into(),
                )
            })
        };
        self.0.iter().map(factor).collect::<Result<_>>().map(Factors)
    }
}

pub(super) struct Factors(Vec<Llt<f64>>);

impl Factors {
    pub fn solve(&self, vector: &[f64]) -> Vec<f64> {
        let mut solution = vector.to_vec();
        let mut rest = &mut solution[..];
        for factor in &self.0 {
            let part;
            (part, rest) = rest.split_at_mut(factor.L().nrows());
            factor.solve_in_place(ColMut::from_slice_mut(part).as_mat_mut());
        }
        solution
    }
}
