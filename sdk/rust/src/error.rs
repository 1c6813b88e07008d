use std::fmt;

use crate::Problem;
use crate::bindings::exports::kubehook::plugin::handlers::Failure;
use crate::http::HttpError;

/// What handlers return.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a call failed.
///
/// `?` turns any other error into a [`retry`](Self::retry), except a [`Problem`] or an [`HttpError`] that would
/// only happen again.
///
/// ```
/// # use kubehook_sdk::prelude::*;
/// assert!(Error::from(Problem::Invalid("no such field".to_owned())).is_permanent());
/// assert!(!Error::from(Problem::Conflict("it has changed".to_owned())).is_permanent());
/// ```
#[derive(Clone, Debug)]
pub struct Error {
    message: String,
    is_permanent: bool,
}

impl Error {
    /// The host calls again after a backoff. Only this object waits.
    pub fn retry(message: impl fmt::Display) -> Self {
        Self { message: message.to_string(), is_permanent: false }
    }

    /// Calling again would not help. The host logs and counts the failure.
    pub fn permanent(message: impl fmt::Display) -> Self {
        Self { message: message.to_string(), is_permanent: true }
    }

    /// Whether the host will give up on this call.
    pub fn is_permanent(&self) -> bool {
        self.is_permanent
    }

    pub(crate) fn into_failure(self) -> Failure {
        if self.is_permanent { Failure::Permanent(self.message) } else { Failure::Retry(self.message) }
    }

    /// JSON that does not fit a type. serde quotes the value, which may be a secret, so that is cut out.
    pub(crate) fn unfit(what: impl fmt::Display, error: &serde_json::Error) -> Self {
        let message = error.to_string();
        let message = match message.rsplit_once(", expected ") {
            Some((found, expected)) if !found.starts_with("unknown field") => {
                format!("{}, expected {expected}", found.split(['"', '`']).next().unwrap_or_default().trim_end())
            }
            _ => message,
        };
        Self::permanent(format!("{what}: {message}"))
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl<E: std::error::Error + 'static> From<E> for Error {
    fn from(error: E) -> Self {
        let chain = || std::iter::successors(Some(&error as &dyn std::error::Error), |error| error.source());
        let is_permanent = chain().any(|error| {
            matches!(error.downcast_ref(), Some(Problem::Invalid(_)))
                || error.downcast_ref().is_some_and(HttpError::is_permanent)
        });
        Self { message: chain().map(ToString::to_string).collect::<Vec<_>>().join(": "), is_permanent }
    }
}
