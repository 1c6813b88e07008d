use std::fmt;

/// Why a request failed. It names a URL's origin alone, since the path or query may be a secret.
///
/// With `?` it fails the call permanently if it [`is_permanent`](Self::is_permanent), and otherwise has it retried.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[expect(missing_docs, reason = "the fields are those of the message")]
pub enum HttpError {
    /// The URL, the method, a header or the body cannot be sent.
    Invalid(String),
    /// The origin is not in `allow.http`, or the call is one that may not send.
    Denied { origin: String },
    /// No answer came in time. The request may still have arrived.
    Timeout { origin: String },
    /// The connection could not be made, or broke.
    Transport { origin: String, cause: String },
    /// [`RetryAfter`](super::RetryAfter) did not send it, since the receiver has asked for a pause.
    Paused { origin: String },
    /// The answer was not 2xx.
    Status { origin: String, status: u16 },
}

impl HttpError {
    /// Whether sending the same again would not help. It might after a timeout, a broken connection, 408, 429 or 5xx.
    ///
    /// ```
    /// # use kubehook_sdk::http::HttpError;
    /// let answer = |status| HttpError::Status { origin: "https://example.com".to_owned(), status };
    /// assert_eq!([302, 404, 429, 503].map(|status| answer(status).is_permanent()), [true, true, false, false]);
    /// ```
    pub fn is_permanent(&self) -> bool {
        match self {
            Self::Invalid(_) | Self::Denied { .. } => true,
            Self::Timeout { .. } | Self::Transport { .. } | Self::Paused { .. } => false,
            Self::Status { status, .. } => !matches!(status, 408 | 429 | 500..),
        }
    }
}

impl fmt::Display for HttpError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Invalid(why) => f.write_str(why),
            Self::Denied { origin } => write!(f, "the host refused a request to {origin}: see `allow.http`"),
            Self::Timeout { origin } => write!(f, "{origin} did not answer in time"),
            Self::Transport { origin, cause } => write!(f, "a request to {origin} failed: {cause}"),
            Self::Paused { origin } => write!(f, "{origin} has asked for a pause"),
            Self::Status { origin, status } => write!(f, "{origin} answered {status}"),
        }
    }
}

impl std::error::Error for HttpError {}
