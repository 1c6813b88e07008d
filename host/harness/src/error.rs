//! The error of a whole run, as opposed to the failure of one test.

/// Why tests cannot be run at all.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Error(pub(crate) String);
