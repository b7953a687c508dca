//! OpenEXR. Only the first part is read.

use std::io::Cursor;

use exr::prelude::{
    AnyChannel, AnyChannels, Encoding, FlatSamples, Image, MetaData, ReadChannels, ReadLayers, WritableImage,
};
use ndarray::ArrayView2;

use super::{Kind, Numbers, colour_image};
use crate::error::{Fault, list};
use crate::limits::checked_size;

pub(crate) fn decode(bytes: &[u8]) -> Result<Numbers, Fault> {
    for header in MetaData::read_from_buffered(bytes, false)?.headers {
        checked_size(&[header.layer_size.height(), header.layer_size.width(), header.channels.list.len()])?;
    }
    let reader = exr::prelude::read().no_deep_data().largest_resolution_level().all_channels();
    let image = reader.first_valid_layer().all_attributes().pedantic().from_buffered(Cursor::new(bytes))?;
    let layer = image.layer_data;

    let samples = depth_channel(&layer.channel_data.list)?;
    let kind = if matches!(samples, FlatSamples::U32(_)) { Kind::Integer } else { Kind::Float };
    Numbers::from_rows(layer.size.height(), layer.size.width(), samples.values_as_f32().collect(), kind)
}

/// The only channel, or else `Z`, `Y` or `R`. Renderers put a layer's name in front, as in `View.Depth.Z`.
fn depth_channel(channels: &[AnyChannel<FlatSamples>]) -> Result<&FlatSamples, Fault> {
    let named = |name: &str| {
        let mut found =
            channels.iter().filter(|channel| channel.name.to_string().rsplit('.').next() == Some(name));
        found.next().filter(|_| found.next().is_none()).map(|channel| &channel.sample_data)
    };
    if let [only] = channels {
        return Ok(&only.sample_data);
    }
    if let Some(samples) = named("Z").or_else(|| named("Y")) {
        return Ok(samples);
    }
    let Some(red) = named("R") else {
        return Err(Fault::unsuitable(format!(
            "cannot tell which channel to read (found: {}); save it alone or call it Z",
            list(channels.iter().map(|channel| &channel.name))
        )));
    };
    // Depth saved as RGB is either repeated in green or leaves green empty.
    let is_colour = named("G").is_some_and(|green| {
        let mut pixels = red.values_as_f32().zip(green.values_as_f32());
        pixels.any(|(red, green)| green != 0.0 && green.to_bits() != red.to_bits())
    });
    if is_colour { Err(colour_image()) } else { Ok(red) }
}

pub(crate) fn encode(values: ArrayView2<f32>) -> Result<Vec<u8>, Fault> {
    // Y is the name that OpenEXR gives to the channel of a grey image.
    let channel = AnyChannel::new("Y", FlatSamples::F32(values.iter().copied().collect()));
    let channels = AnyChannels::sort(vec![channel].into());
    let image =
        Image::from_encoded_channels((values.ncols(), values.nrows()), Encoding::SMALL_LOSSLESS, channels);
    let mut bytes = Cursor::new(Vec::new());
    image.write().to_buffered(&mut bytes)?;
    Ok(bytes.into_inner())
}
