//! The learners that differentiate through inference, by stochastic steps from least squares.
//!
//! *Hinge* minimises `A + E(y*) − min_y E(y)`: the paper's non-convex hinge loss with the distance `A` to the
//! truth as an anchor. The solver's dual point is the subgradient of the minimum. *Direct* minimises a loss of
//! the minimiser, through [`Sensitivity`]. Both losses are weighted by `C1`.
//!
//! Steps in `θ` are preconditioned by `XᵀX`, so the scale of the features does not matter. Steps in `β` are
//! multiplicative, which keeps it positive. Both shrink linearly to zero. The result is a local optimum at best.

use rand::SeedableRng;
use rand::seq::SliceRandom;
use rand_chacha::ChaCha8Rng;
use rayon::prelude::*;

use super::blocks::{add_scaled, dot};
use super::design::{Design, Rows};
use super::{Example, LearnSettings, Learner, Model, Report, Sensitivity};
use crate::{Monitor, Progress, Result, Status, ensure};

/// Examples per step.
const BATCH: usize = 16;
/// Small training sets get more epochs, up to this many steps per epoch asked for.
const MIN_STEPS_PER_EPOCH: usize = 25;
/// The first step in `θ`, as a share of a Newton step.
const STEP: f64 = 0.1;
/// The first step in `ln β`.
const EDGE_STEP: f64 = 0.1;
const SOFTNESS: f64 = 1.0;

/// One example's loss and gradients.
struct Sample {
    loss: f64,
    weights: Vec<f64>,
    edge_scales: Vec<f64>,
}

pub(super) fn fit(
    examples: &[Example],
    settings: &LearnSettings,
    monitor: &dyn Monitor,
) -> Result<(Model, Report)> {
    let design = Design::new(examples, settings.sharing)?;
    let (gram, nodes) = (design.gram(None, monitor)?, design.num_nodes() as f64);
    let cost = settings.truth_cost() / examples.len() as f64;
    let mut weights = design.least_squares(&gram, 2.0 * cost)?;
    let mut edge_scales = vec![1.0; design.num_terms];

    // The loss curves about like its mean slope over the typical residual.
    let residual = (design.total(&weights, f64::abs) / nodes).max(1e-30);
    let slope = match settings.learner {
        Learner::Hinge => 2.0,
        _ => {
            let slope = |&truth: &f64| {
                [-residual, residual].map(|error| settings.loss.at(truth + error, truth).1.abs())
            };
            design.rows.iter().flat_map(|rows| &rows.truth).flat_map(slope).sum::<f64>() / (2.0 * nodes)
        }
    };
    let preconditioner = gram.scaled(cost * slope / residual).plus_identity(1.0).factor()?;

    let batches = examples.len().div_ceil(BATCH);
    let epochs = settings.epochs * MIN_STEPS_PER_EPOCH.div_ceil(batches);
    let (mut random, mut order) =
        (ChaCha8Rng::seed_from_u64(settings.seed), Vec::from_iter(0..examples.len()));
    let (mut history, mut edge_squares) = (Vec::new(), vec![0.0; design.num_terms]);
    for epoch in 0..epochs {
        order.shuffle(&mut random);
        let mut loss = 0.0;
        for batch in 0..batches {
            let done = epoch * batches + batch;
            monitor.report(&Progress {
                stage: "gradient steps",
                done,
                total: Some(epochs * batches),
                gap: None,
            });
            let members = &order[order.len() * batch / batches..order.len() * (batch + 1) / batches];
            let model = design.model(&weights, &edge_scales);
            let sample = |&t: &usize| {
                sample(&design.rows[t], &model, settings, monitor).map_err(|e| e.at(format!("example {t}")))
            };
            let samples = members.par_iter().map(sample).collect::<Result<Vec<Sample>>>()?;

            let (mut gradient, mut edge_gradient) = (weights.clone(), vec![0.0; design.num_terms]);
            for sample in &samples {
                loss += cost * sample.loss;
                add_scaled(&mut gradient, settings.truth_cost() / samples.len() as f64, &sample.weights);
                add_scaled(&mut edge_gradient, 1.0, &sample.edge_scales);
            }
            let remaining = 1.0 - done as f64 / (epochs * batches) as f64;
            add_scaled(&mut weights, -STEP * remaining, &preconditioner.solve(&gradient));
            for ((scale, slope), square) in edge_scales.iter_mut().zip(edge_gradient).zip(&mut edge_squares) {
                *square += (slope * slope - *square) / (done + 1).min(20) as f64;
                if settings.learn_edges && *square > 0.0 {
                    *scale =
                        (*scale * (-EDGE_STEP * remaining * slope / square.sqrt()).exp()).clamp(1e-6, 1e6);
                }
            }
        }
        history.push(loss + 0.5 * dot(&weights, &weights));
    }
    let report =
        Report { objective: history[epochs - 1], lower_bound: None, status: Status::IterationLimit, history };
    Ok((design.model(&weights, &edge_scales), report))
}

fn sample(rows: &Rows<'_>, model: &Model, settings: &LearnSettings, monitor: &dyn Monitor) -> Result<Sample> {
    let (example, mut weights) = (rows.example, vec![0.0; model.coefficients.len()]);
    let is_hinge = settings.learner == Learner::Hinge;
    let energy = if is_hinge { example.masked_energy(model)? } else { model.energy(example.input())? };
    let certified = settings.inference().certify(&energy, monitor)?;
    monitor.check()?;
    let labels = &certified.solution.labels;
    if is_hinge {
        let errors = super::blocks::difference(&rows.gather(energy.target()), &rows.truth);
        let slopes: Vec<f64> =
            errors.iter().zip(rows.gather(&certified.dual)).map(|(e, u)| 2.0 * e.signum() - u).collect();
        rows.add_transposed(&slopes, &mut weights);
        let truth_roughness = example.roughness(example.truth());
        let truth_energy = dot(&truth_roughness, &model.edge_scales);
        ensure!(
            truth_energy < 1e250,
            "hinge cannot learn with infinite edge weights between unequal true labels"
        );
        let loss = 2.0 * errors.iter().map(|error| error.abs()).sum::<f64>() + truth_energy
            - certified.solution.energy;
        return Ok(Sample {
            loss,
            weights,
            edge_scales: super::blocks::difference(&truth_roughness, &example.roughness(labels)),
        });
    }
    let at = |(&label, &truth): (&f64, &f64)| {
        if truth.is_nan() { (0.0, 0.0) } else { settings.loss.at(label, truth) }
    };
    let (losses, slopes): (Vec<f64>, Vec<f64>) = labels.iter().zip(example.truth()).map(at).unzip();
    let sensitivity = Sensitivity::new(&energy, labels, &slopes, SOFTNESS)?;
    // The unaries at holes also move their neighbours' labels.
    Rows::new(example, model.coefficients.nrows(), |_| true)
        .add_transposed(&sensitivity.target, &mut weights);
    let edge_scales =
        example.input().terms().iter().map(|term| sensitivity.for_scale(term, labels)).collect();
    Ok(Sample { loss: losses.iter().sum(), weights, edge_scales })
}
