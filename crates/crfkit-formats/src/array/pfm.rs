//! Portable float maps: `Pf`, the width, the height and a scale as text, then rows from the bottom up.
//!
//! A negative scale means little-endian. Its size is ignored, since Middlebury's is unrelated to the values.

use std::str::FromStr;

use ndarray::{ArrayView2, Axis, s};

use super::element::Packing;
use super::{Kind, Numbers, colour_image};
use crate::error::Fault;

pub(crate) fn decode(bytes: &[u8]) -> Result<Numbers, Fault> {
    let mut rest = match bytes {
        [b'P', b'f', rest @ ..] => rest,
        [b'P', b'F', ..] => return Err(colour_image()),
        _ => return Err(Fault::damaged("it does not start with Pf")),
    };
    // The data may start with bytes that look like white space, so exactly one line ending is skipped.
    let line_ending = if rest.starts_with(b"\r\n") { 2 } else { 1 };
    let width = next_number(&mut rest, "width")?;
    let height = next_number(&mut rest, "height")?;
    let scale: f64 = next_number(&mut rest, "scale")?;
    if scale == 0.0 || scale.is_nan() {
        return Err(Fault::damaged(format!("the header's scale of {scale} gives no byte order")));
    }

    let packing = Packing { code: "f4", big_endian: scale > 0.0, column_major: false };
    let mut values = packing.unpack(rest.get(line_ending..).unwrap_or_default(), &[height, width])?;
    values.invert_axis(Axis(0));
    Ok(Numbers { values, kind: Kind::Float })
}

fn next_number<T: FromStr>(bytes: &mut &[u8], name: &str) -> Result<T, Fault> {
    let start = bytes.trim_ascii_start();
    let token;
    (token, *bytes) = start.split_at(start.iter().take_while(|byte| !byte.is_ascii_whitespace()).count());
    let number = str::from_utf8(token).ok().and_then(|token| token.parse().ok());
    number.ok_or_else(|| Fault::damaged(format!("the header's {name} is not a valid number")))
}

pub(crate) fn encode(values: ArrayView2<f32>) -> Vec<u8> {
    let mut bytes = format!("Pf\n{} {}\n-1.0\n", values.ncols(), values.nrows()).into_bytes();
    bytes.extend(values.slice(s![..;-1, ..]).iter().flat_map(|value| value.to_le_bytes()));
    bytes
}
