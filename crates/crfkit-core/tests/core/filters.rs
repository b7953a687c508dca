use std::sync::atomic::AtomicBool;

use crfkit_core::{
    GridWeights, Inference, LaplacianEnergy, Reweighting, Silent, Smoothness, Solution, Solver, SparseMatrix,
    Status,
};
use ndarray::array;

use crate::random::{Random, assert_close};

fn using(solver: Solver) -> Inference {
    Inference { solver, ..Inference::default() }
}

#[track_caller]
fn solve(energy: &LaplacianEnergy, inference: Inference) -> Solution<f64> {
    let solution = inference.minimize(energy, &Silent).unwrap();
    assert_eq!(solution.energy, energy.evaluate(&solution.labels).unwrap());
    assert!(solution.lower_bound <= solution.energy);
    solution
}

/// The first-order solver meets its tolerance, and its bound and energy enclose the optimum.
#[track_caller]
fn assert_encloses(energy: &LaplacianEnergy, reference: Solver, tolerance: f64) {
    let exact = solve(energy, using(reference));
    assert_eq!(exact.status, Status::Optimal);
    let found = solve(energy, Inference { tolerance, ..using(Solver::FirstOrder) });
    let gap = (found.energy - found.lower_bound) / found.energy;
    assert!(gap <= tolerance, "gap {gap}, {:?}", found.status);
    assert_eq!(found.status, if gap <= 1e-7 { Status::Optimal } else { Status::Converged });
    assert!(
        found.lower_bound <= exact.energy * (1.0 + 1e-12)
            && exact.lower_bound <= found.energy * (1.0 + 1e-12)
    );
}

fn bending(shape: &[usize], first: f64, second: f64) -> Smoothness {
    Smoothness::second_differences(shape, GridWeights::Uniform(first), GridWeights::Uniform(second)).unwrap()
}

fn with_holes(random: &mut Random, target: Vec<f64>, share: f64) -> Vec<f64> {
    target.into_iter().map(|q| if random.unit() < share { f64::NAN } else { q }).collect()
}

#[test]
fn first_order_encloses_the_optimum_of_the_cuts() {
    for (seed, scale) in [0.1, 1.0, 10.0, 1.0].into_iter().enumerate() {
        let mut random = Random::new(seed as u64);
        let smoothness = match seed {
            3 => Smoothness::graph(3000, random.edges(3000, 30_000), random.list(30_000, |r| 0.2 * r.unit()))
                .unwrap(),
            _ => random.grid(&[50, 60], |random| scale * (0.01 + random.unit())),
        };
        let scene = random.scene(50, 60);
        let energy = LaplacianEnergy::new(with_holes(&mut random, scene, 0.2), None, smoothness).unwrap();
        assert_encloses(&energy, Solver::Cuts, 1e-4);
    }
}

#[test]
fn first_order_encloses_the_optimum_of_the_linear_program() {
    for (first, second, holes, tolerance) in [
        (0.2, 1.0, 0.0, 1e-4),
        (0.0, 3.0, 0.0, 1e-6),
        (0.1, 1.0, 0.3, 1e-4),
        (0.0, 0.5, 0.2, 1e-4),
        (0.02, 0.1, 0.9, 1e-4),
    ] {
        let mut random = Random::new(1);
        let scene = random.scene(30, 40);
        let target = with_holes(&mut random, scene, holes);
        let confidence =
            random.list(1200, |random| if random.below(20) == 0 { 1e-9 } else { 0.5 + random.unit() });
        let energy =
            LaplacianEnergy::new(target, Some(confidence), bending(&[30, 40], first, second)).unwrap();
        assert_encloses(&energy, Solver::LinearProgram, tolerance);
    }
}

