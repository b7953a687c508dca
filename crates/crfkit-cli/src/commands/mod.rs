//! One file per command. Each parses its options, calls the library and returns what to print.

mod batch;
mod classify;
mod demo;
mod denoise;
mod eval;
mod experiments;
mod inspect;
mod make3d;
mod output;
mod parse;
mod predict;
mod refine;
mod segment;
mod solve;
mod stereo;
mod tag;
mod train;

use clap::Subcommand;
use crfkit::{Monitor, Result};
pub use output::print;

/// What a command has to say, to a person and to a program.
pub struct Report {
    pub text: String,
    pub json: serde_json::Value,
}

#[derive(Subcommand)]
pub enum Command {
    Demo(demo::Demo),
    /// Learn, predict, score and refine depth
    #[command(subcommand, after_help = "Example:\n  crfkit depth train pairs/ -o model.crf")]
    Depth(Depth),
    /// Learn, apply and score taggers of chunks, parts of speech and entities
    #[command(subcommand, after_help = "Example:\n  crfkit tag train train.txt -o tagger.crf")]
    Tag(tag::Tag),
    /// Learn, apply and score dependency parsers
    #[command(subcommand, after_help = "Example:\n  crfkit parse train train.conllu -o parser.crf")]
    Parse(parse::Parse),
    /// Learn, apply and score classifiers of the rows of LIBSVM and CSV files
    #[command(subcommand, after_help = "Example:\n  crfkit classify train train.csv -o model.crf")]
    Classify(classify::Classify),
    /// Learn, apply and score segmenters of photos, or cut an object out
    #[command(subcommand, after_help = "Example:\n  crfkit segment train horses/ -o horses.crf")]
    Segment(segment::Segment),
    /// Learn, apply and score denoisers of images, or smooth images with no training
    #[command(subcommand, after_help = "Example:\n  crfkit denoise train scans/ -o scans.crf")]
    Denoise(denoise::Denoise),
    Solve(Box<solve::Solve>),
    Stereo(Box<stereo::Stereo>),
    Inspect(inspect::Inspect),
}

#[derive(Subcommand)]
pub enum Depth {
    Train(Box<train::Train>),
    Predict(Box<predict::Predict>),
    Eval(Box<eval::Eval>),
    Refine(Box<refine::Refine>),
    Experiments(Box<experiments::RunExperiments>),
    #[command(name = "make3d")]
    Make3d(Box<make3d::Make3d>),
}

impl Command {
    pub fn run(&self, monitor: &dyn Monitor) -> Result<Report> {
        match self {
            Self::Demo(command) => command.run(monitor),
            Self::Tag(command) => command.run(monitor),
            Self::Parse(command) => command.run(monitor),
            Self::Classify(command) => command.run(monitor),
            Self::Segment(command) => command.run(monitor),
            Self::Denoise(command) => command.run(monitor),
            Self::Solve(command) => command.run(monitor),
            Self::Stereo(command) => command.run(monitor),
            Self::Inspect(command) => command.run(),
            Self::Depth(Depth::Train(command)) => command.run(monitor),
            Self::Depth(Depth::Predict(command)) => command.run(monitor),
            Self::Depth(Depth::Eval(command)) => command.run(monitor),
            Self::Depth(Depth::Refine(command)) => command.run(monitor),
            Self::Depth(Depth::Experiments(command)) => command.run(monitor),
            Self::Depth(Depth::Make3d(command)) => command.run(monitor),
        }
    }
}
