use std::sync::atomic::AtomicBool;

use crfkit_core::inference::laplacian::Reweighting;
use crfkit_core::learn::{
    Consensus, Cut, Example, Input, LearnSettings, Learner, Loss, MarginProgram, Model, Report, Risk,
    Sensitivity, Sharing, fit, solve_as_printed,
};
use crfkit_core::{Error, GridWeights, Inference, LaplacianEnergy, Silent, Smoothness, Status};
use ndarray::{Array2, array};

use crate::random::{Random, assert_close};

const LEARNERS: [Learner; 5] =
    [Learner::LeastSquares, Learner::LeastAbsolute, Learner::MaxMargin, Learner::Hinge, Learner::Direct];

/// Terraces seen through three noisy features and a constant, with a few holes.
fn examples(
    seed: u64,
    count: usize,
    [height, width]: [usize; 2],
    terms: impl Fn(&mut Random) -> Vec<Smoothness>,
) -> Vec<Example> {
    let example = |random: &mut Random| {
        let (levels, split) = ([random.laplace(), random.laplace()], random.below(width));
        let mut truth: Vec<f64> =
            (0..height * width).map(|node| 1.0 + levels[usize::from(node % width < split)]).collect();
        let feature = |(node, k): (usize, usize)| match k {
            3 => 1.0,
            _ => ([1.0, -0.5, 0.0][k] * truth[node] + 0.5 * random.laplace()) as f32,
        };
        let features = Array2::from_shape_fn((height * width, 4), feature);
        (0..2).for_each(|_| truth[random.below(height * width)] = f64::NAN);
        Example::new(Input::new(features, terms(random)).unwrap(), truth).unwrap()
    };
    Random::new(seed).list(count, example)
}

fn grids(seed: u64, count: usize, shape: [usize; 2]) -> Vec<Example> {
    examples(seed, count, shape, |random| {
        (0..2).map(|_| random.grid(&shape, |random| 0.5 * random.unit())).collect()
    })
}

/// Labellings near the truth and near the features, so that different cuts are the worst in different examples.
fn random_cuts(examples: &[Example], per_example: usize) -> Vec<Vec<Cut>> {
    let mut random = Random::new(9);
    let cuts = |example: &Example| {
        random.list(per_example, |random| {
            let shift = 0.3 * random.laplace();
            let labels =
                example.truth().iter().map(|y| y.max(-9.0) + shift + 0.05 * random.laplace()).collect();
            Cut { labels, risk: 5.0 * random.unit() }
        })
    };
    examples.iter().map(cuts).collect()
}

fn solve(examples: &[Example], cuts: &[Vec<Cut>], settings: &LearnSettings) -> (Model, Report, Vec<f64>) {
    let mut program = MarginProgram::new(examples, settings, &Silent).unwrap();
    cuts.iter()
        .enumerate()
        .for_each(|(t, cuts)| cuts.iter().for_each(|cut| program.add_cut(t, cut).unwrap()));
    let (model, report) = program.solve(&Silent).unwrap();
    (model, report, program.slacks())
}

fn mean_error(model: &Model, examples: &[Example], settings: &LearnSettings) -> f64 {
    let errors = examples.iter().flat_map(|example| {
        let labels =
            settings.inference().minimize(&model.energy(example.input()).unwrap(), &Silent).unwrap().labels;
        labels
            .into_iter()
            .zip(example.truth())
            .map(|(y, truth)| (y - truth).abs())
            .filter(|error| !error.is_nan())
    });
    let errors: Vec<f64> = errors.collect();
    errors.iter().sum::<f64>() / errors.len() as f64
}

#[test]
fn the_structured_solver_equals_clarabel_on_the_program_as_printed() {
    for seed in 0..32 {
        let examples = grids(seed, 1 + seed as usize % 5, [4, 7]);
        let cuts = random_cuts(&examples, seed as usize % 4);
        let c = [0.01, 1.0, 30.0][seed as usize % 3];
        let settings = LearnSettings {
            c,
            c1: (seed % 7 < 3).then_some(0.5 * c),
            sharing: if seed & 4 == 0 { Sharing::Shared } else { Sharing::Rows },
            learn_edges: seed & 8 != 0,
            tolerance: 1e-8,
            ..LearnSettings::default()
        };
        let printed = solve_as_printed(&examples, &cuts, &settings, &Silent).unwrap();
        let (model, report, _) = solve(&examples, &cuts, &settings);
        assert_eq!(report.status, Status::Optimal, "seed {seed}: {report:?}");
        assert_close(report.objective, printed.objective, 1e-7);
        assert!(report.lower_bound.unwrap() <= printed.objective * (1.0 + 1e-8));
        let distance = (&model.coefficients - &printed.model.coefficients).fold(0.0, |sum, d| sum + d * d);
        assert!(distance <= 1e-7 * printed.objective, "seed {seed}");
    }
}

