use std::sync::atomic::AtomicBool;

use crfkit_core::Status;

use super::*;

/// The max-margin objective of a chain model, by enumeration.
fn objective(crf: &Crf, examples: &[Example], c: f64) -> f64 {
    let hinge = |example: &Example| {
        let (energy, truth) = (crf.energy(example.input()).unwrap(), example.truth());
        let violation = |index: u32| {
            let y: Vec<u32> = (0..truth.len() as u32).map(|node| index / 3u32.pow(node) % 3).collect();
            let loss = y.iter().zip(truth).filter(|(a, b)| a != b).count() as f64;
            loss + energy.evaluate(truth).unwrap() - energy.evaluate(&y).unwrap()
        };
        (0..3u32.pow(truth.len() as u32)).map(violation).fold(0.0, f64::max)
    };
    let weights = crf.weights();
    0.5 * weights.nodes.iter().chain(&weights.edges).map(|w| w * w).sum::<f64>()
        + c * examples.iter().map(hinge).sum::<f64>()
}

#[test]
fn all_max_margin_solvers_reach_one_optimum_with_and_without_bounds() {
    let (examples, model) = (grids(0, 30, &[4], 3), labelled(3));
    for bounds in [[None, None], [Some(-0.1), Some(0.4)], [Some(0.05), None]] {
        let base = Training {
            c: 0.2,
            bounds,
            tolerance: Some(2e-3),
            max_passes: Some(20_000),
            ..Training::default()
        };
        let optimum =
            fit(&examples, &model, &Training { tolerance: Some(1e-6), ..base.clone() }).report().objective;
        let variants = (0..64).map(|bits: u32| Training {
            averaging: bits & 1 > 0,
            gap_sampling: bits & 2 > 0,
            pairwise_steps: bits & 4 > 0,
            cache: Some(bits & 8 > 0),
            proximal: bits & 16 > 0,
            shards: if bits & 32 > 0 { 4 } else { 1 },
            ..base.clone()
        });
        let others = [
            Training { line_search: false, gap_sampling: false, ..base.clone() },
            Training { line_search: false, ..base.clone() },
            Training { learner: Learner::CuttingPlane, ..base.clone() },
            Training { learner: Learner::Lpqp, ..base.clone() },
            Training { learner: Learner::Subgradient, max_passes: Some(1000), ..base.clone() },
        ];
        for training in variants.chain(others) {
            let crf = fit(&examples, &model, &training);
            let (report, weights) = (crf.report(), crf.weights());
            assert!((report.objective - objective(&crf, &examples, 0.2)).abs() < 1e-9, "{training:?}");
            assert!(
                report.objective <= optimum * 1.0021,
                "{} against {optimum} for {training:?}",
                report.objective
            );
            if training.learner != Learner::Subgradient {
                assert!(
                    report.status == Status::Optimal && report.dual_objective.unwrap() <= optimum,
                    "{training:?}"
                );
            }
            let range = bounds[0].unwrap_or(f64::MIN)..=bounds[1].unwrap_or(f64::MAX);
            assert!(weights.nodes.iter().chain(&weights.edges).all(|weight| range.contains(weight)));
        }
    }
}

#[test]
fn an_example_counts_as_often_as_its_weight_says() {
    let (examples, model) = (grids(15, 6, &[2, 2], 3), labelled(3));
    let weigh =
        |(index, example): (usize, &Example)| example.clone().with_weight((index % 3) as f64).unwrap();
    let weighted: Vec<_> = examples.iter().enumerate().map(weigh).collect();
    let repeated = [1, 2, 2, 4, 5, 5].map(|index| examples[index].clone());
    for learner in [Learner::Bcfw, Learner::CuttingPlane, Learner::Likelihood, Learner::PseudoLikelihood] {
        let training = Training { tolerance: Some(1e-5), max_passes: Some(5000), ..by(learner) };
        let [a, b] =
            [&weighted[..], &repeated].map(|examples| fit(examples, &model, &training).report().objective);
        assert!((a / b - 1.0).abs() < 1e-5, "{learner}");
    }
}

