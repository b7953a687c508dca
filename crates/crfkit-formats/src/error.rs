//! Errors that name the file, the cause and the remedy.

use std::fmt::Display;
use std::io;
use std::path::{Path, PathBuf};

/// The result of reading or writing a file.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a file could not be read or written.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The operating system refused.
    #[error("{}: cannot {action}: {cause}", path.display())]
    Io {
        /// The file or folder.
        path: PathBuf,
        /// What was being attempted.
        action: String,
        /// The operating system's answer, which the message already includes.
        cause: io::Error,
    },
    /// The content is damaged or unsuitable.
    #[error("{}: {message}", path.display())]
    Invalid {
        /// The file or folder.
        path: PathBuf,
        /// The place, the cause and the remedy.
        message: String,
    },
}

impl Error {
    /// An error about the content of `path`.
    pub fn invalid(path: impl AsRef<Path>, message: impl Display) -> Self {
        Self::Invalid { path: path.as_ref().into(), message: message.to_string() }
    }

    /// The kind of an operating-system failure, or `None` if the content is at fault.
    pub fn io_kind(&self) -> Option<io::ErrorKind> {
        match self {
            Self::Io { cause, .. } => Some(cause.kind()),
            Self::Invalid { .. } => None,
        }
    }

    pub(crate) fn io(path: &Path, action: impl Display, cause: io::Error) -> Self {
        Self::Io { path: path.into(), action: action.to_string(), cause }
    }
}

/// A problem found by code that sees bytes and arrays, and so cannot name the file.
#[derive(Debug)]
pub(crate) enum Fault {
    /// The bytes break the format's rules. Errors of decoding libraries convert to this.
    Damaged(String),
    /// The content is well formed but of no use. The message includes the remedy.
    Unsuitable(String),
}

impl Fault {
    pub(crate) fn damaged(cause: impl Display) -> Self {
        Self::Damaged(cause.to_string())
    }

    pub(crate) fn unsuitable(message: impl Display) -> Self {
        Self::Unsuitable(message.to_string())
    }

    pub(crate) fn at(self, path: &Path) -> Error {
        match self {
            Self::Damaged(cause) => Error::invalid(
                path,
                format!(
                    "the file is damaged, cut short or not what its extension says ({}); \
                     copy or export it again",
                    cause.trim()
                ),
            ),
            Self::Unsuitable(message) => Error::invalid(path, message),
        }
    }
}

impl<E: std::error::Error> From<E> for Fault {
    fn from(error: E) -> Self {
        Self::damaged(error)
    }
}

/// Joins the first few names with commas and counts the rest.
pub(crate) fn list(names: impl IntoIterator<Item = impl Display>) -> String {
    const SHOWN: usize = 6;
    let mut names = names.into_iter();
    let shown = names.by_ref().take(SHOWN).map(|name| name.to_string()).collect::<Vec<_>>().join(", ");
    match names.count() {
        0 if shown.is_empty() => "none".into(),
        0 => shown,
        rest => format!("{shown} and {rest} more"),
    }
}
