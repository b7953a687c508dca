//! Recognising how a folder's files are arranged.

use std::collections::BTreeSet;
use std::fmt;
use std::path::Path;

use super::folder::{Folder, has_extension, name, stem, with_name};
use super::pairing::pair_by_name;
use super::{DepthSet, Split, middlebury, nyu, tum};
use crate::error::{Error, Result, list};
use crate::{depth, photo};

const MAKE3D_GRID_PREFIX: &str = "depth_sph_corr-";

/// The photo folder and the depth folder of each half of Make3D.
const MAKE3D_FOLDERS: [(Split, &str, &str); 2] =
    [(Split::Train, "Train400Img", "Train400Depth"), (Split::Test, "Test134", "Gridlaserdata")];

/// How the files of a data set are arranged. `Display` gives a short name for reports.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Layout {
    /// `NAME.jpg` or `NAME.png` beside a depth map of the same stem.
    SameName,
    /// `NAME.jpg` or `NAME.png` beside `NAME_depth.*`.
    DepthSuffix,
    /// `rgb_N.*` beside `sync_depth_N.*`.
    NyuRaw,
    /// NYU's `nyu_depth_v2_labeled.mat`.
    NyuLabeled,
    /// `rgb/NAME.*` with `depth/NAME.*`.
    Folders,
    /// KITTI's depth selection: `image/` with `groundtruth_depth/`.
    KittiSelection,
    /// A TUM sequence: `rgb/` and `depth/`, named by timestamps.
    Tum,
    /// Middlebury 2014 scenes: `im0.png`, `disp0GT.pfm` or `disp0.pfm`, and `calib.txt`.
    Middlebury,
    /// `img-NAME.jpg` with `depth_sph_corr-NAME.mat`.
    Make3d,
}

impl fmt::Display for Layout {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.pad(match self {
            Self::SameName => "same-name",
            Self::DepthSuffix => "depth-suffix",
            Self::NyuRaw => "nyu-raw",
            Self::NyuLabeled => "nyu-labeled",
            Self::Folders => "folders",
            Self::KittiSelection => "kitti-selection",
            Self::Tum => "tum",
            Self::Middlebury => "middlebury",
            Self::Make3d => "make3d",
        })
    }
}

pub(super) fn open(path: &Path, split: Option<Split>) -> Result<DepthSet> {
    let folder = Folder::read(&with_name(path)?)?;
    if let Some(file) = folder.files_named(&["nyu_depth_v2_labeled"], &["mat"]).first() {
        return nyu::open(file, split);
    }
    if let Some(set) = open_make3d(&folder, split)? {
        return Ok(set);
    }
    if let (Some(photos), Some(depths)) = (folder.subfolder("rgb"), folder.subfolder("depth")) {
        return open_two_folders(path, photos, depths, Layout::Folders);
    }
    if let (Some(photos), Some(depths)) = (folder.subfolder("image"), folder.subfolder("groundtruth_depth")) {
        return open_two_folders(path, photos, depths, Layout::KittiSelection);
    }
    if let Some(set) = middlebury::open(&folder)? {
        return Ok(set);
    }
    open_one_folder(&folder)
}

/// Opens one of Make3D's photo folders, or the folder above them.
fn open_make3d(folder: &Folder, split: Option<Split>) -> Result<Option<DepthSet>> {
    let open = |photos: &Path, depths: &str| {
        open_two_folders(photos, photos, &photos.with_file_name(depths), Layout::Make3d).map(Some)
    };
    let holds_grids = folder.files.iter().any(|path| is_make3d_grid(path));
    if let Some((.., depths)) = MAKE3D_FOLDERS.iter().find(|(_, photos, _)| name(&folder.path) == *photos)
        && !holds_grids
    {
        return open(&folder.path, depths);
    }

    let present: Vec<_> =
        MAKE3D_FOLDERS.iter().filter(|(_, photos, _)| folder.subfolder(photos).is_some()).collect();
    let (_, photos, depths) = match (&present[..], split) {
        ([], _) => return Ok(None),
        ([only], None) => only,
        (_, None) => {
            let message = "this holds both halves of Make3D; give its Train400Img or its Test134 folder";
            return Err(Error::invalid(&folder.path, message));
        }
        (_, Some(split)) => present.iter().find(|(half, ..)| *half == split).ok_or_else(|| {
            let message = "this holds only the other half of Make3D; training needs Train400Img and \
                           testing needs Test134, or else give the photo folder itself";
            Error::invalid(&folder.path, message)
        })?,
    };
    open(&folder.path.join(photos), depths)
}