#[test]
fn plain_steps_never_lower_the_dual_whatever_the_shards() {
    let examples = grids(1, 24, &[5], 3);
    for (shards, pairwise_steps) in [(1, false), (1, true), (6, false), (6, true)] {
        let plain = Training {
            proximal: false,
            averaging: false,
            gap_sampling: false,
            shards,
            pairwise_steps,
            ..Training::default()
        };
        // The last entry of the history is the greatest so far, so it rises only if the last pass's dual does.
        let dual = |passes| {
            fit(&examples, &labelled(3), &Training { max_passes: Some(passes), ..plain.clone() })
                .report()
                .dual_objective
        };
        assert!((1..12).map(dual).is_sorted_by(|a, b| a < b));
    }
}

#[test]
fn each_model_of_a_path_is_accurate_up_to_the_next() {
    let (examples, model) = (grids(2, 20, &[4], 3), labelled(3));
    let training = Training { c: 0.01, tolerance: Some(0.1), ..Training::default() };
    let path = Crf::path(&examples, &model, &training, 1.0, &Silent).unwrap();
    let ends = path.iter().skip(1).map(|crf| crf.training().c).chain([1.0]);
    assert!((5..200).contains(&path.len()));
    for (crf, end) in path.iter().zip(ends) {
        let exact =
            fit(&examples, &model, &Training { c: end, tolerance: Some(1e-4), ..Training::default() });
        assert!(0.9 * objective(crf, &examples, end) <= exact.report().objective, "at C = {end}");
    }
}

#[test]
fn every_learner_beats_the_unaries_on_grids_and_ignores_the_thread_count() {
    let model = Model { coupling: Coupling::Symmetric, ..labelled(2) };
    let (train, test) = (grids(3, 40, &[3, 4], 2), grids(4, 200, &[3, 4], 2));
    let mut unaries = fit(&train, &model, &by(Learner::Likelihood)).weights();
    unaries.edges.fill(0.0);
    let report = fit(&train, &model, &by(Learner::Likelihood)).report().clone();
    let baseline = accuracy(&Crf::from_parts(&model, &unaries, &Training::default(), report).unwrap(), &test);
    for name in Learner::NAMES {
        let training = Training { shards: 3, c: 0.3, max_passes: Some(40), ..by(name.parse().unwrap()) };
        let [one, three] = [1, 3].map(|threads| {
            let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
            pool.install(|| fit(&train, &model, &training))
        });
        assert!(one.weights() == three.weights() && one.report() == three.report(), "{name}");
        assert!(
            accuracy(&one, &test) > baseline + 0.03,
            "{name}: {} against {baseline}",
            accuracy(&one, &test)
        );
        let stopped = Crf::fit(&train, &model, &training, &AtomicBool::new(true));
        assert!(matches!(stopped, Err(Error::Cancelled)), "{name}");
    }
}

#[test]
fn batch_and_stochastic_likelihood_agree_under_each_regulariser() {
    let (examples, model) = (grids(5, 60, &[6], 3), labelled(3));
    for (l1_ratio, bounds) in
        [(0.0, [None; 2]), (0.7, [None; 2]), (1.0, [None; 2]), (0.0, [Some(0.0), Some(0.5)])]
    {
        let training =
            Training { c: 0.1, l1_ratio, bounds, tolerance: Some(1e-7), ..by(Learner::Likelihood) };
        let batch = fit(&examples, &model, &training);
        let stochastic =
            fit(&examples, &model, &Training { learner: Learner::Sgd, max_passes: Some(300), ..training });
        let ratio = stochastic.report().objective / batch.report().objective;
        assert!((1.0 - 1e-7..1.01).contains(&ratio), "{ratio} at {l1_ratio} and {bounds:?}");
        assert!(l1_ratio == 1.0 || batch.report().gap().unwrap() < 1e-6);
        assert!(l1_ratio == 0.0 || batch.weights().edges.iter().any(|&weight| weight == 0.0));
    }
}

