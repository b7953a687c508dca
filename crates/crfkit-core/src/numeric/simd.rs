//! Vector instructions chosen at run time.

/// Runs `work` compiled for the widest vector instructions that this processor has.
///
/// Only code inlined into the closure benefits, so mark it, and what it calls, `#[inline(always)]`.
/// Rust never reorders or fuses floating-point operations, so the result is the same on every processor.
#[inline(always)]
pub fn vectorized<R>(work: impl FnOnce() -> R) -> R {
    pulp::Arch::new().dispatch(work)
}

/// Clamps to `±limit` in the form that compiles to one minimum and one maximum instruction.
#[inline(always)]
pub fn within<T: Copy + PartialOrd + std::ops::Neg<Output = T>>(value: T, limit: T) -> T {
    let value = if value < limit { value } else { limit };
    if value > -limit { value } else { -limit }
}