/// `E(y*) − min_y E(y)` on two nodes with targets `(θ, 0)`, truth `(1, 0)` and an edge of weight ½.
#[test]
fn theorem_1_the_hinge_loss_is_not_convex() {
    let smoothness = Smoothness::graph(2, vec![[0, 1]], vec![0.5]).unwrap();
    let input = Input::new(array![[1.0], [0.0]], vec![smoothness]).unwrap();
    let hinge = |theta: f64| {
        let energy = Model { coefficients: array![[theta]], edge_scales: vec![1.0] }.energy(&input).unwrap();
        energy.evaluate(&[1.0, 0.0]).unwrap()
            - Inference::default().minimize(&energy, &Silent).unwrap().energy
    };
    assert!(hinge(0.0) > (hinge(-1.0) + hinge(1.0)) / 2.0 + 0.4);
}

#[test]
fn theorem_2_the_slack_is_the_hinge_loss_over_the_cuts_if_c2_exceeds_c() {
    let whole = |example: Example| {
        Example::new(example.input().clone(), example.truth().iter().map(|y| y.max(0.0)).collect())
    };
    let examples: Vec<Example> =
        grids(1, 3, [5, 6]).into_iter().map(|example| whole(example).unwrap()).collect();
    let cuts = random_cuts(&examples, 3);
    let hinges = |model: &Model| -> Vec<f64> {
        let hinge = |(example, cuts): (&Example, &Vec<Cut>)| {
            let energy = model.energy(example.input()).unwrap();
            let violation = |cut: &Cut| {
                energy.evaluate(example.truth()).unwrap() - energy.evaluate(&cut.labels).unwrap() + cut.risk
            };
            cuts.iter().map(violation).fold(0.0, f64::max)
        };
        examples.iter().zip(&cuts).map(hinge).collect()
    };
    let settings = LearnSettings { tolerance: 1e-9, ..LearnSettings::default() };
    let printed = solve_as_printed(&examples, &cuts, &settings, &Silent).unwrap();
    let (model, _, slacks) = solve(&examples, &cuts, &settings);
    for (slacks, model) in [(&printed.slacks, &printed.model), (&slacks, &model)] {
        assert!(slacks.iter().zip(hinges(model)).all(|(slack, hinge)| (slack - hinge).abs() < 1e-5));
        assert!(slacks.iter().sum::<f64>() > 1.0);
    }

    let too_low = LearnSettings { c2: Some(0.1), ..settings };
    let printed = solve_as_printed(&examples, &cuts, &too_low, &Silent).unwrap();
    assert!(printed.slacks.iter().sum::<f64>() < 1e-5 && hinges(&printed.model).iter().sum::<f64>() > 1.0);
    assert!(fit(&examples, &too_low, &Silent).unwrap_err().to_string().contains("must exceed C"));
}

#[test]
fn theorem_3_shards_close_the_gap_and_reach_the_joint_optimum() {
    let examples = grids(2, 8, [6, 20]);
    let cuts = random_cuts(&examples, 2);
    for (c, learn_edges, sharing) in
        [(0.003, false, Sharing::Rows), (0.1, false, Sharing::Shared), (0.03, true, Sharing::Shared)]
    {
        let joint = LearnSettings { c, learn_edges, sharing, max_rounds: 2000, ..LearnSettings::default() };
        let optimum =
            solve_as_printed(&examples, &cuts, &LearnSettings { tolerance: 1e-9, ..joint.clone() }, &Silent)
                .unwrap()
                .objective;
        for (consensus, shards) in
            [(Consensus::DualDecomposition, 4), (Consensus::Admm, 3), (Consensus::Admm, 50)]
        {
            let (_, report, _) =
                solve(&examples, &cuts, &LearnSettings { consensus, shards, ..joint.clone() });
            assert!(report.gap().unwrap() <= 1e-4, "{consensus} at C = {c}: {report:?}");
            assert_close(report.objective, optimum, 1.1e-4);
            assert!(report.lower_bound.unwrap() <= optimum * (1.0 + 1e-8));
        }
    }
}

