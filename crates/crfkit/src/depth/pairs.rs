//! Sources of photos with true depth.

use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use crfkit_formats::{DepthSet, Layout, Pair, ReadOptions, Split, same_view};
use rayon::prelude::*;

use super::Preset;
use crate::features::resample::check_photo;
use crate::{Monitor, Progress, Result, ensure};

/// The depth scale of files that count millimetres.
pub const MILLIMETRES: f64 = 1000.0;

/// The rows and columns of Make3D's depth maps, whose cells are far from square.
pub(super) const MAKE3D_GRID: [usize; 2] = [55, 305];

/// Pairs that can be read one at a time, from any thread.
pub trait Pairs: Sync {
    /// How many there are.
    fn count(&self) -> usize;
    /// What to call a pair in a message.
    fn name(&self, index: usize) -> String;
    /// One pair.
    fn read(&self, index: usize) -> Result<Pair>;
}

impl Pairs for Vec<Pair> {
    fn count(&self) -> usize {
        self.len()
    }

    fn name(&self, index: usize) -> String {
        format!("pair {index}")
    }

    fn read(&self, index: usize) -> Result<Pair> {
        let pair = &self[index];
        check_photo(pair.photo.view())?;
        let (photo, depth) = ((pair.photo.dim().0, pair.photo.dim().1), pair.depth.dim());
        ensure!(
            same_view(photo, depth) || depth == MAKE3D_GRID.into(),
            "the photo has shape {photo:?} and the depth map {depth:?}; they need the same view and orientation"
        );
        Ok(pair.clone())
    }
}

/// Pairs on disk, in any layout that [`DepthSet`] knows.
#[derive(Debug)]
pub struct Files {
    /// The files.
    pub set: DepthSet,
    /// How to read them.
    pub options: ReadOptions,
}

impl Files {
    /// Finds the pairs in a folder. `split` matters only where it holds both halves of an official split.
    ///
    /// Without a scale in `options`, the preset's applies. Failing that, integer files are millimetres in the
    /// layouts `same-name` and `nyu-raw`, and an error in the others, where other scales are common.
    pub fn open(path: impl AsRef<Path>, split: Split, preset: Preset, options: ReadOptions) -> Result<Self> {
        let set = DepthSet::open_split(path, split)?;
        let usual = matches!(set.layout(), Layout::SameName | Layout::NyuRaw).then_some(MILLIMETRES);
        Ok(Self {
            options: ReadOptions { scale: options.scale.or(preset.depth_scale()).or(usual), ..options },
            set,
        })
    }
}

impl Pairs for Files {
    fn count(&self) -> usize {
        self.set.len()
    }

    fn name(&self, index: usize) -> String {
        self.set.photo_path(index).display().to_string()
    }

    fn read(&self, index: usize) -> Result<Pair> {
        Ok(self.set.read(index, &self.options)?)
    }
}

/// Some of the pairs of another source.
pub(super) struct Subset<'a> {
    pub all: &'a dyn Pairs,
    pub indices: Vec<usize>,
}

impl<'a> Subset<'a> {
    /// At most `count` pairs, evenly spaced.
    pub fn spread(all: &'a dyn Pairs, count: usize) -> Self {
        let count = count.min(all.count());
        Self { all, indices: (0..count).map(|index| index * all.count() / count).collect() }
    }
}

impl Pairs for Subset<'_> {
    fn count(&self) -> usize {
        self.indices.len()
    }

    fn name(&self, index: usize) -> String {
        self.all.name(self.indices[index])
    }

    fn read(&self, index: usize) -> Result<Pair> {
        self.all.read(self.indices[index])
    }
}

/// The result of `work` on each pair, on threads, with progress. An error names its pair.
pub(super) fn map_pairs<T: Send>(
    pairs: &dyn Pairs,
    stage: &'static str,
    monitor: &dyn Monitor,
    work: impl Fn(Pair) -> Result<T> + Sync,
) -> Result<Vec<T>> {
    let done = AtomicUsize::new(0);
    let one = |index: usize| {
        monitor.check()?;
        let result = pairs.read(index).and_then(&work).map_err(|error| error.at(pairs.name(index)))?;
        monitor.report(&Progress {
            stage,
            done: done.fetch_add(1, Relaxed) + 1,
            total: Some(pairs.count()),
            gap: None,
        });
        Ok(result)
    };
    // A thread that waits inside one pair's work may start another; long runs keep few pairs in memory at once.
    let run = pairs.count().div_ceil(8 * rayon::current_num_threads()).max(1);
    (0..pairs.count()).into_par_iter().with_min_len(run).map(one).collect()
}
