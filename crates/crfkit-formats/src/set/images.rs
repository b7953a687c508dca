//! Two subfolders whose images are paired by name.

use std::path::{Path, PathBuf};

use super::folder::{Folder, stem};
use super::pairing::partners;
use crate::error::{Error, Result};
use crate::photo::EXTENSIONS;

/// Pairs each image in the subfolder `first` with the one of its name in a subfolder with one of the names `second`.
pub fn image_pairs(root: impl AsRef<Path>, first: &str, second: &[&str]) -> Result<Vec<[PathBuf; 2]>> {
    let (root, wanted) = (root.as_ref(), second.join("/ or "));
    let folder = Folder::read(root)?;
    let (Some(images), Some(others)) =
        (folder.subfolder(first), second.iter().find_map(|name| folder.subfolder(name)))
    else {
        return Err(Error::invalid(root, format!("it needs the folders {first}/ and {wanted}/")));
    };
    let (images, others) = (Folder::read(images)?, Folder::read(others)?);
    let others = others.files_with(&EXTENSIONS).into_iter().map(|path| (stem(path), path));
    let rule = format!("each image in {first}/ needs one of its name in {wanted}/, and the reverse");
    let pairs = partners(root, images.files_with(&EXTENSIONS), others, &rule)?;
    if pairs.is_empty() {
        return Err(Error::invalid(root, format!("there is no PNG or JPEG image in {first}/")));
    }
    Ok(pairs.into_iter().map(|(_, pair)| pair.map(PathBuf::from)).collect())
}
