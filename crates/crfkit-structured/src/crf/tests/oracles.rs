use crfkit_core::Silent;
use crfkit_core::inference::discrete::Solver;

use super::*;
use crate::crf::oracle::Hinge;
use crate::margin::{Answer, Margin};
use crate::numeric::Accumulator;

/// The oracle's answer, whose violation must be what its loss and its `ψ` give.
fn ask(problem: &Problem, penalty: Option<f64>) -> Answer {
    let data = problem.data();
    let mut hinge = Hinge::new(&data, penalty.is_some());
    hinge.penalty = penalty.unwrap_or(0.0);
    let (mut oracle, mut plane) = (hinge.oracle(), Accumulator::sparse(problem.layout.len).unwrap());
    let answer = oracle.most_violated(&problem.weights, &Silent).unwrap();
    oracle.add(&problem.weights, &[(1.0, &answer.corner)], &mut plane).unwrap();
    let margin = plane.take().dot(&problem.weights);
    assert_close(answer.corner.offset(hinge.penalty) - margin, answer.violation, 1e-9, "ψ");
    assert_close(oracle.margin(&problem.weights, &answer.corner).unwrap(), margin, 1e-9, "the margin");
    answer
}

fn worst(problem: &Problem) -> f64 {
    let (energy, truth) = (problem.energy(), problem.data().truths.remove(0));
    problem.labellings().iter().map(|y| problem.loss(y) + energy(&truth) - energy(y)).fold(0.0, f64::max)
}

fn assert_exact(problem: &Problem, case: impl std::fmt::Debug) {
    let answer = ask(problem, None);
    assert_close(answer.violation, worst(problem), 1e-9, &case);
    assert_close(answer.upper_bound, answer.violation, 1e-9, &case);
}

#[test]
fn losses_that_are_sums_over_nodes_are_augmented_exactly() {
    for (seed, shape) in cases(40, &SHAPES) {
        let mut problem = Problem::new(seed, shape, |model| {
            model.loss.kind = [Loss::Hamming, Loss::Squared][seed as usize % 2];
            model.labels = [2, 3, 5, 9, 17, 26, 37][seed as usize % 7];
            model.states = 1 + usize::from(seed % 7 == 0);
            model.loss.class_weights =
                (0..model.labels).filter(|_| seed % 5 == 0).map(|k| k as f64 + 0.5).collect();
        });
        if seed % 4 == 1 {
            problem.example.node_weights = (0..problem.example.truth.len()).map(|node| node as f64).collect();
        }
        assert_exact(&problem, (seed, shape));
    }
}

#[test]
fn the_count_loss_and_its_convex_family_are_augmented_exactly_by_both_methods() {
    let bent = vec![[-1.0, 2.0], [-0.2, 0.1], [0.0, 0.0], [0.3, 0.0], [1.0, 3.0]];
    for (seed, shape) in cases(36, &SHAPES) {
        let mut problem = Problem::new(seed, shape, |model| {
            model.loss.kind = Loss::LabelCount;
            model.loss.auxiliary = seed % 2 == 1;
            if seed % 8 > 0 {
                (model.labels, model.coupling, model.solver) = (2, Coupling::Submodular, Solver::GraphCut);
            }
            if seed % 4 > 1 {
                model.loss.count_points = bent.clone();
            }
        });
        if seed % 5 == 0 {
            problem.example.node_weights = (1..=6).map(f64::from).collect();
        }
        assert_exact(&problem, (seed, shape));
    }
}

fn overlapping(seed: u64, shape: Shape, solver: Solver) -> Problem {
    let mut problem = Problem::new(seed, shape, |model| {
        (model.labels, model.states, model.solver) = (2, 1 + usize::from(seed.is_multiple_of(5)), solver);
        model.loss.kind = [Loss::F1, Loss::Overlap][seed as usize % 2];
    });
    if seed % 7 == 1 {
        problem.example.truth.fill(0);
    }
    problem
}

#[test]
fn f1_and_overlap_are_augmented_exactly_without_edges_on_forests_and_on_small_graphs() {
    cases(60, &SHAPES)
        .for_each(|(seed, shape)| assert_exact(&overlapping(seed, shape, Solver::Auto), (seed, shape)));
}

