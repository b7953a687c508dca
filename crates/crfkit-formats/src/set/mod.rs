//! Data sets of photos with measured depth.

mod folder;
pub(crate) mod images;
mod layout;
mod middlebury;
mod nyu;
mod pairing;
mod tum;

use std::path::{Path, PathBuf};

use ndarray::{Array2, Array3};

pub use layout::Layout;

use crate::depth::read_depth;
use crate::error::{Error, Result};
use crate::features::{features_path, read_features};
use crate::file::extension;
use crate::photo::{Orientation, read_photo};

/// How far the aspect ratios of a photo and its depth map may differ, as a factor.
const ASPECT_TOLERANCE: f64 = 1.02;

/// One half of a data set's official split.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Split {
    /// The images to learn from.
    Train,
    /// The images to score on.
    Test,
}

/// How to read the pairs of a [`DepthSet`].
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct ReadOptions {
    /// Counts per metre, for depth stored as integers.
    pub scale: Option<f64>,
    /// What to do with the EXIF orientation of photos. Depth maps and features are never turned.
    pub orientation: Orientation,
    /// Whether PFM files store their top row first, as some editors write them against the format.
    pub pfm_top_down: bool,
}

impl ReadOptions {
    /// A map that was read from `path`, the right way up.
    pub fn upright(&self, path: &Path, map: Array2<f32>) -> Array2<f32> {
        if self.pfm_top_down && extension(path) == "pfm" {
            map.slice(ndarray::s![..;-1, ..]).as_standard_layout().into_owned()
        } else {
            map
        }
    }
}

/// A photo and what is known about it. The arrays cover the same view but may differ in resolution.
#[derive(Clone, Debug)]
pub struct Pair {
    /// `(height, width, 3)` RGB.
    pub photo: Array3<u8>,
    /// Metres, with holes as NaN.
    pub depth: Array2<f32>,
    /// The extra features at [`features_path`], if that file exists.
    pub features: Option<Array3<f32>>,
}

/// Photos paired with depth maps, sorted by name and read one pair at a time. Never empty.
#[derive(Debug)]
pub struct DepthSet {
    layout: Layout,
    entries: Vec<Entry>,
    skipped: usize,
}

#[derive(Debug)]
struct Entry {
    name: String,
    photo: PathBuf,
    source: Source,
}

/// Where an entry's depth comes from.
#[derive(Debug)]
enum Source {
    File(PathBuf),
    Disparity { disparity: PathBuf, calibration: PathBuf },
    Frame(nyu::Frame),
}

impl DepthSet {
    /// Finds the pairs in a folder of any [`Layout`], or in NYU's labelled `.mat` file. Decodes none of them.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        Self::open_part(path.as_ref(), None)
    }

    /// Like [`open`](Self::open), but keeps one half of the official split where `root` holds both: in the
    /// folder above Make3D's own folders, and in NYU's `.mat` file with `splits.mat` beside it.
    pub fn open_split(root: impl AsRef<Path>, split: Split) -> Result<Self> {
        Self::open_part(root.as_ref(), Some(split))
    }

    fn open_part(path: &Path, split: Option<Split>) -> Result<Self> {
        match (path.is_file(), extension(path).as_str()) {
            (true, "mat") => nyu::open(path, split),
            (true, _) => Err(Error::invalid(path, "this is a single file; give the data set's folder")),
            (false, _) => layout::open(path, split),
        }
    }

    fn new(layout: Layout, mut entries: Vec<Entry>) -> Self {
        entries.sort_by(|a, b| a.name.cmp(&b.name));
        Self { layout, entries, skipped: 0 }
    }

    /// The number of pairs.
    pub fn len(&self) -> usize {
        self.entries.len()
    }

    /// Always false, since opening a folder without pairs fails.
    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    /// How the files are arranged.
    pub fn layout(&self) -> Layout {
        self.layout
    }

    /// How many photos of a TUM sequence were left out for want of a depth map. Zero for other layouts.
    pub fn skipped(&self) -> usize {
        self.skipped
    }

    /// The unique name of a pair: the photo's stem, Middlebury's scene, or NYU's frame number from `0001`.
    ///
    /// # Panics
    /// If `index` is not below [`len`](Self::len).
    pub fn name(&self, index: usize) -> &str {
        &self.entries[index].name
    }

    /// The file that holds the photo of a pair. For NYU's `.mat` file it is that file.
    ///
    /// # Panics
    /// If `index` is not below [`len`](Self::len).
    pub fn photo_path(&self, index: usize) -> &Path {
        &self.entries[index].photo
    }

    /// Reads a pair and checks that its arrays cover the same view.
    ///
    /// # Panics
    /// If `index` is not below [`len`](Self::len).
    pub fn read(&self, index: usize, options: &ReadOptions) -> Result<Pair> {
        let Entry { photo: photo_path, source, .. } = &self.entries[index];
        let (depth_path, depth) = match source {
            Source::File(path) => (path, read_depth(path, options.scale)?),
            Source::Disparity { disparity, calibration } => {
                (disparity, middlebury::read_depth(disparity, calibration)?)
            }
            Source::Frame(frame) => return frame.read(options.scale).map_err(|fault| fault.at(photo_path)),
        };
        let photo = read_photo(photo_path, options.orientation)?;
        let check_view = |path: &Path, size| check_view(path, size, photo_path, &photo, options.orientation);
        // Make3D's laser grid covers the photo with cells that are far from square.
        if !layout::is_make3d_grid(depth_path) {
            check_view(depth_path, depth.dim())?;
        }

        let features_path = features_path(photo_path);
        let features = features_path.exists().then(|| read_features(&features_path)).transpose()?;
        if let Some((height, width, _)) = features.as_ref().map(|features| features.dim())
            && (height, width) != depth.dim()
        {
            check_view(&features_path, (height, width))?;
        }
        Ok(Pair { photo, depth: options.upright(depth_path, depth), features })
    }
}

/// Whether two `(height, width)` shapes can cover the same view: their aspect ratios agree within 2%.
pub fn same_view(first: (usize, usize), second: (usize, usize)) -> bool {
    let ratio = first.0 as f64 * second.1 as f64 / (first.1 as f64 * second.0 as f64);
    // A nearly square map is within the tolerance even when it is transposed.
    let exactly_transposed = first != second && first == (second.1, second.0);
    ratio.ln().abs() <= ASPECT_TOLERANCE.ln() && !exactly_transposed
}

/// Checks that the map in `path` has the aspect ratio of its photo.
fn check_view(
    path: &Path,
    (height, width): (usize, usize),
    photo_path: &Path,
    photo: &Array3<u8>,
    orientation: Orientation,
) -> Result<()> {
    let (photo_height, photo_width, _) = photo.dim();
    if same_view((height, width), (photo_height, photo_width)) {
        return Ok(());
    }
    let remedy = match (same_view((width, height), (photo_height, photo_width)), orientation) {
        (false, _) => "the aspect ratios differ, so crop them to the same view",
        (true, Orientation::Exif) => {
            "one is on its side: if the photo's EXIF orientation turned it, pass --ignore-exif, \
             or else rotate one of them"
        }
        (true, Orientation::Stored) => {
            "one is on its side: if the photo has an EXIF orientation, leave out --ignore-exif, \
             or else rotate one of them"
        }
    };
    Err(Error::invalid(
        path,
        format!(
            "this is {width} wide and {height} high, but the photo {} is {photo_width} wide and \
             {photo_height} high; {remedy}",
            photo_path.display()
        ),
    ))
}
