//! Groups of options that several commands share.

use std::path::{Path, PathBuf};
use std::str::FromStr;

use clap::Args;
use crfkit::depth::{DepthSettings, Features, Files, Preset, Protocol};
use crfkit::formats::{Layout, Orientation, ReadOptions, Split};
use crfkit::learn::{Consensus, Learner, Loss, Risk, Sharing};
use crfkit::{Backbone, Result, Reweighting};

/// Parses one of a choice's names, and lists them in the help.
macro_rules! choice {
    ($type:ty) => {
        clap::builder::TypedValueParser::try_map(
            clap::builder::PossibleValuesParser::new(<$type>::NAMES),
            |name| name.parse::<$type>(),
        )
    };
}
pub(crate) use choice;

/// Parses `N` numbers separated by commas.
pub fn numbers<T: FromStr, const N: usize>(text: &str) -> Result<[T; N], String> {
    let parts: Option<Vec<T>> = text.split(',').map(|part| part.trim().parse().ok()).collect();
    parts
        .and_then(|parts| parts.try_into().ok())
        .ok_or_else(|| format!("expected {N} numbers separated by commas"))
}

pub fn positive(text: &str) -> Result<f64, &'static str> {
    non_negative(text).ok().filter(|&value| value > 0.0).ok_or("expected a positive number")
}

pub fn non_negative(text: &str) -> Result<f64, &'static str> {
    let is_valid = |value: &f64| value.is_finite() && *value >= 0.0;
    text.parse().ok().filter(is_valid).ok_or("expected a number of zero or more")
}

#[derive(Args)]
pub struct PhotoOptions {
    /// Take photos as stored, without turning them as their EXIF orientation says
    #[arg(long)]
    ignore_exif: bool,
}

impl PhotoOptions {
    pub fn orientation(&self) -> Orientation {
        if self.ignore_exif { Orientation::Stored } else { Orientation::Exif }
    }
}

#[derive(Args)]
pub struct ReadingOptions {
    #[command(flatten)]
    photos: PhotoOptions,
    /// Read PFM files as storing their top row first, as some editors write them
    #[arg(long)]
    pfm_top_down: bool,
}

impl ReadingOptions {
    pub fn with_scale(&self, scale: Option<f64>) -> ReadOptions {
        ReadOptions { scale, orientation: self.photos.orientation(), pfm_top_down: self.pfm_top_down }
    }
}

#[derive(Args)]
pub struct BackboneOptions {
    /// A folder with DINOv2's config.json and model.safetensors
    #[arg(long, value_name = "FOLDER")]
    backbone: Option<PathBuf>,
}

impl BackboneOptions {
    pub fn open(&self) -> Result<Option<Backbone>> {
        Ok(self.backbone.as_ref().map(Backbone::open).transpose()?)
    }
}

#[derive(Args)]
#[command(next_help_heading = "Data")]
pub struct DataOptions {
    /// Counts per metre in integer depth files [default: the preset's; 1000 for NAME.jpg with NAME.png]
    #[arg(long, value_name = "COUNTS", value_parser = positive)]
    depth_scale: Option<f64>,
    /// Use only these pixels of the depth maps, counted from 0 and without the ends
    #[arg(long, value_name = "TOP,BOTTOM,LEFT,RIGHT", value_parser = numbers::<usize, 4>)]
    crop: Option<[usize; 4]>,
    /// The scale, crop and depth limits of a public data set [default: make3d for its layout]
    #[arg(long, value_parser = choice!(Preset))]
    preset: Option<Preset>,
    /// Leave out true depths beyond this
    #[arg(long, value_name = "METRES", value_parser = positive)]
    max_depth: Option<f64>,
    /// Count true and predicted depths beyond this as this
    #[arg(long, value_name = "METRES", value_parser = positive)]
    cap: Option<f64>,
    #[command(flatten)]
    reading: ReadingOptions,
}

