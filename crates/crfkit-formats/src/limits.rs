//! Size limits, which keep a damaged header from exhausting memory.

use std::io::Read;

use crate::error::Fault;

/// The most pixels in a photo or depth map, and the most values in any other array.
pub const MAX_PIXELS: usize = 1 << 28;

/// The most bytes of one file that are held in memory, after decompression.
pub const MAX_BYTES: u64 = 1 << 32;

/// The number of elements of `shape`, if it is between 1 and [`MAX_PIXELS`].
pub(crate) fn checked_size(shape: &[usize]) -> Result<usize, Fault> {
    match shape.iter().fold(1_usize, |size, &length| size.saturating_mul(length)) {
        0 => Err(Fault::unsuitable(format!("the shape {shape:?} is empty; at least one pixel is needed"))),
        size @ ..=MAX_PIXELS => Ok(size),
        _ => Err(Fault::unsuitable(format!(
            "the shape {shape:?} is over the limit of {MAX_PIXELS} values; use a lower resolution"
        ))),
    }
}

/// Reads a stream to its end, or returns `None` once it proves longer than `limit`.
pub(crate) fn read_at_most(stream: impl Read, limit: u64) -> std::io::Result<Option<Vec<u8>>> {
    let mut bytes = Vec::new();
    let length = stream.take(limit + 1).read_to_end(&mut bytes)?;
    Ok((length as u64 <= limit).then_some(bytes))
}

/// Reads a decompressor to its end, which also verifies its checksum.
pub(crate) fn inflate(stream: impl Read, limit: u64) -> Result<Vec<u8>, Fault> {
    read_at_most(stream, limit)?.ok_or_else(too_many_bytes)
}

pub(crate) fn too_many_bytes() -> Fault {
    Fault::unsuitable(format!("the content is over the limit of {} GiB; split the file", MAX_BYTES >> 30))
}
