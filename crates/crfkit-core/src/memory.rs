//! Large arrays: allocating them, prefetching from them, and sharing them between threads.
#![allow(unsafe_code)]

use std::marker::PhantomData;
use std::ops::Range;

use crate::{Error, Result};

/// An empty vector with room for `len` items, or an error if the system has no such room.
pub fn reserve<T>(len: usize) -> Result<Vec<T>> {
    let mut items = Vec::new();
    items.try_reserve_exact(len).map_err(|_| {
        let gigabytes = len as f64 * size_of::<T>() as f64 / 1e9;
        Error::Invalid(format!("there is not enough memory for an array of {gigabytes:.1} GB"))
    })?;
    prefer_huge_pages(&mut items);
    Ok(items)
}

/// `len` copies of `value`.
pub fn filled<T: Clone>(len: usize, value: T) -> Result<Vec<T>> {
    let mut items = reserve(len)?;
    items.resize(len, value);
    Ok(items)
}

/// Asks for huge pages behind a vector that is about to be filled. Faulting in small pages can take longer
/// than the work done on them.
#[cfg_attr(not(target_os = "linux"), allow(unused_variables))]
pub(crate) fn prefer_huge_pages<T>(items: &mut Vec<T>) {
    #[cfg(target_os = "linux")]
    {
        const HUGE_PAGE: usize = 1 << 21;
        let (start, bytes) = (items.as_mut_ptr().cast::<u8>(), items.capacity() * size_of::<T>());
        let skipped = start.align_offset(HUGE_PAGE);
        let length = bytes.saturating_sub(skipped) / HUGE_PAGE * HUGE_PAGE;
        if length > 0 {
            // SAFETY: the range lies inside the vector's allocation, and this advice changes no content.
            unsafe { libc::madvise(start.add(skipped).cast(), length, libc::MADV_HUGEPAGE) };
        }
    }
}

/// A slice whose parts several threads write to.
#[derive(Clone, Copy)]
pub(crate) struct Shared<'a> {
    start: *mut f64,
    len: usize,
    borrowed: PhantomData<&'a mut [f64]>,
}

// SAFETY: the numbers are reached only through `part`, whose callers rule out races.
unsafe impl Sync for Shared<'_> {}

impl<'a> Shared<'a> {
    pub fn new(values: &'a mut [f64]) -> Self {
        Self { start: values.as_mut_ptr(), len: values.len(), borrowed: PhantomData }
    }

    /// # Safety
    /// While the result is in use, no other part that overlaps it may be, on this thread or another.
    #[inline(always)]
    pub unsafe fn part(self, range: Range<usize>) -> &'a mut [f64] {
        assert!(range.start <= range.end && range.end <= self.len);
        // SAFETY: the range is inside the borrowed slice, and the caller has it alone.
        unsafe { std::slice::from_raw_parts_mut(self.start.add(range.start), range.end - range.start) }
    }
}

/// Starts loading `items[index]` into the cache.
#[inline(always)]
#[cfg_attr(not(target_arch = "x86_64"), allow(unused_variables))]
pub(crate) fn prefetch<T>(items: &[T], index: u32) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 processor has SSE, and a prefetch cannot fault at any address.
    unsafe {
        use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        _mm_prefetch::<_MM_HINT_T0>(items.as_ptr().wrapping_add(index as usize).cast());
    }
}
