//! Collecting labelled sentences, and training on them.

use std::cmp::Reverse;

use serde::{Deserialize, Serialize};

use super::vocabulary::{Access, Chains, Rows, Vocabulary};
use super::{Attributes, Describer, Tagger};
use crate::structured::{Crf, Example, Learner, Model, Training, UNLABELLED, Unlabelled};
use crate::{Monitor, Result, ensure};

const MAX_LABELS: usize = 4096;
/// The bound is loose on sparse features: at this gap the log-loss is within 0.1% of its optimum.
const TOLERANCE: f64 = 0.005;

/// A tagger minimises `Σ ℓ + l1 ‖w‖₁ + l2 ‖w‖²`, as CRFsuite does with `c1` and `c2`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct TagSettings {
    /// The surrogate `ℓ` and its minimiser.
    pub learner: Learner,
    /// The factor on the ℓ1 term.
    pub l1: f64,
    /// The factor on the ℓ2 term.
    pub l2: f64,
    /// Whether an attribute has weights for the labels that it never occurs with too.
    pub all_states: bool,
    /// Whether the transitions that never occur have weights too.
    pub all_transitions: bool,
    /// Attributes that occur less often than this are dropped.
    pub min_count: usize,
    /// The relative duality gap at which to stop; by default 0.005.
    pub tolerance: Option<f64>,
    /// As [`Training::max_passes`].
    pub max_passes: Option<usize>,
    /// As [`Training::shards`].
    pub shards: usize,
    /// As [`Training::seed`].
    pub seed: u64,
    /// Whether the labels of a CoNLL-U file are in its column XPOS, and not in UPOS.
    pub xpos: bool,
}

impl Default for TagSettings {
    fn default() -> Self {
        Self {
            learner: Learner::Likelihood,
            l1: 0.0,
            l2: 1.0,
            all_states: false,
            all_transitions: false,
            min_count: 1,
            tolerance: None,
            max_passes: None,
            shards: 1,
            seed: 0,
            xpos: false,
        }
    }
}

impl TagSettings {
    /// This objective over that of [`Training`].
    pub(super) fn scale(&self) -> f64 {
        (self.l1 + 2.0 * self.l2).max(1e-9)
    }

    fn training(&self) -> Result<Training> {
        let Self { learner, l1, l2, tolerance, max_passes, shards, seed, .. } = *self;
        for (name, value) in [("l1", l1), ("l2", l2)] {
            ensure!((0.0..=1e20).contains(&value), "{name} is {value}; it must be zero or more, and finite");
        }
        ensure!(l2 > 0.0 || !learner.is_max_margin(), "the learner {learner} needs a positive l2");
        let (c, l1_ratio) = (self.scale().recip(), l1 / self.scale());
        let tolerance = tolerance.or(Some(TOLERANCE));
        let training =
            Training { learner, c, l1_ratio, tolerance, max_passes, shards, seed, ..Training::default() };
        training.check()?;
        Ok(training)
    }
}

/// Sentences to train on.
#[derive(Default)]
pub struct Corpus {
    describer: Option<Describer>,
    vocabulary: Vocabulary,
    labels: Vec<String>,
    sentences: Vec<(Rows, Vec<u32>)>,
    /// The model to go on from.
    start: Option<Crf>,
}

impl Corpus {
    /// For sentences in columns if there is a describer, and otherwise for ready attributes.
    pub fn new(describer: Option<Describer>) -> Self {
        Self { describer, ..Self::default() }
    }

    /// For training on from a tagger's weights. The new sentences may bring new attributes and labels.
    pub fn continuing(tagger: &Tagger) -> Self {
        let Tagger { describer, vocabulary, labels, crf, .. } = tagger.clone();
        Self { describer, vocabulary, labels, sentences: Vec::new(), start: Some(crf) }
    }

    /// What describes its sentences.
    pub fn describer(&self) -> Option<&Describer> {
        self.describer.as_ref()
    }

