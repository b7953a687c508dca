//! Building a discrete energy, and the checks on what goes into it.

use ndarray::{ArrayView2, ArrayView3, ArrayViewD, Axis, Dimension};

use super::{Costs, DiscreteEnergy, Distance, Domains, Factors, MAX_ARITY, MAX_COSTS, Scale, Source};
use crate::energy::{Grid, GridWeights, MAX_MAGNITUDE};
use crate::flow::{check_edges, check_size};
use crate::numeric::minima::least;
use crate::{Result, ensure, memory, vectorized};

const COST_RULE: &str = "a cost must be within ±1e100, or infinite to forbid its labels";
const WEIGHT_RULE: &str = "a weight must be within ±1e100, or infinite to forbid whatever has a cost";

/// The cost of the labels `a` and `b` at the first and second end of an edge, before the edge's weight.
#[derive(Clone, Debug)]
pub enum Pairwise<'a> {
    /// 1 if they differ.
    Potts,
    /// `min(|a − b|, limit)`. The limit may be infinite.
    Linear(f64),
    /// `min((a − b)², limit)`. The limit may be infinite.
    Quadratic(f64),
    /// `table[[a, b]]` on every edge. One that has a form above is recognised, and is as fast.
    Table(ArrayView2<'a, f64>),
    /// `tables[[edge, a, b]]`, with the edges in the order of [`DiscreteEnergy::edges`].
    Tables(ArrayView3<'a, f64>),
}

/// Which nodes of a grid are joined.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Neighbourhood {
    /// Along the axes: 4 neighbours in an image, 6 in a volume.
    #[default]
    Axes,
    /// Along the diagonals too: 8 neighbours. Only for two axes.
    Diagonals,
}

/// Costs stored once in an energy, for any number of its factors.
#[derive(Clone, Debug)]
pub struct SharedCosts {
    source: Source,
    /// A table's shape. A distance fits any two nodes.
    shape: Option<Vec<usize>>,
    has_negative: bool,
    has_infinite: bool,
}

#[inline(always)]
fn is_cost(cost: f64) -> bool {
    (cost.abs() <= MAX_MAGNITUDE) | (cost == f64::INFINITY)
}

/// Appends `costs` in row-major order, or nothing if one is bad.
fn append(pool: &mut Vec<f64>, name: &str, costs: ArrayViewD<'_, f64>) -> Result<()> {
    let start = pool.len();
    ensure!(costs.len() <= MAX_COSTS - start, "{name} takes the energy past the limit of {MAX_COSTS} costs");
    if pool.capacity() == 0 {
        *pool = memory::reserve(costs.len())?;
    }
    match costs.as_slice() {
        Some(costs) => pool.extend(costs),
        None => pool.extend(&costs),
    }
    let valid = vectorized(
        #[inline(always)]
        || pool[start..].iter().fold(true, |valid, &cost| valid & is_cost(cost)),
    );
    if !valid {
        pool.truncate(start);
        for (index, &cost) in costs.indexed_iter() {
            ensure!(is_cost(cost), "{name}{:?} is {cost}; {COST_RULE}", index.slice());
        }
    }
    Ok(())
}

impl SharedCosts {
    fn accepts(&self, weight: f64) -> bool {
        is_cost(weight)
            & !(self.has_negative & (weight == f64::INFINITY))
            & !(self.has_infinite & (weight < 0.0))
    }

    fn rule(&self) -> String {
        let clash = self.has_negative || self.has_infinite;
        format!("{WEIGHT_RULE}{}", if clash { ", and must not turn a cost into minus infinity" } else { "" })
    }
}

impl DiscreteEnergy {
    /// Nodes with these numbers of labels, and no costs yet.
    pub fn new(label_counts: &[usize]) -> Result<Self> {
        check_size(label_counts.len(), 0)?;
        for (node, &count) in label_counts.iter().enumerate() {
            ensure!(count > 0, "node {node} has no labels; it needs at least one");
        }
        let total = label_counts.iter().fold(0usize, |total, &count| total.saturating_add(count));
        ensure!(total <= MAX_COSTS, "the nodes have {total} labels in all, past the limit of {MAX_COSTS}");
        Ok(Self::from_unary(Domains::new(label_counts), memory::filled(total, 0.0)?))
    }

    pub(crate) fn from_unary(domains: Domains, unary: Vec<f64>) -> Self {
        Self {
            shape: vec![domains.nodes],
            domains,
            unary,
            constant: 0.0,
            ceiling: f64::INFINITY,
            grid: None,
            factors: Factors::default(),
            tables: Vec::new(),
            distances: Vec::new(),
        }
    }

