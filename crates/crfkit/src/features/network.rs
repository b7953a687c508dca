//! A small fully connected network that turns a cell's surroundings into one number.
//!
//! It has two hidden layers of rectified units, and is trained on absolute error by Adam with decoupled weight
//! decay and dropout on whole blocks of context. Training runs on one thread and depends only on its seed.

use faer::linalg::matmul::matmul;
use faer::{Accum, MatMut, MatRef, Par};
use ndarray::Array2;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::surroundings::Surroundings;
use crate::{Result, vectorized};

pub(crate) const BATCH: usize = 256;
/// The peak step, and the weight decay per unit of it.
const RATE: f32 = 2e-3;
const DECAY: f32 = 1.0;
/// The chance that training hides a block of context, by which the network could tell the images apart.
const DROPOUT: f32 = 0.25;
/// Below this error the loss is quadratic.
const HUBER: f32 = 0.1;

/// Each layer has a row per input, then a row of biases.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Network(pub [Array2<f32>; 3]);

/// One cell with its true value.
pub(crate) type Sample<'a> = (&'a Surroundings, (usize, usize), f32);

fn matrix(values: &[f32], columns: usize) -> MatRef<'_, f32> {
    MatRef::from_row_major_slice(values, values.len() / columns, columns)
}

/// `product = left · right`, where `product` is stored by rows.
fn multiply(product: &mut [f32], left: MatRef<'_, f32>, right: MatRef<'_, f32>) {
    let product = MatMut::from_row_major_slice_mut(product, left.nrows(), right.ncols());
    matmul(product, Accum::Replace, left, right, 1.0, Par::Seq);
}

fn split(layer: &Array2<f32>) -> (&[f32], &[f32]) {
    layer.as_slice().expect("layers have the standard layout").split_at(layer.len() - layer.ncols())
}

impl Network {
    /// Whether the layers fit together and take inputs of this width.
    pub fn accepts(&self, width: usize) -> bool {
        let widths = self.0.iter().try_fold(width, |inputs, layer| {
            (layer.nrows() == inputs + 1 && layer.ncols() > 0).then_some(layer.ncols())
        });
        widths == Some(1)
    }

    /// Fills `activations[1..]` from the inputs in `activations[0]`.
    fn forward(&self, activations: &mut [Vec<f32>; 4]) {
        for (index, layer) in self.0.iter().enumerate() {
            let [inputs, outputs] =
                activations.get_disjoint_mut([index, index + 1]).expect("the indices differ");
            let ((weights, biases), inputs) = (split(layer), matrix(inputs, layer.nrows() - 1));
            outputs.resize(inputs.nrows() * biases.len(), 0.0);
            multiply(outputs, inputs, matrix(weights, biases.len()));
            let floor = if index + 1 < self.0.len() { 0.0 } else { f32::NEG_INFINITY };
            for outputs in outputs.chunks_exact_mut(biases.len()) {
                outputs
                    .iter_mut()
                    .zip(biases)
                    .for_each(|(output, bias)| *output = (*output + bias).max(floor));
            }
        }
    }

    /// The mean output of some networks at every cell of a grid.
    pub fn predict(
        networks: &[Self],
        surroundings: &Surroundings,
        [height, width]: [usize; 2],
    ) -> Array2<f32> {
        let (mut mean, mut activations) = (vec![0.0; height * width], <[Vec<f32>; 4]>::default());
        for (batch, mean) in mean.chunks_mut(BATCH).enumerate() {
            activations[0].resize(mean.len() * surroundings.width(), 0.0);
            for (cell, input) in (batch * BATCH..).zip(activations[0].chunks_exact_mut(surroundings.width()))
            {
                vectorized(
                    #[inline(always)]
                    || surroundings.gather((cell / width, cell % width), input, || 1.0),
                );
            }
            for network in networks {
                network.forward(&mut activations);
                mean.iter_mut()
                    .zip(&activations[3])
                    .for_each(|(mean, output)| *mean += output / networks.len() as f32);
            }
        }
        Array2::from_shape_vec((height, width), mean).expect("there is a value per cell")
    }

