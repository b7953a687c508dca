//! Packed numbers, as NumPy, MATLAB and PFM store them.

use half::f16;
use ndarray::{ArrayD, IxDyn, ShapeBuilder};

use crate::error::Fault;
use crate::limits::checked_size;

/// How the elements of an array are packed.
pub(super) struct Packing<'a> {
    /// The number type in NumPy's notation: a letter, then the size in bytes.
    pub code: &'a str,
    pub big_endian: bool,
    pub column_major: bool,
}

impl Packing<'_> {
    /// Unpacks `bytes`, which must hold exactly the elements of `shape`.
    pub fn unpack(&self, bytes: &[u8], shape: &[usize]) -> Result<ArrayD<f32>, Fault> {
        let count = checked_size(shape)?;
        let values = match self.code {
            "f2" => self.convert(bytes, count, |bytes| f16::from_le_bytes(bytes).to_f32()),
            "f4" => self.convert(bytes, count, f32::from_le_bytes),
            "f8" => self.convert(bytes, count, |bytes| f64::from_le_bytes(bytes) as f32),
            "i1" => self.convert(bytes, count, |bytes| i8::from_le_bytes(bytes).into()),
            "i2" => self.convert(bytes, count, |bytes| i16::from_le_bytes(bytes).into()),
            "i4" => self.convert(bytes, count, |bytes| i32::from_le_bytes(bytes) as f32),
            "i8" => self.convert(bytes, count, |bytes| i64::from_le_bytes(bytes) as f32),
            "u1" | "b1" => self.convert(bytes, count, |[byte]| byte.into()),
            "u2" => self.convert(bytes, count, |bytes| u16::from_le_bytes(bytes).into()),
            "u4" => self.convert(bytes, count, |bytes| u32::from_le_bytes(bytes) as f32),
            "u8" => self.convert(bytes, count, |bytes| u64::from_le_bytes(bytes) as f32),
            code => Err(unsupported_type(code)),
        }?;
        Ok(ArrayD::from_shape_vec(IxDyn(shape).set_f(self.column_major), values)?)
    }

    fn convert<const SIZE: usize>(
        &self,
        bytes: &[u8],
        count: usize,
        from_little_endian: impl Fn([u8; SIZE]) -> f32,
    ) -> Result<Vec<f32>, Fault> {
        if bytes.len() != count * SIZE {
            let (found, promised) = (bytes.len(), count * SIZE);
            return Err(Fault::damaged(format!(
                "{found} bytes of data where the header promises {promised}"
            )));
        }
        let convert = |mut element: [u8; SIZE]| {
            if self.big_endian {
                element.reverse();
            }
            from_little_endian(element)
        };
        Ok(bytes.as_chunks().0.iter().copied().map(convert).collect())
    }
}

pub(super) fn unsupported_type(name: impl std::fmt::Display) -> Fault {
    Fault::unsuitable(format!("the element type {name} is not supported; save the array as 32-bit floats"))
}
