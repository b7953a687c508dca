//! NumPy's `.npy`.

use ndarray::ArrayView2;
use ndarray_npy::WriteNpyExt;
use ndarray_npy::npy::header::Header;

use super::element::{Packing, unsupported_type};
use super::{Kind, Numbers};
use crate::error::Fault;

pub(crate) fn decode(mut bytes: &[u8]) -> Result<Numbers, Fault> {
    let header = Header::from_reader(&mut bytes)?;
    let descriptor = header.type_descriptor.as_string();
    let descriptor = descriptor.ok_or_else(|| unsupported_type(&header.type_descriptor))?;
    let packing = Packing {
        code: descriptor.trim_start_matches(['<', '>', '|', '=']),
        big_endian: descriptor.starts_with('>'),
        column_major: header.layout.is_fortran(),
    };
    let kind = match packing.code.chars().next() {
        Some('f') => Kind::Float,
        Some('b') => Kind::Shade,
        _ => Kind::Integer,
    };
    Ok(Numbers { values: packing.unpack(bytes, &header.shape)?, kind })
}

pub(crate) fn encode(values: ArrayView2<f32>) -> Result<Vec<u8>, Fault> {
    let mut bytes = Vec::new();
    values.as_standard_layout().write_npy(&mut bytes)?;
    Ok(bytes)
}
