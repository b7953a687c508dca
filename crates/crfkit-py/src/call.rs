//! Running library calls from Python: without the lock, on threads of their own, and open to Ctrl-C.

use std::sync::mpsc::{RecvTimeoutError, channel};
use std::time::Duration;

use crfkit::{Error, Monitor};
use crfkit_cli::ProgressBar;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

/// A failure of the operating system becomes the matching `OSError`, and any other a `ValueError`.
pub fn raise(error: impl Into<Error>) -> PyErr {
    let error = error.into();
    match error.io_kind() {
        Some(kind) => std::io::Error::new(kind, error.to_string()).into(),
        None => PyValueError::new_err(error.to_string()),
    }
}

pub fn parse<T: serde::de::DeserializeOwned>(json: &str) -> PyResult<T> {
    // Going through a value keeps line and column numbers, which mean nothing to the caller, out of the message.
    let parsed = serde_json::from_str(json).and_then(serde_json::from_value);
    parsed.map_err(|error| PyValueError::new_err(format!("bad setting: {error}")))
}

/// Runs `job` on a new pool while this thread watches for signals. No threads outlive the call for long, and
/// none are shared, so a process may fork between calls.
pub fn run<T: Send>(
    py: Python<'_>,
    threads: Option<usize>,
    verbose: bool,
    job: impl FnOnce(&dyn Monitor) -> crfkit::Result<T> + Send,
) -> PyResult<T> {
    py.detach(|| {
        let (pool, bar) = (crfkit::thread_pool(threads).map_err(raise)?, &ProgressBar::new(verbose));
        let (sender, receiver) = channel();
        let outcome = pool.in_place_scope(|scope| {
            scope.spawn(move |_| _ = sender.send(job(bar)));
            loop {
                match receiver.recv_timeout(Duration::from_millis(50)) {
                    Ok(result) => return result.map_err(raise),
                    // The job panicked, and the scope passes that on.
                    Err(RecvTimeoutError::Disconnected) => {
                        return Err(PyValueError::new_err("the job failed"));
                    }
                    Err(RecvTimeoutError::Timeout) => {
                        Python::attach(|py| py.check_signals()).inspect_err(|_| _ = bar.cancel())?;
                    }
                }
            }
        });
        bar.finish();
        outcome
    })
}
