//! Matching photos with depth maps by name.

use std::collections::BTreeMap;
use std::path::Path;

use super::folder::stem;
use super::{Entry, Source};
use crate::error::{Error, Result, list};

/// Pairs every file, or fails. Each depth map comes with the stem of the photo that it belongs to.
pub(super) fn pair_by_name<'a>(
    root: &Path,
    photos: Vec<&'a Path>,
    depths: impl IntoIterator<Item = (String, &'a Path)>,
) -> Result<Vec<Entry>> {
    let photos = by_name(root, photos.into_iter().map(|path| (stem(path), path)))?;
    let depths = by_name(root, depths)?;
    let unpaired: Vec<&Path> = (photos.iter().chain(&depths))
        .filter(|(name, _)| !(photos.contains_key(*name) && depths.contains_key(*name)))
        .map(|(_, &path)| path)
        .collect();
    if !unpaired.is_empty() {
        let message = format!(
            "no partner was found for {}; every photo needs a depth map and every depth map a photo, \
             so add what is missing or move these away",
            list_within(root, &unpaired)
        );
        return Err(Error::invalid(root, message));
    }
    let entry = |(name, photo): (String, &Path)| Entry {
        source: Source::File(depths[&name].into()),
        photo: photo.into(),
        name,
    };
    Ok(photos.into_iter().map(entry).collect())
}

/// Indexes files by name, refusing two with the same name.
pub(super) fn by_name<'a>(
    root: &Path,
    files: impl IntoIterator<Item = (String, &'a Path)>,
) -> Result<BTreeMap<String, &'a Path>> {
    let mut index = BTreeMap::new();
    for (name, path) in files {
        if let Some(rival) = index.insert(name, path) {
            return Err(rivals(root, &[rival, path]));
        }
    }
    Ok(index)
}

pub(super) fn rivals(root: &Path, files: &[&Path]) -> Error {
    let files = list_within(root, files);
    Error::invalid(root, format!("these files compete for the same partner: {files}; keep only one of them"))
}

fn list_within(root: &Path, files: &[&Path]) -> String {
    list(files.iter().map(|path| path.strip_prefix(root).unwrap_or(path).display()))
}
