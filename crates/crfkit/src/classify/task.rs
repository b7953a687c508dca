//! Rows and their labels as a discrete CRF.

use std::sync::Arc;

use rand::SeedableRng;
use rand::seq::SliceRandom;
use rayon::prelude::*;

use super::{ClassScores, ClassifySettings, Objective};
use crate::structured::{Crf, EdgeFeatures, Example, Features, Graph, Input, Loss, Model, Training, Unary};
use crate::{Monitor, Result};

/// Up to this many labels of a row are all joined, which keeps inference exact. More are independent.
const MAX_JOINED: usize = 14;
const COSTS: [f64; 4] = [0.01, 0.1, 1.0, 10.0];
const FOLDS: usize = 3;
/// With more rows than this, one fold is enough to choose `C`.
const MANY_ROWS: usize = 10_000;
const TRIAL_PASSES: usize = 30;

#[derive(Clone, Copy)]
pub(super) struct Task {
    pub classes: usize,
    pub is_multilabel: bool,
}

impl Task {
    /// The labels of a row, if it has several.
    pub fn width(self) -> Option<usize> {
        self.is_multilabel.then_some(self.classes)
    }

    fn inputs(self, features: &Features, rows: &[usize], pooled: bool) -> Result<Vec<Input>> {
        let graph = Arc::new(match self.width() {
            Some(labels @ ..=MAX_JOINED) => Graph::complete(labels),
            width => Graph::new(width.unwrap_or(if pooled { rows.len() } else { 1 }), Vec::new()),
        }?);
        let size = if pooled && !self.is_multilabel { rows.len() } else { 1 };
        let input = |rows| Ok(Input::new(graph.clone(), features.select(rows), EdgeFeatures::PerEdge)?);
        rows.chunks(size).map(input).collect()
    }

    fn truths(self, truths: &[u32], rows: &[usize]) -> Vec<u32> {
        let width = self.width().unwrap_or(1);
        rows.iter().flat_map(|row| &truths[row * width..][..width]).copied().collect()
    }

    fn fit(
        self,
        data: (&Features, &[u32]),
        rows: &[usize],
        objective: Objective,
        training: &Training,
        monitor: &dyn Monitor,
    ) -> Result<Crf> {
        let (labels, unary) = if self.is_multilabel || self.classes == 2 {
            (2, Unary::Binary)
        } else {
            (self.classes, Unary::PerLabel)
        };
        let mut model = Model { labels, unary, ..Model::default() };
        model.loss.kind = match objective {
            Objective::Accuracy => Loss::Hamming,
            Objective::F1 => Loss::F1,
            Objective::Auc => Loss::Auc,
        };
        let (inputs, truths) =
            (self.inputs(data.0, rows, objective != Objective::Accuracy)?, self.truths(data.1, rows));
        let parts = truths.chunks(truths.len() / inputs.len());
        let examples =
            inputs.into_iter().zip(parts).map(|(input, truth)| Example::new(input, truth.to_vec()));
        Ok(Crf::fit(&examples.collect::<Result<Vec<_>, _>>()?, &model, training, monitor)?)
    }

    /// The labels of some rows, end to end, and the score of the second class if there are two.
    pub fn predict(
        self,
        crf: &Crf,
        features: &Features,
        rows: &[usize],
        monitor: &dyn Monitor,
    ) -> Result<(Vec<u32>, Option<Vec<f64>>)> {
        let inputs = self.inputs(features, rows, true)?;
        let energy =
            (self.classes == 2 && !self.is_multilabel).then(|| crf.energy(&inputs[0])).transpose()?;
        let margins =
            energy.map(|energy| energy.unary().as_chunks().0.iter().map(|[off, on]| off - on).collect());
        Ok((crf.predict(&inputs, monitor)?.concat(), margins))
    }

    pub fn score(
        self,
        crf: &Crf,
        data: (&Features, &[u32]),
        rows: &[usize],
        monitor: &dyn Monitor,
    ) -> Result<ClassScores> {
        let (guesses, margins) = self.predict(crf, data.0, rows, monitor)?;
        Ok(ClassScores::new(&self.truths(data.1, rows), &guesses, self.width(), margins.as_deref()))
    }

    /// Trains on all rows. Without a `C`, cross-validation chooses one, if each class has a row for each fold.
    pub fn train(
        self,
        data: (&Features, &[u32]),
        settings: &ClassifySettings,
        monitor: &dyn Monitor,
    ) -> Result<Crf> {
        let ClassifySettings { objective, learner, c, l1_ratio, seed, .. } = *settings;
        let training =
            |c: f64, max_passes| Training { learner, c, l1_ratio, seed, max_passes, ..Training::default() };
        let all: Vec<usize> = (0..data.0.num_rows()).collect();
        let mut order = all.clone();
        order.shuffle(&mut rand_chacha::ChaCha8Rng::seed_from_u64(seed));
        // Dealing the rows out class by class gives each fold its share.
        let class = |&row: &usize| if self.is_multilabel { 0 } else { data.1[row] };
        order.sort_by_key(class);
        let can_fold = order.chunk_by(|a, b| class(a) == class(b)).filter(|rows| rows.len() >= FOLDS).count()
            > usize::from(!self.is_multilabel);
        let trial = |c: f64, fold: usize| {
            let part = |is_held| {
                order
                    .iter()
                    .enumerate()
                    .filter(|(place, _)| (place % FOLDS == fold) == is_held)
                    .map(|(_, &row)| row)
                    .collect::<Vec<_>>()
            };
            let passes = if objective == Objective::Accuracy { Some(TRIAL_PASSES) } else { None };
            let crf = self.fit(data, &part(false), objective, &training(c, passes), monitor)?;
            Ok(self.score(&crf, data, &part(true), monitor)?.of(objective))
        };
        let c = match c {
            None if can_fold => {
                let folds = 0..if all.len() > MANY_ROWS { 1 } else { FOLDS };
                let scores = COSTS.par_iter().map(|&c| folds.clone().map(|fold| trial(c, fold)).sum());
                let scores = scores.collect::<Vec<Result<f64>>>().into_iter().collect::<Result<Vec<_>>>()?;
                (0..COSTS.len())
                    .rev()
                    .max_by(|&a, &b| scores[a].total_cmp(&scores[b]))
                    .map_or(1.0, |best| COSTS[best])
            }
            c => c.unwrap_or(1.0),
        };
        self.fit(data, &all, objective, &training(c, None), monitor)
    }
}
