//! Forests within a graph, in the order in which messages pass.

use crfkit_core::{Monitor, Result};
use rand::seq::{IndexedRandom, SliceRandom};
use rand_chacha::ChaCha8Rng;

use super::Graph;

/// An edge, seen from one of its ends.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Link {
    pub child: u32,
    pub parent: u32,
    pub edge: u32,
    /// Whether the parent is the edge's first end.
    pub is_flipped: bool,
}

/// It holds every node, if only as a root without children.
#[derive(Clone, Debug)]
pub(crate) struct Forest {
    /// A node's link to its parent comes after those of its children.
    pub links: Vec<Link>,
    pub roots: Vec<u32>,
    pub most_children: usize,
}

impl Forest {
    /// Searches breadth first along the edges that `keeps` accepts. The root of a chain is its last node.
    pub fn new(graph: &Graph, keeps: impl Fn(usize) -> bool) -> Self {
        let mut forest = Self { links: Vec::new(), roots: Vec::new(), most_children: 0 };
        let mut is_reached = vec![false; graph.nodes];
        for root in (0..graph.nodes as u32).rev() {
            if std::mem::replace(&mut is_reached[root as usize], true) {
                continue;
            }
            forest.roots.push(root);
            let (mut next, mut current) = (forest.links.len(), Some(root));
            while let Some(parent) = current {
                let before = forest.links.len();
                for other in
                    graph.neighbours(parent as usize).iter().filter(|other| keeps(other.edge as usize))
                {
                    if !std::mem::replace(&mut is_reached[other.node as usize], true) {
                        let (child, edge, is_flipped) = (other.node, other.edge, !other.is_first);
                        forest.links.push(Link { child, parent, edge, is_flipped });
                    }
                }
                forest.most_children = forest.most_children.max(forest.links.len() - before);
                current = forest.links.get(next).map(|link| link.child);
                next += 1;
            }
        }
        forest.links.reverse();
        forest
    }

    /// A spanning tree of each component, all with equal probability (Wilson, "Generating Random Spanning Trees
    /// More Quickly than the Cover Time", 1996).
    pub fn uniform(graph: &Graph, random: &mut ChaCha8Rng, monitor: &dyn Monitor) -> Result<Self> {
        if let Some(forest) = graph.forest() {
            return Ok(forest.clone());
        }
        let (mut is_in_tree, mut is_kept) = (vec![false; graph.nodes], vec![false; graph.edges.len()]);
        graph.spanning().roots.iter().for_each(|&root| is_in_tree[root as usize] = true);
        let mut exits = vec![Default::default(); graph.nodes];
        // Starting near the roots keeps the walks short.
        for start in graph.spanning().links.iter().rev().map(|link| link.child as usize) {
            let mut node = start;
            while !is_in_tree[node] {
                monitor.check()?;
                exits[node] = *graph.neighbours(node).choose(random).expect("only a root can be alone");
                node = exits[node].node as usize;
            }
            node = start;
            while !std::mem::replace(&mut is_in_tree[node], true) {
                is_kept[exits[node].edge as usize] = true;
                node = exits[node].node as usize;
            }
        }
        Ok(Self::new(graph, |edge| is_kept[edge]))
    }

    pub fn edges(&self) -> impl Iterator<Item = usize> {
        self.links.iter().map(|link| link.edge as usize)
    }
}

/// A feedback vertex set, whose nodes are *clamped*, and the forest that the other nodes form.
#[derive(Clone, Debug)]
pub(crate) struct Partition {
    pub clamped: Vec<u32>,
    pub forest: Forest,
    /// The other edges. Each has a clamped node as its parent.
    pub cut: Vec<Link>,
}

impl Partition {
    /// Grows trees breadth first in random order, and clamps each node that would join two of their nodes.
    pub fn random(graph: &Graph, random: &mut ChaCha8Rng) -> Self {
        let (mut is_free, mut is_seen) = (vec![false; graph.nodes], vec![false; graph.nodes]);
        let (mut starts, mut queue, mut next) = ((0..graph.nodes).collect::<Vec<_>>(), Vec::new(), 0);
        starts.shuffle(random);
        for start in starts {
            queue.push(start);
            while let Some(&node) = queue.get(next) {
                next += 1;
                let neighbours = graph.neighbours(node).iter().map(|other| other.node as usize);
                if !std::mem::replace(&mut is_seen[node], true)
                    && neighbours.clone().filter(|&j| is_free[j]).count() < 2
                {
                    is_free[node] = true;
                    let end = queue.len();
                    queue.extend(neighbours.filter(|&other| !is_seen[other]));
                    queue[end..].shuffle(random);
                }
            }
        }
        let is_kept = |edge: usize| graph.edges[edge].iter().all(|&node| is_free[node as usize]);
        let cut = |edge: usize| {
            let ([i, j], edge) = (graph.edges[edge], edge as u32);
            match is_free[j as usize] {
                true => Link { child: j, parent: i, edge, is_flipped: true },
                false => Link { child: i, parent: j, edge, is_flipped: false },
            }
        };
        Self {
            clamped: (0..graph.nodes as u32).filter(|&node| !is_free[node as usize]).collect(),
            forest: Forest::new(graph, is_kept),
            cut: (0..graph.edges.len()).filter(|&edge| !is_kept(edge)).map(cut).collect(),
        }
    }
}
