//! F1 and area overlap, which depend on the *hits*: the numbers of true and of false positives (Joachims, "A
//! Support Vector Method for Multivariate Performance Measures", 2005).
//!
//! The worst labelling is found exactly without edges, on small graphs, and on forests whose tables of counts fit.
//! Otherwise the loss is linearised from a few starts, and the bound is only that of a loss of 1.

use crfkit_core::inference::discrete::Solver;
use crfkit_core::minima::{cheapest, least, lesser};
use crfkit_core::{Monitor, Result};

use super::{Loss, Target, Worst};
use crate::crf::UNLABELLED;
use crate::crf::forest::{Forest, Link};
use crate::crf::infer::{Engine, MAX_SEARCHED, Minimum, count_labellings};
use crate::numeric::Vector;

/// The most steps of the dynamic program on a forest.
const MAX_WORK: usize = 1 << 24;
const MAX_LINEARIZATIONS: usize = 4;

/// The true and the false positives.
type Hits = [usize; 2];

/// A labelling's hits, with the number of true ones.
#[derive(Clone, Copy)]
pub(super) struct Tally(Hits, usize);

impl Target<'_> {
    /// What a node adds to the hits in this state.
    fn hit(&self, node: usize, state: usize) -> Hits {
        let (truth, is_on) = (self.example.truth[node], self.layout.label(state as u32) == 1);
        [usize::from(is_on && truth == 1), usize::from(is_on && truth == 0)]
    }

    fn positives(&self) -> usize {
        self.nodes().filter(|&(_, truth, _)| truth == 1).count()
    }

    pub(super) fn hits(&self, states: &[u32]) -> Tally {
        let hits = states.iter().enumerate().map(|(node, &state)| self.hit(node, state as usize));
        Tally(hits.fold([0; 2], |sum, hit| [sum[0] + hit[0], sum[1] + hit[1]]), self.positives())
    }

    /// The loss, from 0 to 1.
    pub(super) fn overlap_loss(&self, Tally([right, wrong], positives): Tally) -> f64 {
        let twice = if self.kind() == Loss::F1 { right } else { 0 };
        let union = positives + wrong + twice;
        if union == 0 { 0.0 } else { 1.0 - (right + twice) as f64 / union as f64 }
    }
}

/// The least cost of a subtree, for each state of its root and each number of hits.
#[derive(Clone)]
struct Counts {
    /// One more than the most hits.
    sizes: Hits,
    costs: Vec<f64>,
}

impl Counts {
    fn new(sizes: Hits, states: usize) -> Self {
        Self { sizes, costs: vec![f64::INFINITY; sizes[0] * sizes[1] * states] }
    }

    fn all(&self) -> impl Iterator<Item = Hits> + use<> {
        let sizes = self.sizes;
        (0..sizes[0]).flat_map(move |right| (0..sizes[1]).map(move |wrong| [right, wrong]))
    }

    fn index(&self, state: usize, hits: Hits) -> usize {
        (state * self.sizes[0] + hits[0]) * self.sizes[1] + hits[1]
    }

    fn get(&self, state: usize, hits: Hits) -> f64 {
        let is_inside = hits[0] < self.sizes[0] && hits[1] < self.sizes[1];
        if is_inside { self.costs[self.index(state, hits)] } else { f64::INFINITY }
    }
}

