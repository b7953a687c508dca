//! Choosing how many threads a job uses.

use rayon::ThreadPool;

use crate::{Error, Result, ensure};

const MAX_THREADS: usize = 1024;

/// A pool of `threads` threads, or of one per core. Run any job of this library inside its `install`.
pub fn thread_pool(threads: Option<usize>) -> Result<ThreadPool> {
    if let Some(threads) = threads {
        ensure!(
            (1..=MAX_THREADS).contains(&threads),
            "threads is {threads}; it must be from 1 to {MAX_THREADS}"
        );
    }
    rayon::ThreadPoolBuilder::new().num_threads(threads.unwrap_or(0)).build().map_err(Error::invalid)
}
