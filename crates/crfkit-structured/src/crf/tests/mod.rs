//! The oracles and the surrogates against enumeration and differences, on seeded random problems.

mod oracles;
mod surrogates;

use std::sync::Arc;

use crfkit_core::Neighbourhood;
use ndarray::Array2;
use rand::RngExt;
use rand::seq::IndexedRandom;
use rand_chacha::ChaCha8Rng;

use super::data::Data;
use super::layout::Layout;
use super::*;
use crate::numeric::{Vector, random};

#[derive(Clone, Copy, Debug, PartialEq)]
enum Shape {
    Alone,
    Chain,
    Forest,
    Grid,
    Loopy,
}

const SHAPES: [Shape; 5] = [Shape::Alone, Shape::Chain, Shape::Forest, Shape::Grid, Shape::Loopy];

/// One example with a model and weights.
struct Problem {
    layout: Layout,
    example: Example,
    weights: Vector,
}

fn features(random: &mut ChaCha8Rng, rows: usize, columns: usize, low: f64) -> Features {
    let density = *[0.3, 1.0].choose(random).unwrap();
    let value = || if random.random_bool(density) { random.random_range(low..1.0) } else { 0.0 };
    Features::dense(Array2::from_shape_simple_fn((rows, columns), value).view()).unwrap()
}

impl Problem {
    /// `adjust` has the last word on a random model.
    fn new(seed: u64, shape: Shape, adjust: impl Fn(&mut Model)) -> Self {
        let random = &mut random(seed, shape as usize);
        let couplings = [Coupling::Full, Coupling::Symmetric, Coupling::Distance, Coupling::Potts];
        let mut model = Model {
            labels: random.random_range(2..4),
            unary: *[Unary::PerLabel, Unary::Binary, Unary::Shared].choose(random).unwrap(),
            coupling: *couplings.choose(random).unwrap(),
            intercept: random.random(),
            ends: random.random(),
            ..Model::default()
        };
        model.loss.normalize = random.random();
        adjust(&mut model);
        let states = model.labels * model.states;
        if model.unary == Unary::Binary && states != 2 {
            model.unary = Unary::PerLabel;
        }
        let nodes = if states > 4 { 3 } else { 6 };
        let mut pair = |i: u32, j: u32| if random.random() { [i, j] } else { [j, i] };
        let graph = match shape {
            Shape::Alone => Graph::new(nodes, Vec::new()),
            Shape::Chain => Graph::chain(nodes),
            Shape::Forest => {
                Graph::new(nodes, (1..nodes as u32).filter(|&i| i != 4).map(|i| pair(i, i / 3)).collect())
            }
            Shape::Grid => Graph::grid(&[nodes / 3, 3], Neighbourhood::Diagonals),
            Shape::Loopy => {
                let ends =
                    (0..nodes as u32 + 3).map(|k| pair(k % nodes as u32, (k + 1 + k / 7) % nodes as u32));
                Graph::new(nodes, ends.collect())
            }
        };
        let graph = Arc::new(graph.unwrap());
        let edges = match random.random_range(0..3) {
            0 if shape == Shape::Grid => EdgeFeatures::PerDirection,
            0 => EdgeFeatures::PerEdge,
            1 => EdgeFeatures::Shared,
            _ => EdgeFeatures::Given(features(random, graph.edges.len(), 3, 0.0)),
        };
        let rows = match model.unary {
            Unary::PerLabel => nodes,
            Unary::Binary => *[1, nodes].choose(random).unwrap(),
            Unary::Shared => nodes * states,
        };
        let input = Input::new(graph, features(random, rows, 9, -1.0), edges).unwrap();
        let mut truth: Vec<u32> = (0..nodes).map(|_| random.random_range(0..model.labels as u32)).collect();
        if seed.is_multiple_of(3) {
            truth[1] = UNLABELLED;
        }
        let layout = Layout::of(&model, &input).unwrap();
        let mut weights = Vector::zeros(layout.len).unwrap();
        layout.node_slots().for_each(|slot| weights[slot] = random.random_range(-1.0..1.0));
        let low = if model.coupling == Coupling::Submodular { 0.0 } else { -1.0 };
        layout.edge_slots().for_each(|slot| weights[slot] = random.random_range(low..1.0));
        Self { layout, example: Example::new(input, truth).unwrap(), weights }
    }

