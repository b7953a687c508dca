//! Vector instructions chosen at run time.

/// Runs `work` compiled for the widest vector instructions that this processor has.
///
/// Only code inlined into the closure benefits, so mark it, and what it calls, `#[inline(always)]`.
/// Rust never reorders or fuses floating-point operations, so the result is the same on every processor.
#[inline(always)]
pub fn vectorized<R>(work: impl FnOnce() -> R) -> R {
    pulp::Arch::new().dispatch(work)
}
