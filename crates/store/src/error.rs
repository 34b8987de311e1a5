use std::fmt::Display;
use std::io;

use attestory_tree::Invalid;

/// The result of anything in this crate that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What went wrong.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the messages say it")]
pub enum Error {
    #[error("{path}: {source}")]
    Io { path: String, source: io::Error },
    /// The write took effect, and may not survive a power cut.
    #[error("{path} was written, but could not be synced to disk: {source}")]
    Unsynced { path: String, source: io::Error },
    /// Something stored is missing, or is not what it should be.
    #[error("{what} {problem}")]
    Damaged { what: String, problem: String },
    #[error("{path} has format {found}, and this version reads formats up to {}", crate::FORMAT)]
    NewerFormat { path: String, found: u64 },
    /// Another writer got in first, in a way that needs this write to start again.
    #[error("{0} was changed by another writer meanwhile")]
    Changed(String),
    #[error("{0} is too large to store")]
    TooLarge(String),
    #[error("{path} needs {needed} more bytes, and its disk has {free} free")]
    NoRoom { path: String, needed: u64, free: u64 },
    #[error("the work was cancelled")]
    Cancelled,
    /// A job on another thread panicked, with this message.
    #[error("a job failed unexpectedly: {0}")]
    Panicked(String),
}

impl Error {
    /// Wraps an I/O error with the path that it is about.
    pub fn io(path: impl Display) -> impl FnOnce(io::Error) -> Self {
        move |source| Self::Io { path: path.to_string(), source }
    }

    /// Names something that is damaged, and ends the sentence with `problem`.
    pub fn damaged(what: impl Display, problem: impl Display) -> Self {
        Self::Damaged { what: what.to_string(), problem: problem.to_string() }
    }
}

impl From<Invalid> for Error {
    fn from(invalid: Invalid) -> Self {
        Self::damaged(format_args!("tree node {}", invalid.node), invalid.problem)
    }
}
