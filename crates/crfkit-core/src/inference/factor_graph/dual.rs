//! Message passing as reparametrisation.
//!
//! Each port holds a vector `δ` that moves cost from its factor to its node: `θ'ᵢ = θᵢ + Σ_f δ_fi` and
//! `θ'_f = θ_f − Σᵢ δ_fi`. No labelling changes its energy, so `Σ min θ'` is a lower bound for any `δ`. An infinite
//! entry marks a label that no feasible labelling has.
//!
//! Most methods here repeat one step at each node: collect messages from its factors, and hand a share of the
//! total back. A [`Rule`] says from which factors, at what temperature, and what share.
#![allow(unsafe_code)]

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use super::{FactorGraph, Kernel, Port};
use crate::memory::{self, Shared};
use crate::numeric::minima::{cheapest, least, lesser, normalize};
use crate::{Monitor, Result, parallel, vectorized};

/// Nodes between two questions to the monitor.
const POLL_INTERVAL: usize = 256;

#[derive(Clone, Copy)]
pub(crate) enum Rule {
    /// TRW-S: collect from the factors behind, and share among those ahead. Above temperature zero it maximises
    /// the dual that gives each monotonic chain its entropy.
    Sequential { temperature: f64 },
    /// Collect from all factors and share equally: the dual that gives each factor its entropy.
    Star { temperature: f64 },
    /// Sum-product, in which each factor counts with `weight`. A message keeps `damping` of its
    /// old value.
    SumProduct { weight: f64, damping: f64 },
}

pub(crate) struct Dual<'a> {
    graph: &'a FactorGraph<'a>,
    /// Where each port's vector starts, in the order of the factors' scopes.
    starts: Vec<usize>,
    pub values: Vec<f64>,
    /// Whether the two ports of an edge share their memory.
    compact: bool,
}

/// How many factors of a node lie on each side of it.
#[inline(always)]
fn count_sides(ports: &[Port]) -> [u32; 2] {
    ports.iter().fold([0; 2], |[a, b], port| [a + u32::from(port.sides[0]), b + u32::from(port.sides[1])])
}

impl Rule {
    #[inline(always)]
    pub fn temperature(self) -> f64 {
        let (Self::Sequential { temperature }
        | Self::Star { temperature }
        | Self::SumProduct { weight: temperature, .. }) = self;
        temperature
    }

    /// The number of equal shares into which a node's costs are split.
    #[inline(always)]
    pub fn shares(self, ports: &[Port]) -> f64 {
        match self {
            Self::Sequential { .. } => count_sides(ports).into_iter().fold(1, u32::max).into(),
            Self::Star { .. } => ports.len().max(1) as f64,
            Self::SumProduct { weight, .. } => weight.recip(),
        }
    }
}

impl<'a> Dual<'a> {
    /// Zero messages.
    pub fn new(graph: &'a FactorGraph<'a>) -> Result<Self> {
        Self::allocate(graph, false)
    }

    /// Zero messages in half the memory, for [`Rule::Sequential`] alone, with sweeps that alternate in direction.
    /// It never needs both ports of an edge at once.
    pub fn compact(graph: &'a FactorGraph<'a>) -> Result<Self> {
        Self::allocate(graph, true)
    }

    fn allocate(graph: &'a FactorGraph<'a>, compact: bool) -> Result<Self> {
        let (mut starts, mut total) = (memory::reserve(graph.factors.scopes.len())?, 0);
        for factor in 0..graph.num_factors() {
            match *graph.scope(factor) {
                [i, j] if compact => {
                    starts.extend([total; 2]);
                    total += graph.domains.count(i).max(graph.domains.count(j));
                }
                ref scope => scope.iter().for_each(|&node| {
                    starts.push(total);
                    total += graph.domains.count(node);
                }),
            }
        }
        Ok(Self { graph, starts, values: parallel::copies(total, 0.0)?, compact })
    }

    /// The vector at one place of a factor's scope.
    #[inline(always)]
    pub fn delta(&self, factor: u32, position: usize) -> &[f64] {
        &self.values[span(self.graph, &self.starts, factor, position)]
    }