#[test]
fn linearised_overlap_is_bracketed_and_mostly_right() {
    let mut right = 0;
    for (seed, shape) in cases(50, &[Shape::Grid, Shape::Loopy]) {
        let problem = overlapping(seed, shape, Solver::Elimination);
        let (answer, worst) = (ask(&problem, None), worst(&problem));
        assert!(answer.violation <= worst + 1e-9 && worst <= answer.upper_bound + 1e-9, "{seed} {shape:?}");
        right += usize::from(answer.violation > worst - 1e-9);
    }
    assert!(right >= 85, "{right} of 100");
}

#[test]
fn an_inexact_solver_brackets_the_worst_violation() {
    for (seed, shape) in cases(30, &[Shape::Grid, Shape::Loopy]) {
        let solver = [Solver::Icm, Solver::Trws, Solver::Expansion][seed as usize % 3];
        let problem = Problem::new(seed, shape, |model| model.solver = solver);
        let (answer, worst) = (ask(&problem, None), worst(&problem));
        assert!(answer.violation <= worst + 1e-9 && worst <= answer.upper_bound + 1e-9, "{seed} {shape:?}");
    }
}

#[test]
fn the_worst_ranking_costs_the_mean_hinge_of_all_pairs() {
    for seed in 0..30 {
        let mut problem = Problem::new(seed, Shape::Alone, |model| {
            (model.labels, model.loss.kind, model.loss.normalize) = (2, Loss::Auc, true);
        });
        (problem.example.truth[0], problem.example.truth[5]) = (0, 1);
        let (energy, truth) = (problem.energy(), &problem.example.truth);
        let score =
            |node: usize| energy(&[0; 6]) - energy(&std::array::from_fn::<_, 6, _>(|i| u32::from(i == node)));
        let pairs = (0..36).map(|pair| (pair / 6, pair % 6)).filter(|&(p, q)| truth[p] == 1 && truth[q] == 0);
        let hinges: Vec<f64> = pairs.map(|(p, q)| (1.0 - score(p) + score(q)).max(0.0)).collect();
        assert_close(
            ask(&problem, None).violation,
            hinges.iter().sum::<f64>() / hinges.len() as f64,
            1e-9,
            seed,
        );
    }
}

#[test]
fn relaxed_answers_lie_between_the_exact_loss_and_the_bound_of_the_lp() {
    let mut fractional = 0;
    for (seed, shape) in cases(40, &[Shape::Chain, Shape::Grid, Shape::Loopy]) {
        let mut problem = Problem::new(seed, shape, |model| model.loss.normalize = false);
        problem.layout.node_slots().for_each(|slot| problem.weights[slot] *= 0.1);
        problem.layout.edge_slots().for_each(|slot| problem.weights[slot] *= 3.0);
        let (worst, relaxed, penalised) =
            (worst(&problem), ask(&problem, Some(0.0)), ask(&problem, Some(50.0)));
        assert!(relaxed.violation >= worst - 0.05 && relaxed.upper_bound >= worst - 1e-9, "{seed} {shape:?}");
        assert!(relaxed.upper_bound <= relaxed.violation + 0.3, "{seed} {shape:?}");
        assert!(penalised.violation <= worst + 0.05, "{seed} {shape:?}");
        assert!(shape != Shape::Chain || (relaxed.violation - worst).abs() < 1e-9);
        fractional += usize::from(relaxed.violation > worst + 0.1);
    }
    assert!(fractional >= 5, "only {fractional} graphs were frustrated");
}

#[test]
fn a_labelling_longer_than_the_weights_is_kept_as_its_plane() {
    let (mut random, model) =
        (random(0, 0), Model { unary: Unary::Binary, coupling: Coupling::Potts, ..Model::default() });
    let input = Input::chain(features(&mut random, 200, 2, -1.0)).unwrap();
    let layout = Layout::of(&model, &input).unwrap();
    let example = Example::new(input, (0..200).map(|node| node / 7 % 2).collect()).unwrap();
    let mut weights = Vector::zeros(layout.len).unwrap();
    layout.node_slots().chain(layout.edge_slots()).for_each(|slot| weights[slot] = random.random());
    let problem = Problem { layout, example, weights };
    assert!(ask(&problem, None).corner.labels.is_empty());
}
