//! NYU Depth v2's labelled set: one MATLAB v7.3 file of `images` and `depths`, and `splits.mat`.

use std::fmt;
use std::path::Path;
use std::sync::Arc;

use hdf5_reader::{Dataset, Datatype, Hdf5File};

use super::{DepthSet, Entry, Layout, Pair, Source, Split};
use crate::array::{mat73, matlab, standard_layout};
use crate::depth::to_metres;
use crate::error::{Error, Fault, Result};
use crate::file::decode_file;
use crate::limits::checked_size;

const OFFICIAL_FRAMES: usize = 1449;

struct Stacks {
    images: Dataset,
    depths: Dataset,
    frames: usize,
}

/// One frame of an open file.
pub(super) struct Frame {
    stacks: Arc<Stacks>,
    index: usize,
}

impl fmt::Debug for Frame {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.debug_tuple("Frame").field(&self.index).finish()
    }
}

impl Frame {
    pub fn read(&self, scale: Option<f64>) -> Result<Pair, Fault> {
        let photo = mat73::read(&self.stacks.images, Some(self.index))?.values.mapv(|value| value as u8);
        Ok(Pair {
            photo: standard_layout(photo.into_dimensionality()?),
            depth: to_metres(mat73::read(&self.stacks.depths, Some(self.index))?, scale)?,
            features: None,
        })
    }
}

pub(super) fn open(path: &Path, split: Option<Split>) -> Result<DepthSet> {
    let stacks = Arc::new(find_stacks(&mat73::open(path)?).map_err(|fault| fault.at(path))?);
    let splits = path.with_file_name("splits.mat");
    let indices = match split {
        Some(split) if splits.exists() => decode_file(&splits, |bytes| indices(bytes, split, stacks.frames))?,
        // Taking every frame would silently score on the training images.
        Some(_) if stacks.frames == OFFICIAL_FRAMES => {
            let message = "the official split is missing; put NYU's splits.mat in the same folder";
            return Err(Error::invalid(path, message));
        }
        _ => (0..stacks.frames).collect(),
    };
    let digits = stacks.frames.to_string().len().max(4);
    let entry = |index: usize| Entry {
        name: format!("{:0digits$}", index + 1),
        photo: path.into(),
        source: Source::Frame(Frame { stacks: Arc::clone(&stacks), index }),
    };
    Ok(DepthSet::new(Layout::NyuLabeled, indices.into_iter().map(entry).collect()))
}

fn find_stacks(file: &Hdf5File) -> Result<Stacks, Fault> {
    const MAX_FRAMES: usize = 1 << 20;
    let root = file.root_group()?;
    let (_, names) = root.member_names()?;
    let stack = |name: &str| match names.iter().any(|found| found == name) {
        true => Ok(root.dataset(name)?),
        false => Err(Fault::unsuitable(format!(
            "there is no variable `{name}`; give nyu_depth_v2_labeled.mat or a data set's folder"
        ))),
    };
    let (images, depths) = (stack("images")?, stack("depths")?);
    let (image_shape, depth_shape) = (mat73::shape(&images), mat73::shape(&depths));
    let holds_bytes = matches!(images.dtype(), Datatype::FixedPoint { size: 1, signed: false, .. });
    match image_shape[..] {
        [height, width, 3, frames @ 1..=MAX_FRAMES]
            if holds_bytes && depth_shape == [height, width, frames] =>
        {
            checked_size(&[height, width, 3])?;
            Ok(Stacks { images, depths, frames })
        }
        _ => Err(Fault::unsuitable(format!(
            "`images` has shape {image_shape:?} and `depths` {depth_shape:?}; save them as uint8 \
             [height, width, 3, frames] and [height, width, frames], with up to {MAX_FRAMES} frames"
        ))),
    }
}

/// The frames that `splits.mat` lists for `split`, counted from 0.
fn indices(bytes: &[u8], split: Split, frames: usize) -> Result<Vec<usize>, Fault> {
    let name = match split {
        Split::Train => "trainNdxs",
        Split::Test => "testNdxs",
    };
    let variable = matlab::variables(bytes)?.into_iter().find(|variable| variable.name == name);
    let variable = variable.ok_or_else(|| {
        Fault::unsuitable(format!("there is no variable `{name}`; use NYU's own splits.mat"))
    })?;
    let index = |number: f32| match number.fract() == 0.0 && (1.0..=frames as f32).contains(&number) {
        true => Ok(number as usize - 1),
        false => Err(Fault::unsuitable(format!(
            "`{name}` lists frame {number}, but the frames are 1 to {frames}; use the split made for this set"
        ))),
    };
    let mut indices = (variable.read)()?.values.into_iter().map(index).collect::<Result<Vec<_>, _>>()?;
    indices.sort_unstable();
    indices.dedup();
    Ok(indices)
}
