//! The numeric variables of a Level 5 MAT-file, which MATLAB writes with `-v6` and `-v7`.
//!
//! After the header comes one tagged element per variable, either a matrix or a zlib stream holding one. A
//! matrix is itself a run of elements: flags, dimensions, name and column-major values.

use flate2::read::ZlibDecoder;

use super::element::Packing;
use super::matlab::Variable;
use super::{Kind, Numbers};
use crate::error::Fault;
use crate::limits::{MAX_BYTES, inflate};

const MATRIX: u32 = 14;
const COMPRESSED: u32 = 15;
const COMPLEX_FLAG: u32 = 0x800;
const LOGICAL_FLAG: u32 = 0x200;

pub(super) fn variables(body: &[u8], big_endian: bool) -> Result<Vec<Variable>, Fault> {
    let mut elements = Elements { bytes: body, big_endian };
    let mut variables = Vec::new();
    let mut budget = MAX_BYTES;
    while !elements.bytes.is_empty() {
        let inflated;
        let (mut data_type, mut data) = elements.next()?;
        if data_type == COMPRESSED {
            inflated = inflate(ZlibDecoder::new(data), budget)?;
            budget -= inflated.len() as u64;
            (data_type, data) = Elements { bytes: &inflated, big_endian }.next()?;
        }
        if data_type != MATRIX {
            return Err(Fault::damaged(format!("an element of type {data_type} where a variable should be")));
        }
        variables.extend(numeric_variable(Elements { bytes: data, big_endian })?);
    }
    Ok(variables)
}

fn numeric_variable(mut matrix: Elements) -> Result<Option<Variable>, Fault> {
    let flags = matrix.nested()?.word()?;
    // The class, not the stored type: MATLAB packs whole-numbered doubles as small integers.
    let kind = match flags & 0xff {
        _ if flags & (COMPLEX_FLAG | LOGICAL_FLAG) != 0 => return Ok(None),
        6 | 7 => Kind::Float,
        8..=15 => Kind::Integer,
        _ => return Ok(None),
    };
    let mut dimensions = matrix.nested()?;
    let mut shape = Vec::new();
    while !dimensions.bytes.is_empty() {
        shape.push(dimensions.word()? as usize);
    }
    let name = String::from_utf8_lossy(matrix.next()?.1).into_owned();
    // MATLAB keeps the state of objects and function handles in a nameless array of bytes.
    if name.is_empty() {
        return Ok(None);
    }
    let (data_type, data) = matrix.next()?;
    let code = match data_type {
        1 => "i1",
        2 => "u1",
        3 => "i2",
        4 => "u2",
        5 => "i4",
        6 => "u4",
        7 => "f4",
        9 => "f8",
        12 => "i8",
        13 => "u8",
        _ => return Err(Fault::damaged(format!("the variable {name} has values of type {data_type}"))),
    };
    let packing = Packing { code, big_endian: matrix.big_endian, column_major: true };
    let data = data.to_vec();
    Ok(Some(Variable {
        name,
        shape: shape.clone(),
        read: Box::new(move || Ok(Numbers { values: packing.unpack(&data, &shape)?, kind })),
    }))
}

/// A cursor over tagged elements.
struct Elements<'a> {
    bytes: &'a [u8],
    big_endian: bool,
}

impl<'a> Elements<'a> {
    /// The next element's type and data.
    fn next(&mut self) -> Result<(u32, &'a [u8]), Fault> {
        let tag = self.word()?;
        // Up to four bytes of data may share eight bytes with their tag, whose upper half is then the length.
        let (data_type, length, alignment) = match tag >> 16 {
            0 => (tag, self.word()? as usize, if tag == COMPRESSED { 1 } else { 8 }),
            length => (tag & 0xffff, length as usize, 4),
        };
        let data = self.take(length)?;
        self.bytes = self.bytes.get(length.next_multiple_of(alignment) - length..).unwrap_or_default();
        Ok((data_type, data))
    }

    /// A cursor over the next element's data.
    fn nested(&mut self) -> Result<Self, Fault> {
        Ok(Self { bytes: self.next()?.1, big_endian: self.big_endian })
    }

    fn word(&mut self) -> Result<u32, Fault> {
        let word = self.take(4)?.try_into()?;
        Ok(if self.big_endian { u32::from_be_bytes(word) } else { u32::from_le_bytes(word) })
    }

    fn take(&mut self, length: usize) -> Result<&'a [u8], Fault> {
        self.bytes.split_off(..length).ok_or_else(|| Fault::damaged("it ends inside a variable"))
    }
}
