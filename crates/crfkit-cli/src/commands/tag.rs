use std::path::PathBuf;

use clap::{Args, Subcommand, ValueEnum};
use crfkit::formats::{TokenFile, TokenFormat, read_word_vectors};
use crfkit::structured::Learner;
use crfkit::tag::{Corpus, Decoding, TagScores, TagSettings, Tagger, Template, score_file};
use crfkit::{Monitor, Result, Saved};
use serde_json::json;

use super::Report;
use super::output::{TextOutput, check_outputs, training_line};
use crate::options::{choice, non_negative};

#[derive(Subcommand)]
pub enum Tag {
    Train(Box<Train>),
    Predict(Predict),
    Eval(Eval),
    Score(Score),
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    Columns,
    Conllu,
    Crfsuite,
}

#[derive(Args)]
struct Reading {
    /// The files' format [default: by their extension or their first lines]
    #[arg(long)]
    format: Option<Format>,
}

impl Reading {
    fn read(&self, path: &PathBuf, tagger: Option<&Tagger>) -> Result<TokenFile> {
        let format = self.format.map(|format| match format {
            Format::Columns => TokenFormat::Columns,
            Format::Conllu => TokenFormat::Conllu,
            Format::Crfsuite => TokenFormat::Attributes,
        });
        Ok(TokenFile::read(path, format.or(tagger.and_then(Tagger::format)))?)
    }
}

/// Learn a tagger from CoNLL columns, CoNLL-U or CRFsuite's attributes
///
/// In columns the label is last. A label of _ is unknown, and is summed out.
#[derive(Args)]
#[command(after_help = "Example:\n  crfkit tag train train.txt -o chunker.crf --template chunking")]
pub struct Train {
    /// The labelled sentences
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// The model file to write
    #[arg(short, long, value_name = "MODEL")]
    output: PathBuf,
    /// chunking, chunking-rich, pos, entities, or a CRF++ template file [default: the one that suits the labels]
    #[arg(long, value_name = "NAME_OR_FILE")]
    template: Option<PathBuf>,
    /// Word vectors as text, which are kept in the model
    #[arg(long, value_name = "FILE")]
    embeddings: Option<PathBuf>,
    /// Go on from this model, with its template and word vectors
    #[arg(long = "continue", value_name = "MODEL", conflicts_with_all = ["template", "embeddings"])]
    start: Option<PathBuf>,
    /// The learner
    #[arg(long, value_parser = choice!(Learner), default_value_t = TagSettings::default().learner)]
    learner: Learner,
    /// The factor on the sum of the weights' absolute values, as CRFsuite's c1
    #[arg(long, value_parser = non_negative, default_value_t = TagSettings::default().l1)]
    l1: f64,
    /// The factor on the sum of their squares, as CRFsuite's c2
    #[arg(long, value_parser = non_negative, default_value_t = TagSettings::default().l2)]
    l2: f64,
    /// Give each attribute weights for the labels that it never occurs with too
    #[arg(long)]
    all_states: bool,
    /// Give weights to the transitions that never occur too
    #[arg(long)]
    all_transitions: bool,
    /// Drop attributes that occur less often
    #[arg(long, value_name = "N", default_value_t = TagSettings::default().min_count)]
    min_count: usize,
    /// The relative duality gap at which to stop [default: 0.005]
    #[arg(long, value_parser = non_negative)]
    tolerance: Option<f64>,
    /// The most passes over the sentences
    #[arg(long, value_name = "N")]
    max_passes: Option<usize>,
    /// Into how many parts bcfw splits the sentences, to run them side by side
    #[arg(long, value_name = "N", default_value_t = TagSettings::default().shards)]
    shards: usize,
    /// For the stochastic learners
    #[arg(long, default_value_t = 0)]
    seed: u64,
    /// Learn the column XPOS of CoNLL-U, not UPOS
    #[arg(long)]
    xpos: bool,
    #[command(flatten)]
    reading: Reading,
}

impl Train {
    fn run(&self, monitor: &dyn Monitor) -> Result<Report> {
        let inputs: Vec<_> =
            self.files.iter().chain(&self.template).chain(&self.embeddings).map(Some).collect();
        check_outputs(&inputs, &[Some(&self.output)])?;
        let start = self.start.as_ref().map(Tagger::load).transpose()?;
        let xpos = self.xpos || start.as_ref().is_some_and(|start| start.settings().xpos);
        let settings = TagSettings {
            learner: self.learner,
            l1: self.l1,
            l2: self.l2,
            all_states: self.all_states,
            all_transitions: self.all_transitions,
            min_count: self.min_count,
            tolerance: self.tolerance,
            max_passes: self.max_passes,
            shards: self.shards,
            seed: self.seed,
            xpos,
        };
        let files = self
            .files
            .iter()
            .map(|path| self.reading.read(path, start.as_ref()))
            .collect::<Result<Vec<_>>>()?;
        let mut corpus = match &start {
            Some(start) => Corpus::continuing(start),
            None => {
                let vectors = self.embeddings.as_ref().map(read_word_vectors).transpose()?;
                Corpus::for_file(&files[0], self.template.as_ref().map(Template::open).transpose()?, vectors)?
            }
        };
        let (sentences, tokens) = files
            .iter()
            .fold((0, 0), |sum, file| (sum.0 + file.sentences().len(), sum.1 + file.num_tokens()));
        files.into_iter().try_for_each(|file| corpus.add_file(&file, xpos, monitor))?;
        let tagger = corpus.train(&settings, monitor)?;
        tagger.save(&self.output)?;
        let (report, labels, weights) =
            (tagger.crf().report(), tagger.labels().len(), tagger.crf().node_weights().count());
        let text = format!(
            "{sentences} sentences, {tokens} tokens, {labels} labels, {weights} weights of attributes\n{}\nwrote {}",
            training_line(tagger.objective(), report),
            self.output.display()
        );
        let json = json!({
            "objective": tagger.objective(), "gap": report.gap(), "status": report.status, "passes": report.passes(),
            "sentences": sentences, "tokens": tokens, "labels": tagger.labels(), "weights": weights,
        });
        Ok(Report { text, json })
    }
}

