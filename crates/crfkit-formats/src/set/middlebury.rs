//! Middlebury 2014 stereo scenes, whose disparity becomes depth through `calib.txt`.

use std::path::{Path, PathBuf};

use ndarray::Array2;

use super::folder::{Folder, name};
use super::pairing::rivals;
use super::{DepthSet, Entry, Layout, Source};
use crate::depth::{measured_or_nan, read_values};
use crate::error::{Error, Fault, Result};
use crate::file::decode_file;
use crate::photo;

/// Opens one scene or a folder of scenes, or returns `None` if `folder` is neither.
pub(super) fn open(folder: &Folder) -> Result<Option<DepthSet>> {
    let mut entries = Vec::from_iter(scene(folder)?);
    if folder.files_with(&photo::EXTENSIONS).is_empty() {
        for path in &folder.folders {
            entries.extend(scene(&Folder::read(path)?)?);
        }
    }
    Ok((!entries.is_empty()).then(|| DepthSet::new(Layout::Middlebury, entries)))
}

/// The scene in `folder`, if it holds a disparity map or both of the other two files.
fn scene(folder: &Folder) -> Result<Option<Entry>> {
    let photos = folder.files_named(&["im0"], &photo::EXTENSIONS);
    let disparities = folder.files_named(&["disp0GT", "disp0"], &["pfm"]);
    let calibrations = folder.files_named(&["calib"], &["txt"]);
    if disparities.is_empty() && (photos.is_empty() || calibrations.is_empty()) {
        return Ok(None);
    }
    let only = |files: Vec<&Path>, wanted: &str| match files[..] {
        [file] => Ok(PathBuf::from(file)),
        [] => Err(Error::invalid(
            &folder.path,
            format!("this Middlebury scene has no {wanted}; add it or move the scene away"),
        )),
        _ => Err(rivals(&folder.path, &files)),
    };
    Ok(Some(Entry {
        name: name(&folder.path).into(),
        photo: only(photos, "im0.png")?,
        source: Source::Disparity {
            disparity: only(disparities, "disp0GT.pfm or disp0.pfm")?,
            calibration: only(calibrations, "calib.txt")?,
        },
    }))
}

/// Depth in millimetres is `baseline * f / (disparity + doffs)`.
pub(super) fn read_depth(disparity: &Path, calibration: &Path) -> Result<Array2<f32>> {
    let disparity = read_values(disparity)?;
    decode_file(calibration, |bytes| {
        let text = str::from_utf8(bytes).map_err(|_| Fault::unsuitable("save this file as UTF-8 text"))?;
        let text = &text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n");
        let required = |key: &str| {
            setting(text, key)?.ok_or_else(|| {
                Fault::unsuitable(format!("there is no line `{key}=...`; use the scene's own calib.txt"))
            })
        };
        let (focal_length, baseline, offset) = (required("cam0")?, required("baseline")?, required("doffs")?);
        if let Some(width) = setting(text, "width")?
            && width != disparity.ncols() as f64
        {
            return Err(Fault::unsuitable(format!(
                "this is for a width of {width}, but the disparity map is {} wide; \
                 use the calib.txt of the same resolution",
                disparity.ncols()
            )));
        }
        let metres = |pixels: f32| baseline / 1000.0 * focal_length / (f64::from(pixels) + offset);
        Ok(disparity.mapv_into(|pixels| measured_or_nan(metres(pixels))))
    })
}

/// The number on the line `key=number`, or the first on the line `key=[matrix]`.
fn setting(text: &str, key: &str) -> Result<Option<f64>, Fault> {
    let mut lines = text.lines().zip(1..).filter_map(|(line, number)| {
        let (name, value) = line.split_once('=')?;
        (name.trim() == key).then_some((number, value.trim()))
    });
    let Some((line, value)) = lines.next() else { return Ok(None) };
    if let Some((other, _)) = lines.find(|&(_, other)| other != value) {
        return Err(Fault::unsuitable(format!("lines {line} and {other} disagree about {key}; delete one")));
    }
    let first = value.strip_prefix('[').and_then(|matrix| matrix.split_whitespace().next()).unwrap_or(value);
    let may_be_negative = key == "doffs";
    match first.parse::<f64>() {
        Ok(number) if number.is_finite() && (number > 0.0 || may_be_negative) => Ok(Some(number)),
        _ => Err(Fault::unsuitable(format!(
            "line {line}: {key} has the value `{first}`; write a {}number such as 193.5",
            if may_be_negative { "" } else { "positive " }
        ))),
    }
}
