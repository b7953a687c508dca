//! Training: describe the photos, learn the encoder, choose the open settings, fit the CRF.

use crfkit_backbone::Backbone;
use crfkit_core::learn::{self, Example, Sharing};
use ndarray::{Array2, Axis};
use rayon::prelude::*;

use super::describe::{Describer, default_grid};
use super::encoder::{Encoded, Encoder, fold_of};
use super::pairs::{Subset, map_pairs};
use super::{About, DepthModel, DepthSettings, Features, Pairs, Protocol};
use crate::features::resample::{cell_means, check_photo};
use crate::{Monitor, Result, ensure, tune};

/// The images from which means and deviations are taken.
const SAMPLE: usize = 32;
/// Passes of the networks over a backbone's tokens. On texture, more than one gains nothing.
const BACKBONE_PASSES: usize = 3;
/// The most memory that the training images' features may take.
const MAX_BYTES: usize = 64 << 30;

/// Everything that does not depend on the learner.
pub(super) struct Training {
    encoder: Encoder,
    pub examples: Vec<Example>,
    /// The settings with the grid, `C` and the smoothing filled in.
    pub settings: DepthSettings,
    protocol: Protocol,
    backbone: Option<String>,
    extra_features: usize,
    mean_log_depth: f64,
    range: [f64; 2],
    skipped: usize,
}

impl DepthModel {
    /// Learns depth from `pairs`, on the current rayon pool.
    pub fn train(
        pairs: &dyn Pairs,
        protocol: &Protocol,
        settings: &DepthSettings,
        backbone: Option<&Backbone>,
        monitor: &dyn Monitor,
    ) -> Result<Self> {
        let training = Training::new(pairs, protocol, settings, backbone, monitor)?;
        training.fit(&training.settings, monitor)
    }
}

impl Training {
    pub fn new(
        pairs: &dyn Pairs,
        protocol: &Protocol,
        settings: &DepthSettings,
        backbone: Option<&Backbone>,
        monitor: &dyn Monitor,
    ) -> Result<Self> {
        settings.check()?;
        ensure!(pairs.count() > 0, "there are no pairs to learn from");
        ensure!(
            backbone.is_none() || settings.features == Features::Learned,
            "a backbone gives learned features; leave out `texture`"
        );
        let first = pairs
            .read(0)
            .and_then(|pair| check_photo(pair.photo.view()).map(|()| pair))
            .map_err(|error| error.at(pairs.name(0)))?;
        let photo_shape = (first.photo.dim().0, first.photo.dim().1);
        let grid =
            settings.grid.unwrap_or_else(|| default_grid(photo_shape, settings.features, backbone.is_some()));
        let extra_features = first.features.map_or(0, |features| features.dim().2);
        let per_cell = 600 + 6 * extra_features + backbone.map_or(0, |backbone| 6 * backbone.width());
        let bytes = (grid[0] * grid[1] * per_cell).saturating_mul(pairs.count());
        ensure!(
            bytes <= MAX_BYTES,
            "the features of {} images would take {} GiB, over the limit of {}; use a coarser grid or fewer images",
            pairs.count(),
            bytes >> 30,
            MAX_BYTES >> 30
        );

        let describer = Describer { features: settings.features, grid, extra_features, backbone };
        let describe = |pair: &super::Pair| {
            describer.describe(pair.photo.view(), pair.features.as_ref().map(|f| f.view()), monitor)
        };
        let truth_of = |pair: &super::Pair| -> Result<Array2<f32>> {
            let logarithms = protocol.apply(&pair.depth)?.mapv_into(f32::ln).insert_axis(Axis(2));
            Ok(cell_means(logarithms.view(), grid).remove_axis(Axis(2)))
        };
        let sample = map_pairs(&Subset::spread(pairs, SAMPLE), "sampling photos", monitor, |pair| {
            truth_of(&pair).and(describe(&pair))
        })?;
        let mut encoder = Encoder::new(&sample);
        drop(sample);
        let images = map_pairs(pairs, "describing photos", monitor, |pair| {
            let truth = truth_of(&pair)?;
            if truth.iter().all(|y| y.is_nan()) {
                Ok(None)
            } else {
                Ok(Some((encoder.encode(describe(&pair)?)?, truth)))
            }
        })?;
        let mut images: Vec<(Encoded, Array2<f32>)> = images.into_iter().flatten().collect();
        let count = images.len();
        ensure!(
            count > 0,
            "none of the {} images has a true depth that counts; check the crop, the limits and the scale",
            pairs.count()
        );

        let known =
            || images.iter().flat_map(|(_, truth)| truth).filter(|y| !y.is_nan()).map(|&y| f64::from(y));
        let mean_log_depth = known().sum::<f64>() / known().count() as f64;
        let range =
            [known().fold(f64::INFINITY, f64::min).exp(), known().fold(f64::NEG_INFINITY, f64::max).exp()];
        images.iter_mut().for_each(|(_, truth)| *truth -= mean_log_depth as f32);
        encoder.train(
            &images,
            if backbone.is_some() { BACKBONE_PASSES } else { 1 },
            settings.seed,
            monitor,
        )?;

        let example = |(index, (encoded, truth)): (usize, (Encoded, Array2<f32>))| -> Result<_> {
            monitor.check()?;
            let fold = fold_of(index, count);
            let input = encoder.input(&encoded, Some(fold), settings.curvature)?;
            Ok((fold, Example::new(input, truth.iter().map(|&y| f64::from(y)).collect())?))
        };
        let mut examples: Vec<(usize, Example)> =
            images.into_par_iter().enumerate().map(example).collect::<Result<_>>()?;
        examples.sort_by_key(|(fold, _)| *fold);
        let held_out = examples.partition_point(|(fold, _)| *fold == 0);
        let mut examples: Vec<Example> = examples.into_iter().map(|(_, example)| example).collect();

        let (validation, rest) = examples.split_at(held_out);
        let (c, smoothing) =
            tune::choose(rest, validation, &settings.learning(), (settings.c, settings.smoothing), monitor)?;
        examples.par_iter_mut().try_for_each(|example| example.scale_smoothness(smoothing))?;
        Ok(Self {
            encoder,
            examples,
            settings: DepthSettings {
                grid: Some(grid),
                c: Some(c),
                smoothing: Some(smoothing),
                ..settings.clone()
            },
            protocol: protocol.resolved(),
            backbone: backbone.map(|backbone| backbone.fingerprint().to_owned()),
            extra_features,
            mean_log_depth,
            range,
            skipped: pairs.count() - count,
        })
    }

