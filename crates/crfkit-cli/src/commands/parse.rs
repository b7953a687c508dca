use std::path::PathBuf;

use clap::Subcommand;
use crfkit::formats::{TokenFile, TokenFormat};
use crfkit::parse::{ParseSettings, Parser};
use crfkit::{Monitor, Result, Saved};
use serde_json::json;

use super::Report;
use super::output::{TextOutput, check_outputs, training_line};
use crate::options::positive;

#[derive(Subcommand)]
pub enum Parse {
    /// Learn a dependency parser from CoNLL-U
    #[command(after_help = "Example:\n  crfkit parse train train.conllu -o parser.crf")]
    Train {
        /// The trees, with their parts of speech
        #[arg(required = true, value_name = "FILE")]
        files: Vec<PathBuf>,
        /// The model file to write
        #[arg(short, long, value_name = "MODEL")]
        output: PathBuf,
        /// The cost of a wrong head; less regularises more
        #[arg(long, value_parser = positive, default_value_t = ParseSettings::default().c)]
        c: f64,
        /// The most passes over the sentences
        #[arg(long, value_name = "N", default_value_t = ParseSettings::default().max_passes)]
        max_passes: usize,
        /// For the order of the sentences
        #[arg(long, default_value_t = 0)]
        seed: u64,
    },
    /// Print a CoNLL-U file with its columns HEAD and DEPREL filled
    #[command(after_help = "Example:\n  crfkit parse predict parser.crf tagged.conllu > parsed.conllu")]
    Predict {
        /// A model from `crfkit parse train`
        model: PathBuf,
        /// The sentences, with their parts of speech
        file: PathBuf,
        #[command(flatten)]
        output: TextOutput,
    },
    /// Parse a file and score that against its trees
    #[command(after_help = "Example:\n  crfkit parse eval parser.crf test.conllu")]
    Eval {
        /// A model from `crfkit parse train`
        model: PathBuf,
        /// The trees, with their parts of speech
        file: PathBuf,
    },
}

fn read(path: &PathBuf) -> Result<TokenFile> {
    Ok(TokenFile::read(path, Some(TokenFormat::Conllu))?)
}

impl Parse {
    pub fn run(&self, monitor: &dyn Monitor) -> Result<Report> {
        match self {
            &Self::Train { ref files, ref output, c, max_passes, seed } => {
                check_outputs(&files.iter().map(Some).collect::<Vec<_>>(), &[Some(output)])?;
                let files = files.iter().map(read).collect::<Result<Vec<_>>>()?;
                let parser = Parser::train(&files, &ParseSettings { c, max_passes, seed }, monitor)?;
                parser.save(output)?;
                let report = parser.report();
                let text = format!("{}\nwrote {}", training_line(report.objective, report), output.display());
                Ok(Report {
                    text,
                    json: json!({"objective": report.objective, "gap": report.gap(), "status": report.status}),
                })
            }
            Self::Predict { model, file, output } => {
                output.check(&[model, file])?;
                let (parser, file) = (Parser::load(model)?, read(file)?);
                let trees = parser.parse_file(&file, monitor)?;
                output.deliver(|| Parser::annotate(&file, &trees), || json!({"sentences": trees}))
            }
            Self::Eval { model, file } => {
                let scores = Parser::load(model)?.evaluate(&read(file)?, monitor)?;
                let text = format!(
                    "{} sentences, {} words, uas {:.4}, las {:.4}",
                    scores.sentences, scores.tokens, scores.uas, scores.las
                );
                Ok(Report { text, json: json!(scores) })
            }
        }
    }
}
