//! Photos as JPEG and PNG.

use std::io::Cursor;
use std::path::Path;

use image::codecs::jpeg::JpegEncoder;
use image::codecs::png::PngEncoder;
use image::metadata::Orientation as Transform;
use image::{DynamicImage, ImageFormat, RgbImage};
use ndarray::{Array3, ArrayView3};
use zune_jpeg::JpegDecoder;
use zune_jpeg::zune_core::colorspace::ColorSpace;
use zune_jpeg::zune_core::options::DecoderOptions;

use crate::array::png;
use crate::error::{Fault, Result};
use crate::file::{decode_file, encode_file, extension};
use crate::limits::checked_size;

pub(crate) const EXTENSIONS: [&str; 3] = ["jpg", "jpeg", "png"];

const JPEG_QUALITY: u8 = 95;

/// What to do with a photo's EXIF orientation tag.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Orientation {
    /// Turn the photo as the tag says, as a picture viewer does.
    #[default]
    Exif,
    /// Keep the pixels as they are stored.
    Stored,
}

/// Reads a JPEG or PNG, whatever its extension, as `(height, width, 3)` RGB.
///
/// Grey, palette and 16-bit images are converted, and alpha is dropped. A truncated file is an error.
pub fn read_photo(path: impl AsRef<Path>, orientation: Orientation) -> Result<Array3<u8>> {
    decode_file(path.as_ref(), |bytes| {
        let (mut image, exif) = match image::guess_format(bytes) {
            Ok(ImageFormat::Jpeg) => decode_jpeg(bytes)?,
            Ok(ImageFormat::Png) => png::decode_image(bytes)?,
            _ => return Err(Fault::unsuitable("this is not a JPEG or PNG photo; convert it to one")),
        };
        if orientation == Orientation::Exif
            && let Some(transform) = exif.as_deref().and_then(Transform::from_exif_chunk)
        {
            image.apply_orientation(transform);
        }
        let shape = (image.height() as usize, image.width() as usize, 3);
        Ok(Array3::from_shape_vec(shape, image.into_rgb8().into_raw())?)
    })
}

/// The image and its EXIF block. `image` wraps the same decoder, but lets it fill missing rows with grey.
fn decode_jpeg(bytes: &[u8]) -> Result<(DynamicImage, Option<Vec<u8>>), Fault> {
    let options = DecoderOptions::default()
        .set_max_width(usize::MAX)
        .set_max_height(usize::MAX)
        .jpeg_set_out_colorspace(ColorSpace::RGB);
    // Cameras leave harmless padding between headers, so only the pixel data is read strictly.
    let mut decoder = JpegDecoder::new_with_options(Cursor::new(bytes), options.set_strict_mode(false));
    decoder.decode_headers()?;
    decoder.set_options(options.set_strict_mode(true));

    let (width, height) = decoder.dimensions().unwrap_or_default();
    checked_size(&[height, width])?;
    let image = RgbImage::from_raw(width as u32, height as u32, decoder.decode()?)
        .ok_or_else(|| Fault::damaged("the pixels do not fill the image"))?;
    Ok((image.into(), decoder.exif().cloned()))
}

/// Writes `(height, width, 3)` RGB as PNG or JPEG, by extension.
pub fn write_photo(path: impl AsRef<Path>, photo: ArrayView3<u8>) -> Result<()> {
    let path = path.as_ref();
    encode_file(path, || encode(photo, &extension(path)))
}

/// Encodes `(height, width, 3)` RGB as PNG.
///
/// # Panics
/// If `photo` does not have three channels and from 1 to [`MAX_PIXELS`](crate::MAX_PIXELS) pixels.
pub fn encode_png(photo: ArrayView3<u8>) -> Vec<u8> {
    encode(photo, "png").expect("PNG holds any RGB image")
}

fn encode(photo: ArrayView3<u8>, extension: &str) -> Result<Vec<u8>, Fault> {
    let (height, width, channels) = photo.dim();
    checked_size(&[height, width])?;
    let image = RgbImage::from_raw(width as u32, height as u32, photo.iter().copied().collect())
        .filter(|_| channels == 3)
        .ok_or_else(|| {
            Fault::unsuitable(format!(
                "the photo has shape {:?}; it must be [height, width, 3]",
                photo.shape()
            ))
        })?;
    let mut bytes = Vec::new();
    match extension {
        "png" => image.write_with_encoder(PngEncoder::new(&mut bytes)),
        "jpg" | "jpeg" => image.write_with_encoder(JpegEncoder::new_with_quality(&mut bytes, JPEG_QUALITY)),
        _ => {
            return Err(Fault::unsuitable("a photo cannot be written with this extension; use .png or .jpg"));
        }
    }
    .map_err(Fault::unsuitable)?;
    Ok(bytes)
}