    /// Trains for `steps` batches of cells from `draw`. `proceed` is asked before each step.
    pub fn train<'a>(
        width: usize,
        steps: usize,
        seed: u64,
        draw: impl Fn(&mut ChaCha8Rng) -> Sample<'a>,
        proceed: impl Fn() -> Result<()>,
    ) -> Result<Self> {
        let mut random = ChaCha8Rng::seed_from_u64(seed);
        let widths = [width, 128, 64, 1];
        let mut network = Self([0, 1, 2].map(|layer| {
            let limit = (3.0 / widths[layer] as f32).sqrt() * if layer == 2 { 0.1 } else { 1.0 };
            Array2::from_shape_simple_fn((widths[layer] + 1, widths[layer + 1]), || {
                random.random_range(-limit..limit)
            })
        }));
        let mut optimisers = network.0.each_ref().map(|layer| Adam::new(layer.len()));
        let (mut activations, mut truths) = (<[Vec<f32>; 4]>::default(), [0.0; BATCH]);
        let (mut slopes, mut earlier) = (Vec::new(), Vec::new());
        activations[0].resize(BATCH * width, 0.0);
        for step in 0..steps {
            proceed()?;
            for (input, truth) in activations[0].chunks_exact_mut(width).zip(&mut truths) {
                let (surroundings, cell, value) = draw(&mut random);
                *truth = value;
                let gain = || if random.random::<f32>() < DROPOUT { 0.0 } else { 1.0 / (1.0 - DROPOUT) };
                vectorized(
                    #[inline(always)]
                    || surroundings.gather(cell, input, gain),
                );
            }
            network.forward(&mut activations);
            slopes.clear();
            slopes.extend(
                activations[3]
                    .iter()
                    .zip(truths)
                    .map(|(output, truth)| ((output - truth) / HUBER).clamp(-1.0, 1.0)),
            );

            let progress = (step + 1) as f32 / steps as f32;
            let rate = RATE * (progress * 20.0).min(1.0) * (1.0 - progress);
            for (index, (layer, optimiser)) in network.0.iter_mut().zip(&mut optimisers).enumerate().rev() {
                let (inputs, outputs) = (widths[index], widths[index + 1]);
                let (weight_gradient, bias_gradient) = optimiser.gradient.split_at_mut(inputs * outputs);
                multiply(
                    weight_gradient,
                    matrix(&activations[index], inputs).transpose(),
                    matrix(&slopes, outputs),
                );
                multiply(bias_gradient, matrix(&[1.0; BATCH], BATCH), matrix(&slopes, outputs));
                if index > 0 {
                    earlier.resize(BATCH * inputs, 0.0);
                    multiply(
                        &mut earlier,
                        matrix(&slopes, outputs),
                        matrix(split(layer).0, outputs).transpose(),
                    );
                    earlier
                        .iter_mut()
                        .zip(&activations[index])
                        .for_each(|(slope, &unit)| *slope *= f32::from(u8::from(unit > 0.0)));
                    std::mem::swap(&mut slopes, &mut earlier);
                }
                optimiser.step(layer.as_slice_mut().expect("layers have the standard layout"), rate, step);
            }
        }
        Ok(network)
    }
}

struct Adam {
    gradient: Vec<f32>,
    mean: Vec<f32>,
    square: Vec<f32>,
}

impl Adam {
    fn new(len: usize) -> Self {
        Self { gradient: vec![0.0; len], mean: vec![0.0; len], square: vec![0.0; len] }
    }

    fn step(&mut self, weights: &mut [f32], rate: f32, step: usize) {
        let (mean_rate, square_rate) =
            (0.1f32.max(1.0 / (step + 1) as f32), 0.01f32.max(1.0 / (step + 1) as f32));
        let decay = 1.0 - rate * DECAY;
        vectorized(
            #[inline(always)]
            || {
                for (((weight, gradient), mean), square) in
                    weights.iter_mut().zip(&self.gradient).zip(&mut self.mean).zip(&mut self.square)
                {
                    // The small constants keep the state of a dead unit from becoming subnormal, which is slow.
                    *mean += mean_rate * (gradient + 1e-12 - *mean);
                    *square += square_rate * (gradient * gradient + 1e-12 - *square);
                    *weight = decay * *weight - rate * *mean / square.sqrt();
                }
            },
        );
    }
}
