//! A first guess at the inverse Hessian, up to a factor.

use crfkit_core::vectorized;
use faer::linalg::solvers::DenseSolveCore;
use faer::{Mat, Side};

use crate::numeric::rows::combine;

pub(crate) struct Preconditioner {
    diagonal: Vec<f64>,
    /// A dense inverse, which multiplies the matrix with this stride that the weights begin with.
    block: Option<(Mat<f64>, usize)>,
}

impl Preconditioner {
    /// From the [moments](super::Objective::moments) alone. Features overlap, so the whole diagonal of the Hessian
    /// does worse than the root of their counts.
    pub fn diagonal(moments: &[[f64; 2]], c: f64) -> Self {
        let scale = |[square, count]: &[f64; 2]| (1.0 + 0.1 * c * square * count.sqrt()).recip();
        Self { diagonal: moments.iter().map(scale).collect(), block: None }
    }

    /// For the Hessian `I + factor · G`. On the leading matrix of weights `G` is `gram`, of which the lower triangle
    /// is read, and on the others the moments give its diagonal. `None` if rounding has made it singular.
    pub fn whitening(moments: &[[f64; 2]], factor: f64, mut gram: Mat<f64>, stride: usize) -> Option<Self> {
        let sum = |[square, count]: &[f64; 2]| square * count;
        gram *= faer::Scale(factor);
        // A Gram matrix from a sample may have missed a rare feature.
        for row in 0..gram.nrows() {
            gram[(row, row)] = 1.0 + 1.001 * gram[(row, row)].max(factor * sum(&moments[row * stride]));
        }
        let inverse = gram.llt(Side::Lower).ok()?.inverse();
        let diagonal = moments.iter().map(|moments| (1.0 + factor * sum(moments)).recip()).collect();
        Some(Self { diagonal, block: Some((inverse, stride)) })
    }

    /// `product = factor · H⁻¹ vector`.
    pub fn apply(&self, factor: f64, vector: &[f64], product: &mut [f64]) {
        let scaled = vector.iter().zip(&self.diagonal).map(|(value, scale)| factor * scale * value);
        product.iter_mut().zip(scaled).for_each(|(product, value)| *product = value);
        let Some((inverse, stride)) = &self.block else { return };
        vectorized(
            #[inline(always)]
            || {
                for (row, product) in product.chunks_exact_mut(*stride).enumerate().take(inverse.ncols()) {
                    product.fill(0.0);
                    combine(
                        vector,
                        inverse.col_as_slice(row).iter().map(|x| factor * x).enumerate(),
                        product,
                    );
                }
            },
        );
    }
}
