//! What can go wrong in opening or running a backbone.

use std::path::{Path, PathBuf};

/// Why a call gave no answer.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The model folder, or a file in it, does not exist.
    #[error(
        "{path}: not found; get the model with `hf download facebook/dinov2-small --local-dir {folder}` \
         (`pip install huggingface_hub` provides `hf`)"
    )]
    Missing {
        /// What does not exist.
        path: PathBuf,
        /// The model folder.
        folder: PathBuf,
    },
    /// A file is unreadable or damaged, or holds a model that is not supported.
    #[error("{path}: {cause}")]
    File {
        /// The file.
        path: PathBuf,
        /// What is wrong with it.
        cause: String,
    },
    /// An argument breaks a rule; the text names the value and the rule.
    #[error("{0}")]
    Invalid(String),
    /// The [`Monitor`](crfkit_core::Monitor) asked to stop.
    #[error("interrupted")]
    Cancelled,
}

/// The result of a fallible call.
pub type Result<T, E = Error> = std::result::Result<T, E>;

impl Error {
    pub(crate) fn file(path: &Path, cause: impl ToString) -> Self {
        Self::File { path: path.to_owned(), cause: cause.to_string() }
    }
}
