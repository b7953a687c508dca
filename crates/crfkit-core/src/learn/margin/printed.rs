//! Programs (10) and (11) exactly as the paper prints them, for a general solver. The reference that tests and
//! benchmarks hold [`MarginProgram`](super::MarginProgram) against: it shares none of its derivation.

use super::Cut;
use crate::learn::design::Design;
use crate::learn::{Example, LearnSettings, Model};
use crate::numeric::conic::Program;
use crate::{Monitor, Result, ensure};

/// What the general solver found.
#[derive(Clone, Debug)]
pub struct PrintedSolution {
    /// The weights.
    pub model: Model,
    /// The value of (11a).
    pub objective: f64,
    /// `ξ` per example.
    pub slacks: Vec<f64>,
}

/// Solves MMQP with Clarabel, with one variable per node and labelling. `cuts` has a list per example.
/// Any positive costs are accepted, also those for which Theorem 2 fails.
pub fn solve_as_printed(
    examples: &[Example],
    cuts: &[Vec<Cut>],
    settings: &LearnSettings,
    monitor: &dyn Monitor,
) -> Result<PrintedSolution> {
    let design = Design::new(examples, settings.sharing)?;
    let fits = |(example, cuts): (&Example, &Vec<Cut>)| {
        cuts.iter().all(|cut| cut.labels.len() == example.truth().len())
    };
    ensure!(
        cuts.len() == examples.len() && examples.iter().zip(cuts).all(fits),
        "the cuts do not match the examples"
    );
    let (mut program, share) = (Program::default(), 1.0 / examples.len() as f64);
    let weights: Vec<usize> = (0..design.num_weights()).map(|_| program.variable(1.0, 0.0)).collect();
    let num_scales = if settings.learn_edges { design.num_terms } else { 0 };
    let scales: Vec<usize> = (0..num_scales).map(|_| program.variable(1.0, 0.0)).collect();
    scales.iter().for_each(|&scale| program.at_most([(scale, -1.0)].into_iter(), 0.0));

    let mut slacks = Vec::new();
    for (rows, cuts) in design.rows.iter().zip(cuts) {
        let (example, slack) = (rows.example, program.variable(0.0, settings.c * share));
        slacks.push(slack);
        program.at_most([(slack, -1.0)].into_iter(), 0.0);
        let (width, per_block) = (example.input().num_features(), example.truth().len() / design.num_blocks);
        let distances = |program: &mut Program, labels: &[f64], cost: f64| -> Vec<usize> {
            let distance = |&node: &u32| {
                let (node, first) = (node as usize, node as usize / per_block * width);
                let terms = (0..width)
                    .map(|k| (weights[first + k], f64::from(example.input().features()[node * width + k])));
                program.absolute(cost * share, terms, -labels[node])
            };
            rows.nodes.iter().map(distance).collect()
        };
        let to_truth = distances(&mut program, example.truth(), settings.truth_cost());
        for cut in cuts {
            let to_cut = distances(&mut program, &cut.labels, settings.cut_cost());
            let roughness =
                example.roughness(example.truth()).into_iter().zip(example.roughness(&cut.labels));
            let roughness: Vec<f64> = roughness.map(|(truth, cut)| truth - cut).collect();
            let fixed = if settings.learn_edges { 0.0 } else { roughness.iter().sum() };
            let terms = to_truth.iter().map(|&d| (d, 1.0)).chain(to_cut.iter().map(|&d| (d, -1.0)));
            program.at_most(
                terms.chain(scales.iter().copied().zip(roughness)).chain([(slack, -1.0)]),
                -cut.risk - fixed,
            );
        }
    }
    let iterate = program.solve(settings.tolerance, monitor)?;
    monitor.check()?;
    let values =
        |variables: &[usize]| variables.iter().map(|&index| iterate.variables[index]).collect::<Vec<f64>>();
    let model = design.model(&values(&weights), &values(&scales));
    Ok(PrintedSolution { model, objective: iterate.objective, slacks: values(&slacks) })
}
