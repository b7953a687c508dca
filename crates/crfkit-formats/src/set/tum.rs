//! TUM RGB-D sequences, whose two cameras fire at different times and drop frames independently.

use std::path::Path;

use super::folder::stem;
use super::pairing::by_name;
use super::{DepthSet, Entry, Layout, Source};
use crate::error::{Error, Result};

const MAX_GAP_MICROSECONDS: i64 = 20_000;

/// Pairs frames one to one, closest in time first, or returns `None` unless all names are timestamps.
pub(super) fn open(root: &Path, photos: &[&Path], depths: &[&Path]) -> Result<Option<DepthSet>> {
    let (Some(photo_frames), Some(depth_frames)) = (frames(photos), frames(depths)) else { return Ok(None) };
    for files in [photos, depths] {
        by_name(root, files.iter().map(|&path| (stem(path), path)))?;
    }

    let mut candidates = Vec::new();
    for (photo, &(time, _)) in photo_frames.iter().enumerate() {
        let first = depth_frames.partition_point(|&(other, _)| time - other > MAX_GAP_MICROSECONDS);
        let end = depth_frames.partition_point(|&(other, _)| other - time <= MAX_GAP_MICROSECONDS);
        candidates.extend((first..end).map(|depth| (time.abs_diff(depth_frames[depth].0), photo, depth)));
    }
    candidates.sort_unstable();

    let mut photo_is_free = vec![true; photos.len()];
    let mut depth_is_free = vec![true; depths.len()];
    let mut entries = Vec::new();
    for (_, photo, depth) in candidates {
        if photo_is_free[photo] && depth_is_free[depth] {
            (photo_is_free[photo], depth_is_free[depth]) = (false, false);
            let (photo, depth) = (photo_frames[photo].1, depth_frames[depth].1);
            entries.push(Entry {
                name: stem(photo),
                photo: photo.into(),
                source: Source::File(depth.into()),
            });
        }
    }
    if entries.is_empty() {
        let message = "no photo in rgb/ was taken within 20 ms of a depth map in depth/; \
                       use both folders of one sequence";
        return Err(Error::invalid(root, message));
    }
    Ok(Some(DepthSet { skipped: photos.len() - entries.len(), ..DepthSet::new(Layout::Tum, entries) }))
}

/// The files in order of time, in microseconds, if there are any and all are named like `1305031102.175304`.
fn frames<'a>(files: &[&'a Path]) -> Option<Vec<(i64, &'a Path)>> {
    let time = |path: &Path| {
        let stem = stem(path);
        let seconds: f64 = stem.parse().ok()?;
        (stem.contains('.') && seconds >= 0.0).then_some((seconds * 1e6).round() as i64)
    };
    let mut frames: Vec<_> = files.iter().map(|&path| Some((time(path)?, path))).collect::<Option<_>>()?;
    frames.sort_unstable();
    (!frames.is_empty()).then_some(frames)
}