    /// These nodes alone, with their unary costs.
    pub(crate) fn unary_part(&self, nodes: &[u32]) -> Self {
        let counts: Vec<usize> = nodes.iter().map(|&node| self.domains.count(node)).collect();
        Self::from_unary(
            Domains::new(&counts),
            nodes.iter().flat_map(|&node| self.unary_of(node)).copied().collect(),
        )
    }

    /// The same nodes and stored costs, with these unary costs and no other term.
    pub(crate) fn without_factors(&self, unary: Vec<f64>) -> Self {
        let (tables, distances) = (self.tables.clone(), self.distances.clone());
        Self { tables, distances, ..Self::from_unary(self.domains.clone(), unary) }
    }

    /// Nodes with no edges yet. The last axis of `unary` runs over labels, and the others give the shape.
    pub fn independent(unary: ArrayViewD<'_, f64>) -> Result<Self> {
        let (&labels, shape) = unary.shape().split_last().unwrap_or((&0, &[]));
        let nodes: usize = shape.iter().product();
        ensure!(
            !shape.is_empty() && (labels > 0 || nodes == 0),
            "unary has shape {:?}, but needs the axes of the nodes and then an axis of labels",
            unary.shape()
        );
        check_size(nodes, 0)?;
        let mut energy = Self::from_unary(Domains::uniform(nodes, labels.max(1)), Vec::new());
        energy.shape = shape.to_vec();
        append(&mut energy.unary, "unary", unary)?;
        Ok(energy)
    }

    /// A grid of any dimension. The last axis of `unary` runs over labels.
    pub fn grid(
        unary: ArrayViewD<'_, f64>,
        pairwise: Pairwise<'_>,
        weights: GridWeights<'_>,
        neighbourhood: Neighbourhood,
    ) -> Result<Self> {
        let mut energy = Self::independent(unary)?;
        let diagonals = neighbourhood == Neighbourhood::Diagonals;
        if let Pairwise::Tables(_) = pairwise {
            let grid = Grid::new(&energy.shape, diagonals, weights, is_cost, WEIGHT_RULE)?;
            let (edges, weights): (Vec<_>, Vec<_>) =
                grid.slots().into_iter().map(|slot| (grid.ends(slot), grid.weights[slot as usize])).unzip();
            energy.add_edges(&edges, pairwise, &weights)?;
            return Ok(energy);
        }
        let shared = energy.share_pairwise(pairwise)?;
        let wanted = [energy.domains.widest; 2];
        if let Some(shape) = &shared.shape {
            ensure!(shape == &wanted, "pairwise has shape {shape:?}, but needs {wanted:?}");
        }
        let grid =
            Grid::new(&energy.shape, diagonals, weights, |weight| shared.accepts(weight), &shared.rule())?;
        energy.grid = Some((grid, shared.source));
        Ok(energy)
    }

    /// Any graph, with nodes numbered in row-major order. The last axis of `unary` runs over labels.
    pub fn graph(
        unary: ArrayViewD<'_, f64>,
        edges: &[[u32; 2]],
        pairwise: Pairwise<'_>,
        weights: &[f64],
    ) -> Result<Self> {
        let mut energy = Self::independent(unary)?;
        energy.add_edges(edges, pairwise, weights)?;
        Ok(energy)
    }

    /// Joins pairs of nodes, in either order. Repeated edges add up, and an edge from a node to itself costs
    /// what equal labels do. After an error, the edges before the bad one have been added.
    pub fn add_edges(&mut self, edges: &[[u32; 2]], pairwise: Pairwise<'_>, weights: &[f64]) -> Result<()> {
        check_edges(self.num_nodes(), edges)?;
        ensure!(
            weights.len() == edges.len(),
            "there are {} edge weights for {} edges",
            weights.len(),
            edges.len()
        );
        self.factors.list.reserve(edges.len());
        self.factors.scopes.reserve(2 * edges.len());
        let add = |energy: &mut Self, edge: usize, shared: &SharedCosts| {
            energy
                .add_shared(&edges[edge], shared, weights[edge])
                .map_err(|error| error.at(format!("edge {edge}")))
        };
        let Pairwise::Tables(tables) = pairwise else {
            let shared = self.share_pairwise(pairwise)?;
            return (0..edges.len()).try_for_each(|edge| add(self, edge, &shared));
        };
        let (count, rows, columns) = tables.dim();
        ensure!(count == edges.len(), "pairwise has {count} tables for {} edges", edges.len());
        let start = self.tables.len();
        append(&mut self.tables, "pairwise", tables.into_dyn())?;
        (0..count).try_for_each(|edge| {
            let shared = self.describe(start + edge * rows * columns, &[rows, columns]);
            add(self, edge, &shared)
        })
    }

