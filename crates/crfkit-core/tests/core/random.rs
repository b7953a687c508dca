//! Seeded random problems.

use crfkit_core::{GridWeights, Smoothness};
use ndarray::ArrayD;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

pub struct Random(ChaCha8Rng);

impl Random {
    pub fn new(seed: u64) -> Self {
        Self(ChaCha8Rng::seed_from_u64(seed))
    }

    pub fn unit(&mut self) -> f64 {
        self.0.random()
    }

    pub fn below(&mut self, limit: usize) -> usize {
        self.0.random_range(0..limit)
    }

    pub fn laplace(&mut self) -> f64 {
        (1.0 - self.unit()).ln() - (1.0 - self.unit()).ln()
    }

    pub fn list<T>(&mut self, len: usize, mut item: impl FnMut(&mut Self) -> T) -> Vec<T> {
        (0..len).map(|_| item(self)).collect()
    }

    pub fn edges(&mut self, nodes: usize, count: usize) -> Vec<[u32; 2]> {
        self.list(count, |random| [random.below(nodes) as u32, random.below(nodes) as u32])
    }

    pub fn grid(&mut self, shape: &[usize], mut weight: impl FnMut(&mut Self) -> f64) -> Smoothness {
        let along = |axis: usize| {
            let mut shape = shape.to_vec();
            shape[axis] -= 1;
            ArrayD::from_shape_simple_fn(shape, || weight(self))
        };
        let arrays: Vec<_> = (0..shape.len()).map(along).collect();
        Smoothness::grid(shape, GridWeights::PerAxis(arrays.iter().map(|array| array.view()).collect()))
            .unwrap()
    }

    /// Terraces under Laplace noise.
    pub fn scene(&mut self, height: usize, width: usize) -> Vec<f64> {
        let terrace = |node: usize| (node / width * 5 / height + node % width * 3 / width) as f64 * 0.3;
        (0..height * width).map(|node| terrace(node) + 0.1 * self.laplace()).collect()
    }
}

#[track_caller]
pub fn assert_close(found: f64, wanted: f64, tolerance: f64) {
    assert!(
        (found - wanted).abs() <= tolerance * wanted.abs().max(f64::MIN_POSITIVE),
        "{found} is not {wanted}"
    );
}