impl Worst<'_> {
    pub(super) fn search_overlaps(
        &mut self,
        engine: &mut Engine,
        unary: &mut Vector,
        monitor: &dyn Monitor,
    ) -> Result<()> {
        let (graph, layout) = (&*self.potentials.input.graph, self.target.layout);
        let states = if graph.edges.is_empty() {
            self.by_sorting()
        } else if let Some(states) = graph.forest().and_then(|forest| self.by_counting(forest)) {
            states
        } else if layout.model.solver == Solver::Auto
            && count_labellings(graph.nodes, layout.states) <= MAX_SEARCHED
        {
            self.by_enumeration(engine)?
        } else {
            return self.by_linearizing(engine, unary, monitor);
        };
        self.offer(Minimum { states, slack: 0.0 });
        Ok(())
    }

    /// The loss as a function of the hits, scaled.
    fn loss_of_hits(&self) -> impl Fn(Hits) -> f64 {
        let (target, positives) = (self.target, self.target.positives());
        move |hits| target.unit * target.total * target.overlap_loss(Tally(hits, positives))
    }

    /// Of each kind, the nodes that gain most are turned on first. Along a line of hits on which the loss is
    /// linear the violation is concave, so bisection finds its top.
    fn by_sorting(&self) -> Vec<u32> {
        let (potentials, per_label, loss) =
            (self.potentials, self.target.layout.model.states, self.loss_of_hits());
        let (mut states, mut gains) = (Vec::new(), [Vec::new(), Vec::new()]);
        for (node, &truth) in self.target.example.truth.iter().enumerate() {
            let (off, on) = potentials.node(node).split_at(per_label);
            states.push(cheapest(if truth == UNLABELLED { potentials.node(node) } else { off }));
            if truth != UNLABELLED {
                gains[usize::from(truth == 0)].push((
                    least(off) - least(on),
                    node,
                    per_label as u32 + cheapest(on),
                ));
            }
        }
        let sums = gains.each_mut().map(|gains| {
            gains.sort_unstable_by(|a, b| b.0.total_cmp(&a.0).then(a.1.cmp(&b.1)));
            let mut sums = vec![0.0];
            gains.iter().for_each(|gain| sums.push(sums[sums.len() - 1] + gain.0));
            sums
        });
        let value = |hits: Hits| sums[0][hits[0]] + sums[1][hits[1]] + loss(hits);
        let ([positives, negatives], is_f1) =
            (gains.each_ref().map(Vec::len), self.target.kind() == Loss::F1);
        let top = |line: usize| {
            let at = |right: usize| [right, if is_f1 { line - right } else { line }];
            let (mut low, mut high) =
                if is_f1 { (line.saturating_sub(negatives), line.min(positives)) } else { (0, positives) };
            while low < high {
                let middle = low.midpoint(high);
                if value(at(middle + 1)) > value(at(middle)) { low = middle + 1 } else { high = middle }
            }
            (value(at(low)), at(low))
        };
        let lines = 0..=negatives + if is_f1 { positives } else { 0 };
        let hits = lines.map(top).max_by(|a, b| a.0.total_cmp(&b.0)).map_or([0; 2], |best| best.1);
        for (gains, count) in gains.iter().zip(hits) {
            gains[..count].iter().for_each(|&(_, node, state)| states[node] = state);
        }
        states
    }

    fn by_enumeration(&self, engine: &mut Engine) -> Result<Vec<u32>> {
        let (mut hits, states) = (vec![[0; 2]], self.target.layout.states);
        for node in 0..self.potentials.num_nodes() {
            let steps = (0..states).map(|state| self.target.hit(node, state));
            hits = steps
                .flat_map(|step| hits.iter().map(move |sum| [sum[0] + step[0], sum[1] + step[1]]))
                .collect();
        }
        let loss = self.loss_of_hits();
        engine.enumeration.fill(self.potentials)?;
        engine.enumeration.table.iter_mut().zip(hits).for_each(|(energy, hits)| *energy -= loss(hits));
        Ok(engine.enumeration.best(self.potentials).0)
    }

    /// Convolves the children's tables into their parent's. `None` if that is too much work.
    fn by_counting(&self, forest: &Forest) -> Option<Vec<u32>> {
        let (potentials, states, nodes) =
            (self.potentials, self.target.layout.states, self.potentials.num_nodes());
        // One more node, which has only state 0, is the parent of the roots.
        let top = |&child: &u32| Link { child, parent: nodes as u32, edge: u32::MAX, is_flipped: false };
        let links: Vec<Link> = forest.links.iter().copied().chain(forest.roots.iter().map(top)).collect();
        let pair = |link: Link, a, b| if link.edge == u32::MAX { 0.0 } else { potentials.link(link, a, b) };
        let merged = |a: Hits, b: Hits| [a[0] + b[0] - 1, a[1] + b[1] - 1];
        let own =
            |node| if node < nodes { self.target.hit(node, states - 1).map(|hit| hit + 1) } else { [1, 1] };
        let (mut sizes, mut work) = ((0..=nodes).map(own).collect::<Vec<_>>(), 0usize);
        for link in &links {
            let [child, parent] = [link.child, link.parent].map(|node| sizes[node as usize]);
            work = Some(work + states * child[0] * child[1] * (states + parent[0] * parent[1]))
                .filter(|&w| w <= MAX_WORK)?;
            sizes[link.parent as usize] = merged(child, parent);
        }

        let mut tables: Vec<Counts> = (0..=nodes).map(|node| Counts::new(own(node), states)).collect();
        tables[nodes].costs[0] = 0.0;
        for (node, table) in tables[..nodes].iter_mut().enumerate() {
            for (state, &cost) in potentials.node(node).iter().enumerate() {
                let index = table.index(state, self.target.hit(node, state));
                table.costs[index] = cost;
            }
        }
        let mut earlier = Vec::new();
        for &link in &links {
            let (child, parent) = (&tables[link.child as usize], &tables[link.parent as usize]);
            let mut joined = Counts::new(merged(child.sizes, parent.sizes), states);
            for (b, hits) in (0..states).flat_map(|b| child.all().map(move |hits| (b, hits))) {
                let message =
                    (0..states).map(|a| child.get(a, hits) + pair(link, a, b)).fold(f64::INFINITY, lesser);
                for own in parent.all() {
                    let index = joined.index(b, [own[0] + hits[0], own[1] + hits[1]]);
                    joined.costs[index] = lesser(joined.costs[index], parent.get(b, own) + message);
                }
            }
            earlier.push(std::mem::replace(&mut tables[link.parent as usize], joined));
        }

        let loss = self.loss_of_hits();
        let totals = tables[nodes].all().map(|hits| (tables[nodes].get(0, hits) - loss(hits), hits));
        let mut chosen = vec![(0, [0; 2]); nodes + 1];
        chosen[nodes].1 = totals.min_by(|a, b| a.0.total_cmp(&b.0))?.1;
        for (&link, parent) in links.iter().zip(&earlier).rev() {
            let ((b, hits), child) = (chosen[link.parent as usize], &tables[link.child as usize]);
            let split = |(a, own): (usize, Hits)| {
                let rest = [hits[0].wrapping_sub(own[0]), hits[1].wrapping_sub(own[1])];
                (parent.get(b, own) + child.get(a, rest) + pair(link, a, b), own, (a, rest))
            };
            let splits = (0..states).flat_map(|a| parent.all().map(move |own| (a, own))).map(split);
            (_, chosen[link.parent as usize].1, chosen[link.child as usize]) =
                splits.min_by(|a, b| a.0.total_cmp(&b.0))?;
        }
        Some(chosen[..nodes].iter().map(|&(state, _)| state as u32).collect())
    }

    fn by_linearizing(
        &mut self,
        engine: &mut Engine,
        unary: &mut Vector,
        monitor: &dyn Monitor,
    ) -> Result<()> {
        let (target, potentials, positives) = (self.target, self.potentials, self.target.positives());
        let (loss, most) = (self.loss_of_hits(), target.unit * target.total);
        let plain = engine.minimize(potentials, monitor)?;
        let bound = most + self.base - potentials.energy(&plain.states) + plain.slack;
        let (mut tried, mut found) = (Vec::new(), Vec::new());
        for mut hits in [target.hits(&plain.states).0, [positives, 0], [0, 0]] {
            for _ in 0..MAX_LINEARIZATIONS {
                if tried.contains(&hits) {
                    break;
                }
                tried.push(hits);
                let slopes =
                    [[hits[0], hits[1] + 1], [hits[0] + 1, hits[1]]].map(|next| loss(next) - loss(hits));
                target.reward(potentials, unary, |truth, _| slopes[truth as usize])?;
                let states = engine.minimize(potentials.with(unary), monitor)?.states;
                hits = target.hits(&states).0;
                found.push(states);
            }
        }
        drop(loss);
        found.into_iter().chain([plain.states]).for_each(|states| self.offer(Minimum { states, slack: 0.0 }));
        self.upper_bound = self.upper_bound.max(bound);
        Ok(())
    }
}
