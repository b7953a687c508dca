//! PNG.

use std::io::Cursor;

use image::codecs::png::{PngDecoder, PngEncoder};
use image::{DynamicImage, ImageBuffer, ImageDecoder, Limits, Luma};
use ndarray::ArrayView2;

use super::{Kind, Numbers, colour_image};
use crate::error::Fault;
use crate::limits::checked_size;

/// An image of any colour type, and its EXIF block.
pub(crate) fn decode_image(bytes: &[u8]) -> Result<(DynamicImage, Option<Vec<u8>>), Fault> {
    // These limits bound the metadata and the row buffers, not the image.
    let mut decoder = PngDecoder::with_limits(Cursor::new(bytes), Limits::default())?;
    let (width, height) = decoder.dimensions();
    checked_size(&[height as usize, width as usize])?;
    let exif = decoder.exif_metadata()?;
    Ok((DynamicImage::from_decoder(decoder)?, exif))
}

pub(crate) fn decode(bytes: &[u8]) -> Result<Numbers, Fault> {
    let (image, _) = decode_image(bytes)?;
    let (values, kind) = match &image {
        DynamicImage::ImageLuma8(grey) => (grey.iter().map(|&value| value.into()).collect(), Kind::Shade),
        DynamicImage::ImageLuma16(grey) => (grey.iter().map(|&value| value.into()).collect(), Kind::Integer),
        _ => return Err(colour_image()),
    };
    Numbers::from_rows(image.height() as usize, image.width() as usize, values, kind)
}

pub(crate) fn encode(counts: ArrayView2<u16>) -> Result<Vec<u8>, Fault> {
    let image = ImageBuffer::from_fn(counts.ncols() as u32, counts.nrows() as u32, |column, row| {
        Luma([counts[[row as usize, column as usize]]])
    });
    let mut bytes = Vec::new();
    image.write_with_encoder(PngEncoder::new(&mut bytes))?;
    Ok(bytes)
}
