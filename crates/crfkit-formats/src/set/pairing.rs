//! Matching photos with their partners by name.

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
    let rule = "every photo needs a depth map and every depth map a photo";
    let entry = |(name, [photo, depth]): (String, [&Path; 2])| Entry {
        source: Source::File(depth.into()),
        photo: photo.into(),
        name,
    };
    Ok(partners(root, photos, depths, rule)?.into_iter().map(entry).collect())
}

/// Each name with its photo and that photo's partner. `rule` is told if a file is left over.
pub(super) fn partners<'a>(
    root: &Path,
    photos: Vec<&'a Path>,
    others: impl IntoIterator<Item = (String, &'a Path)>,
    rule: &str,
) -> Result<Vec<(String, [&'a Path; 2])>> {
    let photos = by_name(root, photos.into_iter().map(|path| (stem(path), path)))?;
    let others = by_name(root, others)?;
    let unpaired: Vec<&Path> = (photos.iter().chain(&others))
        .filter(|(name, _)| !(photos.contains_key(*name) && others.contains_key(*name)))
        .map(|(_, &path)| path)
        .collect();
    if !unpaired.is_empty() {
        let message = format!(
            "no partner was found for {}; {rule}, so add what is missing or move these away",
            list_within(root, &unpaired)
        );
        return Err(Error::invalid(root, message));
    }
    Ok(photos
        .into_iter()
        .zip(others.into_values())
        .map(|((name, photo), other)| (name, [photo, other]))
        .collect())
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
