//! A discrete CRF as a max-margin problem.

use std::sync::Mutex;

use crfkit_core::inference::discrete::Relaxation;
use crfkit_core::{Monitor, Result};

use super::Loss;
use super::data::Data;
use super::infer::{Engine, Minimum};
use super::loss::{Target, Worst};
use super::potentials::Buffers;
use super::statistics::Statistics;
use crate::margin::{Answer, Corner, Margin, Oracle};
use crate::numeric::{Accumulator, Vector, sum_of};
use crate::problem::Outline;

/// A point of the polytope must beat its rounding by this share of the greatest loss at a node.
const FRACTIONAL_GAIN: f64 = 1e-6;

pub(crate) struct Hinge<'a> {
    data: &'a Data<'a>,
    targets: Vec<Target<'a>>,
    /// For learning on the local polytope: each example's warm start, and whether its last answer was a labelling.
    relaxations: Vec<Mutex<(Relaxation, bool)>>,
    pub penalty: f64,
}

impl<'a> Hinge<'a> {
    pub fn new(data: &'a Data<'a>, is_relaxed: bool) -> Self {
        let targets = data.examples.iter().map(|example| Target::new(data.layout, example)).collect();
        let relaxed = data.examples.iter().filter(|_| is_relaxed);
        Self {
            data,
            targets,
            relaxations: relaxed.map(|_| Mutex::new((Relaxation::default(), true))).collect(),
            penalty: 0.0,
        }
    }

    pub fn integral_share(&mut self) -> f64 {
        let states = self.relaxations.iter_mut().map(|state| state.get_mut().is_ok_and(|state| state.1));
        states.filter(|&is_integral| is_integral).count() as f64 / self.targets.len() as f64
    }
}

impl Margin for Hinge<'_> {
    fn outline(&self) -> &Outline {
        &self.data.outline
    }

    fn oracle(&self) -> Box<dyn Oracle + '_> {
        let (buffers, engine, unary, statistics) = Default::default();
        Box::new(Solver {
            problem: self,
            example: 0,
            base: None,
            buffers,
            engine,
            unary,
            statistics,
            plane: None,
        })
    }

    fn is_slow(&self) -> bool {
        let is_loopy = |example: &&super::Example| {
            example.input.graph.nodes > 8 && example.input.graph.forest().is_none()
        };
        let has_slow_loss = !self.data.layout.model.loss.kind.is_per_node();
        has_slow_loss || !self.relaxations.is_empty() || self.data.examples.iter().any(is_loopy)
    }

    fn penalty(&self) -> f64 {
        self.penalty
    }
}

struct Solver<'a> {
    problem: &'a Hinge<'a>,
    example: usize,
    /// The truth's energy, once the buffers hold the example's potentials.
    base: Option<f64>,
    buffers: Buffers,
    engine: Engine,
    unary: Vector,
    statistics: Statistics,
    plane: Option<Accumulator>,
}

