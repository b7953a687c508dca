//! Classifying the rows of LIBSVM and CSV files: into one of two or more classes, or with several labels each.

mod columns;
mod scores;
mod task;

use std::collections::BTreeMap;
use std::path::Path;

use columns::{Column, Columns, File};
pub use scores::ClassScores;
use serde::{Deserialize, Serialize};
use task::Task;

use crate::formats::canonical_label;
use crate::model_file::{ModelFile, Saved};
use crate::structured::{self, Crf, CrfHeader, Learner};
use crate::{Monitor, Result, ensure, named_enum};

pub(crate) const TASK: &str = "classify";
const MAX_CLASSES: usize = 1 << 14;

named_enum! {
    /// What a classifier is trained for.
    pub enum Objective as "objective" {
        /// The share of right labels.
        #[default]
        Accuracy = "accuracy",
        /// The F1 of the positive class, or of each row's labels.
        F1 = "f1",
        /// The area under the ROC curve, for two classes.
        Auc = "auc",
    }
}

/// How to train a classifier.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ClassifySettings {
    /// What to train for.
    pub objective: Objective,
    /// The learner. F1 and AUC need one for max-margin.
    pub learner: Learner,
    /// As [`structured::Training::c`]. By default cross-validation chooses it.
    pub c: Option<f64>,
    /// As [`structured::Training::l1_ratio`].
    pub l1_ratio: f64,
    /// A table's column of labels, by name or by number from 1; or several that each say 0 or 1. By default it is
    /// the one called `label`, `class`, `target` or `y`, and otherwise the last.
    pub labels: Vec<String>,
    /// The positive one of two classes. By default it is the greater number, or the rarer name.
    pub positive: Option<String>,
    /// For the folds and the order of the rows.
    pub seed: u64,
}

/// A trained classifier.
#[derive(Clone, Debug)]
pub struct Classifier {
    crf: Crf,
    columns: Columns,
    classes: Vec<String>,
    is_multilabel: bool,
    settings: ClassifySettings,
}

/// What a classifier says of the rows of a file.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Classified<'a> {
    /// The labels of each row: one, unless the classifier is multi-label.
    pub labels: Vec<Vec<&'a str>>,
    /// With two classes, each row's score for the positive one.
    pub scores: Option<Vec<f64>>,
}

/// The classes, with numbers in their order, and the positive one of two last.
fn classes(labels: &[Vec<String>], is_multilabel: bool, positive: Option<&str>) -> Result<Vec<String>> {
    let mut counts = BTreeMap::<&String, usize>::new();
    labels.iter().flatten().for_each(|label| *counts.entry(label).or_default() += 1);
    let (mut classes, number) =
        (counts.keys().copied().collect::<Vec<_>>(), |label: &str| label.parse::<f64>().ok());
    let (are_numbers, count) = (classes.iter().all(|label| number(label).is_some()), classes.len());
    ensure!(count > usize::from(!is_multilabel), "training needs two classes, but the labels have {count}");
    ensure!(count <= MAX_CLASSES, "there are {count} classes, past the limit of {MAX_CLASSES}");
    let are_measures =
        count > 20 && classes.iter().any(|label| number(label).is_some_and(|x| x.fract() != 0.0));
    ensure!(
        !are_numbers || !are_measures,
        "the labels are {count} different measurements, not classes; name the right column"
    );
    let mut spellings = BTreeMap::new();
    for (&label, &count) in counts.iter().filter(|(label, _)| label.len() > 1) {
        if let Some((other, others)) =
            spellings.insert(label.trim_end_matches('.').to_lowercase(), (label, count))
        {
            let is_slip = 10 * count.min(others) < count.max(others);
            ensure!(
                !is_slip,
                "the labels {other:?} and {label:?} occur {others} and {count} times; spell a class in one way"
            );
        }
    }
    if are_numbers {
        classes.sort_by(|a, b| number(a).unwrap_or(0.0).total_cmp(&number(b).unwrap_or(0.0)));
    } else if count == 2 {
        classes.sort_by_key(|&label| std::cmp::Reverse(counts[label]));
    }
    if let Some(positive) = positive.map(canonical_label) {
        ensure!(
            count == 2 && !is_multilabel && classes.contains(&&positive),
            "{positive:?} is not one of two classes"
        );
        classes.sort_by_key(|&label| *label == positive);
    }
    Ok(classes.into_iter().cloned().collect())
}

/// The labels as numbers, end to end. A class that training never saw is one that is never predicted.
fn encode(labels: &[Vec<String>], classes: &[String], is_multilabel: bool) -> Result<Vec<u32>> {
    if is_multilabel {
        return Ok(labels
            .iter()
            .flat_map(|row| classes.iter().map(|class| u32::from(row.contains(class))))
            .collect());
    }
    let numbers: BTreeMap<&String, u32> = classes.iter().zip(0..).collect();
    let number = |(index, row): (usize, &Vec<String>)| {
        ensure!(
            row.len() == 1,
            "row {} has {} labels, but the model gives each row one",
            index + 1,
            row.len()
        );
        Ok(numbers.get(&row[0]).copied().unwrap_or(classes.len() as u32))
    };
    labels.iter().enumerate().map(number).collect()
}