    /// Adds a term over any number of nodes. `table` has one axis per entry of `scope`, which may repeat a node.
    pub fn add_factor(&mut self, scope: &[u32], table: ArrayViewD<'_, f64>) -> Result<()> {
        let (start, factors) = (self.tables.len(), self.factors.list.len());
        let shared = self.share_table(table)?;
        let outcome = self.add_shared(scope, &shared, 1.0);
        if self.factors.list.len() == factors {
            self.tables.truncate(start);
        }
        outcome
    }

    /// Makes room for this many more table entries, which saves time when there are millions.
    pub fn reserve(&mut self, entries: usize) -> Result<()> {
        let mut tables = memory::reserve(self.tables.len().saturating_add(entries).min(MAX_COSTS))?;
        tables.append(&mut self.tables);
        self.tables = tables;
        Ok(())
    }

    /// Stores a table for [`DiscreteEnergy::add_shared`].
    pub fn share_table(&mut self, table: ArrayViewD<'_, f64>) -> Result<SharedCosts> {
        let start = self.tables.len();
        append(&mut self.tables, "table", table.view())?;
        Ok(self.describe(start, table.shape()))
    }

    /// Stores the costs of an edge for [`DiscreteEnergy::add_shared`].
    pub fn share_pairwise(&mut self, pairwise: Pairwise<'_>) -> Result<SharedCosts> {
        let (distance, shape) = match pairwise {
            Pairwise::Potts => (Distance::POTTS, None),
            Pairwise::Linear(cap) | Pairwise::Quadratic(cap) => {
                ensure!(cap >= 0.0, "the truncation is {cap}; it must be zero or more");
                (Distance { squared: matches!(pairwise, Pairwise::Quadratic(_)), slope: 1.0, cap }, None)
            }
            Pairwise::Table(table) => {
                let start = self.tables.len();
                append(&mut self.tables, "pairwise", table.into_dyn())?;
                let distance =
                    table.is_square().then(|| Distance::matching(&self.tables[start..], table.nrows()));
                let Some(Some(distance)) = distance else { return Ok(self.describe(start, table.shape())) };
                self.tables.truncate(start);
                (distance, Some(table.shape().to_vec()))
            }
            Pairwise::Tables(tables) => {
                let count = tables.len_of(Axis(0));
                ensure!(count == 1, "pairwise has {count} tables, but only one can be shared");
                return self.share_pairwise(Pairwise::Table(tables.index_axis_move(Axis(0), 0)));
            }
        };
        self.distances.push(distance);
        let source = Source::Distance(self.distances.len() as u32 - 1);
        Ok(SharedCosts { source, shape, has_negative: false, has_infinite: false })
    }

    fn describe(&self, start: usize, shape: &[usize]) -> SharedCosts {
        let table = &self.tables[start..][..shape.iter().product()];
        let (has_negative, has_infinite) = table.iter().fold((false, false), |(negative, infinite), &c| {
            (negative | (c < 0.0), infinite | (c == f64::INFINITY))
        });
        SharedCosts {
            source: Source::Table(start as u32),
            shape: Some(shape.to_vec()),
            has_negative,
            has_infinite,
        }
    }

    /// Adds `weight` times costs that this same energy has stored, over the nodes of `scope`.
    pub fn add_shared(&mut self, scope: &[u32], shared: &SharedCosts, weight: f64) -> Result<()> {
        let nodes = self.num_nodes();
        ensure!(
            scope.len() <= MAX_ARITY,
            "a factor has {} nodes, past the limit of {MAX_ARITY}",
            scope.len()
        );
        for &node in scope {
            ensure!((node as usize) < nodes, "there is no node {node} among {nodes} nodes, numbered from 0");
        }
        let counts = || scope.iter().map(|&node| self.domains.count(node));
        match &shared.shape {
            Some(shape) => {
                ensure!(
                    counts().eq(shape.iter().copied()),
                    "the table has shape {shape:?}, but the nodes {scope:?} need {:?}",
                    counts().collect::<Vec<_>>()
                );
            }
            None => {
                ensure!(scope.len() == 2, "a distance between labels needs 2 nodes, not {}", scope.len());
            }
        }
        ensure!(shared.accepts(weight), "the weight is {weight}; {}", shared.rule());
        check_size(nodes, (self.factors.scopes.len() + scope.len()) / 2)?;
        if scope.len() >= 2 && (1..scope.len()).all(|place| !scope[..place].contains(&scope[place])) {
            self.factors.push(scope, weight, shared.source);
            return Ok(());
        }
        if let Costs::Table(_) = self.costs(shared.source) {
            self.add_diagonal(scope, shared.source, weight);
        }
        if scope.len() == 2 {
            // A loop keeps its place among the edges.
            self.factors.push(scope, 0.0, shared.source);
        }
        Ok(())
    }

