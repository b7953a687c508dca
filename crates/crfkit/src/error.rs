//! One error type for everything that the library does.

/// Why a call gave no answer.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// Bad input, a numerical failure or an interruption.
    #[error(transparent)]
    Core(#[from] crfkit_core::Error),
    /// A file could not be read or written.
    #[error(transparent)]
    File(#[from] crfkit_formats::Error),
    /// A backbone could not be opened or run.
    #[error(transparent)]
    Backbone(crfkit_backbone::Error),
}

/// The result of a fallible call.
pub type Result<T, E = Error> = std::result::Result<T, E>;

impl From<crfkit_backbone::Error> for Error {
    fn from(error: crfkit_backbone::Error) -> Self {
        match error {
            crfkit_backbone::Error::Cancelled => Self::Core(crfkit_core::Error::Cancelled),
            other => Self::Backbone(other),
        }
    }
}

impl Error {
    /// Bad input, described by `message`.
    pub fn invalid(message: impl ToString) -> Self {
        Self::Core(crfkit_core::Error::Invalid(message.to_string()))
    }

    /// Whether the monitor stopped the job.
    pub fn is_cancelled(&self) -> bool {
        matches!(self, Self::Core(crfkit_core::Error::Cancelled))
    }

    /// The operating system's reason, where that is the cause.
    pub fn io_kind(&self) -> Option<std::io::ErrorKind> {
        match self {
            Self::File(error) => error.io_kind(),
            Self::Backbone(crfkit_backbone::Error::Missing { .. }) => Some(std::io::ErrorKind::NotFound),
            _ => None,
        }
    }

    /// Says where the error arose, unless it names a file already.
    pub fn at(self, place: impl std::fmt::Display) -> Self {
        match self {
            Self::Core(error) => Self::Core(error.at(place)),
            other => other,
        }
    }
}
