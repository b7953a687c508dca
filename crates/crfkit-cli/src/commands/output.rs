//! Checking outputs, writing depth maps, and the wording that several reports share.

use std::io::Write;
use std::path::{Path, PathBuf, absolute};

use clap::Args;
use crfkit::depth::{Files, MILLIMETRES, Protocol, Scores};
use crfkit::formats::{self, Intrinsics};
use crfkit::ndarray::{Array2, Array3};
use crfkit::{Error, Result};
use serde_json::json;

use super::Report;
use crate::options::{numbers, positive};

#[derive(Args)]
pub struct DepthFileOptions {
    /// Counts per metre in integer depth files, read or written
    #[arg(long, value_name = "COUNTS", default_value_t = MILLIMETRES, value_parser = positive)]
    pub depth_scale: f64,
    /// The camera of a PLY point cloud, in pixels [default: a centred view 60 degrees wide]
    #[arg(long, value_name = "FX,FY,CX,CY", value_parser = numbers::<f64, 4>)]
    intrinsics: Option<[f64; 4]>,
}

fn is_point_cloud(path: &Path) -> bool {
    path.to_string_lossy().to_lowercase().trim_end_matches(".gz").ends_with(".ply")
}

impl DepthFileOptions {
    /// Writes depth in the format of the path's extension. A point cloud takes its colours from `photo`.
    pub fn write(&self, path: &Path, depth: &Array2<f32>, photo: Option<&Array3<u8>>) -> Result<()> {
        if !is_point_cloud(path) {
            return Ok(formats::write_depth(path, depth.view(), Some(self.depth_scale))?);
        }
        let (height, width) = (depth.nrows() as f64, depth.ncols() as f64);
        let focal = width / 2.0 / 30f64.to_radians().tan();
        let [fx, fy, cx, cy] =
            self.intrinsics.unwrap_or([focal, focal, (width - 1.0) / 2.0, (height - 1.0) / 2.0]);
        Ok(formats::write_point_cloud(
            path,
            depth.view(),
            photo.map(|photo| photo.view()),
            Intrinsics { fx, fy, cx, cy },
        )?)
    }

    /// What was assumed in writing `path`.
    pub fn assumptions(&self, path: &Path) -> String {
        if is_point_cloud(path) && self.intrinsics.is_none() {
            "no --intrinsics given: the points are for a centred view 60 degrees wide".into()
        } else {
            format!("float files hold metres, and integer files {} counts per metre", self.depth_scale)
        }
    }
}

pub fn create_folder(path: &Path) -> Result<()> {
    std::fs::create_dir_all(path)
        .map_err(|error| Error::invalid(format!("{}: cannot create the folder: {error}", path.display())))
}

/// Refuses outputs that would replace one of the inputs.
pub fn protect_inputs<'a>(
    inputs: impl Iterator<Item = &'a Path>,
    mut outputs: impl Iterator<Item = &'a Path>,
) -> Result<()> {
    let inputs: std::collections::HashSet<_> = inputs.filter_map(|path| path.canonicalize().ok()).collect();
    match outputs.find(|path| path.canonicalize().is_ok_and(|path| inputs.contains(&path))) {
        Some(path) => Err(Error::invalid(format!(
            "{}: the output would replace an input; choose another",
            path.display()
        ))),
        None => Ok(()),
    }
}

/// Fails before a long job if its outputs cannot be written, or would replace an input or each other.
pub fn check_outputs(inputs: &[Option<&PathBuf>], outputs: &[Option<&PathBuf>]) -> Result<()> {
    let outputs: Vec<&Path> = outputs.iter().flatten().map(|path| path.as_path()).collect();
    protect_inputs(inputs.iter().flatten().map(|path| path.as_path()), outputs.iter().copied())?;
    for (index, path) in outputs.iter().enumerate() {
        if outputs[..index].iter().any(|other| absolute(other).ok() == absolute(path).ok()) {
            return Err(Error::invalid(format!("{}: each output needs a file of its own", path.display())));
        }
        formats::check_writable(path)?;
    }
    Ok(())
}

/// Where a command's result goes, when that is the text of a file.
#[derive(Args)]
pub struct TextOutput {
    /// Write to this file, not to standard output
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    #[arg(from_global)]
    pub json: bool,
}

impl TextOutput {
    pub fn check(&self, inputs: &[&PathBuf]) -> Result<()> {
        check_outputs(&inputs.iter().copied().map(Some).collect::<Vec<_>>(), &[self.output.as_ref()])
    }

    /// The text goes out byte for byte.
    pub fn deliver(
        &self,
        text: impl FnOnce() -> String,
        json: impl FnOnce() -> serde_json::Value,
    ) -> Result<Report> {
        match &self.output {
            Some(path) => formats::write_file(path, text().as_bytes())?,
            None if self.json => {}
            None => {
                print(&text()).map_err(|error| Error::invalid(format!("cannot write the output: {error}")))?
            }
        }
        Ok(Report { text: String::new(), json: if self.json { json() } else { json!(null) } })
    }
}

/// Writes to standard output. A reader that has gone away, like `head`, is not a failure.
pub fn print(text: &str) -> std::io::Result<()> {
    let mut output = std::io::stdout();
    match output.write_all(text.as_bytes()).and_then(|()| output.flush()) {
        Err(error) if error.kind() == std::io::ErrorKind::BrokenPipe => Ok(()),
        outcome => outcome,
    }
}

pub fn training_line(objective: f64, report: &crfkit::structured::Report) -> String {
    let gap =
        report.gap().map_or(String::new(), |gap| format!(", at most {:.2}% above the optimum", 100.0 * gap));
    format!("objective {objective:.2} after {} passes{gap}", report.passes())
}

pub fn scores_line(scores: &Scores) -> String {
    format!(
        "rel {:.4}  log10 {:.4}  rms {:.4} m  delta1 {:.4}",
        scores.rel, scores.log10, scores.rms, scores.delta1
    )
}

impl Report {
    /// The report with how the data was read and which depths counted.
    pub fn with_data(mut self, files: &Files, protocol: &Protocol) -> Self {
        let or_none = |value: Option<f64>| value.map_or("none".into(), |value| value.to_string());
        let crop = protocol.crop.map_or(format!("of the preset ({})", protocol.preset), |[a, b, c, d]| {
            format!("{a},{b},{c},{d}")
        });
        let (layout, scale, unpaired) =
            (files.set.layout().to_string(), files.options.scale, files.set.skipped());
        self.text += &format!(
            "\nlayout {layout}; depth scale of integer files {}; crop {crop}; max depth {}; cap {}",
            or_none(scale),
            or_none(protocol.max_depth),
            or_none(protocol.cap)
        );
        if unpaired > 0 {
            self.text += &format!("\n{unpaired} frames had no depth map close enough in time");
        }
        for (key, value) in [
            ("layout", json!(layout)),
            ("depth_scale", json!(scale)),
            ("protocol", json!(protocol)),
            ("unpaired", json!(unpaired)),
        ] {
            self.json[key] = value;
        }
        self
    }
}
