//! Which nodes are joined.

use std::sync::OnceLock;

use crfkit_core::energy::GridEdges;
use crfkit_core::flow::{MAX_EDGES, MAX_NODES};
use crfkit_core::{Neighbourhood, Result, ensure};

use super::forest::Forest;

/// The nodes and edges of an example. Examples of one shape can share it.
#[derive(Debug)]
pub struct Graph {
    pub(crate) nodes: usize,
    pub(crate) edges: Vec<[u32; 2]>,
    pub(crate) grid: Option<Grid>,
    /// Where each node's neighbours start, and the neighbours.
    adjacency: OnceLock<(Vec<u32>, Vec<Neighbour>)>,
    spanning: OnceLock<Forest>,
}

#[derive(Debug)]
pub(crate) struct Grid {
    pub shape: Vec<usize>,
    pub neighbourhood: Neighbourhood,
    /// The shape of the array of edges in each direction.
    pub extents: Vec<Vec<usize>>,
}

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Neighbour {
    pub node: u32,
    pub edge: u32,
    /// Whether it is the edge's first end.
    pub is_first: bool,
}

fn check_size(nodes: usize, edges: usize) -> Result<()> {
    ensure!(nodes <= MAX_NODES, "there are {nodes} nodes, past the limit of {MAX_NODES}");
    ensure!(edges <= MAX_EDGES, "there are {edges} edges, past the limit of {MAX_EDGES}");
    Ok(())
}

impl Graph {
    /// Any graph. Each edge runs from its first node to its second, which matters if its table is not symmetric.
    pub fn new(nodes: usize, edges: Vec<[u32; 2]>) -> Result<Self> {
        check_size(nodes, edges.len())?;
        for (edge, &[i, j]) in edges.iter().enumerate() {
            ensure!(
                (i.max(j) as usize) < nodes,
                "edge {edge} joins nodes {i} and {j}, but there are {nodes}, numbered from 0"
            );
            ensure!(i != j, "edge {edge} joins node {i} to itself");
        }
        Ok(Self { nodes, edges, grid: None, adjacency: OnceLock::new(), spanning: OnceLock::new() })
    }

    /// Each node joined to the next.
    pub fn chain(nodes: usize) -> Result<Self> {
        check_size(nodes, 0)?;
        Self::new(nodes, (1..nodes as u32).map(|node| [node - 1, node]).collect())
    }

    /// Every pair of nodes joined, in the order `(0, 1), (0, 2), ..., (1, 2), ...`.
    pub fn complete(nodes: usize) -> Result<Self> {
        check_size(nodes, nodes.saturating_mul(nodes.saturating_sub(1)) / 2)?;
        let last = nodes as u32;
        Self::new(nodes, (0..last).flat_map(|i| (i + 1..last).map(move |j| [i, j])).collect())
    }

    /// A grid of any dimension, with the nodes and edges in the order of a grid energy's.
    pub fn grid(shape: &[usize], neighbourhood: Neighbourhood) -> Result<Self> {
        let GridEdges { ends, extents } = GridEdges::new(shape, neighbourhood)?;
        let grid = Some(Grid { shape: shape.to_vec(), neighbourhood, extents });
        Ok(Self { grid, ..Self::new(shape.iter().product(), ends)? })
    }

    /// The number of nodes.
    pub fn num_nodes(&self) -> usize {
        self.nodes
    }

    /// The two nodes of each edge.
    pub fn edges(&self) -> &[[u32; 2]] {
        &self.edges
    }

    /// Whether it has no cycle.
    pub fn is_forest(&self) -> bool {
        self.forest().is_some()
    }

    pub(crate) fn neighbours(&self, node: usize) -> &[Neighbour] {
        let (starts, neighbours) = self.adjacency.get_or_init(|| {
            let mut starts = vec![0; self.nodes + 2];
            self.edges.as_flattened().iter().for_each(|&node| starts[node as usize + 2] += 1);
            (2..starts.len()).for_each(|index| starts[index] += starts[index - 1]);
            let mut neighbours = vec![Neighbour::default(); 2 * self.edges.len()];
            for (edge, &[i, j]) in (0..).zip(&self.edges) {
                for (own, node, is_first) in [(i, j, false), (j, i, true)] {
                    let next: &mut u32 = &mut starts[own as usize + 1];
                    neighbours[*next as usize] = Neighbour { node, edge, is_first };
                    *next += 1;
                }
            }
            (starts, neighbours)
        });
        &neighbours[starts[node] as usize..starts[node + 1] as usize]
    }

    /// A forest with a tree for each component.
    pub(crate) fn spanning(&self) -> &Forest {
        self.spanning.get_or_init(|| Forest::new(self, |_| true))
    }

    /// The graph itself, if it has no cycle.
    pub(crate) fn forest(&self) -> Option<&Forest> {
        let is_sparse = self.edges.len() < self.nodes.max(1);
        is_sparse.then(|| self.spanning()).filter(|forest| forest.links.len() == self.edges.len())
    }
}
