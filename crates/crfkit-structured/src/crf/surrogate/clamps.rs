//! Part & Clamp (Pletscher and Ong, "Part & Clamp: Efficient Structured Output Learning", 2012).
//!
//! A *clamp* `u` gives states to a feedback vertex set, and `Z(u)` is the exact sum over the forest that remains.
//! Distinct clamps add up to a lower bound on `Z`. The truth is always among them, so the loss is not negative, and
//! with no other it is the composite likelihood.
//!
//! The bound is tightened by the clamp of greatest `Z(u)`. Expectation-maximisation climbs towards it from the MAP
//! labelling and from the best clamp so far, and never lowers `Z(u)` on the way.

use std::sync::{Mutex, MutexGuard};

use crfkit_core::Result;
use crfkit_core::minima::{cheapest, soft_least, to_probabilities};

use super::{Case, Surrogate};
use crate::Training;
use crate::crf::data::Data;
use crate::crf::forest::Partition;
use crate::crf::statistics::Statistics;
use crate::numeric::{argmax, random};

/// The most clamps, the truth among them, that the online learner keeps for a partition.
const BUDGET: usize = 2;
const MAX_CLIMBS: usize = 5;
/// A clamp with less than this share of the sum adds nothing to the gradient.
const NEGLIGIBLE: f64 = 1e-14;

struct Part {
    partition: Partition,
    /// Labellings, of which only the clamped nodes matter; the others are 0. The first is the truth.
    clamps: Vec<Vec<u32>>,
}

pub(crate) struct Clamps {
    parts: Vec<Mutex<Vec<Part>>>,
    /// Whether the bounds of an example's partitions are joined by their geometric mean, or the arithmetic one.
    is_geometric: bool,
}

impl Part {
    fn clamp_of(partition: &Partition, states: &[u32]) -> Vec<u32> {
        let mut clamp = vec![0; states.len()];
        partition.clamped.iter().for_each(|&node| clamp[node as usize] = states[node as usize]);
        clamp
    }
}

impl Case<'_> {
    /// `−ln Z(u)`. The edges at clamped nodes become costs of their other ends.
    fn clamp(&mut self, partition: &Partition, clamp: &[u32]) -> Result<f64> {
        self.monitor.check()?;
        let (potentials, stride) = (self.potentials, self.data.layout.stride);
        self.unary.assign(potentials.unary)?;
        for node in partition.clamped.iter().map(|&node| node as usize) {
            let (costs, state) = (&mut self.unary[node * stride..][..stride], clamp[node] as usize);
            costs.fill(f64::INFINITY);
            costs[state] = potentials.node(node)[state];
        }
        for &link in &partition.cut {
            let costs = &mut self.unary[link.child as usize * stride..];
            potentials.add_link(link, clamp[link.parent as usize] as usize, 1.0, costs);
        }
        self.engine.passer.soft_minimum(&partition.forest, potentials.with(self.unary), 1.0)
    }

    /// After [`Case::clamp`], adds `share` times the marginals to any gradient.
    fn add_clamped(&mut self, partition: &Partition, clamp: &[u32], share: f64) -> Result<()> {
        let (Some(statistics), potentials) = (self.statistics.as_deref_mut(), self.potentials) else {
            return Ok(());
        };
        self.engine.passer.add_marginals(&partition.forest, potentials, share, statistics)?;
        let marginals = potentials.with(&self.engine.passer.marginals);
        for &link in &partition.cut {
            for (state, p) in marginals.node(link.child as usize).iter().enumerate() {
                statistics.add_link(potentials, link, state, clamp[link.parent as usize] as usize, share * p);
            }
        }
        Ok(())
    }

    /// Gives each clamped node in turn its best state under the forest's marginals, until none changes. Returns
    /// each clamp on the way with its `−ln Z(u)`.
    fn climb(&mut self, partition: &Partition, mut clamp: Vec<u32>) -> Result<Vec<(f64, Vec<u32>)>> {
        let (potentials, stride) = (self.potentials, self.data.layout.stride);
        let (mut trail, mut unused, mut costs) = (Vec::new(), Statistics::default(), Vec::new());
        unused.clear(potentials)?;
        loop {
            trail.push((self.clamp(partition, &clamp)?, clamp.clone()));
            if trail.len() > MAX_CLIMBS {
                return Ok(trail);
            }
            self.engine.passer.add_marginals(&partition.forest, potentials, 0.0, &mut unused)?;
            let (marginals, mut has_moved) = (&mut self.engine.passer.marginals, false);
            for node in partition.clamped.iter().map(|&node| node as usize) {
                costs.clear();
                costs.extend(potentials.node(node));
                for link in potentials.links(node) {
                    let others = potentials.with(marginals).node(link.parent as usize).iter().enumerate();
                    others.for_each(|(other, &p)| potentials.add_link(link, other, p, &mut costs));
                }
                let (old, new) = (clamp[node] as usize, cheapest(&costs) as usize);
                if costs[new] < costs[old] {
                    marginals.swap(node * stride + old, node * stride + new);
                    (clamp[node], has_moved) = (new as u32, true);
                }
            }
            if !has_moved {
                return Ok(trail);
            }
        }
    }
}

