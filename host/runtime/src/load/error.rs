//! Why a plugin does not load.

use kubehook_capabilities::Failure;

use crate::spec::FetchError;

/// Why a plugin does not load: the cause, and on further lines the way out.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct LoadError(pub(crate) String);

impl LoadError {
    pub(crate) fn in_init(failure: &Failure) -> Self {
        Self(format!("its init failed: {failure}"))
    }
}

impl From<FetchError> for LoadError {
    fn from(error: FetchError) -> Self {
        Self(error.to_string())
    }
}
