//! The label-count loss (Pletscher and Kohli, "Learning Low-order Models for Enforcing High-order Statistics",
//! 2012), and any convex, piecewise linear function of the count.
//!
//! Such a loss is the greatest of its pieces, and each piece is a sum over nodes, so one solve per piece finds the
//! worst labelling. Or, since `−b · max(0, s − t)` is the least of `b z (t − s)` over `z ∈ {0, 1}`, one auxiliary
//! node per kink does it in a single cut: its edges are submodular.

use crfkit_core::{Monitor, Pairwise, Result, ensure};

use super::{Target, Worst};
use crate::crf::infer::Engine;
use crate::crf::layout::Layout;
use crate::numeric::Vector;

fn slopes(points: &[[f64; 2]]) -> impl Iterator<Item = f64> {
    points.array_windows().map(|[[x0, y0], [x1, y1]]| (y1 - y0) / (x1 - x0))
}

pub(super) fn check(layout: &Layout) -> Result<()> {
    let (points, slopes) = (&layout.model.loss.count_points, || slopes(&layout.model.loss.count_points));
    ensure!(
        points.contains(&[0.0, 0.0])
            && points.is_sorted_by(|a, b| a[0] < b[0])
            && slopes().all(|slope| slope.abs() <= 1e30)
            && slopes().next().is_some_and(|first| first <= 0.0)
            && slopes().last().is_some_and(|last| last >= 0.0)
            && points.iter().all(|point| point[1] >= 0.0),
        "the points of the count loss must run from left to right, and have their least value at (0, 0)"
    );
    ensure!(
        slopes().is_sorted_by(|a, b| *a <= b + 1e-12 * b.abs()),
        "the count loss must be convex, as no cut can maximise one that levels off"
    );
    let states = layout.states;
    ensure!(!layout.model.loss.auxiliary || states == 2, "auxiliary nodes need 2 labels, not {states}");
    Ok(())
}

impl Target<'_> {
    pub(super) fn count_loss(&self, states: &[u32]) -> f64 {
        let counts = |label: u32| f64::from(label != 0);
        let errors = self
            .nodes()
            .map(|(node, truth, w)| w * (counts(self.layout.label(states[node])) - counts(truth)));
        let (error, points) = (errors.sum::<f64>(), &self.layout.model.loss.count_points);
        let pieces =
            slopes(points).zip(points).map(|(slope, [x, y])| slope * error + self.total * (y - slope * x));
        pieces.fold(0.0, f64::max)
    }
}

impl Worst<'_> {
    pub(super) fn search_counts(
        &mut self,
        engine: &mut Engine,
        unary: &mut Vector,
        monitor: &dyn Monitor,
    ) -> Result<()> {
        let (target, potentials) = (self.target, self.potentials);
        let (settings, unit) = (&target.layout.model.loss, target.unit);
        let slopes: Vec<f64> = slopes(&settings.count_points).collect();
        if !settings.auxiliary {
            for slope in slopes {
                target.reward(potentials, unary, |_, weight| unit * slope * weight)?;
                self.offer(engine.minimize(potentials.with(unary), monitor)?);
            }
            return Ok(());
        }
        let count: f64 = target.nodes().map(|(_, truth, weight)| weight * f64::from(truth != 0)).sum();
        // Each kink has a rise in slope, and the count at which it lies.
        let kinks = || {
            let rises = slopes.array_windows().map(|[before, after]| unit * (after - before).max(0.0));
            rises.zip(settings.count_points[1..].iter().map(|[share, _]| count + target.total * share))
        };
        target.reward(potentials, unary, |_, weight| unit * slopes[0] * weight)?;
        let extra: Vec<f64> = kinks().flat_map(|(rise, count)| [0.0, rise * count]).collect();
        let mut energy = potentials.with(unary).to_energy(&extra, false)?;
        let both = ndarray::array![[0.0, 0.0], [0.0, -1.0]];
        for (hub, (rise, _)) in (potentials.num_nodes() as u32..).zip(kinks()) {
            let (edges, weights): (Vec<_>, Vec<_>) =
                target.nodes().map(|(i, _, w)| ([hub, i as u32], rise * w)).unzip();
            energy.add_edges(&edges, Pairwise::Table(both.view()), &weights)?;
        }
        let mut minimum = engine.solve(potentials, &energy, monitor)?;
        minimum.states.truncate(potentials.num_nodes());
        self.offer(minimum);
        Ok(())
    }
}
