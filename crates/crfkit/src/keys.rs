//! Names of attributes as 64-bit keys. The keys are saved in models, so these functions never change.
//!
//! Among a hundred million attributes, two share a key with a chance of 1 in 4000.

/// The key of a text.
#[inline]
pub(crate) fn key(text: &str) -> u64 {
    twox_hash::XxHash3_64::oneshot(text.as_bytes())
}

/// The key of one thing followed by another.
#[inline(always)]
pub(crate) fn join(first: u64, second: u64) -> u64 {
    (first.rotate_left(29) ^ second).wrapping_mul(0x9e37_79b9_7f4a_7c15)
}