fn open_two_folders(root: &Path, photos: &Path, depths: &Path, layout: Layout) -> Result<DepthSet> {
    let (photos, depths) = (Folder::read(photos)?, Folder::read(depths)?);
    let (photos, depths) = (photos.files_with(&photo::EXTENSIONS), depths.files_with(&depth::EXTENSIONS));
    if layout == Layout::Folders
        && let Some(set) = tum::open(root, &photos, &depths)?
    {
        return Ok(set);
    }
    let partner = |path: &Path| match layout {
        Layout::KittiSelection => stem(path).replacen("groundtruth_depth", "image", 1),
        Layout::Make3d => named_partner(path).1,
        _ => stem(path),
    };
    let entries = pair_by_name(root, photos, depths.into_iter().map(|path| (partner(path), path)))?;
    if entries.is_empty() {
        return Err(Error::invalid(root, "its photo and depth folders are empty; copy the files into them"));
    }
    Ok(DepthSet::new(layout, entries))
}

fn open_one_folder(folder: &Folder) -> Result<DepthSet> {
    let mut photos = folder.files_with(&["jpg", "jpeg"]);
    let jpeg_stems: BTreeSet<String> = photos.iter().map(|path| stem(path)).collect();
    let mut depths = Vec::new();
    let mut first_layout = None;
    for path in folder.files_with(&depth::EXTENSIONS) {
        let beside_jpeg = jpeg_stems.contains(&stem(path));
        let (layout, partner) =
            if beside_jpeg { (Layout::SameName, stem(path)) } else { named_partner(path) };
        // A PNG is a photo unless its name or a JPEG beside it makes it a depth map.
        if layout == Layout::SameName && !beside_jpeg && has_extension(path, &["png"]) {
            photos.push(path);
        } else {
            first_layout.get_or_insert(layout);
            depths.push((partner, path));
        }
    }

    let entries = pair_by_name(&folder.path, photos, depths)?;
    let Some(layout) = first_layout else {
        let subfolders = match &folder.folders[..] {
            [] => String::new(),
            folders => format!(", perhaps one of {}", list(folders.iter().map(|path| path.display()))),
        };
        let message = format!(
            "there are no photos with depth maps here; give a folder that holds NAME.jpg with NAME.png, \
             or rgb/ with depth/{subfolders}"
        );
        return Err(Error::invalid(&folder.path, message));
    };
    Ok(DepthSet::new(layout, entries))
}

/// The naming convention that a depth map follows, and the stem of the photo that it implies.
fn named_partner(depth: &Path) -> (Layout, String) {
    let stem = stem(depth);
    if let Some(name) = stem.strip_prefix(MAKE3D_GRID_PREFIX) {
        (Layout::Make3d, format!("img-{name}"))
    } else if let Some(number) = stem.strip_prefix("sync_depth_") {
        (Layout::NyuRaw, format!("rgb_{number}"))
    } else if let Some(name) = stem.strip_suffix("_depth") {
        (Layout::DepthSuffix, name.into())
    } else {
        (Layout::SameName, stem)
    }
}

pub(super) fn is_make3d_grid(path: &Path) -> bool {
    name(path).starts_with(MAKE3D_GRID_PREFIX)
}
