//! Why a plugin does not load.

use std::path::Path;

use kubehook_capabilities::Failure;

use crate::spec::FetchError;

/// Why a plugin does not load: the cause, and on further lines the way out.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct LoadError(pub(crate) String);

pub(super) const NOTHING_TO_REVIEW: &str = "none of its subscriptions has adds or `operations`\n\
    list the kinds to review, as in `subscriptions: [{apiVersion: v1, kind: Pod}]`";

impl LoadError {
    pub(super) fn idle_admission(settings: &Path, problem: &str) -> Self {
        Self(format!("`admission` in {} would do nothing: {problem}", settings.display()))
    }

    pub(crate) fn in_init(failure: &Failure) -> Self {
        Self(format!("its init failed: {failure}"))
    }
}

impl From<FetchError> for LoadError {
    fn from(error: FetchError) -> Self {
        Self(error.to_string())
    }
}
