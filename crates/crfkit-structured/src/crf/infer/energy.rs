//! Potentials as a [`DiscreteEnergy`], for the general solvers.

use crfkit_core::{DiscreteEnergy, GridWeights, Pairwise, Result, memory};
use ndarray::{ArrayView2, ArrayView3, ArrayViewD};

use crate::crf::potentials::Potentials;

const SHAPED: &str = "the shape matches the length";

impl Potentials<'_> {
    /// The energy, with more nodes after the input's, whose costs are `extra`. Each edge has a weighted table if
    /// `tabulated`; otherwise Potts terms stay compact.
    pub fn to_energy(self, extra: &[f64], tabulated: bool) -> Result<DiscreteEnergy> {
        let (graph, states) = (&*self.input.graph, self.layout.states);
        let mut unary = memory::reserve(graph.nodes * states + extra.len())?;
        (0..graph.nodes).for_each(|node| unary.extend_from_slice(self.node(node)));
        unary.extend(extra);
        let grid = graph.grid.as_ref().filter(|_| extra.is_empty());
        let mut shape = grid.map_or_else(|| vec![unary.len() / states], |grid| grid.shape.clone());
        shape.push(states);
        let unary = ArrayViewD::from_shape(shape, &unary).expect(SHAPED);

        if self.layout.is_potts() && !tabulated {
            let weights: Vec<f64> = (0..graph.edges.len()).map(|edge| self.pair(edge, 0, 1)).collect();
            let Some(grid) = grid else {
                return DiscreteEnergy::graph(unary, &graph.edges, Pairwise::Potts, &weights);
            };
            let mut rest = &weights[..];
            let direction = |extent: &Vec<usize>| {
                let part = rest.split_off(..extent.iter().product()).expect(SHAPED);
                ArrayViewD::from_shape(&extent[..], part).expect(SHAPED)
            };
            let weights = GridWeights::PerAxis(grid.extents.iter().map(direction).collect());
            return DiscreteEnergy::grid(unary, Pairwise::Potts, weights, grid.neighbourhood);
        }
        let mut tables = memory::reserve(self.num_kinds() * states * states)?;
        for kind in 0..self.num_kinds() {
            (0..states).for_each(|a| tables.extend((0..states).map(|b| self.of_kind(kind, a, b))));
        }
        let mut energy = DiscreteEnergy::independent(unary)?;
        if self.kinds.iter().copied().eq(0..self.num_kinds() as u32) {
            let tables = ArrayView3::from_shape((self.kinds.len(), states, states), &tables).expect(SHAPED);
            energy.add_edges(&graph.edges, Pairwise::Tables(tables), &vec![1.0; self.kinds.len()])?;
            return Ok(energy);
        }
        let share = |table| {
            energy.share_table(ArrayView2::from_shape((states, states), table).expect(SHAPED).into_dyn())
        };
        let shared = tables.chunks_exact(states * states).map(share).collect::<Result<Vec<_>>>()?;
        for (ends, &kind) in graph.edges.iter().zip(self.kinds) {
            energy.add_shared(ends, &shared[kind as usize], 1.0)?;
        }
        Ok(energy)
    }

    /// Whether there are two states, and no edge favours that they differ.
    pub fn is_submodular(self) -> bool {
        let attracts = |kind| {
            self.of_kind(kind, 0, 0) + self.of_kind(kind, 1, 1)
                <= self.of_kind(kind, 0, 1) + self.of_kind(kind, 1, 0)
        };
        self.layout.states == 2 && (0..self.num_kinds()).all(attracts)
    }
}
