use std::sync::atomic::AtomicBool;

use crfkit_core::{
    GridWeights, Inference, LaplacianEnergy, Silent, Smoothness, Solution, Solver, SparseMatrix, Status,
};

use crate::random::{Random, assert_close};

#[track_caller]
fn solve(energy: &LaplacianEnergy, solver: Solver) -> Solution<f64> {
    let solution = Inference { solver, ..Inference::default() }.minimize(energy, &Silent).unwrap();
    assert_eq!(solution.status, Status::Optimal, "{} above {}", solution.energy, solution.lower_bound);
    assert_eq!(solution.energy, energy.evaluate(&solution.labels).unwrap());
    assert!(solution.lower_bound <= solution.energy);
    solution
}

fn uniform(shape: &[usize], weight: f64) -> Smoothness {
    Smoothness::grid(shape, GridWeights::Uniform(weight)).unwrap()
}

#[test]
fn cuts_find_the_lowest_minimiser_that_brute_force_does() {
    let mut solved = 0;
    for seed in 0..600 {
        let mut random = Random::new(seed);
        let (nodes, count) = (1 + random.below(6), random.below(10));
        let weights = random.list(count, |random| [0.0, 0.5, 1.0, 1.0, 2.0, f64::INFINITY][random.below(6)]);
        let smoothness = Smoothness::graph(nodes, random.edges(nodes, count), weights).unwrap();
        let target = random.list(nodes, |random| random.below(4) as f64);
        let confidence = random.list(nodes, |random| random.below(4) as f64);
        let values: Vec<f64> =
            target.iter().zip(&confidence).filter(|(_, a)| **a > 0.0).map(|(q, _)| *q).collect();
        let Ok(energy) = LaplacianEnergy::new(target, Some(confidence), smoothness) else { continue };
        let labelling = |code: usize| -> Vec<f64> {
            (0..nodes as u32).map(|node| values[code / values.len().pow(node) % values.len()]).collect()
        };
        let rank = |labels: &Vec<f64>| (energy.evaluate(labels).unwrap(), labels.iter().sum::<f64>());
        let all = (0..values.len().pow(nodes as u32)).map(labelling);
        let best = all.min_by(|a, b| rank(a).partial_cmp(&rank(b)).unwrap()).unwrap();
        assert_eq!(solve(&energy, Solver::Cuts).labels, best, "seed {seed}");
        solved += 1;
    }
    assert!(solved > 300);
}

#[test]
fn cuts_equal_the_linear_program_on_grids_of_every_dimension() {
    let shapes: [&[usize]; 7] =
        [&[700], &[1, 300], &[23, 29], &[300, 2], &[7, 1, 9, 8], &[4, 5, 4, 5], &[3, 3]];
    for (seed, shape) in shapes.into_iter().cycle().take(28).enumerate() {
        let mut random = Random::new(seed as u64);
        let (nodes, scale) = (shape.iter().product(), [0.2, 1.0, 4.0, 100.0][seed / 7]);
        let smoothness = random.grid(shape, |random| scale * (0.01 + random.unit()));
        let target =
            random.list(nodes, |random| if random.below(5) == 0 { f64::NAN } else { random.laplace() });
        let energy =
            LaplacianEnergy::new(target, Some(random.list(nodes, Random::unit)), smoothness).unwrap();
        let (cuts, program) = (solve(&energy, Solver::Cuts), solve(&energy, Solver::LinearProgram));
        assert_close(cuts.energy, program.energy, 1e-8);
        assert!(
            program.lower_bound <= cuts.energy * (1.0 + 1e-12)
                && cuts.lower_bound <= program.energy * (1.0 + 1e-12)
        );
    }
}

#[test]
fn cuts_equal_the_linear_program_with_long_range_links() {
    for seed in 0..6 {
        let mut random = Random::new(seed);
        let smoothness =
            Smoothness::graph(200, random.edges(200, 600), random.list(600, |random| 0.5 * random.unit()));
        let energy =
            LaplacianEnergy::new(random.list(200, Random::laplace), None, smoothness.unwrap()).unwrap();
        assert_close(solve(&energy, Solver::Cuts).energy, solve(&energy, Solver::LinearProgram).energy, 1e-8);
    }
}

#[test]
fn the_answer_does_not_depend_on_the_units() {
    let target = Random::new(1).scene(40, 50);
    let energy = |labels: f64, offset: f64, costs: f64| {
        let smoothness = Random::new(2).grid(&[40, 50], |random| 2.0 * costs * random.unit());
        let target = target.iter().map(|q| q * labels + offset).collect();
        LaplacianEnergy::new(target, Some(vec![costs; 2000]), smoothness).unwrap()
    };
    let plain = solve(&energy(1.0, 0.0, 1.0), Solver::Cuts).energy;
    for (labels, offset, costs) in
        [(1e-30, 0.0, 1e-30), (1e40, 0.0, 1e50), (1.0, 1e6, 1e-9), (-1.0, 0.0, 3e7)]
    {
        for solver in [Solver::Cuts, Solver::LinearProgram] {
            assert_close(
                solve(&energy(labels, offset, costs), solver).energy,
                plain * labels.abs() * costs,
                1e-8,
            );
        }
    }
}

