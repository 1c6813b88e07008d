//! This crate's errors.

use std::io;
use std::path::{Path, PathBuf};
use std::process::ExitStatus;

/// The result of this crate's functions.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a project was not made or built.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The folder, or something in it, is not as a project needs it.
    #[error("{0}")]
    Project(String),
    /// A file cannot be read or written.
    #[error("{}: {}", .0.display(), .1)]
    File(PathBuf, io::Error),
    /// A program is not installed. The last field says how to get it.
    #[error("`{0}` cannot be run: {1}\n{2}")]
    Missing(String, io::Error, &'static str),
    /// A program failed, and has printed the reason itself.
    #[error("`{0}` failed ({1})")]
    Failed(String, ExitStatus),
    /// The compiler's output cannot be made into a plugin.
    #[error("the compiled code cannot be made into a plugin: {0}")]
    InvalidComponent(String),
}

impl Error {
    pub(crate) fn at(path: &Path) -> impl FnOnce(io::Error) -> Self {
        |error| Self::File(path.to_owned(), error)
    }

    /// Whether the fault is likely in the plugin's own code, and not in the set-up.
    pub fn is_in_code(&self) -> bool {
        matches!(self, Self::Failed(..) | Self::InvalidComponent(_))
    }
}