    /// The place of the node that an edge has first in a forward sweep.
    pub fn earlier_end(&self, edge: u32) -> usize {
        let (scope, schedule) = (self.graph.scope(edge), &self.graph.schedule);
        usize::from(schedule.rank(scope[1]) < schedule.rank(scope[0]))
    }

    /// Updates every node once, with `unary` in place of the energy's own costs. `beliefs`, unless empty,
    /// receives each node's collected costs less their minimum.
    ///
    /// Returns the sum of those minima and the constant, which for TRW-S at temperature zero is a lower bound.
    /// Returns `None` if cancelled, and the messages are then fit only for decoding.
    pub fn sweep(
        &mut self,
        rule: Rule,
        backward: bool,
        unary: &[f64],
        beliefs: &mut [f64],
        monitor: &dyn Monitor,
    ) -> Option<f64> {
        let (graph, starts, wants_beliefs) = (self.graph, &self.starts[..], !beliefs.is_empty());
        let (values, beliefs) = (Shared::new(&mut self.values), Shared::new(beliefs));
        let total = graph.schedule.sweep(backward, |nodes| {
            let mut star = Star::new(graph, starts, values);
            let mut total = 0.0;
            for chunk in 0..nodes.len().div_ceil(POLL_INTERVAL) {
                if chunk > 0 && monitor.is_cancelled() {
                    return f64::NAN;
                }
                total += vectorized(
                    #[inline(always)]
                    || {
                        let mut sum = 0.0;
                        for turn in chunk * POLL_INTERVAL..nodes.len().min((chunk + 1) * POLL_INTERVAL) {
                            let node = nodes[if backward { nodes.len() - 1 - turn } else { turn }];
                            let range = graph.domains.range(node);
                            // SAFETY: no node that shares a factor with this one is being updated.
                            sum += unsafe { star.update(node, rule, backward, &unary[range.clone()]) };
                            if wants_beliefs {
                                // SAFETY: each node has one turn, and these entries are its own.
                                unsafe { beliefs.part(range.clone()) }
                                    .copy_from_slice(&star.belief[..range.len()]);
                            }
                        }
                        sum
                    },
                );
            }
            total
        });
        (!total.is_nan()).then_some(total + graph.energy.constant)
    }

    /// One forward and one backward sweep of TRW-S, and the bound after them.
    pub fn ascend(&mut self, unary: &[f64], beliefs: &mut [f64], monitor: &dyn Monitor) -> Option<f64> {
        let rule = Rule::Sequential { temperature: 0.0 };
        self.sweep(rule, false, unary, &mut [], monitor)?;
        self.sweep(rule, true, unary, beliefs, monitor)
    }

    /// Updates every factor once by MPLP: it collects its nodes' costs and gives each an equal share of its
    /// minimum. `potentials` must hold `θ'ᵢ`, and is kept so.
    pub fn sweep_factors(&mut self, potentials: &mut [f64]) {
        let (graph, starts) = (self.graph, &self.starts[..]);
        let (values, potentials) = (Shared::new(&mut self.values), Shared::new(potentials));
        graph.schedule.sweep(false, |nodes| {
            let mut star = Star::new(graph, starts, values);
            vectorized(
                #[inline(always)]
                || {
                    // A factor has its turn at its last node, which is on a border if any of its nodes is.
                    for &node in nodes {
                        for port in graph.ports(node).iter().filter(|port| !port.sides[1]) {
                            // SAFETY: the factor's nodes are all in this strip, or all on or next to this border,
                            // and borders are more than two levels apart.
                            unsafe { star.update_factor(port.factor, potentials) };
                        }
                    }
                },
            );
            0.0
        });
    }

    /// `θ'ᵢ` for every node.
    pub fn potentials(&self, unary: &[f64]) -> Vec<f64> {
        let mut potentials = unary.to_vec();
        for factor in 0..self.graph.num_factors() {
            for (position, &node) in self.graph.scope(factor).iter().enumerate() {
                add(&mut potentials[self.graph.domains.range(node)], self.delta(factor, position));
            }
        }
        potentials
    }