    /// Adds the entries of a table in which a node has the same label wherever it occurs in `scope`.
    fn add_diagonal(&mut self, scope: &[u32], source: Source, weight: f64) {
        let mut distinct = scope.to_vec();
        distinct.sort_unstable();
        distinct.dedup();
        let mut indices = vec![0];
        for &node in &distinct {
            let places = (0..scope.len()).filter(|&place| scope[place] == node);
            let stride: usize = places.map(|place| self.domains.product(&scope[place + 1..])).sum();
            let labels = 0..self.domains.count(node);
            indices =
                indices.iter().flat_map(|index| labels.clone().map(move |k| index + k * stride)).collect();
        }
        let term = super::Term { scope, weight, costs: self.costs(source), domains: &self.domains };
        let costs: Vec<f64> = indices.into_iter().map(|index| term.entry(index)).collect();
        self.add_table(&distinct, &costs);
    }

    /// Adds valid costs over distinct nodes.
    pub(crate) fn add_table(&mut self, scope: &[u32], costs: &[f64]) {
        match *scope {
            [] => self.constant += costs[0],
            [node] => self.unary[self.domains.range(node)]
                .iter_mut()
                .zip(costs)
                .for_each(|(sum, cost)| *sum += cost),
            _ => {
                self.factors.push(scope, 1.0, Source::Table(self.tables.len() as u32));
                self.tables.extend(costs);
            }
        }
    }

    /// Replaces all unary costs, and with them any evidence. They are laid out as in [`DiscreteEnergy::unary`].
    pub fn set_unary(&mut self, unary: ArrayViewD<'_, f64>) -> Result<()> {
        ensure!(
            unary.len() == self.unary.len(),
            "there are {} unary costs for {} labels",
            unary.len(),
            self.unary.len()
        );
        let mut costs = Vec::new();
        append(&mut costs, "unary", unary)?;
        self.unary = costs;
        Ok(())
    }

    /// Evidence: forbids all labels of `node` but one. Its costs still count.
    pub fn observe(&mut self, node: usize, label: usize) -> Result<()> {
        ensure!(
            node < self.num_nodes(),
            "there is no node {node} among {} nodes, numbered from 0",
            self.num_nodes()
        );
        self.check_label(node, label)?;
        let costs = &mut self.unary[self.domains.range(node as u32)];
        let kept = costs[label];
        costs.fill(f64::INFINITY);
        costs[label] = kept;
        Ok(())
    }

    /// Forbids every labelling whose total is `ceiling` or more. Call it last: it also marks as infinite each
    /// single cost that takes the total there, and marginals respect only those marks.
    pub fn set_ceiling(&mut self, ceiling: f64) -> Result<()> {
        ensure!(!ceiling.is_nan(), "the ceiling is NaN; it must be a number");
        self.ceiling = ceiling;
        let scale = Scale::of(self);
        let room = ceiling - scale.floor + if scale.integral { 0.0 } else { scale.rounding() };
        let forbid = |costs: &mut [f64]| {
            let least = least(costs);
            costs.iter_mut().filter(|cost| **cost - least >= room).for_each(|cost| *cost = f64::INFINITY);
        };
        self.domains.all().for_each(|node| forbid(&mut self.unary[self.domains.range(node)]));
        if self.grid.is_none() && self.factors.list.iter().all(|factor| matches!(factor.weight, 0.0 | 1.0)) {
            let mut done = rustc_hash::FxHashSet::default();
            for factor in self.factors.list.iter().filter(|factor| factor.weight == 1.0) {
                if let Source::Table(start) = factor.source
                    && done.insert(start)
                {
                    forbid(
                        &mut self.tables[start as usize..]
                            [..self.domains.product(self.factors.scope(factor))],
                    );
                }
            }
        }
        Ok(())
    }
}