#[test]
fn the_gap_closes_at_every_ratio_and_spread_of_the_weights() {
    for (seed, exponent) in [-12, -3, -1, 0, 1, 2, 3, 6, 12, 30].into_iter().enumerate() {
        for decades in [0.0, 4.0, 24.0] {
            let mut random = Random::new(seed as u64);
            let spread = |random: &mut Random| 10f64.powf(decades * (random.unit() - 0.5));
            let smoothness = random.grid(&[50, 60], |random| 10f64.powi(exponent) * spread(random));
            let energy =
                LaplacianEnergy::new(random.scene(50, 60), Some(random.list(3000, spread)), smoothness)
                    .unwrap();
            solve(&energy, Solver::Cuts);
        }
    }
}

#[test]
fn large_grids_give_one_answer_on_any_number_of_threads() {
    for (weight, levels, kept) in
        [(1.0, 1e9, 1), (0.3, 2.0, 1), (20.0, 50.0, 1), (0.1, 1e9, 20), (500.0, 1e9, 1)]
    {
        let mut random = Random::new(3);
        let observe =
            |q: &f64| if random.below(kept) == 0 { (q * levels).round() / levels } else { f64::NAN };
        let target = Random::new(4).scene(290, 260).iter().map(observe).collect();
        let energy = LaplacianEnergy::new(target, None, uniform(&[290, 260], weight)).unwrap();
        let on = |threads| {
            let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
            pool.install(|| solve(&energy, Solver::Auto))
        };
        assert!(on(1) == on(4), "weight {weight}");
    }
}

#[test]
fn a_hub_of_high_degree_is_solved() {
    let (mut random, nodes) = (Random::new(5), 50_001);
    let edges = (1..nodes as u32).map(|leaf| [0, leaf]).collect();
    let mut target = random.list(nodes, Random::unit);
    let energy = LaplacianEnergy::new(
        target.clone(),
        None,
        Smoothness::graph(nodes, edges, vec![2.0; nodes - 1]).unwrap(),
    );
    target.sort_by(f64::total_cmp);
    assert_eq!(solve(&energy.unwrap(), Solver::Cuts).labels, vec![target[nodes / 2]; nodes]);
}

#[test]
fn second_differences_continue_a_line_past_its_data() {
    let columns = (0..4).flat_map(|i| [i, i + 1, i + 2]).collect();
    let filters = SparseMatrix::new(6, vec![0, 3, 6, 9, 12], columns, [1.0, -2.0, 1.0].repeat(4)).unwrap();
    let target = vec![0.0, 1.0, 2.0, 3.0, f64::NAN, f64::NAN];
    let energy = LaplacianEnergy::new(target, None, Smoothness::filters(filters)).unwrap();
    let labels = Inference::default().minimize(&energy, &Silent).unwrap().labels;
    assert!(labels.iter().enumerate().all(|(i, y)| (y - i as f64).abs() < 1e-6), "{labels:?}");
    let refusal =
        Inference { solver: Solver::Cuts, ..Inference::default() }.minimize(&energy, &Silent).unwrap_err();
    assert!(refusal.to_string().contains("`lp`"));
}

#[test]
fn an_interrupted_run_says_so_and_its_bound_holds() {
    let energy = LaplacianEnergy::new(Random::new(6).scene(60, 60), None, uniform(&[60, 60], 1.0)).unwrap();
    let optimum = solve(&energy, Solver::Cuts).energy;
    for solver in [Solver::Cuts, Solver::LinearProgram] {
        let late = Inference { solver, time_limit: Some(0.0), ..Inference::default() }
            .minimize(&energy, &Silent)
            .unwrap();
        let stopped =
            Inference { solver, ..Inference::default() }.minimize(&energy, &AtomicBool::new(true)).unwrap();
        assert_eq!((late.status, stopped.status), (Status::TimeLimit, Status::Cancelled));
        assert!(late.lower_bound <= optimum && optimum < late.energy && late.energy.is_finite());
    }
}

#[test]
fn empty_and_single_node_energies_are_solved() {
    for (shape, target) in [(&[0, 4][..], vec![]), (&[1, 1], vec![2.5]), (&[], vec![-1.0])] {
        let energy = LaplacianEnergy::new(target.clone(), None, uniform(shape, 1.0)).unwrap();
        for solver in [Solver::Cuts, Solver::LinearProgram] {
            assert_eq!(solve(&energy, solver).labels, target);
        }
    }
}

#[test]
fn bad_energies_are_refused_with_place_and_cause() {
    let refusal = |target: [f64; 4], confidence: [f64; 4], weight| {
        LaplacianEnergy::new(target.into(), Some(confidence.into()), uniform(&[2, 2], weight))
            .unwrap_err()
            .to_string()
    };
    assert!(refusal([0.0, 0.0, f64::INFINITY, 0.0], [1.0; 4], 1.0).contains("target[1, 0] is inf"));
    assert!(refusal([0.0; 4], [1.0, -1.0, 1.0, 1.0], 1.0).contains("confidence[0, 1] is -1"));
    assert!(
        refusal([0.0, 0.0, 0.0, f64::NAN], [1.0; 4], 0.0)
            .contains("node [1, 1] lies in a connected component with no data")
    );
    assert!(Smoothness::graph(2, vec![[0, 1]], vec![-1.0]).unwrap_err().to_string().contains("edge 0 is -1"));
    let huge = Smoothness::grid(&[1 << 40, 1 << 40], GridWeights::Uniform(1.0));
    assert!(huge.unwrap_err().to_string().contains("limit"));
}
