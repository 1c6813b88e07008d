use std::fmt;

use crate::bindings::kubehook::plugin::types;

/// Why the host or the cluster did not do what was asked. Each case holds a message for a person.
///
/// With `?`, [`Invalid`](Self::Invalid) fails the call permanently, and the others have it retried.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Problem {
    /// There is no such object or kind, or the object has another UID.
    NotFound(String),
    /// The object exists already, or has changed, or another manager has set the field.
    Conflict(String),
    /// The plugin's grants, RBAC, a quota or an admission policy refused it. Any of those can change.
    Forbidden(String),
    /// The request is wrong as it stands.
    Invalid(String),
    /// The plugin's writes keep triggering it, so the host holds this one back.
    Throttled(String),
    /// There was no answer, or a cache has not synced. A write may still have been made.
    Unavailable(String),
}

impl From<types::Problem> for Problem {
    fn from(types::Problem { reason, message }: types::Problem) -> Self {
        match reason.as_str() {
            "not-found" => Self::NotFound(message),
            "conflict" => Self::Conflict(message),
            "forbidden" => Self::Forbidden(message),
            "invalid" => Self::Invalid(message),
            "throttled" => Self::Throttled(message),
            _ => Self::Unavailable(message),
        }
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NotFound(message)
            | Self::Conflict(message)
            | Self::Forbidden(message)
            | Self::Invalid(message)
            | Self::Throttled(message)
            | Self::Unavailable(message) => f.write_str(message),
        }
    }
}

impl std::error::Error for Problem {}
