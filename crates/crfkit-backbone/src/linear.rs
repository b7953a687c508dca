//! Matrix products with blocks of tokens. A block is a slice that holds one token after another.

use faer::linalg::matmul::matmul;
use faer::reborrow::ReborrowMut;
use faer::{Accum, Mat, MatMut, MatRef, Par};

use crate::kernels::add_scaled;
use crate::weights::Source;

/// Rows in a panel: a multiple of the height of each of faer's `f32` kernels.
const PANEL: usize = 96;

/// The tokens in one parallel task, out of `count`. The thread count plays no part, so neither does it
/// in the result. Blocks are nearly equal and long enough to repay reading the weights.
pub(crate) fn block_len(count: usize) -> usize {
    const LONGEST: usize = 100;
    count.div_ceil(count.div_ceil(LONGEST).next_multiple_of(2)).next_multiple_of(4)
}

/// A block as a matrix with a column for each token.
pub(crate) fn columns(tokens: &[f32], width: usize) -> MatRef<'_, f32> {
    MatRef::from_column_major_slice(tokens, width, tokens.len() / width)
}

/// The mutable form of [`columns`].
pub(crate) fn columns_mut(tokens: &mut [f32], width: usize) -> MatMut<'_, f32> {
    let count = tokens.len() / width;
    MatMut::from_column_major_slice_mut(tokens, width, count)
}

/// A matrix that multiplies many blocks, cut into panels that faer reads from start to end.
pub(crate) struct Panels(Vec<Mat<f32>>);

impl Panels {
    pub fn new(matrix: MatRef<f32>) -> Self {
        let rows = matrix.nrows();
        Self((0..rows).step_by(PANEL).map(|i| matrix.subrows(i, PANEL.min(rows - i)).to_owned()).collect())
    }

    /// Stores or adds `factor * self * input`.
    pub fn multiply(&self, input: MatRef<f32>, factor: f32, accum: Accum, mut output: MatMut<f32>) {
        for (i, panel) in self.0.iter().enumerate() {
            let rows = output.rb_mut().subrows_mut(i * PANEL, panel.nrows());
            matmul(rows, accum, panel, input, factor, Par::Seq);
        }
    }
}

/// The weights of an affine map as a file has them: a row for each output.
#[derive(Default)]
pub(crate) struct Affine {
    weight: Vec<f32>,
    bias: Vec<f32>,
}

impl Affine {
    /// `shape` is that of the weight, with the outputs first.
    pub fn load(source: &mut dyn Source, name: &str, shape: &[usize], biased: bool) -> Result<Self, String> {
        let weight = source.tensor(&format!("{name}.weight"), shape)?;
        let bias =
            if biased { source.tensor(&format!("{name}.bias"), &shape[..1])? } else { vec![0.0; shape[0]] };
        Ok(Self { weight, bias })
    }

    /// Adds the outputs of `other` after these.
    pub fn append(&mut self, other: Self) {
        self.weight.extend(other.weight);
        self.bias.extend(other.bias);
    }

    /// Multiplies each output by its factor.
    pub fn scaled(mut self, factors: &[f32]) -> Self {
        let inputs = self.inputs();
        let rows = self.weight.chunks_exact_mut(inputs);
        for ((row, bias), factor) in rows.zip(&mut self.bias).zip(factors) {
            row.iter_mut().for_each(|weight| *weight *= factor);
            *bias *= factor;
        }
        self
    }

    fn inputs(&self) -> usize {
        self.weight.len() / self.bias.len()
    }
}

/// An affine map, laid out for applying to blocks.
pub(crate) struct Linear {
    weight: Panels,
    bias: Vec<f32>,
    inputs: usize,
}

impl From<Affine> for Linear {
    fn from(affine: Affine) -> Self {
        let inputs = affine.inputs();
        Self { weight: Panels::new(columns(&affine.weight, inputs).transpose()), bias: affine.bias, inputs }
    }
}

impl Linear {
    /// The image of each token.
    pub fn apply(&self, input: &[f32]) -> Vec<f32> {
        let mut output = self.bias.repeat(input.len() / self.inputs);
        self.add_product(input, &mut output);
        output
    }

    /// Overwrites `output` with the image of each token.
    pub fn apply_into(&self, input: &[f32], output: &mut [f32]) {
        output.chunks_exact_mut(self.bias.len()).for_each(|token| token.copy_from_slice(&self.bias));
        self.add_product(input, output);
    }

    /// Adds the image of each token to `output`.
    pub fn add_to(&self, input: &[f32], output: &mut [f32]) {
        output.chunks_exact_mut(self.bias.len()).for_each(|token| add_scaled(token, 1.0, &self.bias));
        self.add_product(input, output);
    }

    fn add_product(&self, input: &[f32], output: &mut [f32]) {
        let output = columns_mut(output, self.bias.len());
        self.weight.multiply(columns(input, self.inputs), 1.0, Accum::Add, output);
    }
}
