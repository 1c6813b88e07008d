//! HTTP requests that the host takes for this plugin, at `POST /plugins/NAME`, and the answers to them.
//!
//! The host has checked the bearer token and the size. See [`Plugin::on_request`](crate::Plugin::on_request).

use std::fmt::Display;

use serde::Serialize;

use crate::Result;
use crate::bindings::exports::kubehook::plugin::hooks;

/// A `POST`.
pub struct Request {
    pub(crate) query: String,
    pub(crate) headers: Vec<(String, String)>,
    pub(crate) body: Vec<u8>,
}

impl Request {
    /// What follows the `?`, still percent-encoded.
    pub fn query(&self) -> &str {
        &self.query
    }

    /// The first header of this name, in any case.
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.iter().find(|(own, _)| own.eq_ignore_ascii_case(name)).map(|(_, value)| value.as_str())
    }

    /// Every header but `authorization`, by its name in lower case.
    pub fn headers(&self) -> &[(String, String)] {
        &self.headers
    }

    /// The whole body.
    pub fn body(&self) -> &[u8] {
        &self.body
    }
}

/// The answer to a [`Request`].
#[must_use]
pub struct Response(pub(crate) hooks::Response);

impl Response {
    /// An answer with no body.
    pub fn new(status: u16) -> Self {
        Self(hooks::Response { status, headers: Vec::new(), body: Vec::new() })
    }

    /// Adds a header.
    pub fn header(mut self, name: &str, value: impl Display) -> Self {
        self.0.headers.push((name.to_owned(), value.to_string()));
        self
    }

    /// Sets the body.
    pub fn body(mut self, body: impl Into<Vec<u8>>) -> Self {
        self.0.body = body.into();
        self
    }

    /// Sets one line of plain text as the body.
    pub fn text(self, message: impl Display) -> Self {
        self.header("content-type", "text/plain; charset=utf-8").body(format!("{message}\n"))
    }

    /// Sets JSON as the body.
    pub fn json(self, body: &impl Serialize) -> Result<Self> {
        Ok(self.header("content-type", "application/json").body(serde_json::to_vec(body)?))
    }
}