#[test]
fn first_order_takes_unstructured_filters_with_repeated_and_zero_entries() {
    for seed in 0..20 {
        let mut random = Random::new(seed);
        let (mut starts, nodes) = (vec![0], 40);
        (0..90).for_each(|row| starts.push(starts[row] + random.below(6)));
        let columns = random.list(starts[90], |random| random.below(nodes) as u32);
        let values = random.list(starts[90], |random| random.below(3) as f64 * 0.3 * random.laplace());
        let filters = Smoothness::filters(SparseMatrix::new(nodes, starts, columns, values).unwrap());
        let energy = LaplacianEnergy::new(random.list(nodes, Random::laplace), None, filters).unwrap();
        assert_encloses(&energy, Solver::LinearProgram, 1e-5);
    }
}

#[test]
fn the_bound_holds_where_the_optimum_lies_far_outside_the_targets() {
    let mut target = vec![f64::NAN; 60];
    target[..4].copy_from_slice(&[0.0, 1.0, 2.1, 3.0]);
    let energy = LaplacianEnergy::new(target, None, bending(&[60], 0.0, 0.2)).unwrap();
    for tolerance in [0.9, 0.1, 1e-4] {
        assert_encloses(&energy, Solver::LinearProgram, tolerance);
    }
}

#[test]
fn first_order_does_not_depend_on_units_or_threads() {
    let energy = |labels: f64, costs: f64| {
        let target = Random::new(2).scene(190, 200).iter().map(|q| q * labels).collect();
        LaplacianEnergy::new(
            target,
            Some(vec![costs; 38_000]),
            bending(&[190, 200], 0.2 * costs, 0.4 * costs),
        )
        .unwrap()
    };
    let on = |threads, energy: LaplacianEnergy| {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        pool.install(|| solve(&energy, Inference { tolerance: 1e-2, ..Inference::default() }))
    };
    let plain = on(1, energy(1.0, 1.0));
    assert_eq!((plain.solver, plain.status), ("first-order", Status::Converged));
    assert!(plain == on(3, energy(1.0, 1.0)));
    assert_close(on(1, energy(1e-40, 1e30)).energy, 1e-10 * plain.energy, 1e-6);
}

#[test]
fn an_interrupted_first_order_run_keeps_a_true_bound() {
    let energy =
        LaplacianEnergy::new(Random::new(3).scene(20, 20), None, bending(&[20, 20], 0.5, 1.0)).unwrap();
    let optimum = solve(&energy, Inference::default());
    assert_eq!(optimum.solver, "lp");
    let late = solve(&energy, Inference { time_limit: Some(0.0), ..using(Solver::FirstOrder) });
    let stopped = using(Solver::FirstOrder).minimize(&energy, &AtomicBool::new(true)).unwrap();
    assert_eq!((late.status, stopped.status), (Status::TimeLimit, Status::Cancelled));
    assert!(late.lower_bound <= optimum.energy && optimum.energy < late.energy);
}

#[test]
fn auto_meets_a_loose_tolerance_by_the_first_order_method() {
    let energy =
        LaplacianEnergy::new(Random::new(4).scene(12, 16), None, bending(&[12, 16], 0.5, 1.0)).unwrap();
    let optimum = solve(&energy, Inference::default());
    let rough = solve(&energy, Inference { tolerance: 1e-3, ..Inference::default() });
    assert_eq!((optimum.solver, rough.solver), ("lp", "first-order"));
    assert!(rough.lower_bound <= optimum.energy);
    assert_close(rough.energy, optimum.energy, 1e-3);
}

#[test]
fn first_order_solves_empty_and_costless_energies() {
    for (shape, target) in [(&[0, 4][..], vec![]), (&[1, 1], vec![2.5]), (&[4], vec![1.0, 2.0, 3.0, 4.0])] {
        let energy = LaplacianEnergy::new(target.clone(), None, bending(shape, 0.0, 1.0)).unwrap();
        assert_eq!(solve(&energy, using(Solver::FirstOrder)).labels, target);
    }
    let energy = LaplacianEnergy::new(vec![0.1, 0.2, f64::NAN, 0.4], None, bending(&[4], 0.0, 1.0)).unwrap();
    assert_close(solve(&energy, using(Solver::FirstOrder)).labels[2], 0.3, 1e-9);
}