#[test]
fn the_temperature_family_falls_to_max_margin() {
    let (examples, model) = (grids(6, 20, &[5], 3), labelled(3));
    let tight = |learner, beta| Training { beta, tolerance: Some(1e-5), ..by(learner) };
    let margin = fit(&examples, &model, &tight(Learner::Bcfw, 1.0)).report().objective;
    let mut last = f64::INFINITY;
    for beta in [0.1, 1.0, 10.0, 100.0, 1000.0] {
        let value = fit(&examples, &model, &tight(Learner::SoftmaxMargin, beta)).report().objective;
        assert!(value < last && value >= margin * (1.0 - 1e-5) && value <= margin + 100.0 * 3f64.ln() / beta);
        last = value;
    }
}

#[test]
fn part_and_clamp_lies_between_composite_and_exact_likelihood() {
    let (examples, model) = (grids(7, 15, &[3, 4], 2), labelled(2));
    let [composite, clamped, exact] =
        [Learner::CompositeLikelihood, Learner::PartAndClamp, Learner::Likelihood].map(|learner| {
            fit(&examples, &model, &Training { tolerance: Some(1e-6), ..by(learner) }).report().objective
        });
    assert!(composite < clamped && clamped < exact, "{composite}, {clamped} and {exact}");
}

#[test]
fn the_lp_is_looser_than_exact_training_and_the_penalty_closes_the_gap() {
    // On a triangle whose edges all want different labels, the LP can satisfy all three.
    let triangle = Arc::new(Graph::complete(3).unwrap());
    let input = Input::new(
        triangle,
        Features::dense(Array2::<f32>::zeros((3, 1)).view()).unwrap(),
        EdgeFeatures::Shared,
    );
    let truths = [[0, 0, 1], [0, 1, 1], [1, 0, 1], [0, 1, 0]];
    let examples = truths.map(|truth| Example::new(input.as_ref().unwrap().clone(), truth.to_vec()).unwrap());
    let model = Model { coupling: Coupling::Potts, ..labelled(2) };
    let [exact, lp, lpqp] = [Learner::Bcfw, Learner::Lp, Learner::Lpqp].map(|learner| {
        let training = Training { tolerance: Some(1e-3), bounds: [None, Some(-3.0)], ..by(learner) };
        fit(&examples, &model, &training).report().clone()
    });
    assert!(lp.dual_objective.unwrap() > 1.05 * exact.objective && lp.integral_share == Some(0.0));
    assert!((lpqp.objective / exact.objective - 1.0).abs() < 0.01 && lpqp.integral_share == Some(1.0));
}

#[test]
fn an_inexact_solver_gives_no_proof_but_true_bounds() {
    let (examples, exact) = (grids(8, 20, &[2, 3], 3), labelled(3));
    let optimum =
        fit(&examples, &exact, &Training { tolerance: Some(1e-5), ..Training::default() }).report().objective;
    for learner in [Learner::Bcfw, Learner::CuttingPlane] {
        let crf = fit(&examples, &Model { solver: "icm".parse().unwrap(), ..exact.clone() }, &by(learner));
        let report = crf.report();
        assert!(report.status == Status::Converged && report.gap().unwrap() > 0.01);
        assert!(
            report.dual_objective.unwrap() <= optimum
                && objective(&crf, &examples, 1.0) <= report.upper_bound.unwrap()
        );
    }
}

