//! The visible contents of a folder.

use std::borrow::Cow;
use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use crate::error::{Error, Result};
use crate::features;
use crate::file::{self, extension};

/// A folder's files and subfolders, sorted, without hidden ones and without extra features.
pub(super) struct Folder {
    pub path: PathBuf,
    pub files: Vec<PathBuf>,
    pub folders: Vec<PathBuf>,
}

impl Folder {
    pub fn read(path: &Path) -> Result<Self> {
        let mut paths = fs::read_dir(path)
            .and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>())
            .map_err(|cause| Error::io(path, "read the folder", cause))?;
        paths.retain(|path| !name(path).starts_with('.') && !name(path).ends_with(features::SUFFIX));
        paths.sort();
        let (folders, files) = paths.into_iter().partition(|path| path.is_dir());
        Ok(Self { path: path.into(), files, folders })
    }

    pub fn subfolder(&self, wanted: &str) -> Option<&Path> {
        self.folders.iter().map(PathBuf::as_path).find(|path| name(path).eq_ignore_ascii_case(wanted))
    }

    pub fn files_with(&self, extensions: &[&str]) -> Vec<&Path> {
        self.files.iter().map(PathBuf::as_path).filter(|path| has_extension(path, extensions)).collect()
    }

    pub fn files_named(&self, stems: &[&str], extensions: &[&str]) -> Vec<&Path> {
        self.files_with(extensions).into_iter().filter(|path| stems.contains(&&*stem(path))).collect()
    }
}

pub(super) fn has_extension(path: &Path, extensions: &[&str]) -> bool {
    extensions.contains(&extension(path).as_str())
}

pub(super) fn name(path: &Path) -> Cow<'_, str> {
    path.file_name().unwrap_or_default().to_string_lossy()
}

pub(super) fn stem(path: &Path) -> String {
    file::stem(path).to_string_lossy().into_owned()
}

/// `path` if it ends in a name, or else the real path, which gives `.` and `..` a name and a parent.
pub(super) fn with_name(path: &Path) -> Result<PathBuf> {
    match path.file_name() {
        Some(_) => Ok(path.into()),
        None => fs::canonicalize(path).map_err(|cause| Error::io(path, "read the folder", cause)),
    }
}