    /// Adds the sentence that `describe` gives attributes to. A token whose label is `None` is a hidden variable.
    pub fn push<'a, E: From<crate::Error>>(
        &mut self,
        labels: impl IntoIterator<Item = Option<&'a str>>,
        describe: impl FnOnce(Option<&Describer>, &mut Attributes<'_>) -> Result<(), E>,
    ) -> Result<(), E> {
        let mut attributes = Attributes::new(Access::Learning(&mut self.vocabulary));
        describe(self.describer.as_ref(), &mut attributes)?;
        let mut rows = attributes.finish();
        let truth = labels.into_iter().map(|label| label.map_or(Ok(UNLABELLED), |label| self.number(label)));
        let truth = truth.collect::<Result<Vec<_>>>()?;
        rows.numbers.shrink_to_fit();
        rows.values.shrink_to_fit();
        self.sentences.push((rows, truth));
        Ok(())
    }

    fn number(&mut self, label: &str) -> Result<u32> {
        if let Some(number) = self.labels.iter().position(|known| known == label) {
            return Ok(number as u32);
        }
        ensure!(
            self.labels.len() < MAX_LABELS,
            "there are more than {MAX_LABELS} labels; are they in the right column?"
        );
        self.labels.push(label.into());
        Ok(self.labels.len() as u32 - 1)
    }

    /// Numbers the new attributes from the most frequent down, drops the rare ones, and sorts each token's.
    fn renumber(&mut self, min_count: usize) -> Result<()> {
        let (old, mut counts) =
            (self.start.as_ref().map_or(0, Crf::num_features), vec![0; self.vocabulary.keys.len()]);
        self.sentences
            .iter()
            .flat_map(|(rows, _)| &rows.numbers)
            .for_each(|&number| counts[number as usize] += 1);
        let mut order: Vec<u32> =
            (0..counts.len()).filter(|&k| k < old || counts[k] >= min_count).map(|k| k as u32).collect();
        order[old..].sort_by_key(|&number| Reverse(counts[number as usize]));
        let mut numbers = vec![None; counts.len()];
        order.iter().zip(0..).for_each(|(&old, new)| numbers[old as usize] = Some(new));
        self.vocabulary = self.vocabulary.select(&order)?;
        let mut row: Vec<(u32, f32)> = Vec::new();
        for (Rows { starts, numbers: own, values }, _) in &mut self.sentences {
            let (mut read, mut written) = (0, 0);
            for end in &mut starts[1..] {
                row.extend(
                    (read..*end as usize)
                        .filter_map(|entry| Some((numbers[own[entry] as usize]?, values[entry]))),
                );
                row.sort_unstable_by_key(|entry| entry.0);
                for entry in row.drain(..) {
                    (own[written], values[written]) = entry;
                    written += 1;
                }
                read = std::mem::replace(end, written as u32) as usize;
            }
            own.truncate(written);
            values.truncate(written);
        }
        Ok(())
    }

    /// Trains on the current rayon pool.
    pub fn train(mut self, settings: &TagSettings, monitor: &dyn Monitor) -> Result<Tagger> {
        let training = settings.training()?;
        ensure!(
            !self.labels.is_empty() && !self.sentences.is_empty(),
            "there are no labelled tokens to learn from"
        );
        self.renumber(settings.min_count)?;
        let Self { describer, vocabulary, labels, sentences, start } = self;
        let mut chains =
            Chains::new(describer.as_ref().is_none_or(|describer| describer.template.has_transitions));
        let example = |(index, (rows, truth))| {
            let example =
                chains.input(rows, vocabulary.keys.len()).and_then(|input| Ok(Example::new(input, truth)?));
            example.map_err(|error| error.at(format_args!("sentence {index}")))
        };
        let examples = sentences.into_iter().enumerate().map(example).collect::<Result<Vec<_>>>()?;
        let model = Model {
            labels: labels.len(),
            intercept: false,
            seen_nodes: !settings.all_states,
            seen_edges: !settings.all_transitions,
            unlabelled: Unlabelled::Hidden,
            ..Model::default()
        };
        let crf = match start {
            Some(start) => start.refit(&examples, &model, &training, monitor),
            None => Crf::fit(&examples, &model, &training, monitor),
        }?;
        Ok(Tagger { crf, describer, vocabulary, labels, settings: settings.clone() })
    }
}
