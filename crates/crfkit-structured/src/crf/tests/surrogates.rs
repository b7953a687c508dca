use std::collections::BTreeMap;

use crfkit_core::Silent;
use crfkit_core::minima::soft_least;

use super::*;
use crate::crf::forest::{Forest, Partition};
use crate::crf::surrogate::{Clamps, Exact, Local, Risk, Smooth, Surrogate, Trees};
use crate::numeric::Accumulator;
use crate::smooth::Objective;

const LIKELIHOOD: Exact = Exact { beta: 1.0, has_margin: false, sums_hidden: true };
const CYCLIC: [Shape; 2] = [Shape::Grid, Shape::Loopy];

/// The surrogate's value, once its gradient has passed a test against central differences.
fn value(problem: &Problem, surrogate: &dyn Surrogate, case: impl std::fmt::Debug) -> f64 {
    let data = problem.data();
    let smooth = Smooth { data: &data, surrogate, seed: 0 };
    let (mut evaluator, mut gradient) = (smooth.evaluator(), Accumulator::dense(problem.layout.len).unwrap());
    let value = evaluator.evaluate(0, &problem.weights, Some(&mut gradient), &Silent).unwrap();
    let slots: Vec<usize> = problem.layout.node_slots().chain(problem.layout.edge_slots()).collect();
    for &slot in slots.iter().step_by(slots.len() / 60 + 1) {
        let [below, above] = [-1e-5, 1e-5].map(|step| {
            let mut weights = problem.weights.clone();
            weights[slot] += step;
            evaluator.evaluate(0, &weights, None, &Silent).unwrap()
        });
        assert_close(gradient.values()[slot], (above - below) / 2e-5, 1e-4, (&case, slot));
    }
    slots.iter().for_each(|&slot| gradient.values()[slot] = 0.0);
    assert!(gradient.values().iter().all(|&padding| padding == 0.0), "{case:?}");
    value
}

/// The soft minimum of `cost` over the labellings that pass `keeps`.
fn soft(problem: &Problem, beta: f64, keeps: impl Fn(&[u32]) -> bool, cost: impl Fn(&[u32]) -> f64) -> f64 {
    let mut costs: Vec<f64> = problem.labellings().iter().filter(|y| keeps(y)).map(|y| cost(y)).collect();
    soft_least(&mut costs, beta.recip())
}

fn forests(count: usize) -> Training {
    Training { forests: count, ..Training::default() }
}

#[test]
fn the_temperature_family_matches_enumeration_with_and_without_hidden_variables() {
    for (seed, shape) in cases(28, &SHAPES) {
        let problem = Problem::new(seed, shape, |model| {
            model.labels = [2, 3, 2, 5, 11, 20, 35][seed as usize % 7];
            model.states = 1 + usize::from(seed % 7 == 2);
            model.unlabelled = [Unlabelled::Ignore, Unlabelled::Hidden][seed as usize % 2];
        });
        // The coldest is summed in logarithms.
        let (beta, has_margin) = [(1.0, false), (0.3, true), (10.0, true), (300.0, true)][seed as usize % 4];
        let (energy, states) = (problem.energy(), problem.layout.model.states as u32);
        let agrees = |y: &[u32]| {
            y.iter().zip(&problem.example.truth).all(|(y, &t)| t == UNLABELLED || y / states == t)
        };
        let all = soft(&problem, beta, |_| true, |y| energy(y) - f64::from(has_margin) * problem.loss(y));
        let found = value(&problem, &Exact { beta, has_margin, sums_hidden: true }, (seed, shape));
        assert_close(found, soft(&problem, beta, agrees, &energy) - all, 1e-9, (seed, shape));
    }
}

#[test]
fn huge_potentials_give_finite_sums() {
    for (seed, shape) in cases(10, &SHAPES) {
        let mut problem = Problem::new(seed, shape, |_| {});
        problem.weights.iter_mut().for_each(|weight| *weight *= 10f64.powi(seed as i32 / 2 + 1));
        let (energy, truth) = (problem.energy(), problem.data().truths.remove(0));
        let wanted = energy(&truth) - soft(&problem, 1.0, |_| true, &energy);
        assert_close(value(&problem, &LIKELIHOOD, (seed, shape)), wanted, 1e-9, (seed, shape));
    }
}

#[test]
fn the_risk_is_the_expected_loss() {
    for (seed, shape) in cases(12, &SHAPES) {
        let problem = Problem::new(seed, shape, |model| {
            model.loss.kind = [Loss::Hamming, Loss::Squared][seed as usize % 2]
        });
        let (beta, energy) = (1.0 + seed as f64 / 4.0, problem.energy());
        let least = soft(&problem, beta, |_| true, &energy);
        let risk =
            problem.labellings().iter().map(|y| (beta * (least - energy(y))).exp() * problem.loss(y)).sum();
        assert_close(value(&problem, &Risk { beta }, (seed, shape)), risk, 1e-5, (seed, shape));
    }
}

