//! Depth from one photo: learn it from RGB/depth pairs, predict it, and score the predictions.
//!
//! ```
//! use crfkit::Silent;
//! use crfkit::depth::{DepthModel, DepthSettings, Features, Protocol, render_scene};
//!
//! let pairs: Vec<_> = (0..12).map(|seed| render_scene(seed, [48, 64])).collect();
//! let settings = DepthSettings { features: Features::Texture, grid: Some([12, 16]), ..Default::default() };
//! let model = DepthModel::train(&pairs, &Protocol::default(), &settings, None, &Silent)?;
//!
//! let unseen = render_scene(99, [48, 64]);
//! let metres = model.predictor(None)?.predict(unseen.photo.view(), None, &Silent)?;
//! assert_eq!(metres.dim(), (48, 64));
//! # Ok::<(), crfkit::Error>(())
//! ```

mod describe;
mod encoder;
mod experiments;
mod model;
mod pairs;
mod protocol;
mod scenes;
mod scores;
mod settings;
mod train;
mod upsample;

pub use crfkit_formats::Pair;
pub use experiments::{Experiments, Trial, triplet};
pub(crate) use model::TASK;
pub use model::{About, DepthModel, Predictor};
pub use pairs::{Files, MILLIMETRES, Pairs};
pub use protocol::{Preset, Protocol};
pub use scenes::render_scene;
pub use scores::Scores;
pub use settings::{DepthSettings, Features};
