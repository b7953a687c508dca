//! A nearly optimal flow on a grid, from a vectorised first-order method in single precision.
//!
//! The iteration is that of Arrow and Hurwicz on the saddle point of the energy: flows `p` ascend along label
//! differences within `±w`, then labels `y` descend along the flows and shrink towards their targets. The
//! ratio of the two steps falls geometrically, so early iterations move labels and late ones balance flows.
//! The result only decides how much work is left for the exact cuts, never their answer.
//!
//! Memory traffic would dominate, so several iterations run in one pass over the rows, each a row behind the
//! one before. Threads take strips whose work shrinks by a row at each end per iteration, and then fill the
//! wedges between the strips. Every value is computed exactly as in the plain loop.

use std::ops::Range;

use rayon::prelude::*;

use crate::energy::{Grid, Terms};
use crate::flow::{Network, Topology};
use crate::numeric::within;
use crate::{LaplacianEnergy, Monitor, parallel, vectorized};

/// Iterations per pass over the memory.
const DEPTH: usize = 16;
/// Single-precision numbers in a cache line.
const LINE: usize = 16;
/// Smaller grids are solved sooner without a starting flow.
const MIN_NODES: usize = 256;
/// Flows stay within this many mean confidences, so that they cannot swamp the excesses.
const MAX_FLOW: f64 = 4096.0;
/// The first label step over the last.
const STEP_FALL: f64 = 100.0;

/// Arrays with one value per node, aligned to cache lines, with a row of zeros before and after each.
struct Planes {
    buffer: Vec<f32>,
    start: usize,
    pitch: usize,
    count: usize,
}

impl Planes {
    fn new(count: usize, len: usize) -> Self {
        // An odd number of lines apart, the planes fall in different cache sets.
        let pitch = (len.div_ceil(LINE) | 1) * LINE;
        let buffer = vec![0.0; count * pitch + LINE];
        let start = buffer.as_ptr().align_offset(LINE * size_of::<f32>()).min(LINE);
        Self { buffer, start, pitch, count }
    }

    fn plane(&self, index: usize) -> &[f32] {
        &self.buffer[self.start + index * self.pitch..][..self.pitch]
    }

    fn planes_mut(&mut self) -> Vec<&mut [f32]> {
        self.buffer[self.start..].chunks_exact_mut(self.pitch).take(self.count).collect()
    }
}

/// The problem in units where typical confidences and the spread of the targets are near 1.
struct Scaled<'a> {
    strides: &'a [u32],
    /// The length of a row: at least the largest stride, so that an edge spans at most two rows.
    row: usize,
    /// Rows of data. They are numbered from 1, after the padding.
    rows: usize,
    /// The target, the confidence, then the weights of each axis.
    planes: Planes,
}

pub(super) struct WarmStart {
    /// The label, then the flow along each axis.
    state: Planes,
    padding: usize,
    /// One unit of flow here, in the energy's units. A power of two.
    unit: f64,
    /// Per node, the sign of target minus label.
    pull: Vec<i8>,
}

impl WarmStart {
    /// `None` where there is no grid, or where a starting flow would not pay.
    pub fn new(energy: &LaplacianEnergy, strength: f64, monitor: &dyn Monitor) -> Option<Self> {
        let Terms::Grid(grid) = &energy.smoothness().terms else { return None };
        let nodes = grid.num_nodes();
        if nodes < MIN_NODES {
            return None;
        }
        let (scaled, mut state, unit) = Scaled::new(energy, grid)?;
        let steps = scaled.schedule(nodes, strength)?;
        for steps in steps.chunks(DEPTH) {
            if monitor.is_cancelled() {
                break;
            }
            scaled.pass(&mut state, steps);
        }
        let (target, labels) = (&scaled.planes.plane(0)[scaled.row..], &state.plane(0)[scaled.row..]);
        let pull =
            target.iter().zip(labels).take(nodes).map(|(q, y)| i8::from(q > y) - i8::from(q < y)).collect();
        Some(Self { state, padding: scaled.row, unit, pull })
    }

    /// The network that carries this flow, with every node pulled down.
    pub fn into_network<'a, T: Topology>(
        self,
        topology: T,
        weights: &'a [f64],
        confidence: &[f64],
    ) -> Network<'a, T> {
        let Self { state, padding, unit, pull } = self;
        let (nodes, axes) = (pull.len() as u32, state.count - 1);
        let flow = move |edge: usize| {
            let (node, axis) = if axes == 2 { (edge / 2, edge % 2) } else { (edge / axes, edge % axes) };
            let flow = state.plane(1 + axis)[padding + node];
            // Adding and removing a large number leaves a multiple of 2^-30, and sums of those are exact.
            let rounded = ((f64::from(flow) + 6_291_456.0) - 6_291_456.0) * unit;
            let weight = weights[edge];
            let saturated = (flow.abs() >= (weight / unit) as f32) | (rounded.abs() > weight);
            std::hint::select_unpredictable(saturated, weight.copysign(f64::from(flow)), rounded)
        };
        let network = Network::with_flow(topology, [weights; 2], flow, |node| -confidence[node]);
        // At the optimum a node whose target is above its label sends out `a`, and one below takes in `a`.
        let surplus = |node: u32, excess: f64| {
            let (full, pull) = (-2.0 * confidence[node as usize], pull[node as usize]);
            let (least, most) = (full * f64::from(u8::from(pull >= 0)), full * f64::from(u8::from(pull > 0)));
            excess - excess.max(least).min(most)
        };
        network.diffuse::<true>(0..nodes, surplus);
        network
    }
}