    /// The soft minimum of `θ'_f` for each label of the factor's first node.
    pub fn factor_minima(&self, factor: u32, temperature: f64, kernel: &mut Kernel, minima: &mut Vec<f64>) {
        let (term, own) = (self.graph.term(factor), self.delta(factor, 0));
        minima.resize(own.len(), 0.0);
        kernel.gather(&term, 0, |place| self.delta(factor, place));
        kernel.emit(&term, temperature, minima);
        minima.iter_mut().zip(own).for_each(|(cost, &delta)| *cost = less(*cost, delta, delta));
    }

    /// `Σ min θ'`, given the [potentials](Dual::potentials).
    pub fn bound(&self, potentials: &[f64]) -> f64 {
        let graph = self.graph;
        let factors = parallel::sum(graph.num_factors() as usize, |factors| {
            let (mut kernel, mut message) = (Kernel::new(graph.domains.widest), Vec::new());
            let least_cost = |factor: usize| {
                self.factor_minima(factor as u32, 0.0, &mut kernel, &mut message);
                least(&message)
            };
            factors.map(least_cost).sum()
        });
        let nodes: f64 = graph.domains.all().map(|node| least(&potentials[graph.domains.range(node)])).sum();
        graph.energy.constant + nodes + factors
    }

    /// Labels the nodes in turn, each given the labels before it and the messages from after it. A compact dual
    /// must have swept backward last. A factor costs at most `penalty`, so one dead end does not spoil the rest.
    pub fn decode(&self, unary: &[f64], penalty: f64) -> Vec<u32> {
        let graph = self.graph;
        let labels: Vec<AtomicU32> = graph.domains.all().map(|_| AtomicU32::new(0)).collect();
        let label = |node: u32| labels[node as usize].load(Relaxed);
        let capped = |sum: f64, cost: f64| sum + lesser(penalty, cost);
        graph.schedule.sweep(false, |nodes| {
            let mut kernel = Kernel::new(graph.domains.widest);
            let (mut costs, mut message, mut choices) = (Vec::new(), Vec::new(), Vec::new());
            vectorized(
                #[inline(always)]
                || {
                    for &node in nodes {
                        costs.clear();
                        costs.extend_from_slice(&unary[graph.domains.range(node)]);
                        for port in graph.ports(node) {
                            let (term, position) = (graph.term(port.factor), usize::from(port.position));
                            if !port.sides[1] {
                                term.fold_row(position, label, &mut costs, capped);
                                continue;
                            }
                            let mut sent = self.delta(port.factor, position);
                            if port.sides[0] || !self.compact {
                                // Slices of this are zero at one label and forbid the others.
                                let widest = graph.domains.widest;
                                if choices.is_empty() {
                                    choices = vec![f64::INFINITY; 2 * widest];
                                    choices[widest] = 0.0;
                                }
                                kernel.gather(&term, position, |place| match term.scope[place] {
                                    other if graph.schedule.rank(other) < graph.schedule.rank(node) => {
                                        &choices[widest - label(other) as usize..]
                                            [..graph.domains.count(other)]
                                    }
                                    _ => self.delta(port.factor, place),
                                });
                                message.resize(costs.len(), 0.0);
                                kernel.emit(&term, 0.0, &mut message);
                                sent = &message;
                            }
                            costs.iter_mut().zip(sent).for_each(|(sum, &cost)| *sum = capped(*sum, cost));
                        }
                        labels[node as usize].store(cheapest(&costs), Relaxed);
                    }
                },
            );
            0.0
        });
        labels.into_iter().map(AtomicU32::into_inner).collect()
    }
}

#[inline(always)]
fn span(graph: &FactorGraph<'_>, starts: &[usize], factor: u32, position: usize) -> std::ops::Range<usize> {
    let slot = graph.factors.list[factor as usize].first as usize + position;
    starts[slot]..starts[slot] + graph.domains.count(graph.factors.scopes[slot])
}

/// Lets a closure that is bound to a name carry an attribute.
#[inline(always)]
fn forced<F>(closure: F) -> F {
    closure
}

#[inline(always)]
fn add(sums: &mut [f64], costs: &[f64]) {
    sums.iter_mut().zip(costs).for_each(|(sum, cost)| *sum += cost);
}