#[test]
fn least_absolute_ignores_outliers_at_any_scale_and_least_squares_does_not() {
    for scale in [1e-4, 1.0, 1e4] {
        let mut random = Random::new(3);
        let features = Array2::from_shape_simple_fn((300, 3), || (scale * random.laplace()) as f32);
        let clean = features.mapv(f64::from).dot(&array![2.0, -1.0, 0.5]);
        let truth = clean
            .iter()
            .enumerate()
            .map(|(node, y)| y + if node % 10 == 0 { 30.0 * scale } else { 0.0 })
            .collect();
        let smoothness = Smoothness::graph(300, vec![], vec![]).unwrap();
        let examples = [Example::new(Input::new(features, vec![smoothness]).unwrap(), truth).unwrap()];
        let error = |learner| {
            let settings =
                LearnSettings { learner, c: 1.0 / scale, tolerance: 1e-8, ..LearnSettings::default() };
            (fit(&examples, &settings, &Silent).unwrap().0.coefficients - array![[2.0, -1.0, 0.5]])
                .fold(0.0, |sum, d| sum + d.abs())
        };
        assert!(error(Learner::LeastAbsolute) < 1e-5 && error(Learner::LeastSquares) > 0.05);
    }
}

#[test]
fn every_learner_trains_on_grids_graphs_and_filters() {
    let shape = [8, 9];
    let chain = |_: &mut Random| {
        vec![Smoothness::graph(72, (9..72).map(|i| [i, i - 9]).collect(), vec![1.5; 63]).unwrap()]
    };
    let grid = |_: &mut Random| vec![Smoothness::grid(&shape, GridWeights::Uniform(0.7)).unwrap()];
    let curved = |_: &mut Random| {
        vec![
            Smoothness::second_differences(&shape, GridWeights::Uniform(0.5), GridWeights::Uniform(0.1))
                .unwrap(),
        ]
    };
    let sets = [examples(4, 5, shape, chain), examples(4, 5, shape, grid), examples(4, 5, shape, curved)];
    let reweighted = Some(Reweighting { rounds: 2, epsilon: 2.0 });
    for (examples, reweighting) in
        [(&sets[0], None), (&sets[1], None), (&sets[2], None), (&sets[1], reweighted)]
    {
        for learner in LEARNERS {
            let settings = LearnSettings {
                learner,
                reweighting,
                risk: Risk::Absolute,
                epochs: 1,
                max_cuts: 2,
                ..LearnSettings::default()
            };
            let (model, _) = fit(examples, &settings, &Silent).unwrap();
            let unsmoothed = Model { edge_scales: vec![0.0], ..model.clone() };
            let (error, unary_error) =
                (mean_error(&model, examples, &settings), mean_error(&unsmoothed, examples, &settings));
            assert!(error < 0.4 && error < 0.85 * unary_error, "{learner}: {error} against {unary_error}");
        }
    }
}

#[test]
fn learning_through_inference_beats_the_paper_on_unseen_examples() {
    let (train, test) = (grids(5, 24, [12, 14]), grids(6, 24, [12, 14]));
    let error = |learner, loss| {
        let settings = LearnSettings { learner, loss, ..LearnSettings::default() };
        mean_error(&fit(&train, &settings, &Silent).unwrap().0, &test, &settings)
    };
    let paper = error(Learner::MaxMargin, Loss::Absolute);
    assert!(error(Learner::Hinge, Loss::Absolute) < paper);
    for loss in [Loss::Absolute, Loss::Squared, Loss::Relative, Loss::Delta1] {
        assert!(error(Learner::Direct, loss) < 0.9 * paper, "{loss}");
    }
}

#[test]
fn learned_edge_scales_favour_the_edges_along_which_the_truth_is_flat() {
    let shape = [12, 14];
    let along = |down: f64, across: f64| {
        let weights = [down, across].map(|weight| ndarray::arr0(weight).into_dyn());
        Smoothness::grid(&shape, GridWeights::PerAxis(weights.iter().map(|weight| weight.view()).collect()))
            .unwrap()
    };
    let examples = examples(7, 16, shape, |_| vec![along(0.3, 0.0), along(0.0, 0.3)]);
    for learner in [Learner::MaxMargin, Learner::Hinge, Learner::Direct] {
        let fixed = LearnSettings { learner, risk: Risk::Absolute, ..LearnSettings::default() };
        let settings = LearnSettings { learn_edges: true, ..fixed.clone() };
        let (model, baseline) =
            (fit(&examples, &settings, &Silent).unwrap().0, fit(&examples, &fixed, &Silent).unwrap().0);
        assert!(model.edge_scales[0] > 1.2 * model.edge_scales[1], "{learner}: {:?}", model.edge_scales);
        assert!(
            mean_error(&model, &examples, &settings) < mean_error(&baseline, &examples, &fixed),
            "{learner}"
        );
    }
}