impl Clamps {
    pub fn new(data: &Data<'_>, training: &Training, is_geometric: bool) -> Result<Self> {
        let draw = |example: usize| {
            let (graph, mut random) =
                (&data.examples[example].input.graph, random(training.seed, example + 2));
            let part = |_| {
                let partition = Partition::random(graph, &mut random);
                Part { clamps: vec![Part::clamp_of(&partition, &data.truths[example])], partition }
            };
            Mutex::new((0..training.forests).map(part).collect())
        };
        let parts = data.outline.map(|examples| Ok(examples.map(draw).collect::<Vec<_>>()))?;
        Ok(Self { parts: parts.into_iter().flatten().collect(), is_geometric })
    }

    fn lock(&self, case: &Case<'_>) -> MutexGuard<'_, Vec<Part>> {
        self.parts[case.example].lock().expect("no learner panics")
    }

    /// Adds the best new clamp found to each partition, and drops the worst if there are then more than `budget`.
    /// Says whether any was new.
    pub fn tighten(&self, case: &mut Case<'_>, budget: usize) -> Result<bool> {
        let (best, mut has_grown) = (case.engine.minimize(case.potentials, case.monitor)?.states, false);
        for Part { partition, clamps } in self.lock(case).iter_mut() {
            let mut values =
                clamps.iter().map(|clamp| case.clamp(partition, clamp)).collect::<Result<Vec<_>>>()?;
            let mut found = case.climb(partition, Part::clamp_of(partition, &best))?;
            found.extend(case.climb(partition, clamps[cheapest(&values) as usize].clone())?);
            let new = found.into_iter().filter(|(_, clamp)| !clamps.contains(clamp));
            if let Some((value, clamp)) = new.min_by(|a, b| a.0.total_cmp(&b.0)) {
                values.push(value);
                clamps.push(clamp);
                has_grown = true;
            }
            if clamps.len() > budget {
                clamps.swap_remove(1 + argmax(values[1..].iter().copied()));
            }
        }
        Ok(has_grown)
    }
}

impl Surrogate for Clamps {
    fn evaluate(&self, case: &mut Case<'_>) -> Result<f64> {
        let (parts, truth) = (self.lock(case), case.pay_truth());
        let terms: Vec<_> =
            parts.iter().flat_map(|part| part.clamps.iter().map(|clamp| (&part.partition, clamp))).collect();
        if self.is_geometric || terms.len() == 1 {
            let share = (terms.len() as f64).recip();
            let pay = |&(partition, clamp): &(_, &Vec<u32>)| {
                let value = case.clamp(partition, clamp)?;
                case.add_clamped(partition, clamp, share).map(|()| share * value)
            };
            return Ok(truth - terms.iter().map(pay).sum::<Result<f64>>()?);
        }
        let mut values = terms
            .iter()
            .map(|(partition, clamp)| case.clamp(partition, clamp))
            .collect::<Result<Vec<_>>>()?;
        if case.statistics.is_some() {
            let mut shares = values.clone();
            to_probabilities(&mut shares, 1.0);
            for ((partition, clamp), share) in
                terms.iter().zip(shares).filter(|&(_, share)| share > NEGLIGIBLE)
            {
                case.clamp(partition, clamp)?;
                case.add_clamped(partition, clamp, share)?;
            }
        }
        Ok(truth - soft_least(&mut values, 1.0) - (parts.len() as f64).ln())
    }

    fn visit(&self, case: &mut Case<'_>) -> Result<()> {
        self.tighten(case, BUDGET)?;
        self.evaluate(case).map(drop)
    }
}