    /// Fits the CRF with `settings`, which may differ from `self.settings` in what concerns only the learner.
    pub fn fit(&self, settings: &DepthSettings, monitor: &dyn Monitor) -> Result<DepthModel> {
        let learning = settings.learning();
        let (mut weights, report) = learn::fit(&self.examples, &learning, monitor)?;
        if learning.sharing == Sharing::Rows {
            self.fill_unseen_rows(&mut weights.coefficients);
        }
        let settings = DepthSettings {
            sharing: Some(learning.sharing),
            learn_edges: Some(learning.learn_edges),
            ..settings.clone()
        };
        let Self { protocol, extra_features, mean_log_depth, range, skipped, .. } = *self;
        let (backbone, images) = (self.backbone.clone(), self.examples.len());
        let about = About {
            settings,
            protocol,
            backbone,
            extra_features,
            mean_log_depth,
            range,
            images,
            skipped,
            report,
        };
        Ok(DepthModel { about, encoder: self.encoder.clone(), weights })
    }

    /// Gives each row in which no image had a true depth, as above a crop, the weights of the nearest that did.
    fn fill_unseen_rows(&self, coefficients: &mut Array2<f64>) {
        let rows = coefficients.nrows();
        let has_truth = |example: &Example, row| {
            example
                .truth()
                .chunks(example.truth().len() / rows)
                .nth(row)
                .is_some_and(|row| row.iter().any(|y| !y.is_nan()))
        };
        let seen: Vec<usize> =
            (0..rows).filter(|&row| self.examples.iter().any(|example| has_truth(example, row))).collect();
        let nearest: Vec<usize> =
            (0..rows).filter_map(|row| seen.iter().copied().min_by_key(|seen| seen.abs_diff(row))).collect();
        *coefficients = coefficients.select(Axis(0), &nearest);
    }
}
