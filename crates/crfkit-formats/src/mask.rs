//! Masks and grey images as PNG: one byte for each pixel.

use std::io::Cursor;
use std::path::Path;

use image::GrayImage;
use image::codecs::png::PngEncoder;
use ndarray::{Array2, ArrayView2};

use crate::error::{Fault, Result};
use crate::file::{decode_file, encode_file, extension};
use crate::limits::checked_size;

/// Reads the numbers of a mask: its grey values, or the indices of its palette. Colours must be greys.
pub fn read_mask(path: impl AsRef<Path>) -> Result<Array2<u8>> {
    decode_file(path.as_ref(), |bytes| {
        let mut reader = png::Decoder::new(Cursor::new(bytes)).read_info()?;
        let (height, width) = (reader.info().height as usize, reader.info().width as usize);
        checked_size(&[height, width])?;
        let mut buffer = vec![0; reader.output_buffer_size().unwrap_or(0)];
        let frame = reader.next_frame(&mut buffer)?;
        let (bits, samples) = (frame.bit_depth as usize, frame.color_type.samples());
        let sample = |row: &[u8], index: usize| match bits {
            16 if row[2 * index] == 0 || row[2 * index..][..2] == [255; 2] => Some(row[2 * index + 1]),
            16 => None,
            _ => Some(row[index * bits / 8] >> (8 - bits - index * bits % 8) & (255 >> (8 - bits))),
        };
        let mut mask = Array2::zeros((height, width));
        for ((y, x), value) in mask.indexed_iter_mut() {
            let channel = |channel: usize| sample(&buffer[y * frame.line_size..], x * samples + channel);
            let grey =
                channel(0).filter(|_| samples < 3 || channel(0) == channel(1) && channel(1) == channel(2));
            *value = grey.ok_or_else(|| {
                Fault::unsuitable(format!(
                    "the pixel at row {y}, column {x} is a colour or is above 255; save a mask as grey or with a palette"
                ))
            })?;
        }
        Ok(mask)
    })
}

/// Writes a grey PNG.
pub fn write_mask(path: impl AsRef<Path>, mask: ArrayView2<u8>) -> Result<()> {
    encode_file(path.as_ref(), || {
        if extension(path.as_ref()) != "png" {
            return Err(Fault::unsuitable("a mask cannot be written with this extension; use .png"));
        }
        checked_size(mask.shape())?;
        let pixel = |x: u32, y: u32| [mask[[y as usize, x as usize]]].into();
        let mut bytes = Vec::new();
        GrayImage::from_fn(mask.ncols() as u32, mask.nrows() as u32, pixel)
            .write_with_encoder(PngEncoder::new(&mut bytes))?;
        Ok(bytes)
    })
}
