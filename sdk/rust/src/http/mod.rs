//! A blocking client over `wasi:http`, for the origins in `allow.http`. It follows no redirect.
//!
//! A plugin that sends nothing does not import `wasi:http`.
//!
//! ```no_run
//! # use kubehook_sdk::prelude::*;
//! # fn post(url: &http::Url) -> Result<()> {
//! http::Request::post(url).json(&["hello"])?.send()?.error_for_status()?;
//! # Ok(()) }
//! ```

mod error;
mod exchange;
mod retry_after;
mod url;

use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;

pub use self::error::HttpError;
pub use self::retry_after::RetryAfter;
pub use self::url::Url;
use crate::{Error, json};

/// A request that has not been sent.
#[derive(Clone)]
#[must_use]
pub struct Request {
    method: String,
    url: Url,
    headers: Vec<(String, Vec<u8>)>,
    body: Option<Vec<u8>>,
    timeout: Option<Duration>,
}

impl Request {
    /// A request with a method such as `PUT`, and no headers or body.
    pub fn new(method: &str, url: &Url) -> Self {
        Self { method: method.to_owned(), url: url.clone(), headers: Vec::new(), body: None, timeout: None }
    }

    /// A `GET`.
    pub fn get(url: &Url) -> Self {
        Self::new("GET", url)
    }

    /// A `POST`.
    pub fn post(url: &Url) -> Self {
        Self::new("POST", url).body([])
    }

    /// Sets a header, in place of any of that name. One that HTTP does not allow fails the [`send`](Self::send).
    pub fn header(mut self, name: &str, value: impl AsRef<[u8]>) -> Self {
        self.headers.retain(|(other, _)| !other.eq_ignore_ascii_case(name));
        self.headers.push((name.to_owned(), value.as_ref().to_vec()));
        self
    }

    /// Sets the body.
    pub fn body(mut self, body: impl Into<Vec<u8>>) -> Self {
        let body = body.into();
        self = self.header("content-length", body.len().to_string());
        self.body = Some(body);
        self
    }

    /// Sets the body, and `content-type: application/json`.
    pub fn json(self, body: &impl Serialize) -> Result<Self, HttpError> {
        let body =
            serde_json::to_vec(body).map_err(|error| HttpError::Invalid(format!("the body is not JSON: {error}")))?;
        Ok(self.header("content-type", "application/json").body(body))
    }

    /// Gives up sooner than `http.timeout` in the settings.
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.timeout = Some(timeout);
        self
    }

    /// Sends it, and waits for the whole response. Any status is `Ok`.
    pub fn send(&self) -> Result<Response, HttpError> {
        crate::partial::check_reads().map_err(HttpError::Invalid)?;
        exchange::send(self)
    }
}

/// A whole response. In a dry run it is an empty 200.
#[derive(Clone)]
pub struct Response {
    origin: String,
    status: u16,
    headers: Vec<(String, Vec<u8>)>,
    body: Vec<u8>,
}

impl Response {
    /// Such as 200.
    pub fn status(&self) -> u16 {
        self.status
    }

    /// The first value of a header, if it is text.
    pub fn header(&self, name: &str) -> Option<&str> {
        let (_, value) = self.headers.iter().find(|(other, _)| other.eq_ignore_ascii_case(name))?;
        str::from_utf8(value).ok()
    }

    /// The body.
    pub fn body(&self) -> &[u8] {
        &self.body
    }

    /// Decodes the body. If it does not fit `T`, the call is retried.
    pub fn json<T: DeserializeOwned>(&self) -> crate::Result<T> {
        serde_json::from_slice(&self.body).map_err(|error| {
            Error::retry(format!("cannot decode the answer of {}: {}", self.origin, json::redact(&error)))
        })
    }

    /// Turns any status but 2xx into [`HttpError::Status`].
    pub fn error_for_status(self) -> Result<Self, HttpError> {
        match self.status {
            200..300 => Ok(self),
            status => Err(HttpError::Status { origin: self.origin, status }),
        }
    }
}
