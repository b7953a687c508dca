//! The edges of a grid of any dimension, in the order of [`Lattice`](crate::flow::Lattice).

use std::ops::Range;

use ndarray::{ArrayViewD, ArrayViewMut, ArrayViewMutD, Axis, Dimension, IxDyn, Slice};
use serde::{Deserialize, Serialize};

use super::Neighbourhood;
use crate::flow::check_size;
use crate::{Result, ensure, memory};

/// The edge weights of a grid.
#[derive(Clone, Debug)]
pub enum GridWeights<'a> {
    /// The same weight on every edge.
    Uniform(f64),
    /// One array per axis, shaped like the grid but one shorter on that axis: `(H-1, W)` then `(H, W-1)` for
    /// an image. Diagonals, where a grid has them, follow as two arrays of `(H-1, W-1)`: down to the right, then
    /// down to the left. An array with no axes stands for one weight along its whole direction.
    PerAxis(Vec<ArrayViewD<'a, f64>>),
}

/// The edges of a grid, in the order of [`DiscreteEnergy::edges`](super::DiscreteEnergy::edges).
#[derive(Clone, Debug)]
pub struct GridEdges {
    /// The two nodes of each edge.
    pub ends: Vec<[u32; 2]>,
    /// The shape of each array of [`GridWeights::PerAxis`]. The edges follow these arrays in row-major order.
    pub extents: Vec<Vec<usize>>,
}

impl GridEdges {
    /// Lists the edges of a grid of any dimension.
    pub fn new(shape: &[usize], neighbourhood: Neighbourhood) -> Result<Self> {
        let diagonals = neighbourhood == Neighbourhood::Diagonals;
        let grid = Grid::new(shape, diagonals, GridWeights::Uniform(0.0), |_| true, "")?;
        Ok(Self {
            ends: grid.slots().into_iter().map(|slot| grid.ends(slot)).collect(),
            extents: (0..shape.len() + 2 * usize::from(diagonals)).map(|d| grid.extent(d)).collect(),
        })
    }
}

/// A *direction* is an axis or, counted after the axes, one of the two diagonals of an image.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Grid {
    pub shape: Vec<usize>,
    diagonals: bool,
    /// The strides of the directions that have edges.
    pub strides: Vec<u32>,
    /// Entry `node * strides.len() + k` weighs the edge from `node` to `node + strides[k]`; zero at borders.
    pub weights: Vec<f64>,
}

impl Grid {
    /// `rule` tells the user which weights pass `is_weight`.
    pub fn new(
        shape: &[usize],
        diagonals: bool,
        weights: GridWeights<'_>,
        is_weight: impl Fn(f64) -> bool,
        rule: &str,
    ) -> Result<Self> {
        let axes = shape.len();
        ensure!(
            !diagonals || axes == 2,
            "diagonal neighbours need a grid of 2 axes, but this one has {axes}"
        );
        let mut grid = Self { shape: shape.to_vec(), diagonals, strides: Vec::new(), weights: Vec::new() };
        let nodes = shape.iter().fold(1usize, |nodes, &length| nodes.saturating_mul(length));
        check_size(nodes, 0)?;
        grid.strides = grid.directions().map(|direction| grid.stride(direction) as u32).collect();
        check_size(nodes, nodes * grid.strides.len())?;
        grid.weights = memory::filled(nodes * grid.strides.len(), 0.0)?;

        let count = shape.len() + 2 * usize::from(diagonals);
        let uniform;
        let arrays = match weights {
            GridWeights::PerAxis(arrays) => arrays,
            GridWeights::Uniform(weight) => {
                uniform = ndarray::arr0(weight).into_dyn();
                vec![uniform.view(); count]
            }
        };
        ensure!(
            arrays.len() == count,
            "edge_weights has {} arrays, but a grid of shape {shape:?} needs {count}, one per axis{}",
            arrays.len(),
            if diagonals { " and diagonal" } else { "" }
        );
        for (direction, array) in arrays.iter().enumerate() {
            let wanted = grid.extent(direction);
            ensure!(
                array.ndim() == 0 || array.shape() == wanted,
                "edge_weights[{direction}] has shape {:?}, but a grid of shape {shape:?} needs {wanted:?}",
                array.shape()
            );
            if !array.fold(true, |valid, &weight| valid & is_weight(weight)) {
                for (index, &weight) in array.indexed_iter() {
                    let place =
                        if array.ndim() == 0 { String::new() } else { format!(" at {:?}", index.slice()) };
                    ensure!(
                        is_weight(weight),
                        "the edge weight on axis {direction}{place} is {weight}; {rule}"
                    );
                }
            }
            if let Some(mut weights) = grid.direction_mut(direction) {
                weights.assign(array);
            }
        }
        Ok(grid)
    }

    pub fn num_nodes(&self) -> usize {
        self.shape.iter().product()
    }

    /// The shape of the array of edges in one direction.
    pub fn extent(&self, direction: usize) -> Vec<usize> {
        let crosses = |axis| usize::from(axis == direction || direction >= self.shape.len());
        self.shape.iter().enumerate().map(|(axis, length)| length.saturating_sub(crosses(axis))).collect()
    }

    /// The directions that have edges.
    fn directions(&self) -> impl Iterator<Item = usize> {
        (0..self.shape.len() + 2 * usize::from(self.diagonals)).filter(|&d| !self.extent(d).contains(&0))
    }

    fn stride(&self, direction: usize) -> usize {
        match direction.checked_sub(self.shape.len()) {
            None => self.shape[direction + 1..].iter().product(),
            Some(0) => self.shape[1] + 1,
            Some(_) => self.shape[1] - 1,
        }
    }

    /// The coordinates on `axis` at which edges in `direction` start.
    fn origins(&self, direction: usize, axis: usize) -> Range<usize> {
        let first = usize::from(direction == self.shape.len() + 1 && axis == 1);
        first..first + self.extent(direction)[axis]
    }

    /// The weights in one direction, shaped as its [`Grid::extent`]. `None` if there are none.
    pub fn direction_mut(&mut self, direction: usize) -> Option<ArrayViewMutD<'_, f64>> {
        let k = self.directions().position(|other| other == direction)?;
        let origins: Vec<_> = (0..self.shape.len()).map(|axis| self.origins(direction, axis)).collect();
        let shape = [&self.shape[..], &[self.strides.len()]].concat();
        let mut weights = ArrayViewMut::from_shape(IxDyn(&shape), &mut self.weights)
            .expect("one weight per node and direction")
            .index_axis_move(Axis(origins.len()), k);
        weights.slice_each_axis_inplace(|axis| Slice::from(origins[axis.axis.index()].clone()));
        Some(weights)
    }

    /// The entries of `weights` that are edges, in the order that users see: direction by direction, and
    /// row-major within each.
    pub fn slots(&self) -> Vec<u32> {
        let mut slots = Vec::new();
        for (k, direction) in self.directions().enumerate() {
            let mut nodes = vec![0];
            for (axis, &length) in self.shape.iter().enumerate() {
                let origins = self.origins(direction, axis);
                nodes =
                    nodes.iter().flat_map(|node| origins.clone().map(move |x| node * length + x)).collect();
            }
            slots.extend(nodes.iter().map(|node| (node * self.strides.len() + k) as u32));
        }
        slots
    }

    /// The two nodes of the edge at an entry of `weights`.
    pub fn ends(&self, slot: u32) -> [u32; 2] {
        let count = self.strides.len() as u32;
        [slot / count, slot / count + self.strides[(slot % count) as usize]]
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