#[test]
fn second_differences_take_the_smaller_weight_and_stop_at_borders() {
    let (down, across) = (array![[1.0, 2.0, 3.0]].into_dyn(), array![[5.0, 7.0], [13.0, 11.0]].into_dyn());
    let second = GridWeights::PerAxis(vec![down.view(), across.view()]);
    let smoothness = Smoothness::second_differences(&[2, 3], GridWeights::Uniform(0.5), second).unwrap();
    let labels = vec![0.0, 1.0, 4.0, 2.0, 0.0, 1.0];
    let energy = LaplacianEnergy::new(labels.clone(), None, smoothness).unwrap();
    assert_eq!(energy.evaluate(&labels).unwrap(), 0.5 * (6.0 + 7.0) + 5.0 * 2.0 + 11.0 * 3.0);
    assert_eq!(energy.shape(), [2, 3]);
}

#[test]
fn reweighting_lowers_the_log_objective_in_every_round() {
    let mut random = Random::new(4);
    let terms = [
        random.grid(
            &[20, 25],
            |random| if random.below(50) == 0 { f64::INFINITY } else { 1.0 + random.unit() },
        ),
        Smoothness::graph(500, random.edges(500, 1000), random.list(1000, Random::unit)).unwrap(),
        bending(&[20, 25], 0.5, 1.0),
        bending(&[20, 25], 0.5, 1.0),
    ];
    for (smoothness, solver) in
        terms.into_iter().zip([Solver::Cuts, Solver::Cuts, Solver::LinearProgram, Solver::FirstOrder])
    {
        let energy = LaplacianEnergy::new(random.scene(20, 25), None, smoothness).unwrap();
        let plain = solve(&energy, using(solver));
        let objective = |rounds| {
            let reweighting = Reweighting { rounds, epsilon: 0.05 };
            let found = solve(&energy, Inference { reweighting: Some(reweighting), ..using(solver) });
            assert_eq!((found.status, found.lower_bound), (Status::Converged, plain.lower_bound));
            reweighting.objective(&energy, &found.labels).unwrap()
        };
        let objectives: Vec<f64> = (0..5).map(objective).collect();
        assert!(objectives.is_sorted_by(|a, b| a >= b), "{objectives:?}");
        assert!(objectives[2] < objectives[1] && objectives[1] < objectives[0], "{objectives:?}");
    }
}

#[test]
fn the_log_objective_is_as_documented() {
    let smoothness = Smoothness::grid(&[3], GridWeights::Uniform(2.0)).unwrap();
    let energy = LaplacianEnergy::new(vec![0.0, 0.0, 4.0], None, smoothness).unwrap();
    let found = Reweighting { rounds: 1, epsilon: 0.5 }.objective(&energy, &[0.0, 0.0, 3.0]).unwrap();
    assert_close(found, 1.0 + 7f64.ln(), 1e-14);
}

#[test]
fn bad_settings_and_weights_are_refused() {
    let energy = LaplacianEnergy::new(vec![0.0; 3], None, bending(&[3], 1.0, 1.0)).unwrap();
    let refusal = |inference: Inference| inference.minimize(&energy, &Silent).unwrap_err().to_string();
    assert!(refusal(Inference { tolerance: f64::NAN, ..Inference::default() }).contains("tolerance is NaN"));
    let reweighting = Some(Reweighting { rounds: 1, epsilon: 0.0 });
    assert!(refusal(Inference { reweighting, ..Inference::default() }).contains("reweighting is 0"));
    for weight in [-1.0, f64::INFINITY] {
        let refused =
            Smoothness::second_differences(&[3], GridWeights::Uniform(1.0), GridWeights::Uniform(weight));
        assert!(refused.unwrap_err().to_string().starts_with("second differences: "));
    }
}