impl<'a> Scaled<'a> {
    /// The scaled problem, the first state and the unit of flow; `None` if there is no spread to scale by.
    fn new(energy: &LaplacianEnergy, grid: &'a Grid) -> Option<(Self, Planes, f64)> {
        let (target, confidence) = (energy.target(), energy.confidence());
        let (nodes, axes) = (target.len(), grid.strides.len());
        let (mut total, mut with_data) = (0.0, 0usize);
        for &a in confidence {
            (total, with_data) = (total + a, with_data + usize::from(a > 0.0));
        }
        let unit = (total / with_data as f64).log2().round().exp2();
        let data = target.iter().zip(confidence).filter(|(_, a)| **a > 0.0).map(|(&q, _)| q);
        let mut sample: Vec<f64> = data.step_by((with_data / 512) | 1).collect();
        sample.sort_unstable_by(f64::total_cmp);
        let margin = sample.len() / 100;
        let (centre, spread) = (sample[sample.len() / 2], sample[sample.len() - 1 - margin] - sample[margin]);
        if !(spread.is_normal() && unit.is_normal()) {
            return None;
        }

        let row = (grid.strides[0] as usize).max(256).next_multiple_of(LINE);
        let rows = nodes.div_ceil(row);
        let mut planes = Planes::new(2 + axes, (rows + 2) * row);
        let mut state = Planes::new(1 + axes, (rows + 2) * row);
        let (per_label, per_flow) = (spread.recip(), unit.recip());
        let fill = |(index, plane): (usize, &mut [f32])| {
            let plane = &mut plane[row..row + nodes];
            match index {
                0 => {
                    // A node with no data starts at the last target seen.
                    let mut last = 0.0;
                    for ((value, &q), &a) in plane.iter_mut().zip(target).zip(confidence) {
                        last =
                            if a > 0.0 { ((q - centre) * per_label).clamp(-4.0, 4.0) as f32 } else { last };
                        *value = last;
                    }
                }
                1 => plane.iter_mut().zip(confidence).for_each(|(value, a)| *value = (a * per_flow) as f32),
                _ => {
                    for (value, weights) in plane.iter_mut().zip(grid.weights.chunks_exact(axes)) {
                        *value = (weights[index - 2] * per_flow).min(MAX_FLOW) as f32;
                    }
                }
            }
        };
        if nodes > parallel::BLOCK {
            planes.planes_mut().into_par_iter().enumerate().for_each(fill);
        } else {
            planes.planes_mut().into_iter().enumerate().for_each(fill);
        }
        state.planes_mut()[0].copy_from_slice(planes.plane(0));
        Some((Self { strides: &grid.strides, row, rows, planes }, state, unit))
    }

    /// The steps for labels and flows in each iteration.
    fn schedule(&self, nodes: usize, strength: f64) -> Option<Vec<(f32, f32)>> {
        let labels = self.planes.plane(0);
        let (mut weight, mut roughness, mut count) = (0.0, 0.0, 0.0);
        for node in (self.row..self.row + nodes).step_by((nodes / 8192) | 1) {
            for (axis, &stride) in self.strides.iter().enumerate() {
                let w = f64::from(self.planes.plane(2 + axis)[node]);
                roughness += w * f64::from(labels[node] - labels[node + stride as usize]).abs();
                (weight, count) = (weight + w, count + 1.0);
            }
        }
        let axes = self.strides.len() as f64;
        // Flat regions, which the iterations must span, grow with the smoothing and slowly with the grid.
        let wanted = 32.0 * strength.powf(0.7) * (nodes as f64).powf(0.15);
        let iterations =
            (wanted.min(4.0 * (nodes as f64).sqrt()).clamp(32.0, 1024.0) as usize).next_multiple_of(DEPTH);
        let typical = 0.25 * (roughness / weight) / (weight / count);
        let step = |iteration: usize| {
            let label_step = typical * STEP_FALL.powf(0.5 - iteration as f64 / iterations as f64);
            // The iteration is stable while the product of the steps is below 1 / axes.
            (label_step as f32, (0.875 / axes / label_step) as f32)
        };
        (1e-12..1e12).contains(&typical).then(|| (0..iterations).map(step).collect())
    }

