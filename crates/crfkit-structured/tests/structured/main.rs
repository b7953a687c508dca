//! Learning through the public interface.

mod custom;
mod learners;
mod refusals;

use std::sync::Arc;

use crfkit_core::{Neighbourhood, Silent};
use crfkit_structured::*;
use ndarray::Array2;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

/// Grids whose labels tend to repeat, with a noisy indicator of each label as the features.
fn grids(seed: u64, count: usize, shape: &[usize], labels: u32) -> Vec<Example> {
    let mut random = ChaCha8Rng::seed_from_u64(seed);
    let graph = Arc::new(Graph::grid(shape, Neighbourhood::Axes).unwrap());
    let example = |_| {
        let mut truth: Vec<u32> = (0..graph.num_nodes()).map(|_| random.random_range(0..labels)).collect();
        let mut edges = graph.edges().to_vec();
        edges.sort_unstable();
        for [i, j] in edges {
            if random.random_bool(0.85) {
                truth[j as usize] = truth[i as usize];
            }
        }
        let noisy = |(node, label): (usize, usize)| {
            f64::from(truth[node] == label as u32) + random.random_range(-1.0..1.0)
        };
        let features =
            Features::dense(Array2::from_shape_fn((truth.len(), labels as usize), noisy).view()).unwrap();
        Example::new(Input::new(graph.clone(), features, EdgeFeatures::Shared).unwrap(), truth).unwrap()
    };
    (0..count).map(example).collect()
}

fn labelled(labels: usize) -> Model {
    Model { labels, ..Model::default() }
}

fn by(learner: Learner) -> Training {
    Training { learner, ..Training::default() }
}

fn fit(examples: &[Example], model: &Model, training: &Training) -> Crf {
    Crf::fit(examples, model, training, &Silent).unwrap()
}

fn accuracy(crf: &Crf, examples: &[Example]) -> f64 {
    let inputs: Vec<Input> = examples.iter().map(|example| example.input().clone()).collect();
    let found = crf.predict(&inputs, &Silent).unwrap().concat();
    let truths = examples.iter().flat_map(Example::truth);
    found.iter().zip(truths).filter(|(a, b)| a == b).count() as f64 / found.len() as f64
}
