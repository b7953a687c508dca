//! Turns any dual point of a filter energy into a [certificate](super::certificate).
//!
//! The bound needs `|u_i| ≤ a_i` at each node, or else an interval that holds an optimum. There are three cases.
//!
//! 1. Every filter is the difference of two nodes. Some optimum lies within the range of the targets.
//! 2. Every node has data, or is the last unknown of some filter once the nodes before it are known. Going
//!    through those nodes backwards, each one's excess `|u_i| − a_i` is moved into that filter's `z`. Then all of
//!    `z` is scaled down until `|z| ≤ 1` and `|u| ≤ a`. This covers second differences with holes.
//! 3. Otherwise the bound **assumes** that some optimum lies within the range of the targets and the labels,
//!    widened by its own length on each side.

use std::collections::BinaryHeap;

use super::certificate::Candidate;
use crate::{LaplacianEnergy, SparseMatrix, parallel};

/// A node keeps its own excess unless a filter can carry this many times its confidence.
const RELIEF: f64 = 64.0;

/// A node, the filter that takes its excess, and its entry in that filter.
type Pivot = (u32, u32, f64);

enum Argument {
    Differences,
    Feasible(Vec<Pivot>),
    Assumed,
}

pub(super) struct FilterBound<'a> {
    energy: &'a LaplacianEnergy,
    filters: &'a SparseMatrix,
    argument: Argument,
}

impl<'a> FilterBound<'a> {
    pub fn new(energy: &'a LaplacianEnergy, filters: &'a SparseMatrix) -> Self {
        let is_difference = |row: usize| {
            let mut values = filters.row(row).map(|(_, value)| value);
            values.next() == values.next().map(|value| -value) && values.next().is_none()
        };
        let argument = if (0..filters.num_rows()).all(is_difference) {
            Argument::Differences
        } else {
            pivots(filters, energy.confidence()).map_or(Argument::Assumed, Argument::Feasible)
        };
        Self { energy, filters, argument }
    }

    /// Labels with one dual value `z` in `[-1, 1]` per filter.
    pub fn candidate(&self, labels: Vec<f64>, mut duals: Vec<f64>) -> Candidate {
        let mut dual = vec![0.0; labels.len()];
        duals.iter().enumerate().for_each(|(row, &z)| self.filters.add_row(row, z, &mut dual));
        let mut interval = self.energy.range();
        match &self.argument {
            Argument::Differences => {}
            Argument::Feasible(pivots) => self.make_feasible(pivots, &mut duals, &mut dual),
            Argument::Assumed => {
                let (low, high) = labels.iter().fold(interval, |(low, high), &y| (low.min(y), high.max(y)));
                interval = (low - (high - low), high + (high - low));
            }
        }
        let row_gap = |row: usize| {
            let response = self.filters.row_dot(row, &labels);
            response.abs() - duals[row] * response
        };
        let smoothness_gap = parallel::sum(duals.len(), |rows| rows.map(row_gap).sum());
        Candidate { labels, dual, smoothness_gap, interval }
    }

    fn make_feasible(&self, pivots: &[Pivot], duals: &mut [f64], dual: &mut [f64]) {
        let confidence = self.energy.confidence();
        for &(node, row, entry) in pivots.iter().rev() {
            let (node, row) = (node as usize, row as usize);
            let kept = dual[node].clamp(-confidence[node], confidence[node]);
            let change = (kept - dual[node]) / entry;
            duals[row] += change;
            self.filters.add_row(row, change, dual);
            dual[node] = kept;
        }
        let loads =
            dual.iter().zip(confidence).map(|(u, a)| u.abs() / a).chain(duals.iter().map(|z| z.abs()));
        let scale = loads.fold(1.0, f64::max).recip();
        for value in duals.iter_mut().chain(dual) {
            *value = if scale > 0.0 { *value * scale } else { 0.0 };
        }
    }
}

/// The nodes with too little data, in an order in which each is the last unknown of its filter, or `None` if
/// no such order reaches them all. The strongest filter always goes first, as in Prim's spanning tree.
fn pivots(filters: &SparseMatrix, confidence: &[f64]) -> Option<Vec<Pivot>> {
    let largest = (0..filters.num_rows()).fold(0.0, |largest: f64, row| largest.max(filters.row_weight(row)));
    let strongest = confidence.iter().fold(0.0, |most: f64, &a| most.max(a)).min(largest);
    let mut known: Vec<bool> = confidence.iter().map(|&a| a > 0.0 && RELIEF * a >= strongest).collect();
    let mut rows_of: Vec<(u32, u32)> = Vec::new();
    let mut unknowns = vec![0u32; filters.num_rows()];
    let entries = |row: usize| filters.row(row).filter(|&(_, value)| value != 0.0);
    for (row, count) in unknowns.iter_mut().enumerate() {
        for (node, _) in entries(row).filter(|&(node, _)| !known[node]) {
            rows_of.push((node as u32, row as u32));
            *count += 1;
        }
    }
    rows_of.sort_unstable();

    // Capacities are compared by their power of two, and among equals the oldest offer wins, which keeps the
    // chains short. A long filter amplifies what it carries, so it counts for much less than a difference.
    let (mut offers, mut age) = (BinaryHeap::new(), 0usize);
    let mut offer = |offers: &mut BinaryHeap<_>, capacity: f64, node: usize, row: Option<u32>| {
        age += 1;
        offers.push((capacity.to_bits() >> 52, std::cmp::Reverse(age), node as u32, row));
    };
    let last_unknown = |row: usize, known: &[bool]| {
        let (node, entry) = entries(row).find(|&(node, _)| !known[node])?;
        let gain = entries(row).map(|(_, value)| (value / entry).abs()).sum::<f64>() - 1.0;
        Some((node, entry.abs() / gain.max(1.0).powi(8)))
    };
    for node in (0..known.len()).filter(|&node| !known[node] && confidence[node] > 0.0) {
        offer(&mut offers, RELIEF * confidence[node], node, None);
    }
    for row in (0..unknowns.len()).filter(|&row| unknowns[row] == 1) {
        let (node, capacity) = last_unknown(row, &known)?;
        offer(&mut offers, capacity, node, Some(row as u32));
    }
    let mut pivots = Vec::new();
    while let Some((_, _, node, row)) = offers.pop() {
        if std::mem::replace(&mut known[node as usize], true) {
            continue;
        }
        if let Some(row) = row {
            pivots.push((node, row, entries(row as usize).find(|&(other, _)| other == node as usize)?.1));
        }
        let first = rows_of.partition_point(|&(other, _)| other < node);
        for &(_, row) in rows_of[first..].iter().take_while(|&&(other, _)| other == node) {
            unknowns[row as usize] -= 1;
            if unknowns[row as usize] == 1
                && let Some((next, capacity)) = last_unknown(row as usize, &known)
            {
                offer(&mut offers, capacity, next, Some(row));
            }
        }
    }
    known.iter().all(|&known| known).then_some(pivots)
}
