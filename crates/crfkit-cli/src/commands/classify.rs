use std::path::PathBuf;

use clap::{Args, Subcommand};
use crfkit::classify::{Classifier, ClassifySettings, Objective};
use crfkit::structured::Learner;
use crfkit::{Monitor, Result, Saved};
use serde_json::json;

use super::Report;
use super::output::{TextOutput, check_outputs, training_line};
use crate::options::{choice, non_negative, positive};

#[derive(Subcommand)]
pub enum Classify {
    Train(Train),
    /// Print the class of each row on a line; several labels have commas between them
    #[command(after_help = "Example:\n  crfkit classify predict model.crf new.csv")]
    Predict {
        /// A model from `crfkit classify train`
        model: PathBuf,
        /// The rows, which need no labels
        file: PathBuf,
        #[command(flatten)]
        output: TextOutput,
    },
    /// Classify the rows of a file and score that against its labels
    #[command(after_help = "Example:\n  crfkit classify eval model.crf test.csv")]
    Eval {
        /// A model from `crfkit classify train`
        model: PathBuf,
        /// The labelled rows
        file: PathBuf,
    },
}

/// Learn a binary, multi-class or multi-label classifier from a LIBSVM or CSV file
#[derive(Args)]
#[command(after_help = "Example:\n  crfkit classify train train.csv -o model.crf --objective f1")]
pub struct Train {
    /// The labelled rows: a table if the extension is csv, tsv or tab, and otherwise LIBSVM's format
    file: PathBuf,
    /// The model file to write
    #[arg(short, long, value_name = "MODEL")]
    output: PathBuf,
    /// What to train for
    #[arg(long, value_parser = choice!(Objective), default_value_t)]
    objective: Objective,
    /// The learner; likelihood is logistic regression
    #[arg(long, value_parser = choice!(Learner), default_value_t)]
    learner: Learner,
    /// The cost of an error; less regularises more [default: chosen by cross-validation]
    #[arg(long, value_parser = positive)]
    c: Option<f64>,
    /// The share of the l1 term in the regulariser, for likelihood
    #[arg(long, value_parser = non_negative, default_value_t = 0.0)]
    l1_ratio: f64,
    /// A table's column of labels, by name or number; repeat it for several columns of 0 and 1 [default: label,
    /// class, target, y, or the last]
    #[arg(long = "label", value_name = "COLUMN")]
    labels: Vec<String>,
    /// The positive one of two classes [default: the greater number, or the rarer name]
    #[arg(long, value_name = "CLASS", allow_negative_numbers = true)]
    positive: Option<String>,
    /// For the folds and the order of the rows
    #[arg(long, default_value_t = 0)]
    seed: u64,
}

/// A label as a cell of CSV, which a spreadsheet will not take for a formula.
fn cell(label: &str) -> String {
    let guard =
        if label.starts_with(['=', '+', '-', '@']) && label.parse::<f64>().is_err() { "'" } else { "" };
    if label.contains([',', '"', '\n', '\r']) {
        format!("\"{guard}{}\"", label.replace('"', "\"\""))
    } else {
        format!("{guard}{label}")
    }
}

impl Classify {
    pub fn run(&self, monitor: &dyn Monitor) -> Result<Report> {
        match self {
            Self::Train(train) => {
                let Train { ref file, ref output, objective, learner, c, l1_ratio, seed, .. } = *train;
                check_outputs(&[Some(file)], &[Some(output)])?;
                let (labels, positive) = (train.labels.clone(), train.positive.clone());
                let settings = ClassifySettings { objective, learner, c, l1_ratio, labels, positive, seed };
                let model = Classifier::train(file, &settings, monitor)?;
                model.save(output)?;
                let (crf, classes) = (model.crf(), model.classes());
                let kind = match classes {
                    _ if model.is_multilabel() => format!("{} labels", classes.len()),
                    [_, positive] => format!("2 classes, of which {positive:?} is positive"),
                    _ => format!("{} classes", classes.len()),
                };
                let (report, c, features) = (crf.report(), crf.training().c, crf.num_features());
                let text = format!(
                    "{kind}; {features} features; C = {c}\n{}\nwrote {}",
                    training_line(report.objective, report),
                    output.display()
                );
                let json = json!({"objective": report.objective, "gap": report.gap(), "c": c, "classes": classes, "features": features});
                Ok(Report { text, json })
            }
            Self::Predict { model, file, output } => {
                output.check(&[model, file])?;
                let model = Classifier::load(model)?;
                let rows = model.predict(file, monitor)?;
                let line = |labels: &Vec<&str>| {
                    labels.iter().map(|label| cell(label)).collect::<Vec<_>>().join(",") + "\n"
                };
                output.deliver(|| rows.labels.iter().map(line).collect(), || json!(rows))
            }
            Self::Eval { model, file } => {
                let scores = Classifier::load(model)?.evaluate(file, monitor)?;
                let auc = scores.auc.map_or(String::new(), |auc| format!(", auc {auc:.4}"));
                Ok(Report {
                    text: format!(
                        "{} rows, accuracy {:.4}, f1 {:.4}{auc}",
                        scores.rows, scores.accuracy, scores.f1
                    ),
                    json: json!(scores),
                })
            }
        }
    }
}