impl Solver<'_> {
    /// The example's weight, which multiplies its losses and its features alike.
    fn factor(&self) -> f64 {
        self.problem.data.examples[self.example].weight
    }

    /// The answer before the example's weight.
    fn answer(&mut self, weights: &[f64], monitor: &dyn Monitor) -> Result<Answer> {
        let (base, data, target) =
            (self.load(weights)?, self.problem.data, self.problem.targets[self.example]);
        let potentials = self.buffers.view(data.layout, &data.examples[self.example].input);
        if data.layout.model.loss.kind == Loss::Auc {
            self.statistics.clear(potentials)?;
            let loss = target.worst_ranking(potentials, &mut self.statistics);
            let paid = |amount: f64, cost: f64| if amount == 0.0 { 0.0 } else { amount * cost };
            let violation = loss + sum_of(&self.statistics.nodes, potentials.unary, paid);
            return Ok(Answer { corner: self.corner(loss, 0.0)?, violation, upper_bound: violation });
        }
        if !self.problem.relaxations.is_empty() && potentials.input.graph.forest().is_none() {
            return self.relax(base, monitor);
        }
        let mut worst = target.worst(potentials, base);
        worst.search(&mut self.engine, &mut self.unary, monitor)?;
        let Worst { states, loss, violation, upper_bound, .. } = worst;
        Ok(Answer { corner: self.labelled(states, loss)?, violation, upper_bound })
    }

    fn load(&mut self, weights: &[f64]) -> Result<f64> {
        let data = self.problem.data;
        if let Some(base) = self.base {
            return Ok(base);
        }
        let base = data.load(self.example, weights, &mut self.buffers)?.energy(&data.truths[self.example]);
        Ok(*self.base.insert(base))
    }

    /// The corner whose `ψ` is in the statistics.
    fn corner(&mut self, loss: f64, information: f64) -> Result<Corner> {
        let data = self.problem.data;
        let plane = match &mut self.plane {
            Some(plane) => plane,
            empty => empty.insert(Accumulator::sparse(data.layout.len)?),
        };
        self.statistics.scatter(self.buffers.view(data.layout, &data.examples[self.example].input), plane)?;
        Ok(Corner { loss, information, plane: plane.take(), labels: Box::default() })
    }

    /// A labelling as a corner, in whichever form is smaller.
    fn labelled(&mut self, states: Vec<u32>, loss: f64) -> Result<Corner> {
        let data = self.problem.data;
        if states.len() <= 3 * data.layout.len {
            return Ok(Corner { loss, labels: states.into(), ..Corner::default() });
        }
        let potentials = self.buffers.view(data.layout, &data.examples[self.example].input);
        self.statistics.clear(potentials)?;
        self.statistics.add_difference(potentials, &data.truths[self.example], &states, 1.0);
        self.corner(loss, 0.0)
    }

    /// The best of a point of the local polytope, its rounding and the truth.
    fn relax(&mut self, base: f64, monitor: &dyn Monitor) -> Result<Answer> {
        let (Hinge { data, targets, relaxations, penalty }, example) = (self.problem, self.example);
        let (target, states) = (targets[example], data.layout.states);
        let potentials = self.buffers.view(data.layout, &data.examples[example].input);
        target.augment(potentials, 1.0, &mut self.unary)?;
        let mut state = relaxations[example].lock().expect("no oracle panics");
        let point = state.0.solve(&potentials.with(&self.unary).to_energy(&[], true)?, *penalty, monitor)?;
        let mut worst = target.worst(potentials, base);
        worst.offer(Minimum { states: point.labels, slack: 0.0 });

        self.statistics.clear(potentials)?;
        self.statistics.add_labelling(potentials, &data.truths[example], 1.0);
        let (mut loss, mut energy) = (0.0, 0.0);
        for (node, marginals) in point.nodes.chunks_exact(states).enumerate() {
            for (state, p) in marginals.iter().enumerate().filter(|&(_, &p)| p > 0.0) {
                let index = node * data.layout.stride + state;
                self.statistics.nodes[index] -= p;
                loss += p * (potentials.unary[index] - self.unary[index]);
                energy += p * potentials.unary[index];
            }
        }
        for (index, p) in point.edges.iter().enumerate() {
            let (edge, a, b) = (index / (states * states), index / states % states, index % states);
            self.statistics.add_pair(potentials, edge, a, b, -p);
            energy += p * potentials.pair(edge, a, b);
        }
        let violation = loss - penalty * point.information + base - energy;
        let upper_bound = (base - point.lower_bound).max(violation).max(worst.violation);
        state.1 = violation <= worst.violation + FRACTIONAL_GAIN * target.largest_step();
        let (corner, violation) = match (state.1, worst) {
            (true, Worst { states, loss, violation, .. }) => (self.labelled(states, loss)?, violation),
            (false, _) => (self.corner(loss, point.information)?, violation),
        };
        Ok(Answer { corner, violation, upper_bound })
    }
}

impl Oracle for Solver<'_> {
    fn focus(&mut self, example: usize) {
        (self.example, self.base) = (example, None);
    }

    fn most_violated(&mut self, weights: &[f64], monitor: &dyn Monitor) -> Result<Answer> {
        let (Answer { mut corner, violation, upper_bound }, factor) =
            (self.answer(weights, monitor)?, self.factor());
        (corner.loss, corner.information) = (factor * corner.loss, factor * corner.information);
        corner.plane.scale(factor);
        Ok(Answer { corner, violation: factor * violation, upper_bound: factor * upper_bound })
    }

    fn margin(&mut self, weights: &[f64], corner: &Corner) -> Result<f64> {
        if corner.labels.is_empty() {
            return Ok(corner.plane.dot(weights));
        }
        let (base, data) = (self.load(weights)?, self.problem.data);
        let energy =
            self.buffers.view(data.layout, &data.examples[self.example].input).energy(&corner.labels);
        Ok(self.factor() * (energy - base))
    }

    fn add(&mut self, weights: &[f64], terms: &[(f64, &Corner)], sum: &mut Accumulator) -> Result<()> {
        terms.iter().for_each(|(factor, corner)| sum.add_sparse(*factor, &corner.plane));
        if terms.iter().all(|(_, corner)| corner.labels.is_empty()) {
            return Ok(());
        }
        self.load(weights)?;
        let (data, truth) = (self.problem.data, &self.problem.data.truths[self.example]);
        let potentials = self.buffers.view(data.layout, &data.examples[self.example].input);
        self.statistics.clear(potentials)?;
        for (factor, corner) in terms.iter().filter(|(_, corner)| !corner.labels.is_empty()) {
            self.statistics.add_difference(
                potentials,
                truth,
                &corner.labels,
                factor * data.examples[self.example].weight,
            );
        }
        self.statistics.scatter(potentials, sum)
    }
}
