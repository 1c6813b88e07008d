//! The answers that the host gives in place of a plugin.

use bytes::Bytes;
use http::header::{ALLOW, CONTENT_TYPE, RETRY_AFTER, WWW_AUTHENTICATE};
use http::{HeaderValue, Response, StatusCode};

/// Why a request gets no answer from a plugin.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Refusal {
    /// There is no such plugin, or its settings have no `inbound`.
    #[error("no plugin takes requests at this path")]
    Closed,
    /// The token is missing or wrong.
    #[error("this needs the plugin's bearer token")]
    Unauthorized,
    /// The request has another method than POST.
    #[error("only POST is taken")]
    NotPost,
    /// The body is larger than this many bytes.
    #[error("the body is larger than the limit of {0} bytes")]
    TooLarge(u64),
    /// The body broke off, or came too slowly.
    #[error("the body did not arrive whole and in time")]
    Incomplete,
    /// The request is past the rate limit, or too many wait already.
    #[error("too many requests")]
    TooMany,
    /// The plugin is loading or behind, or its call failed and may work again.
    #[error("the plugin cannot answer now")]
    Unavailable,
    /// The plugin's call failed permanently.
    #[error("the plugin failed; the host's log says why")]
    Failed,
}

impl Refusal {
    /// The response that the sender gets.
    pub fn response(self) -> Response<Bytes> {
        let (status, header) = match self {
            Self::Closed => (StatusCode::NOT_FOUND, None),
            Self::Unauthorized => (StatusCode::UNAUTHORIZED, Some((WWW_AUTHENTICATE, "Bearer"))),
            Self::NotPost => (StatusCode::METHOD_NOT_ALLOWED, Some((ALLOW, "POST"))),
            Self::TooLarge(_) => (StatusCode::PAYLOAD_TOO_LARGE, None),
            Self::Incomplete => (StatusCode::REQUEST_TIMEOUT, None),
            Self::TooMany => (StatusCode::TOO_MANY_REQUESTS, Some((RETRY_AFTER, "1"))),
            Self::Unavailable => (StatusCode::SERVICE_UNAVAILABLE, Some((RETRY_AFTER, "1"))),
            Self::Failed => (StatusCode::INTERNAL_SERVER_ERROR, None),
        };
        let mut response = Response::new(format!("{self}\n").into());
        *response.status_mut() = status;
        let headers = header.into_iter().chain([(CONTENT_TYPE, "text/plain; charset=utf-8")]);
        response.headers_mut().extend(headers.map(|(name, value)| (name, HeaderValue::from_static(value))));
        response
    }
}