#[test]
fn pseudo_likelihood_sums_the_conditionals() {
    for (seed, shape) in cases(12, &SHAPES) {
        let problem = Problem::new(seed, shape, |_| {});
        let (energy, truth) = (problem.energy(), problem.data().truths.remove(0));
        let given =
            |node: usize| soft(&problem, 1.0, |y| (0..6).all(|i| i == node || y[i] == truth[i]), &energy);
        let wanted = (0..6).map(|node| energy(&truth) - given(node)).sum();
        assert_close(value(&problem, &Local, (seed, shape)), wanted, 1e-9, (seed, shape));
    }
}

#[test]
fn spanning_trees_and_clamps_are_exact_on_forests() {
    for (seed, shape) in cases(8, &[Shape::Alone, Shape::Chain, Shape::Forest]) {
        let problem = Problem::new(seed, shape, |_| {});
        let (data, training, exact) =
            (problem.data(), forests(1 + seed as usize % 3), value(&problem, &LIKELIHOOD, seed));
        assert_close(
            value(&problem, &Trees::draw(&data, &training, &Silent).unwrap(), seed),
            exact,
            1e-9,
            seed,
        );
        assert_close(
            value(&problem, &Clamps::new(&data, &training, seed % 2 == 0).unwrap(), seed),
            exact,
            1e-9,
            seed,
        );
    }
}

#[test]
fn spanning_trees_have_the_right_gradient_on_graphs_with_cycles() {
    for (seed, shape) in cases(12, &CYCLIC) {
        let problem = Problem::new(seed, shape, |_| {});
        let trees = Trees::draw(&problem.data(), &forests(1 + seed as usize % 3), &Silent).unwrap();
        assert!(value(&problem, &trees, (seed, shape)) > 0.0);
    }
}

#[test]
fn the_fifteen_spanning_trees_of_a_small_grid_are_equally_likely() {
    let (graph, mut random) = (Graph::grid(&[2, 3], Neighbourhood::Axes).unwrap(), random(0, 0));
    let mut counts = BTreeMap::new();
    for _ in 0..15_000 {
        let tree = Forest::uniform(&graph, &mut random, &Silent).unwrap();
        *counts.entry(tree.edges().map(|edge| 1 << edge).sum::<u32>()).or_insert(0) += 1;
    }
    assert!(counts.len() == 15 && counts.values().all(|count| (880..1120).contains(count)), "{counts:?}");
}

#[test]
fn a_third_of_a_grid_is_clamped_and_the_rest_has_no_cycle() {
    let graph = Graph::grid(&[64, 64], Neighbourhood::Axes).unwrap();
    let Partition { clamped, forest, cut } = Partition::random(&graph, &mut random(0, 0));
    assert!((0.30..0.36).contains(&(clamped.len() as f64 / 4096.0)), "{}", clamped.len());
    assert_eq!(forest.links.len() + cut.len(), graph.edges.len());
    assert!(cut.iter().all(|link| clamped.binary_search(&link.parent).is_ok()));
}

#[test]
fn clamps_start_at_the_composite_likelihood_and_rise_towards_the_log_loss() {
    let mut found_best = 0;
    for (seed, shape) in cases(25, &CYCLIC) {
        let problem = Problem::new(seed, shape, |_| {});
        let (data, energy, exact) = (problem.data(), problem.energy(), value(&problem, &LIKELIHOOD, seed));
        let (truth, clamped) =
            (&data.truths[0], Partition::random(&problem.example.input.graph, &mut random(0, 2)).clamped);
        let like =
            |y: &[u32], other: &[u32]| clamped.iter().all(|&node| y[node as usize] == other[node as usize]);
        let clamps = Clamps::new(&data, &forests(1), false).unwrap();
        let own = soft(&problem, 1.0, |y| like(y, truth), &energy);
        let mut values = vec![value(&problem, &clamps, (seed, shape))];
        assert_close(values[0], energy(truth) - own, 1e-9, (seed, shape));

        let smooth = Smooth { data: &data, surrogate: &clamps, seed: 0 };
        while smooth.map(&problem.weights, &Silent, |case| clamps.tighten(case, usize::MAX)).unwrap()[0] {
            values.push(value(&problem, &clamps, (seed, shape)));
        }
        assert!(values.is_sorted_by(|a, b| a < b) && values[values.len() - 1] <= exact + 1e-9, "{values:?}");
        let free = |y: &&Vec<u32>| (0..6).all(|node| clamped.contains(&node) || y[node as usize] == 0);
        let labellings = problem.labellings();
        let best = labellings
            .iter()
            .filter(free)
            .map(|u| soft(&problem, 1.0, |y| like(y, u), &energy))
            .fold(own, f64::min);
        let with_best = energy(truth) - soft_least(&mut [own, best], 1.0);
        found_best +=
            usize::from(best == own || values.get(1).is_some_and(|value| (value - with_best).abs() < 1e-9));

        for is_geometric in [false, true] {
            let several =
                value(&problem, &Clamps::new(&data, &forests(3), is_geometric).unwrap(), (seed, shape));
            assert!((0.0..=exact + 1e-9).contains(&several));
        }
    }
    assert!(found_best >= 44, "the best clamp was found in {found_best} of 50");
}