#[test]
fn a_submodular_model_stays_so_against_data_that_alternates() {
    let checkers = |example: Example| {
        let truth = (0..25).map(|node| node % 2).collect();
        Example::new(example.input().clone(), truth).unwrap()
    };
    let examples: Vec<_> = grids(9, 5, &[5, 5], 2).into_iter().map(checkers).collect();
    for learner in
        [Learner::Bcfw, Learner::Subgradient, Learner::PseudoLikelihood, Learner::ContrastiveDivergence]
    {
        let weight = |coupling| {
            fit(&examples, &Model { coupling, ..labelled(2) }, &by(learner)).weights().edges[[0, 0]]
        };
        assert!(
            weight(Coupling::Potts) < 0.0 && (0.0..1e-3).contains(&weight(Coupling::Submodular)),
            "{learner}"
        );
    }
}

#[test]
fn hidden_states_learn_what_no_linear_model_can() {
    let mut random = ChaCha8Rng::seed_from_u64(0);
    let example = |_| {
        let corners = Array2::from_shape_simple_fn((3, 2), || if random.random() { 1.0 } else { -1.0 });
        let truth = corners.rows().into_iter().map(|row| u32::from(row[0] != row[1])).collect();
        let features = corners.mapv(|x| 5.0 + 2.0 * x + random.random_range(-0.5..0.5));
        Example::new(Input::chain(Features::dense((features - 5.0).view()).unwrap()).unwrap(), truth).unwrap()
    };
    let examples: Vec<_> = (0..60).map(example).collect();
    assert!(accuracy(&fit(&examples, &labelled(2), &Training::default()), &examples) < 0.8);
    for learner in [Learner::Bcfw, Learner::Likelihood, Learner::SoftmaxMargin, Learner::PseudoLikelihood] {
        let crf = fit(&examples, &Model { states: 4, ..labelled(2) }, &by(learner));
        let report = crf.report();
        assert!(accuracy(&crf, &examples) > 0.97, "{learner}: {}", accuracy(&crf, &examples));
        assert!(report.dual_objective.is_none() && report.status == Status::Converged, "{learner}");
        assert!(
            report.history.is_sorted_by(|a, b| b.objective <= a.objective * (1.0 + 1e-9))
                || learner != Learner::Bcfw
        );
    }
}

#[test]
fn partly_labelled_chains_train_in_both_ways() {
    let hide = |example: Example| {
        let truth =
            example.truth().iter().enumerate().map(|(node, &y)| if node % 3 == 1 { UNLABELLED } else { y });
        Example::new(example.input().clone(), truth.collect()).unwrap()
    };
    let (full, test) = (grids(10, 80, &[9], 3), grids(11, 100, &[9], 3));
    let partial: Vec<_> = full.iter().cloned().map(hide).collect();
    for learner in [Learner::Bcfw, Learner::Likelihood, Learner::SpanningTrees] {
        let best = accuracy(&fit(&full, &labelled(3), &by(learner)), &test);
        for unlabelled in [Unlabelled::Ignore, Unlabelled::Hidden] {
            let found = accuracy(&fit(&partial, &Model { unlabelled, ..labelled(3) }, &by(learner)), &test);
            assert!(found > best - 0.04, "{learner} and {unlabelled}: {found} against {best}");
        }
    }
}

#[test]
fn a_warm_start_saves_passes_and_stale_duals_are_not_used() {
    let (examples, others, model) = (grids(12, 100, &[8], 3), grids(13, 100, &[8], 3), labelled(3));
    for learner in [Learner::Bcfw, Learner::Likelihood] {
        let training = Training { keep_duals: true, tolerance: Some(1e-3), ..by(learner) };
        let first = fit(&examples, &model, &training);
        let again =
            first.refit(&examples, &model, &Training { c: 1.05, ..training.clone() }, &Silent).unwrap();
        assert!(2 * again.report().passes() <= first.report().passes(), "{learner}");
        let (warm, cold) =
            (first.refit(&others, &model, &training, &Silent).unwrap(), fit(&others, &model, &training));
        assert!((warm.report().objective / cold.report().objective - 1.0).abs() < 1.1e-3, "{learner}");
    }
}

