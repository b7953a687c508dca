//! Whole files in and out: extensions, gzip and atomic replacement.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use flate2::Compression;
use flate2::read::MultiGzDecoder;
use flate2::write::GzEncoder;
use tempfile::NamedTempFile;

use crate::error::{Error, Fault, Result};
use crate::limits::{MAX_BYTES, inflate, read_at_most, too_many_bytes};

/// Reads a whole file, decompressing it if its name ends in `.gz`, up to [`MAX_BYTES`].
pub fn read_file(path: impl AsRef<Path>) -> Result<Vec<u8>> {
    let path = path.as_ref();
    let bytes = File::open(path)
        .and_then(|file| read_at_most(file, MAX_BYTES))
        .map_err(|cause| Error::io(path, "read the file", cause))?
        .ok_or_else(|| too_many_bytes().at(path))?;
    if is_gzip(path) {
        return inflate(MultiGzDecoder::new(bytes.as_slice()), MAX_BYTES).map_err(|fault| fault.at(path));
    }
    Ok(bytes)
}

/// Replaces a file atomically, compressing `bytes` if its name ends in `.gz`. The folder must exist.
pub fn write_file(path: impl AsRef<Path>, bytes: &[u8]) -> Result<()> {
    let path = path.as_ref();
    let (mut temporary, target) = temporary_for(path)?;
    let write = || {
        if is_gzip(path) {
            let mut encoder = GzEncoder::new(temporary.as_file_mut(), Compression::default());
            encoder.write_all(bytes)?;
            encoder.finish()?;
        } else {
            temporary.as_file_mut().write_all(bytes)?;
        }
        temporary.as_file().sync_all()?;
        temporary.persist(target)?;
        Ok(())
    };
    write().map_err(|cause| Error::io(path, "write the file", cause))
}

/// Checks that [`write_file`] could create `path`, so that a long job can fail early. Changes nothing.
pub fn check_writable(path: impl AsRef<Path>) -> Result<()> {
    temporary_for(path.as_ref()).map(drop)
}

/// A new temporary file, and the path beside it that it must be renamed to in order to become `path`.
fn temporary_for(path: &Path) -> Result<(NamedTempFile, PathBuf)> {
    // A rename would replace a link or a device itself, so links are followed and devices refused.
    let target = fs::canonicalize(path).unwrap_or_else(|_| path.into());
    if target.is_dir() || path.to_string_lossy().ends_with(std::path::is_separator) {
        let cause = io::Error::new(io::ErrorKind::IsADirectory, "it names a folder; add a file name");
        return Err(Error::io(path, "write the file", cause));
    }
    if target.file_name().is_none() || (target.exists() && !target.is_file()) {
        return Err(Error::invalid(path, "the output must be an ordinary file; choose another name"));
    }
    let folder = target.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
    // Unlike the library's own way of opening the file, `create_new` leaves the permissions to the umask.
    let temporary = tempfile::Builder::new()
        .make_in(folder, |name| File::create_new(name))
        .map_err(|cause| Error::io(path, format!("write in the folder {}", folder.display()), cause))?;
    Ok((temporary, target))
}

/// Reads a file and decodes its bytes, naming the file in any error.
pub(crate) fn decode_file<T>(path: &Path, decode: impl FnOnce(&[u8]) -> Result<T, Fault>) -> Result<T> {
    let bytes = read_file(path)?;
    if bytes.is_empty() {
        return Err(Fault::damaged("it is empty").at(path));
    }
    decode(&bytes).map_err(|fault| fault.at(path))
}

/// Writes what `encode` produces, naming the file in any error.
pub(crate) fn encode_file(path: &Path, encode: impl FnOnce() -> Result<Vec<u8>, Fault>) -> Result<()> {
    write_file(path, &encode().map_err(|fault| fault.at(path))?)
}

pub(crate) fn is_gzip(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("gz"))
}

fn name_without_gzip(path: &Path) -> &Path {
    Path::new(if is_gzip(path) { path.file_stem() } else { path.file_name() }.unwrap_or_default())
}

/// The extension before any `.gz`, in lower case.
pub(crate) fn extension(path: &Path) -> String {
    name_without_gzip(path).extension().unwrap_or_default().to_string_lossy().to_lowercase()
}

/// The file's name without its extension and any further `.gz`.
pub fn stem(path: &Path) -> &OsStr {
    name_without_gzip(path).file_stem().unwrap_or_default()
}