#[test]
fn the_exact_sensitivity_and_the_dual_equal_finite_differences() {
    let mut random = Random::new(8);
    let (target, gradient) = (random.scene(6, 7), random.list(42, Random::laplace));
    let (smoothness, confidence) =
        (random.grid(&[6, 7], Random::unit), random.list(42, |random| 0.5 + random.unit()));
    let energy = |target: Vec<f64>| {
        LaplacianEnergy::new(target, Some(confidence.clone()), smoothness.clone()).unwrap()
    };
    let plain = Inference::default().certify(&energy(target.clone()), &Silent).unwrap();
    let sensitivity =
        Sensitivity::new(&energy(target.clone()), &plain.solution.labels, &gradient, 0.0).unwrap();
    for node in 0..42 {
        let mut moved = target.clone();
        moved[node] += 1e-7;
        let moved = Inference::default().minimize(&energy(moved), &Silent).unwrap();
        let change: f64 = (0..42).map(|i| gradient[i] * (moved.labels[i] - plain.solution.labels[i])).sum();
        assert!((change / 1e-7 - sensitivity.target[node]).abs() < 1e-6);
        assert!(((moved.energy - plain.solution.energy) / 1e-7 - plain.dual[node]).abs() < 1e-6);
    }
}

#[test]
fn the_model_does_not_depend_on_threads_or_on_the_features_at_holes() {
    let examples = grids(10, 40, [9, 8]);
    for learner in LEARNERS {
        let settings =
            LearnSettings { learner, shards: 2, epochs: 1, max_cuts: 2, ..LearnSettings::default() };
        let on = |threads| {
            let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
            pool.install(|| fit(&examples, &settings, &Silent).unwrap())
        };
        assert_eq!(on(1), on(3));
    }
    let with_hole = |feature: f32| {
        let smoothness = Smoothness::grid(&[5], GridWeights::Uniform(2.0)).unwrap();
        let input = Input::new(array![[1.0], [3.0], [feature], [2.0], [5.0]], vec![smoothness]).unwrap();
        let examples = [Example::new(input, vec![2.0, 2.5, f64::INFINITY, 4.0, 4.0]).unwrap()];
        fit(&examples, &LearnSettings::default(), &Silent).unwrap().0
    };
    assert_eq!(with_hole(0.0), with_hole(1e6));
}

#[test]
fn degenerate_examples_train_and_bad_ones_are_refused() {
    let example = |features: Array2<f32>, truth: f64| {
        let (nodes, smoothness) =
            (features.nrows(), Smoothness::grid(&[features.nrows()], GridWeights::Uniform(1.0)));
        Example::new(Input::new(features, vec![smoothness.unwrap()]).unwrap(), vec![truth; nodes]).unwrap()
    };
    for learner in LEARNERS {
        let settings = LearnSettings { learner, learn_edges: true, ..LearnSettings::default() };
        for truth in [0.0, 3.0] {
            let ones = |nodes| Array2::ones((nodes, 2));
            let examples = [example(ones(6), truth), example(ones(4), f64::NAN), example(ones(0), 0.0)];
            assert!(
                mean_error(&fit(&examples, &settings, &Silent).unwrap().0, &examples, &settings) < 0.05,
                "{learner}"
            );
            assert!(matches!(fit(&examples, &settings, &AtomicBool::new(true)), Err(Error::Cancelled)));
        }
        let refusal = |examples: &[Example]| fit(examples, &settings, &Silent).unwrap_err().to_string();
        assert!(refusal(&[]).contains("no examples"));
        assert!(refusal(&[example(Array2::ones((3, 2)), f64::NAN)]).contains("no example has a true label"));
        let uneven = [example(Array2::ones((3, 2)), 1.0), example(Array2::ones((3, 1)), 1.0)];
        assert!(refusal(&uneven).contains("example 1 has 1 features, but example 0 has 2"));
    }
}