/// Print a file with its tags: in one more column, or in CoNLL-U's own
#[derive(Args)]
#[command(after_help = "Example:\n  crfkit tag predict chunker.crf test.txt > tagged.txt")]
pub struct Predict {
    /// A model from `crfkit tag train`
    model: PathBuf,
    /// The sentences
    file: PathBuf,
    /// Add a column with the probability of each tag; --json gives those of all labels
    #[arg(long)]
    marginals: bool,
    /// Add a column for each of the N best labellings
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u16).range(1..))]
    n_best: u16,
    /// Keep the file's labels, and fill in those that are _
    #[arg(long)]
    constrained: bool,
    /// Allow only labellings that keep to IOB2 or IOBES
    #[arg(long)]
    well_formed: bool,
    #[command(flatten)]
    reading: Reading,
    #[command(flatten)]
    output: TextOutput,
}

impl Predict {
    fn run(&self, monitor: &dyn Monitor) -> Result<Report> {
        self.output.check(&[&self.model, &self.file])?;
        let (tagger, count) = (Tagger::load(&self.model)?, usize::from(self.n_best));
        let file = self.reading.read(&self.file, Some(&tagger))?;
        if file.format() == TokenFormat::Conllu && (self.marginals || count > 1) && !self.output.json {
            return Err(file.error("CoNLL-U has no column for marginals or runners-up; use --json").into());
        }
        let decoding =
            Decoding { runners_up: count - 1, marginals: self.marginals, well_formed: self.well_formed };
        let tagged = tagger.tag_file(&file, decoding, self.constrained, monitor)?;
        let json = || {
            let sentences = tagged.iter().map(|each| {
                let all: Vec<Vec<_>> = each.labellings.iter().map(|labels| tagger.names(labels).collect()).collect();
                let marginals: Option<Vec<_>> = each.marginals.as_ref().map(|all| all.rows().into_iter().map(|row| row.to_vec()).collect());
                json!({"tags": all[0], "runners_up": all[1..], "energies": each.energies, "marginals": marginals})
            });
            json!({"labels": tagger.labels(), "sentences": sentences.collect::<Vec<_>>()})
        };
        self.output.deliver(|| tagger.annotate(&file, &tagged, count), json)
    }
}

/// Tag a file and score that against its labels
#[derive(Args)]
#[command(after_help = "Example:\n  crfkit tag eval chunker.crf test.txt")]
pub struct Eval {
    /// A model from `crfkit tag train`
    model: PathBuf,
    /// The labelled sentences
    file: PathBuf,
    /// Count only chunks that keep to IOB2 or IOBES, unlike conlleval
    #[arg(long)]
    strict: bool,
    /// Allow only labellings that keep to IOB2 or IOBES
    #[arg(long)]
    well_formed: bool,
    #[command(flatten)]
    reading: Reading,
}

/// Score a file whose last two columns are the true and the predicted labels, as conlleval does
#[derive(Args)]
#[command(after_help = "Example:\n  crfkit tag score tagged.txt")]
pub struct Score {
    /// The tagged sentences
    file: PathBuf,
    /// Count only chunks that keep to IOB2 or IOBES, unlike conlleval
    #[arg(long)]
    strict: bool,
}

fn scored(scores: &TagScores) -> Report {
    let mut text =
        format!("{} sentences, {} tokens, accuracy {:.4}", scores.sentences, scores.tokens, scores.accuracy);
    if let (Some(precision), Some(recall), Some(f1)) = (scores.precision, scores.recall, scores.f1) {
        let rule = if scores.strict { "strict" } else { "as conlleval" };
        text += &format!("\nchunks, {rule}: precision {precision:.4}  recall {recall:.4}  f1 {f1:.4}");
    }
    for (kind, each) in &scores.types {
        let (kind, (precision, recall, f1)) =
            (kind.escape_debug().to_string(), (each.precision, each.recall, each.f1));
        text += &format!(
            "\n{kind:>12}: precision {precision:.4}  recall {recall:.4}  f1 {f1:.4}  of {}",
            each.chunks
        );
    }
    Report { text, json: json!(scores) }
}

impl Tag {
    pub fn run(&self, monitor: &dyn Monitor) -> Result<Report> {
        match self {
            Self::Train(command) => command.run(monitor),
            Self::Predict(command) => command.run(monitor),
            Self::Eval(Eval { model, file, strict, well_formed, reading }) => {
                let (tagger, decoding) =
                    (Tagger::load(model)?, Decoding { well_formed: *well_formed, ..Decoding::default() });
                Ok(scored(&tagger.evaluate(
                    &reading.read(file, Some(&tagger))?,
                    decoding,
                    *strict,
                    monitor,
                )?))
            }
            Self::Score(Score { file, strict }) => {
                Ok(scored(&score_file(&TokenFile::read(file, Some(TokenFormat::Columns))?, *strict)?))
            }
        }
    }
}
