//! Loops that use the current rayon pool on large inputs and stay on the calling thread on small ones.
//! The blocks are fixed, so no result depends on the number of threads.

use std::ops::Range;

use rayon::prelude::*;

/// Work on at most this many items never leaves the calling thread.
pub const BLOCK: usize = 1 << 14;

/// `[item(0), item(1), ...]`.
pub(crate) fn collect<T: Send>(len: usize, item: impl Fn(usize) -> T + Sync + Send) -> Vec<T> {
    let mut items = Vec::with_capacity(len);
    crate::memory::prefer_huge_pages(&mut items);
    if len <= 2 * BLOCK || rayon::current_num_threads() == 1 {
        items.extend((0..len).map(item));
    } else {
        (0..len).into_par_iter().with_min_len(BLOCK).map(item).collect_into_vec(&mut items);
    }
    items
}

/// The results of `work` on consecutive blocks of `0..len`, in order.
pub(crate) fn blocks<T: Send>(len: usize, work: impl Fn(Range<usize>) -> T + Sync + Send) -> Vec<T> {
    if len <= BLOCK {
        return vec![work(0..len)];
    }
    (0..len.div_ceil(BLOCK)).into_par_iter().map(|i| work(i * BLOCK..len.min((i + 1) * BLOCK))).collect()
}

/// The sum of `work` over consecutive blocks of `0..len`.
pub fn sum(len: usize, work: impl Fn(Range<usize>) -> f64 + Sync + Send) -> f64 {
    blocks(len, work).into_iter().fold(0.0, |total, part| total + part)
}

/// Calls `work` on consecutive parts of `items`, of `size` items each, with the index at which each starts.
pub fn fill<T: Send>(items: &mut [T], size: usize, work: impl Fn(usize, &mut [T]) + Sync + Send) {
    if items.len() <= size {
        return work(0, items);
    }
    items.par_chunks_mut(size).enumerate().for_each(|(index, part)| work(index * size, part));
}

/// Like [`crate::memory::filled`], but several threads fault the pages of a long array in.
pub(crate) fn copies<T: Clone + Send>(len: usize, value: T) -> crate::Result<Vec<T>> {
    let least = (1 << 21) / size_of::<T>();
    let mut items = crate::memory::reserve(len)?;
    if len <= least {
        items.resize(len, value);
    } else {
        items.par_extend(rayon::iter::repeat_n(value, len).with_min_len(least));
    }
    Ok(items)
}
