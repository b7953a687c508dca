//! `crfkit._native`: arrays, errors and the interpreter lock. It holds no algorithm.
//!
//! The Python half hands over C-contiguous arrays of the exact element type, and settings as JSON.

mod call;
mod crf;
mod custom;
mod depth;
mod discrete;
mod energy;
mod files;
mod images;
mod inputs;
mod jobs;
mod saved;
mod structured;
mod tag;
mod tokens;

use pyo3::prelude::*;

#[pymodule]
mod _native {
    use pyo3::prelude::*;

    #[pymodule_export]
    use crate::crf::Crf;
    #[pymodule_export]
    use crate::custom::Learned;
    #[pymodule_export]
    use crate::depth::{Backbone, DepthModel, Pairs, refine_depth, render_scene, stereo, texture};
    #[pymodule_export]
    use crate::discrete::DiscreteEnergy;
    #[pymodule_export]
    use crate::energy::{Energy, Smoothness};
    #[pymodule_export]
    use crate::files::{inspect, read_depth, read_photo, write_depth, write_point_cloud};
    #[pymodule_export]
    use crate::images::{Denoiser, Segmenter, cut_out, smooth};
    #[pymodule_export]
    use crate::inputs::Inputs;
    #[pymodule_export]
    use crate::jobs::{FileClassifier, Parser};
    #[pymodule_export]
    use crate::structured::DiscreteCrf;
    #[pymodule_export]
    use crate::tag::Tagger;

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");

    #[pyfunction]
    fn run_command(py: Python<'_>, arguments: Vec<std::ffi::OsString>) -> u8 {
        py.detach(|| crfkit_cli::run(arguments))
    }

    /// The library's default settings for both kinds of CRF, for depth and for refining.
    #[pyfunction]
    fn defaults() -> String {
        let (crf, depth) = (crfkit::learn::LearnSettings::default(), crfkit::depth::DepthSettings::default());
        let (refine, tolerance) =
            (crfkit::refine::RefineSettings::default(), crfkit::Inference::default().tolerance);
        let (model, training) = <(crfkit::structured::Model, crfkit::structured::Training)>::default();
        let all = serde_json::json!({
            "crf": crf, "depth": depth, "refine": refine, "tolerance": tolerance, "model": model, "training": training,
        });
        all.to_string()
    }
}