/// `cost − part`, but infinite if `total` is.
#[inline(always)]
fn less(cost: f64, part: f64, total: f64) -> f64 {
    if total == f64::INFINITY { total } else { cost - part }
}

/// One thread's view of the messages, and its scratch space.
struct Star<'a> {
    graph: &'a FactorGraph<'a>,
    starts: &'a [usize],
    values: Shared<'a>,
    kernel: Kernel,
    belief: Vec<f64>,
    messages: Vec<f64>,
}

impl<'a> Star<'a> {
    fn new(graph: &'a FactorGraph<'a>, starts: &'a [usize], values: Shared<'a>) -> Self {
        let widest = graph.domains.widest;
        Self {
            graph,
            starts,
            values,
            kernel: Kernel::new(widest),
            belief: vec![0.0; widest],
            messages: Vec::new(),
        }
    }

    /// Returns the least collected cost, and leaves the rest in `belief`.
    ///
    /// # Safety
    /// No other thread may use the ports of the node's factors meanwhile.
    #[inline(always)]
    unsafe fn update(&mut self, node: u32, rule: Rule, backward: bool, unary: &[f64]) -> f64 {
        let (graph, starts, values) = (self.graph, self.starts, self.values);
        // SAFETY: the caller has these ports alone, and each part below is dropped before the next is taken.
        let delta = forced(
            #[inline(always)]
            |factor: u32, position: usize| unsafe { values.part(span(graph, starts, factor, position)) },
        );
        let (ports, belief) = (graph.ports(node), &mut self.belief[..unary.len()]);
        let (is_sequential, behind) = (matches!(rule, Rule::Sequential { .. }), usize::from(backward));
        belief.copy_from_slice(unary);
        for port in ports {
            let position = usize::from(port.position);
            if !is_sequential || port.sides[behind] {
                let term = graph.term(port.factor);
                self.kernel.gather(&term, position, |place| delta(port.factor, place));
                if let Rule::SumProduct { .. } = rule {
                    self.messages.extend_from_slice(delta(port.factor, position));
                }
                self.kernel.emit(&term, rule.temperature(), delta(port.factor, position));
            }
            add(belief, delta(port.factor, position));
        }
        let least = normalize(belief);
        let share = rule.shares(ports).recip();
        for (index, port) in
            ports.iter().enumerate().filter(|(_, port)| !is_sequential || port.sides[1 - behind])
        {
            let delta = delta(port.factor, port.position.into());
            delta
                .iter_mut()
                .zip(&*belief)
                .for_each(|(delta, &cost)| *delta = less(*delta, share * cost, cost));
            if let Rule::SumProduct { damping, .. } = rule {
                normalize(delta);
                for (delta, &old) in delta.iter_mut().zip(&self.messages[index * unary.len()..]) {
                    *delta += if *delta + old < f64::INFINITY { damping * (old - *delta) } else { 0.0 };
                }
            }
        }
        self.messages.clear();
        least
    }

    /// # Safety
    /// No other thread may use the factor's ports or its nodes' potentials meanwhile.
    #[inline(always)]
    unsafe fn update_factor(&mut self, factor: u32, potentials: Shared<'_>) {
        let (graph, starts, values) = (self.graph, self.starts, self.values);
        let term = graph.term(factor);
        // SAFETY: the caller has these parts alone, and no two in use together are for the same place.
        let delta = |place: usize| unsafe { values.part(span(graph, starts, factor, place)) };
        // SAFETY: as above.
        let potential = |place: usize| unsafe { potentials.part(graph.domains.range(term.scope[place])) };
        for place in 0..term.scope.len() {
            delta(place)
                .iter_mut()
                .zip(&*potential(place))
                .for_each(|(delta, &cost)| *delta = less(*delta, cost, cost));
        }
        let share = (term.scope.len() as f64).recip();
        for place in 0..term.scope.len() {
            self.kernel.gather(&term, place, |other| delta(other));
            self.kernel.emit(&term, 0.0, potential(place));
            for (cost, &delta) in potential(place).iter_mut().zip(&*delta(place)) {
                *cost = share * less(*cost, delta, delta);
            }
        }
        (0..term.scope.len()).for_each(|place| add(delta(place), potential(place)));
    }
}
