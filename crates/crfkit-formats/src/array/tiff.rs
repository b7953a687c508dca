//! Single-channel TIFF. Only the first page is read.

use std::io::Cursor;

use ndarray::ArrayView2;
use tiff::decoder::{Decoder, DecodingResult, Limits};
use tiff::encoder::{Compression, DeflateLevel, TiffEncoder, colortype::Gray32Float};
use tiff::{ColorType, TiffError};

use super::element::{Packing, unsupported_type};
use super::{Kind, Numbers, colour_image};
use crate::error::Fault;
use crate::limits::checked_size;

pub(crate) fn decode(bytes: &[u8]) -> Result<Numbers, Fault> {
    let mut decoder = Decoder::new(Cursor::new(bytes)).map_err(explain)?;
    let (width, height) = decoder.dimensions()?;
    let shape = [height as usize, width as usize];
    let pixels = checked_size(&shape)?;
    match decoder.colortype().map_err(explain)? {
        ColorType::Gray(8 | 16 | 32 | 64) => {}
        ColorType::Gray(bits) => return Err(unsupported_type(format!("of {bits} bits"))),
        _ => return Err(colour_image()),
    }

    let mut limits = Limits::default();
    limits.decoding_buffer_size = limits.decoding_buffer_size.max(pixels * size_of::<f64>());
    limits.intermediate_buffer_size = limits.intermediate_buffer_size.max(bytes.len());
    let mut samples = decoder.with_limits(limits).read_image().map_err(explain)?;
    let (code, kind) = match samples {
        DecodingResult::F16(_) => ("f2", Kind::Float),
        DecodingResult::F32(_) => ("f4", Kind::Float),
        DecodingResult::F64(_) => ("f8", Kind::Float),
        DecodingResult::I8(_) => ("i1", Kind::Shade),
        DecodingResult::I16(_) => ("i2", Kind::Integer),
        DecodingResult::I32(_) => ("i4", Kind::Integer),
        DecodingResult::I64(_) => ("i8", Kind::Integer),
        DecodingResult::U8(_) => ("u1", Kind::Shade),
        DecodingResult::U16(_) => ("u2", Kind::Integer),
        DecodingResult::U32(_) => ("u4", Kind::Integer),
        DecodingResult::U64(_) => ("u8", Kind::Integer),
    };
    let packing = Packing { code, big_endian: cfg!(target_endian = "big"), column_major: false };
    Ok(Numbers { values: packing.unpack(samples.as_buffer(0).as_bytes(), &shape)?, kind })
}

fn explain(error: TiffError) -> Fault {
    match error {
        TiffError::UnsupportedError(feature) => Fault::unsuitable(format!(
            "this kind of TIFF is not supported ({feature}); save one channel, with LZW or no compression"
        )),
        error => error.into(),
    }
}

pub(crate) fn encode(values: ArrayView2<f32>) -> Result<Vec<u8>, Fault> {
    let (width, height) = (values.ncols() as u32, values.nrows() as u32);
    let samples: Vec<f32> = values.iter().copied().collect();
    let mut bytes = Cursor::new(Vec::new());
    // The encoder always writes a predictor tag, which libtiff warns about in an uncompressed file.
    TiffEncoder::new(&mut bytes)?
        .with_compression(Compression::Deflate(DeflateLevel::Fast))
        .write_image::<Gray32Float>(width, height, &samples)?;
    Ok(bytes.into_inner())
}
