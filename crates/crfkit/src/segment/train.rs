//! Training both stages of a segmenter.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use ndarray::{Array2, Array3, ArrayView2, Axis};
use rayon::prelude::*;

use super::classes::Classes;
use super::describe::{appearance, fine, rows};
use super::{About, Appearance, SegmentSettings, Segmenter, pairs, read_pair};
use crate::features::standardize::Standardizer;
use crate::formats::read_mask;
use crate::structured::{
    Coupling, Crf, EdgeFeatures, Example, Features, Graph, Input, Learner, Loss, Model, Training, Unary,
};
use crate::{Backbone, Monitor, Progress, Result, ensure};

/// The first stage learns from at most this many feature values, spread evenly over the images.
const MAX_VALUES: usize = 1 << 26;
/// The second learns its few weights from at most this many images.
const MAX_IMAGES: usize = 32;
/// Each stage's `C` times its number of nodes.
const COSTS: [f64; 2] = [2000.0, 200.0];
const PASSES: [usize; 2] = [100, 12];

/// The class at the middle of each cell.
fn sample(mask: ArrayView2<'_, u8>, size: [usize; 2], classes: &Classes) -> Result<Vec<u32>> {
    let middle = |cell: usize, axis: usize| (2 * cell + 1) * mask.len_of(Axis(axis)) / (2 * size[axis]);
    (0..size[0] * size[1])
        .map(|cell| classes.of(mask[[middle(cell / size[1], 0), middle(cell % size[1], 1)]]))
        .collect()
}

fn classes(pairs: &[[PathBuf; 2]], ignored: Option<u8>) -> Result<Classes> {
    let counts = pairs.par_iter().map(|[_, mask]| {
        let mut counts = [0; 256];
        read_mask(mask)?.iter().for_each(|&value| counts[usize::from(value)] += 1);
        Ok(counts)
    });
    let counts = counts.collect::<Vec<Result<[usize; 256]>>>().into_iter().collect::<Result<Vec<_>>>()?;
    Classes::new(std::array::from_fn(|value| counts.iter().map(|counts| counts[value]).sum()), ignored)
}

/// Weights halfway to balancing the classes, without which the edges would smooth the small ones away.
fn balance(examples: &[Example], classes: usize) -> Vec<f64> {
    let mut counts = vec![1.0; classes];
    for &label in examples.iter().flat_map(Example::truth) {
        counts.get_mut(label as usize).into_iter().for_each(|count| *count += 1.0);
    }
    let scale = counts.iter().sum::<f64>() / counts.iter().map(|count| count.sqrt()).sum::<f64>();
    counts.into_iter().map(|count| (scale / count.sqrt()).min(20.0)).collect()
}

/// Cells without edges.
pub(super) fn cells(features: Array2<f32>) -> Result<Input> {
    let graph = Arc::new(Graph::new(features.nrows(), Vec::new())?);
    Ok(Input::new(graph, Features::dense(features.view())?, EdgeFeatures::PerEdge)?)
}

impl Segmenter {
    /// Trains on a folder that holds `images/` with `masks/` or `labels/`, on the current rayon pool.
    pub fn train(
        folder: impl AsRef<Path>,
        settings: &SegmentSettings,
        backbone: Option<&Backbone>,
        monitor: &dyn Monitor,
    ) -> Result<Self> {
        let (pairs, loss) = (pairs(folder.as_ref())?, settings.loss);
        let classes =
            classes(&pairs, settings.ignore).map_err(|error| error.at(folder.as_ref().display()))?;
        let (labels, done) = (classes.values.len(), AtomicUsize::new(0));
        ensure!(
            matches!(loss, Loss::Hamming | Loss::LabelCount)
                || labels == 2 && matches!(loss, Loss::Overlap | Loss::F1),
            "the loss {loss} cannot train {labels} classes; use hamming or label-count, or for two classes overlap or f1"
        );
        let is_kept = |index: usize| index * MAX_IMAGES % pairs.len() < MAX_IMAGES;
        let describe = |(index, pair): (usize, &[PathBuf; 2])| {
            monitor.check()?;
            let (photo, mask) = read_pair(pair)?;
            let map = appearance(photo.view(), backbone, monitor)?;
            let truth = sample(mask.view(), [map.dim().0, map.dim().1], &classes)?;
            // The steps are those of the golden ratio, which fall in with no row or column.
            let share = (MAX_VALUES / pairs.len()) as f64 / map.len() as f64;
            let chosen: Vec<usize> = (0..truth.len())
                .filter(|cell| ((cell + 7 * index) as f64 * 0.618_033_988_75).fract() < share)
                .collect();
            let some = rows(map.clone()).select(Axis(0), &chosen).insert_axis(Axis(0));
            monitor.report(&Progress {
                stage: "describing",
                done: done.fetch_add(1, Relaxed) + 1,
                total: Some(pairs.len()),
                gap: None,
            });
            Ok((
                (some, chosen.iter().map(|&cell| truth[cell]).collect::<Vec<_>>()),
                is_kept(index).then_some((index, map)),
            ))
        };
        let described = pairs.par_iter().enumerate().map(describe).collect::<Vec<Result<_>>>();
        let (samples, kept): (Vec<(Array3<f32>, _)>, Vec<_>) =
            described.into_iter().collect::<Result<_>>()?;

        let standardizer = Standardizer::fit(samples.iter().map(|(map, _)| map));
        let example = |(mut map, truth): (Array3<f32>, Vec<u32>)| {
            standardizer.apply(&mut map);
            Ok(Example::new(cells(rows(map))?, truth)?)
        };
        let model = Model {
            labels,
            unary: if labels == 2 { Unary::Binary } else { Unary::PerLabel },
            ..Model::default()
        };
        let fit = |examples: Vec<Example>, model: &Model, stage: usize| {
            let nodes: usize = examples.iter().map(|example| example.truth().len()).sum();
            let (learner, c) =
                ([Learner::Likelihood, Learner::Bcfw][stage], COSTS[stage] / nodes.max(1) as f64);
            Crf::fit(
                &examples,
                model,
                &Training { learner, c, max_passes: Some(PASSES[stage]), ..Training::default() },
                monitor,
            )
        };
        let crf = fit(samples.into_iter().map(example).collect::<Result<_>>()?, &model, 0)?;
        let appearance = Appearance { standardizer, crf };

        let example = |(index, map): (usize, Array3<f32>)| {
            let (photo, mask) = read_pair(&pairs[index])?;
            let (size, input) = fine(photo.view(), appearance.probabilities(map, monitor)?.view())?;
            Ok(Example::new(input, sample(mask.view(), size, &classes)?)?)
        };
        let mut model = Model { coupling: Coupling::Submodular, ..model };
        model.loss.kind = loss;
        let examples: Vec<Example> = kept.into_par_iter().flatten().map(example).collect::<Result<_>>()?;
        if loss == Loss::Hamming && labels > 2 {
            model.loss.class_weights = balance(&examples, labels);
        }
        let crf = fit(examples, &model, 1)?;
        let backbone = backbone.map(|backbone| backbone.fingerprint().into());
        Ok(Self { about: About { settings: *settings, classes, backbone }, appearance, crf })
    }
}
