//! Learning discrete CRFs, and any other model that is linear in its weights. It opens no file and prints nothing.
//!
//! `crf` and `custom` pose problems, which `margin` and `smooth` solve. Use it through `crfkit::structured`.

mod boxes;
mod crf;
mod custom;
mod margin;
mod numeric;
mod problem;
mod report;
mod settings;
mod smooth;

pub use boxes::{BoxModel, Rectangle};
pub use crf::{
    Coupling, Crf, EdgeFeatures, Example, Features, Graph, Input, Loss, LossSettings, Model, Pattern,
    Predictor, UNLABELLED, Unary, Unlabelled, Weights,
};
pub use crfkit_core::{Error, Result};
pub use custom::{Entries, Learned, StructuredModel};
pub use problem::MAX_WEIGHTS;
pub use report::{Checkpoint, Report};
pub use settings::{Learner, Training};
