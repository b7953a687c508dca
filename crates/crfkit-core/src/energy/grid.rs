//! The edges of a grid of any dimension, in the order of [`Lattice`](crate::flow::Lattice).

use std::ops::Range;

use ndarray::{ArrayViewMut, ArrayViewMutD, Axis, IxDyn, Slice};

use crate::Result;
use crate::flow::check_size;

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Grid {
    pub shape: Vec<usize>,
    /// The strides of the axes that have edges, that is, those longer than one. The largest is first.
    pub strides: Vec<u32>,
    /// Entry `node * strides.len() + k` weighs the edge from `node` to `node + strides[k]`; zero at borders.
    pub weights: Vec<f64>,
}

impl Grid {
    /// A grid whose weights are all zero.
    pub fn new(shape: &[usize]) -> Result<Self> {
        let nodes = shape.iter().fold(1usize, |nodes, &length| nodes.saturating_mul(length));
        let long_axes = || (0..shape.len()).filter(|&axis| nodes > 0 && shape[axis] > 1);
        check_size(nodes, nodes.saturating_mul(long_axes().count()))?;
        let strides: Vec<u32> =
            long_axes().map(|axis| shape[axis + 1..].iter().product::<usize>() as u32).collect();
        Ok(Self { shape: shape.to_vec(), weights: vec![0.0; nodes * strides.len()], strides })
    }

    pub fn num_nodes(&self) -> usize {
        self.shape.iter().product()
    }

    /// The weights along one axis, shaped like the grid but one shorter on that axis. `None` if there are none.
    pub fn axis_mut(&mut self, axis: usize) -> Option<ArrayViewMutD<'_, f64>> {
        if self.weights.is_empty() || self.shape[axis] < 2 {
            return None;
        }
        let k = self.shape[..axis].iter().filter(|&&length| length > 1).count();
        let shape = [&self.shape[..], &[self.strides.len()]].concat();
        let all =
            ArrayViewMut::from_shape(IxDyn(&shape), &mut self.weights).expect("one weight per node and axis");
        Some(all.index_axis_move(Axis(self.shape.len()), k).slice_axis_move(Axis(axis), Slice::from(..-1)))
    }

    /// Sums `term(edge, i, j, weight)` over the edges whose first end `i` is in `nodes`. Edges that wrap round
    /// a border may be among them, with weight zero.
    #[inline(always)]
    pub fn sum_edges(
        &self,
        nodes: Range<usize>,
        mut term: impl FnMut(usize, usize, usize, f64) -> f64,
    ) -> f64 {
        let (axes, len) = (self.strides.len(), self.num_nodes());
        let mut total = 0.0;
        for (k, &stride) in self.strides.iter().enumerate() {
            for i in nodes.start..nodes.end.min(len - stride as usize) {
                total += term(i * axes + k, i, i + stride as usize, self.weights[i * axes + k]);
            }
        }
        total
    }
}