    fn data(&self) -> Data<'_> {
        Data::new(&self.layout, vec![&self.example], &Training::default()).unwrap()
    }

    fn is_ignored(&self, node: usize) -> bool {
        self.example.truth[node] == UNLABELLED && self.layout.model.unlabelled == Unlabelled::Ignore
    }

    /// Every labelling in which the ignored nodes have state 0.
    fn labellings(&self) -> Vec<Vec<u32>> {
        (0..self.example.truth.len()).fold(vec![Vec::new()], |shorter, node| {
            let states = 0..if self.is_ignored(node) { 1 } else { self.layout.states as u32 };
            shorter
                .iter()
                .flat_map(|y| states.clone().map(move |state| [&y[..], &[state]].concat()))
                .collect()
        })
    }

    /// The energy, from the definition of the public weights.
    fn energy(&self) -> impl Fn(&[u32]) -> f64 {
        let (model, input, states) = (&self.layout.model, &self.example.input, self.layout.states);
        let public = Crf::of(&self.layout, &Training::default(), Fit::new(self.weights.clone())).weights();
        let dense = |features: &Features, columns: usize| {
            let mut matrix = Array2::zeros((features.num_rows(), columns));
            features.for_each(|row, column, value| matrix[[row, column]] += value);
            matrix
        };
        let (mut rows, first) = (dense(&input.nodes, public.nodes.nrows()), 9 + usize::from(model.intercept));
        if model.intercept {
            rows.column_mut(9).fill(1.0);
        }
        if model.ends {
            (rows[[0, first]], rows[[input.nodes.num_rows() - 1, first + 1]]) = (1.0, 1.0);
        }
        let nodes: Vec<f64> = rows.dot(&public.nodes).into_iter().collect();
        let mut kinds = Vec::new();
        input.kinds(&mut kinds);
        let edges = match &input.edges {
            EdgeFeatures::Given(features) => dense(features, 3).dot(&public.edges),
            _ => public.edges,
        };
        move |y| {
            let node = |(node, &state): (usize, &u32)| match model.unary {
                _ if self.is_ignored(node) => 0.0,
                Unary::Binary => f64::from(state) * nodes[node],
                _ => nodes[node * states + state as usize],
            };
            let edge = |(ends, &kind): (&[u32; 2], &u32)| {
                let ([a, b], row) = (ends.map(|node| y[node as usize] as usize), edges.row(kind as usize));
                match model.coupling {
                    _ if ends.iter().any(|&node| self.is_ignored(node as usize)) => 0.0,
                    Coupling::Full => row[a * states + b],
                    Coupling::Symmetric => row[(0..=a.max(b)).sum::<usize>() + a.min(b)],
                    Coupling::Distance => row[a.abs_diff(b)],
                    Coupling::Potts | Coupling::Submodular => -row[0] * f64::from(a != b),
                }
            };
            -y.iter().enumerate().map(node).sum::<f64>()
                - input.graph.edges.iter().zip(&kinds).map(edge).sum::<f64>()
        }
    }

    /// The loss, from its definition.
    fn loss(&self, y: &[u32]) -> f64 {
        let (settings, example) = (&self.layout.model.loss, &self.example);
        let known = (0..y.len()).filter(|&node| example.truth[node] != UNLABELLED);
        let sum = |term: &dyn Fn(f64, f64) -> f64| {
            let weighed = |node: usize| {
                let (truth, label) = (example.truth[node], y[node] / self.layout.model.states as u32);
                let class = settings.class_weights.get(truth as usize).unwrap_or(&1.0);
                class * example.node_weights.get(node).unwrap_or(&1.0) * term(truth.into(), label.into())
            };
            known.clone().map(weighed).sum::<f64>()
        };
        let (total, both, either) = (sum(&|_, _| 1.0), sum(&f64::min), sum(&f64::max));
        let loss = match settings.kind {
            Loss::Hamming | Loss::Auc => sum(&|a, b| f64::from(a != b)),
            Loss::Squared => sum(&|a, b| (a - b).powi(2)),
            Loss::F1 | Loss::Overlap if either == 0.0 => 0.0,
            Loss::F1 => total * (1.0 - 2.0 * both / (either + both)),
            Loss::Overlap => total * (1.0 - both / either),
            Loss::LabelCount => {
                let (error, points) = (sum(&|a, b| b.min(1.0) - a.min(1.0)) / total, &settings.count_points);
                let [[x0, y0], [x1, y1]] =
                    *points.array_windows().find(|[_, end]| error <= end[0] + 1e-12).unwrap();
                total * (y0 + (y1 - y0) * (error - x0) / (x1 - x0))
            }
        };
        if settings.normalize { loss / total } else { loss }
    }
}

#[track_caller]
fn assert_close(found: f64, wanted: f64, tolerance: f64, case: impl std::fmt::Debug) {
    assert!(
        (found - wanted).abs() <= tolerance * wanted.abs().max(1.0),
        "{found} is not {wanted} in {case:?}"
    );
}

/// Each seed with each shape.
fn cases(seeds: u64, shapes: &[Shape]) -> impl Iterator<Item = (u64, Shape)> {
    (0..seeds).flat_map(|seed| shapes.iter().map(move |&shape| (seed, shape)))
}