impl DataOptions {
    pub fn open(&self, folder: &Path, split: Split) -> Result<(Files, Protocol)> {
        let options = self.reading.with_scale(self.depth_scale);
        let files = Files::open(folder, split, self.preset.unwrap_or_default(), options)?;
        let preset = self.preset.unwrap_or(if files.set.layout() == Layout::Make3d {
            Preset::Make3d
        } else {
            Preset::None
        });
        Ok((files, Protocol { preset, crop: self.crop, max_depth: self.max_depth, cap: self.cap }.resolved()))
    }
}

#[derive(Args)]
#[command(next_help_heading = "Learning")]
pub struct LearningOptions {
    /// How the CRF learns; max-margin is the paper's [default: hinge, or direct with --loss]
    #[arg(long, value_parser = choice!(Learner))]
    learner: Option<Learner>,
    /// What the CRF sees; texture is the paper's [default: learned]
    #[arg(long, value_parser = choice!(Features))]
    features: Option<Features>,
    /// The cells on which the CRF works [default: from the first photo's shape]
    #[arg(long, value_name = "ROWS,COLUMNS", value_parser = numbers::<usize, 2>)]
    grid: Option<[usize; 2]>,
    /// Which cells share weights [default: rows for texture, else shared]
    #[arg(long, value_parser = choice!(Sharing))]
    sharing: Option<Sharing>,
    /// The cost C; lower regularises more [default: chosen on held-out images]
    #[arg(long, value_parser = positive)]
    c: Option<f64>,
    /// A factor on the edge weights [default: chosen on held-out images]
    #[arg(long)]
    smoothing: Option<f64>,
    /// The weight of second differences beside first ones; slower [default: 0]
    #[arg(long)]
    curvature: Option<f64>,
    /// Reweight towards l0 potentials, halving a weight at this difference of log-depth
    #[arg(long, value_name = "EPSILON", value_parser = positive)]
    reweight: Option<f64>,
    /// Whether to learn the edge weights [default: true for direct]
    #[arg(long, value_name = "BOOL", num_args = 0..=1, default_missing_value = "true")]
    learn_edges: Option<bool>,
    /// What direct minimises [default: absolute, of log-depth]
    #[arg(long, value_parser = choice!(Loss))]
    loss: Option<Loss>,
    /// Passes of hinge and direct over the images [default: 4]
    #[arg(long)]
    epochs: Option<usize>,
    /// The margin of max-margin [default: zero-one]
    #[arg(long, value_parser = choice!(Risk))]
    risk: Option<Risk>,
    /// The most rounds of cuts in max-margin [default: 5]
    #[arg(long)]
    max_cuts: Option<usize>,
    /// Split least-absolute or max-margin into this many parts [default: 1]
    #[arg(long)]
    shards: Option<usize>,
    /// How the shards come to agree [default: admm]
    #[arg(long, value_parser = choice!(Consensus))]
    consensus: Option<Consensus>,
    /// Seeds everything random [default: 0]
    #[arg(long)]
    seed: Option<u64>,
}

impl LearningOptions {
    /// `defaults` with what was given.
    pub fn settings(&self, defaults: DepthSettings) -> DepthSettings {
        DepthSettings {
            features: self.features.unwrap_or(defaults.features),
            grid: self.grid.or(defaults.grid),
            smoothing: self.smoothing.or(defaults.smoothing),
            curvature: self.curvature.unwrap_or(defaults.curvature),
            learner: self.learner.or(self.loss.map(|_| Learner::Direct)).unwrap_or(defaults.learner),
            sharing: self.sharing.or(defaults.sharing),
            c: self.c.or(defaults.c),
            risk: self.risk.unwrap_or(defaults.risk),
            max_cuts: self.max_cuts.unwrap_or(defaults.max_cuts),
            shards: self.shards.unwrap_or(defaults.shards),
            consensus: self.consensus.unwrap_or(defaults.consensus),
            learn_edges: self.learn_edges.or(defaults.learn_edges),
            loss: self.loss.unwrap_or(defaults.loss),
            epochs: self.epochs.unwrap_or(defaults.epochs),
            seed: self.seed.unwrap_or(defaults.seed),
            reweighting: self.reweight.map(|epsilon| Reweighting { rounds: 3, epsilon }),
        }
    }
}
