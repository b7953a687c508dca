//! Carrying a model's weights over to a new layout, for a warm start.

use crfkit_core::{Result, ensure};

use super::layout::Layout;
use super::{Coupling, Crf, Model, Unary};
use crate::numeric::Vector;

/// Whether more features and labels leave the old weights their rows and columns.
fn can_grow(model: &Model) -> bool {
    (model.unary, model.coupling, model.states, model.intercept, model.ends)
        == (Unary::PerLabel, Coupling::Full, 1, false, false)
}

impl Crf {
    pub(super) fn check_growth(&self, new: &Layout) -> Result<()> {
        let form = |layout: &Layout| (layout.shapes(), layout.model.unary, layout.states, layout.is_potts());
        let old = &self.layout;
        let has_grown = can_grow(&old.model)
            && can_grow(&new.model)
            && old.node_features <= new.node_features
            && old.states <= new.states
            && old.edge_features == new.edge_features;
        ensure!(
            has_grown || form(old) == form(new),
            "a warm start needs weights of the same shapes, but they were {:?} and are now {:?}",
            old.shapes(),
            new.shapes()
        );
        Ok(())
    }

    /// The pairs of states that have a weight in some table.
    pub(super) fn used_pairs(&self) -> impl Iterator<Item = [usize; 2]> {
        let (layout, states) = (&self.layout, self.layout.states);
        let tables =
            move || self.weights[layout.edge_start..].chunks(layout.edge_stride).take(layout.edge_features);
        let pairs = (0..states * states).map(move |pair| [pair / states, pair % states]);
        pairs.filter(move |&[a, b]| tables().any(|table| table[layout.tie(a, b).0] != 0.0))
    }

    /// Its weights in a layout that has passed [`Crf::check_growth`].
    pub(super) fn weights_in(&self, new: &Layout) -> Result<Vector> {
        let (old, mut weights) = (&self.layout, Vector::zeros(new.len)?);
        for (row, column, weight) in self.node_weights() {
            new.node_slot(row, column).into_iter().for_each(|slot| weights[slot] = weight);
        }
        for row in 0..old.edge_features {
            for (a, b) in (0..old.states).flat_map(|a| (0..old.states).map(move |b| (a, b))) {
                let [from, to] = [old, new]
                    .map(|layout| layout.edge_start + row * layout.edge_stride + layout.tie(a, b).0);
                weights[to] = self.weights[from];
            }
        }
        Ok(weights)
    }
}