    /// Runs up to `DEPTH` iterations.
    fn pass(&self, state: &mut Planes, steps: &[(f32, f32)]) {
        let most = (self.rows / (2 * DEPTH + 4)).min(self.rows * self.row / parallel::BLOCK);
        let strips = if most > 1 { most.min(rayon::current_num_threads()) } else { 1 };
        let border = |strip: usize| 1 + self.rows * strip / strips;
        let trapezoid = |strip: usize, window: &mut Window<'_>| {
            let (first, last) = (usize::from(strip > 0), usize::from(strip + 1 < strips));
            self.wavefront(window, steps, |j| {
                let (start, end) = (border(strip) + first * j, border(strip + 1) - last * (j + 1));
                (start..end, start + first..end)
            });
        };
        let starts: Vec<usize> =
            (0..strips).map(|strip| if strip == 0 { 0 } else { border(strip) }).collect();
        if strips == 1 {
            return trapezoid(0, &mut Window::split(state, self.row, &starts)[0]);
        }
        let mut windows = Window::split(state, self.row, &starts);
        windows.par_iter_mut().enumerate().for_each(|(strip, window)| trapezoid(strip, window));

        let starts: Vec<usize> = (1..strips).map(|strip| border(strip) - DEPTH - 1).collect();
        Window::split(state, self.row, &starts).par_iter_mut().enumerate().for_each(|(wedge, window)| {
            let middle = border(wedge + 1);
            self.wavefront(window, steps, |j| (middle - j - 1..middle + j, middle - j - 1..middle + j + 1));
        });
    }

    /// Iteration `j` updates the flows and the labels on the two ranges of rows that `extent(j)` gives.
    fn wavefront(
        &self,
        window: &mut Window<'_>,
        steps: &[(f32, f32)],
        extent: impl Fn(usize) -> (Range<usize>, Range<usize>),
    ) {
        let extents: Vec<_> = (0..steps.len()).map(extent).collect();
        let first = extents.iter().map(|(flows, _)| flows.start).min().unwrap_or(0);
        let last = extents.iter().map(|(_, labels)| labels.end).max().unwrap_or(0);
        vectorized(
            #[inline(always)]
            || {
                for front in first..last + steps.len() {
                    for (j, (flows, labels)) in extents.iter().enumerate().take(front + 1) {
                        if flows.contains(&(front - j)) {
                            self.ascend(window, front - j, steps[j].1);
                        }
                        if labels.contains(&(front - j)) {
                            self.descend(window, front - j, steps[j].0);
                        }
                    }
                }
            },
        );
    }

    #[inline(always)]
    fn ascend(&self, window: &mut Window<'_>, row: usize, step: f32) {
        let (len, global) = (self.row, row * self.row);
        let local = global - window.offset;
        for (axis, (flows, &stride)) in window.flows.iter_mut().zip(self.strides).enumerate() {
            let (here, next) =
                (&window.labels[local..][..len], &window.labels[local + stride as usize..][..len]);
            let (flows, weights) =
                (&mut flows[local..][..len], &self.planes.plane(2 + axis)[global..][..len]);
            for i in 0..len {
                flows[i] = within(flows[i] + step * (here[i] - next[i]), weights[i]);
            }
        }
    }

    #[inline(always)]
    fn descend(&self, window: &mut Window<'_>, row: usize, step: f32) {
        let (len, global) = (self.row, row * self.row);
        let local = global - window.offset;
        let labels = &mut window.labels[local..][..len];
        let (target, confidence) =
            (&self.planes.plane(0)[global..][..len], &self.planes.plane(1)[global..][..len]);
        for (axis, (flows, &stride)) in window.flows.iter().zip(self.strides).enumerate() {
            let (out, into) = (&flows[local..][..len], &flows[local - stride as usize..][..len]);
            if axis + 1 < self.strides.len() {
                for i in 0..len {
                    labels[i] -= step * (out[i] - into[i]);
                }
            } else {
                for i in 0..len {
                    let offset = labels[i] - step * (out[i] - into[i]) - target[i];
                    labels[i] = target[i] + (offset - within(offset, step * confidence[i]));
                }
            }
        }
    }
}

/// The rows of the state that one thread may change.
struct Window<'a> {
    /// Where the window starts in a plane.
    offset: usize,
    labels: &'a mut [f32],
    flows: Vec<&'a mut [f32]>,
}

impl<'a> Window<'a> {
    /// One window from each of the ascending rows `starts` up to the next.
    fn split(state: &'a mut Planes, row: usize, starts: &[usize]) -> Vec<Self> {
        let mut planes = state.planes_mut();
        let window = |&start: &usize| {
            let offset = start * row;
            let mut flows: Vec<_> =
                planes.iter_mut().filter_map(|plane| plane.split_off_mut(offset..)).collect();
            Self { offset, labels: flows.remove(0), flows }
        };
        let mut windows: Vec<Self> = starts.iter().rev().map(window).collect();
        windows.reverse();
        windows
    }
}
