//! The sizes and correlations of the features, from which the smooth learners scale their steps.

use faer::Mat;

use super::data::Data;
use super::{EdgeFeatures, Example};
use crate::numeric::add_scaled;
use crate::numeric::rows::stride;
use crate::smooth::Preconditioner;

/// The most rows of the nodes' weights that are whitened.
const MAX_WHITENED: usize = 2048;
/// A guess at the variance of a node's label near the optimum. A low guess does less harm than a high one.
const VARIANCE: f64 = 0.01;

impl Data<'_> {
    /// For each weight, the mean square of its feature where that is not zero, and how often that is.
    pub fn moments(&self) -> Vec<[f64; 2]> {
        let layout = self.layout;
        let [(node_rows, _), (edge_rows, _)] = layout.shapes();
        let (mut nodes, mut edges, mut kinds) =
            (vec![[0.0; 2]; node_rows], vec![[0.0; 2]; edge_rows], Vec::new());
        let add = |sums: &mut [f64; 2], value: f64| {
            *sums = [sums[0] + value * value, sums[1] + f64::from(value != 0.0)]
        };
        for Example { input, .. } in &self.examples {
            input.nodes.for_each(|_, column, value| add(&mut nodes[column], value));
            for (feature, rows) in layout.constants(input.nodes.num_rows()) {
                add_scaled(&mut nodes[feature], rows.len() as f64, &[1.0; 2]);
            }
            if let EdgeFeatures::Given(features) = &input.edges {
                features.for_each(|_, column, value| add(&mut edges[column], value));
            } else {
                input.kinds(&mut kinds);
                kinds.iter().for_each(|&kind| add(&mut edges[kind as usize], 1.0));
            }
        }
        let mut moments = vec![[1.0, 0.0]; layout.len];
        let mean = |[squares, count]: [f64; 2]| [if count > 0.0 { squares / count } else { 1.0 }, count];
        layout.node_entries().for_each(|(row, _, slot)| moments[slot] = mean(nodes[row]));
        // A weight of a table has a part in fewer terms than one of a node.
        let edges = edges.into_iter().map(|sums| {
            sums.map(|sum| sum / if layout.is_potts() { 1.0 } else { (layout.states as f64).sqrt() })
        });
        let rows = moments[layout.edge_start..].chunks_mut(layout.edge_stride).zip(edges);
        rows.for_each(|(row, sums)| row.fill(mean(sums)));
        moments
    }

    /// A preconditioner that undoes the correlations of the node features, if there are so few that it costs less
    /// than a few passes. It about halves the iterations on pixels.
    pub fn whitening(&self, c: f64) -> Option<Preconditioner> {
        let (layout, work) = (self.layout, self.outline.work.max(1 << 22));
        let (size, width) = (layout.shapes()[0].0, stride(layout.columns));
        if layout.support.is_some() || size > MAX_WHITENED || size * size * (size / 8).max(8 * width) > work {
            return None;
        }
        let nodes = || self.examples.iter().map(|example| &example.input.nodes);
        let products: usize = nodes().map(|rows| rows.num_stored().pow(2) / rows.num_rows().max(1)).sum();
        // An odd step does not fall in with the rows of an image.
        let (step, mut turn) = ((products / (2 * work)) | 1, 0);
        let (mut gram, mut entries) = (Mat::<f64>::zeros(size, size), Vec::new());
        for features in nodes() {
            for row in 0..features.num_rows() {
                turn += 1;
                if turn % step != 0 {
                    continue;
                }
                entries.clear();
                features.for_each_in(row, |column, value| entries.push((column, value)));
                let constants = layout.constants(features.num_rows()).filter(|(_, rows)| rows.contains(&row));
                entries.extend(constants.map(|(feature, _)| (feature, 1.0)));
                entries.sort_by_key(|entry| entry.0);
                for (place, &(column, value)) in entries.iter().enumerate() {
                    let (sums, value) = (gram.col_as_slice_mut(column), step as f64 * value);
                    entries[place..].iter().for_each(|&(other, factor)| sums[other] += value * factor);
                }
            }
        }
        Preconditioner::whitening(&self.moments(), VARIANCE * c / layout.states as f64, gram, width)
    }
}
