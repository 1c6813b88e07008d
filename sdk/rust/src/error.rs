use std::fmt;

use crate::bindings::exports::kubehook::plugin::handlers::Failure;

/// What handlers return.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a call failed. `?` turns any other error into a [`retry`](Self::retry).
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

impl<E: std::error::Error> From<E> for Error {
    fn from(error: E) -> Self {
        let causes = std::iter::successors(error.source(), |cause| cause.source());
        Self::retry(causes.fold(error.to_string(), |message, cause| format!("{message}: {cause}")))
    }
}
