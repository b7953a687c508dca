//! The errors of the mathematics: bad input and interruption.

/// Why a call gave no answer.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// An argument or setting breaks a rule; the text names the value, the rule and the remedy.
    #[error("{0}")]
    Invalid(String),
    /// A solver broke down numerically.
    #[error("{0}")]
    Numerical(String),
    /// The [`Monitor`](crate::Monitor) asked to stop before there was anything to return.
    #[error("interrupted")]
    Cancelled,
}

/// The result of a fallible call.
pub type Result<T, E = Error> = std::result::Result<T, E>;

impl Error {
    /// Says where the error arose, as in `example 3: ...`.
    pub fn at(self, place: impl std::fmt::Display) -> Self {
        match self {
            Self::Invalid(cause) => Self::Invalid(format!("{place}: {cause}")),
            Self::Numerical(cause) => Self::Numerical(format!("{place}: {cause}")),
            Self::Cancelled => Self::Cancelled,
        }
    }
}

/// Returns [`Error::Invalid`] with a formatted message unless the condition holds.
#[macro_export]
macro_rules! ensure {
    ($condition:expr, $($message:tt)+) => {
        let holds: bool = $condition;
        if !holds {
            return Err($crate::Error::Invalid(format!($($message)+)).into());
        }
    };
}
