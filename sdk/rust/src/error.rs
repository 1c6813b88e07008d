use std::any::Any;
use std::error::Error as StdError;
use std::fmt;

use crate::Problem;
use crate::bindings::exports::kubehook::plugin::handlers::Failure;
use crate::http::HttpError;

/// What handlers return.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a call failed.
///
/// `?` takes any standard error, an [`anyhow::Error`], a `Box<dyn Error>` or a string. Along its chain of sources, the
/// outermost `Error`, [`Problem`] or [`HttpError`] decides whether it is permanent. With none, the call is retried.
/// To overrule that, write `.map_err(Error::retry)` or `.map_err(Error::permanent)`.
///
/// `?` also turns an `Error` into an [`anyhow::Error`] or a `Box<dyn Error + Send + Sync>`, where it stays permanent or
/// retried. For the other boxes, see [`from_boxed`](Self::from_boxed) and [`into_boxed`](Self::into_boxed).
///
/// ```
/// # use kubehook_sdk::prelude::*;
/// let invalid = || anyhow::Error::new(Problem::Invalid("no such field".to_owned()));
/// assert!(Error::from(invalid().context("cannot scale")).is_permanent());
/// assert!(!Error::from(invalid().context(Error::retry("the CRD may be out of date"))).is_permanent());
/// ```
#[derive(Clone, Debug)]
pub struct Error {
    message: String,
    is_permanent: bool,
}

impl Error {
    /// The host calls again after a backoff. Only this object waits. `message` may be another error.
    pub fn retry(message: impl fmt::Display) -> Self {
        Self { message: message.to_string(), is_permanent: false }
    }

    /// Calling again would not help. The host logs and counts the failure. `message` may be another error.
    pub fn permanent(message: impl fmt::Display) -> Self {
        Self { message: message.to_string(), is_permanent: true }
    }

    /// Whether the host will give up on this call.
    pub fn is_permanent(&self) -> bool {
        self.is_permanent
    }

    /// Converts a box that is `Send + Sync`, as in `.map_err(Error::from_boxed)?`.
    ///
    /// Rust's coherence rules let `?` take only one kind of box, and that is `Box<dyn Error>`.
    pub fn from_boxed(error: Box<dyn StdError + Send + Sync>) -> Self {
        Self::from_chain(&*error)
    }

    /// Converts to a `Box<dyn Error>` that stays permanent or retried, as in `.map_err(Error::into_boxed)?`.
    pub fn into_boxed(self) -> Box<dyn StdError> {
        Box::new(StandardError(self))
    }

    pub(crate) fn into_failure(self) -> Failure {
        if self.is_permanent { Failure::Permanent(self.message) } else { Failure::Retry(self.message) }
    }

    fn from_chain(outermost: &(dyn StdError + 'static)) -> Self {
        let chain = || std::iter::successors(Some(outermost), |&error| error.source());
        Self {
            message: chain().map(ToString::to_string).collect::<Vec<_>>().join(": "),
            is_permanent: chain().find_map(permanence).unwrap_or(false),
        }
    }

    fn from_anyhow(error: &anyhow::Error) -> Self {
        let mut converted = Self::from_chain(error.as_ref());
        // An `Error` that was given as context is not among the sources.
        if let Some(context) = error.downcast_ref::<Self>() {
            converted.is_permanent = context.is_permanent;
        }
        converted
    }
}

/// Whether one error of a chain is permanent, or `None` if it does not say.
fn permanence(error: &(dyn StdError + 'static)) -> Option<bool> {
    if let Some(StandardError(error)) = error.downcast_ref() {
        return Some(error.is_permanent);
    }
    if let Some(problem) = error.downcast_ref::<Problem>() {
        return Some(matches!(problem, Problem::Invalid(_)));
    }
    error.downcast_ref().map(HttpError::is_permanent)
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl<E: Into<Box<dyn StdError>> + 'static> From<E> for Error {
    fn from(error: E) -> Self {
        // Boxing an `anyhow::Error` would hide the type of the error in it.
        match (&error as &dyn Any).downcast_ref() {
            Some(error) => Self::from_anyhow(error),
            None => Self::from_chain(&*error.into()),
        }
    }
}

impl From<Error> for anyhow::Error {
    fn from(error: Error) -> Self {
        Self::new(StandardError(error))
    }
}

impl From<Error> for Box<dyn StdError + Send + Sync> {
    fn from(error: Error) -> Self {
        Box::new(StandardError(error))
    }
}

/// An [`Error`] in a chain of sources. `Error` itself cannot be a standard error, since it converts from all of them.
#[derive(Debug)]
struct StandardError(Error);

impl fmt::Display for StandardError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl StdError for StandardError {}

#[cfg(test)]
mod tests {
    use super::*;

    fn invalid() -> Problem {
        Problem::Invalid("no such field".to_owned())
    }

    #[test]
    fn an_error_that_does_not_say_is_retried_with_its_whole_chain() {
        let error = Error::from(anyhow::anyhow!("disk full").context("cannot save"));
        assert_eq!((error.to_string().as_str(), error.is_permanent()), ("cannot save: disk full", false));
        assert!(!Error::from("a string").is_permanent());
    }

    #[test]
    fn permanence_outlasts_anyhow() {
        assert!(Error::from(anyhow::Error::new(invalid())).is_permanent());
        assert!(Error::from(anyhow::Error::from(Error::permanent("never"))).is_permanent());
        assert!(Error::from(anyhow::Error::from(Error::permanent("never")).context("outer")).is_permanent());
    }

    #[test]
    fn permanence_outlasts_both_kinds_of_box() {
        assert!(Error::from(Box::<dyn StdError>::from(invalid())).is_permanent());
        assert!(Error::from(Error::permanent("never").into_boxed()).is_permanent());
        assert!(Error::from_boxed(invalid().into()).is_permanent());
        assert!(Error::from_boxed(Error::permanent("never").into()).is_permanent());
    }

    #[test]
    fn the_outermost_mark_decides() {
        let retried = || anyhow::Error::new(invalid()).context(Error::retry("again"));
        assert!(!Error::from(retried()).is_permanent());
        assert!(Error::from(retried().context(Error::permanent("never")).context("outer")).is_permanent());
    }
}
