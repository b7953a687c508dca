//! NumPy's `.npz`: a zip archive of `.npy` files.

use std::io::{Cursor, Write};

use ndarray::ArrayView2;
use zip::write::SimpleFileOptions;
use zip::{ZipArchive, ZipWriter};

use super::{Numbers, npy};
use crate::error::{Fault, list};
use crate::limits::{MAX_BYTES, inflate};

const DEPTH: &str = "depth.npy";

/// The only array, or the one called `depth`.
pub(crate) fn decode(bytes: &[u8]) -> Result<Numbers, Fault> {
    let mut archive = ZipArchive::new(Cursor::new(bytes))?;
    let Some(index) = archive.index_for_name(DEPTH).or((archive.len() == 1).then_some(0)) else {
        let names = archive.file_names().collect::<Result<Vec<_>, _>>()?;
        return Err(Fault::unsuitable(format!(
            "cannot tell which array to read (found: {}); save it alone or call it `depth`",
            list(names.iter().map(|name| name.trim_end_matches(".npy")))
        )));
    };
    npy::decode(&inflate(archive.by_index(index)?, MAX_BYTES)?)
}

pub(crate) fn encode(values: ArrayView2<f32>) -> Result<Vec<u8>, Fault> {
    let mut archive = ZipWriter::new(Cursor::new(Vec::new()));
    archive.start_file(DEPTH, SimpleFileOptions::DEFAULT)?;
    archive.write_all(&npy::encode(values)?)?;
    Ok(archive.finish()?.into_inner())
}
