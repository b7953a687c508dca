//! Commands that write files into a folder for each of many images.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use clap::Args;
use crfkit::formats::stem;
use crfkit::{Error, Monitor, Progress, Result};
use rayon::prelude::*;

use super::Report;
use super::output::{create_folder, protect_inputs};

#[derive(Args)]
pub struct Batch {
    /// JPEG or PNG images
    #[arg(required = true, value_name = "IMAGE")]
    photos: Vec<PathBuf>,
    /// The folder to write into
    #[arg(short, long, value_name = "DIR")]
    output: PathBuf,
}

impl Batch {
    /// For each image, a path with each extension. None is an input, or the truth that goes with one.
    fn destinations(&self, extensions: &[&str]) -> Result<Vec<Vec<PathBuf>>> {
        let mut writers = HashMap::new();
        let destination = |photo: &PathBuf| {
            let paths: Vec<_> = extensions
                .iter()
                .map(|extension| self.output.join(stem(photo)).with_added_extension(extension))
                .collect();
            let (beside, name) = (photo.with_file_name(""), paths[0].file_name().unwrap_or_default());
            let truths = ["", "../masks", "../labels", "../clean"]
                .map(|folder| beside.join(folder).join(name).canonicalize());
            if paths[0].canonicalize().is_ok_and(|path| truths.iter().flatten().any(|truth| *truth == path)) {
                let cause = "the output would replace an input or its truth; choose another folder";
                return Err(Error::invalid(format!("{}: {cause}", paths[0].display())));
            }
            for path in &paths {
                if let Some(other) = writers.insert(path.clone(), photo.clone()) {
                    let [other, photo, path] = [&other, photo, path].map(|path| path.display());
                    return Err(Error::invalid(format!(
                        "{other} and {photo} would both be written to {path}"
                    )));
                }
            }
            Ok(paths)
        };
        let destinations = self.photos.iter().map(destination).collect::<Result<Vec<_>>>()?;
        protect_inputs(
            self.photos.iter().map(PathBuf::as_path),
            destinations.iter().flatten().map(PathBuf::as_path),
        )?;
        Ok(destinations)
    }

    /// Makes each image's result and writes it, side by side. The report lists the first output of each.
    pub fn run<T>(
        &self,
        extensions: &[&str],
        monitor: &dyn Monitor,
        make: impl Fn(&Path) -> Result<T> + Sync,
        write: impl Fn(T, &[PathBuf]) -> Result<()> + Sync,
    ) -> Result<Report> {
        let (destinations, done, total) =
            (self.destinations(extensions)?, AtomicUsize::new(0), self.photos.len());
        self.photos.par_iter().zip(&destinations).try_for_each(|(photo, outputs)| {
            let result = make(photo).map_err(|error| error.at(photo.display()))?;
            create_folder(&self.output)?;
            monitor.report(&Progress {
                stage: "predicting",
                done: done.fetch_add(1, Relaxed) + 1,
                total: Some(total),
                gap: None,
            });
            write(result, outputs)
        })?;
        let outputs: Vec<_> = destinations.iter().map(|paths| paths[0].to_string_lossy()).collect();
        let text = format!("wrote the results for {total} image(s) to {}", self.output.display());
        Ok(Report { text, json: serde_json::json!({"outputs": outputs}) })
    }
}