impl Classifier {
    /// Trains on the current rayon pool. A file is a table if its extension is `csv`, `tsv` or `tab`.
    pub fn train(path: impl AsRef<Path>, settings: &ClassifySettings, monitor: &dyn Monitor) -> Result<Self> {
        let (path, file) = (path.as_ref(), File::read(path.as_ref())?);
        let train = || {
            let columns = Columns::of(&file, &settings.labels)?;
            let (features, labels, names) =
                (columns.features(&file)?, columns.labels(&file)?, columns.label_names());
            let is_multilabel = names.len() > 1 || labels.iter().any(|row| row.len() > 1);
            let classes = if names.len() > 1 {
                names
            } else {
                classes(&labels, is_multilabel, settings.positive.as_deref())?
            };
            let is_binary = classes.len() == 2 && !is_multilabel;
            let fits = is_binary
                || settings.objective == Objective::Accuracy
                || is_multilabel && settings.objective == Objective::F1;
            ensure!(
                fits,
                "the objective {} needs two classes, but there are {}",
                settings.objective,
                classes.len()
            );
            let (task, truths) =
                (Task { classes: classes.len(), is_multilabel }, encode(&labels, &classes, is_multilabel)?);
            let crf = task.train((&features, &truths), settings, monitor)?;
            Ok(Self { crf, columns, classes, is_multilabel, settings: settings.clone() })
        };
        train().map_err(|error: crate::Error| error.at(path.display()))
    }

    fn task(&self) -> Task {
        Task { classes: self.classes.len(), is_multilabel: self.is_multilabel }
    }

    /// Classifies the rows of a file, which need no labels.
    pub fn predict(&self, path: impl AsRef<Path>, monitor: &dyn Monitor) -> Result<Classified<'_>> {
        let features = self
            .columns
            .features(&File::read(path.as_ref())?)
            .map_err(|error| error.at(path.as_ref().display()))?;
        let (labels, scores) =
            self.task().predict(&self.crf, &features, &Vec::from_iter(0..features.num_rows()), monitor)?;
        let names = |row: &[u32]| match self.is_multilabel {
            true => self
                .classes
                .iter()
                .zip(row)
                .filter(|&(_, &is_on)| is_on == 1)
                .map(|(class, _)| class.as_str())
                .collect(),
            false => vec![self.classes[row[0] as usize].as_str()],
        };
        Ok(Classified {
            labels: labels.chunks(self.task().width().unwrap_or(1)).map(names).collect(),
            scores,
        })
    }

    /// Classifies the rows of a file, and scores that against its labels.
    pub fn evaluate(&self, path: impl AsRef<Path>, monitor: &dyn Monitor) -> Result<ClassScores> {
        let file = File::read(path.as_ref())?;
        let evaluate = || {
            let features = self.columns.features(&file)?;
            let truths = encode(&self.columns.labels(&file)?, &self.classes, self.is_multilabel)?;
            let is_known = truths.iter().any(|&truth| (truth as usize) < self.classes.len());
            ensure!(
                is_known,
                "none of its labels is among the model's classes, such as {:?}",
                self.classes[0]
            );
            self.task().score(
                &self.crf,
                (&features, &truths),
                &Vec::from_iter(0..features.num_rows()),
                monitor,
            )
        };
        evaluate().map_err(|error| error.at(path.as_ref().display()))
    }

    /// The classes. The second of two is the positive one.
    pub fn classes(&self) -> &[String] {
        &self.classes
    }

    /// Whether a row may have any number of labels.
    pub fn is_multilabel(&self) -> bool {
        self.is_multilabel
    }

    /// How it was trained.
    pub fn settings(&self) -> &ClassifySettings {
        &self.settings
    }

    /// The CRF within, which has the `C` that was chosen.
    pub fn crf(&self) -> &Crf {
        &self.crf
    }
}

#[derive(Serialize, Deserialize)]
struct Header {
    settings: ClassifySettings,
    classes: Vec<String>,
    is_multilabel: bool,
    /// `None` for LIBSVM's format.
    columns: Option<Vec<Column>>,
    crf: CrfHeader,
}

impl Saved for Classifier {
    fn to_file(&self) -> ModelFile {
        let columns = if let Columns::Table(columns) = &self.columns { Some(columns.clone()) } else { None };
        let (settings, classes, crf) =
            (self.settings.clone(), self.classes.clone(), CrfHeader::of(&self.crf));
        let mut file = ModelFile::new(
            TASK,
            &Header { settings, classes, is_multilabel: self.is_multilabel, columns, crf },
        );
        structured::write_weights(&mut file, &self.crf);
        if let Columns::Libsvm(indices, scales) = &self.columns {
            file.insert_list("indices", indices);
            file.insert_list("scales", scales);
        }
        file
    }

    fn from_file(file: &ModelFile) -> Result<Self> {
        let Header { settings, classes, is_multilabel, columns, crf } = file.header(TASK)?;
        let crf = crf.read(file)?;
        let columns = match columns {
            Some(columns) => Columns::Table(columns),
            None => Columns::Libsvm(file.list("indices")?, file.list("scales")?),
        };
        ensure!(
            !classes.is_empty()
                && crf.model().labels == if is_multilabel { 2 } else { classes.len() }
                && !matches!(&columns, Columns::Libsvm(indices, scales) if indices.len() != scales.len()),
            "the model's classes and columns do not fit its weights"
        );
        Ok(Self { crf, columns, classes, is_multilabel, settings })
    }
}