#[test]
fn each_predictor_follows_its_definition() {
    let examples = grids(14, 30, &[2, 3], 3);
    let mut crf = fit(&examples, &labelled(3), &by(Learner::Likelihood));
    let inputs: Vec<Input> = examples.iter().map(|example| example.input().clone()).collect();
    let marginals = crf.marginals(&inputs, &Silent).unwrap();
    let [map, mpm, mmse, vote] =
        [Predictor::Map, Predictor::Mpm, Predictor::Mmse, Predictor::Vote].map(|predictor| {
            crf.set_prediction(&Model { predictor, ..Model::default() });
            crf.predict(&inputs, &Silent).unwrap()
        });
    for (index, input) in inputs.iter().enumerate() {
        let energy = crf.energy(input).unwrap();
        let exact =
            crfkit_core::inference::marginal::Marginalizer::default().marginals(&energy, &Silent).unwrap();
        let best = crfkit_core::inference::discrete::Minimizer::default().minimize(&energy, &Silent).unwrap();
        assert!(marginals[index].iter().zip(&exact.probabilities).all(|(a, b)| (a - b).abs() < 1e-12));
        assert_eq!((&map[index], &mpm[index]), (&best.labels, &exact.modes()));
        assert!(mmse[index].iter().zip(exact.means()).all(|(&label, mean)| f64::from(label) == mean.round()));
    }
    assert!(vote.concat().iter().zip(map.concat()).filter(|&(&a, b)| a == b).count() > 160);
}

#[test]
fn weights_for_seen_pairs_match_a_full_model_whose_other_weights_are_zero() {
    let mut random = ChaCha8Rng::seed_from_u64(0);
    // Three features go with every label, and each of the others with few.
    let example = |_| {
        let truth: Vec<u32> = (0..6).map(|node| (node + random.random_range(0..3)) % 9).collect();
        let indices = truth
            .iter()
            .flat_map(|label| [3 + 20 * label + random.random_range(0..25), random.random_range(0..3)])
            .collect();
        let features =
            Features::sparse(200, (0..7).map(|row| 2 * row).collect(), indices, [1.0, -0.5].repeat(6))
                .unwrap();
        Example::new(Input::chain(features).unwrap(), truth).unwrap()
    };
    let examples: Vec<_> = (0..40).map(example).collect();
    let full = Model { intercept: false, ..labelled(9) };
    for learner in [Learner::Likelihood, Learner::Bcfw] {
        let training = Training { tolerance: Some(1e-4), ..by(learner) };
        let seen = fit(&examples, &Model { seen_nodes: true, seen_edges: true, ..full.clone() }, &training);
        let mut weights = Weights { nodes: Array2::zeros((200, 9)), pattern: None, ..seen.weights() };
        seen.node_weights().for_each(|(row, column, weight)| weights.nodes[[row, column]] = weight);
        assert!(
            seen.report().status == Status::Optimal
                && seen.node_weights().count() < 300
                && weights.edges[[0, 8]] == 0.0
        );
        // A warm start first measures the objective at its weights.
        let expanded = Crf::from_parts(&full, &weights, &training, seen.report().clone()).unwrap();
        let again =
            expanded.refit(&examples, &full, &Training { max_passes: Some(1), ..training }, &Silent).unwrap();
        let (own, other) = (seen.report().objective, again.report().objective);
        assert!(
            other <= own * (1.0 + 1e-9) && (learner == Learner::Bcfw || other >= own * (1.0 - 1e-9)),
            "{learner}"
        );
    }
}

#[test]
fn the_proximal_term_does_not_stall_at_tight_tolerances() {
    for seed in 0..12 {
        let training = Training { tolerance: Some(1e-5), max_passes: Some(5000), ..Training::default() };
        assert_eq!(
            fit(&grids(seed, 4, &[2, 2], 3), &labelled(3), &training).report().status,
            Status::Optimal,
            "{seed}"
        );
    }
}
