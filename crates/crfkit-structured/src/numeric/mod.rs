//! Vectors of weights, and the loops over them.

mod accumulator;
mod bounds;
pub(crate) mod rows;
mod vector;

pub(crate) use accumulator::{Accumulator, SparseVector};
pub(crate) use bounds::Bounds;
use rand::SeedableRng;
use rand_chacha::ChaCha8Rng;
pub(crate) use vector::{Vector, add_scaled, dot, sum_of, total, update};

/// One of many independent sequences of random numbers.
pub(crate) fn random(seed: u64, stream: usize) -> ChaCha8Rng {
    let mut random = ChaCha8Rng::seed_from_u64(seed);
    random.set_stream(stream as u64);
    random
}

/// The first position of the greatest value.
pub(crate) fn argmax(values: impl IntoIterator<Item = f64>) -> usize {
    let keep = |best: (usize, f64), next: (usize, f64)| if next.1 > best.1 { next } else { best };
    values.into_iter().enumerate().fold((0, f64::NEG_INFINITY), keep).0
}
