//! HTTP, to granted origins alone. Bodies are whole and bounded, and no redirect is followed.

mod network;
mod resolver;

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use bytes::Bytes;
use http::{HeaderName, HeaderValue, Request, Response};

pub use self::network::{Network, certificates_in};

/// The largest body of a request or a response.
pub const MAX_BODY_BYTES: usize = 8 << 20;
pub(crate) const MAX_HEADERS: usize = 100;
/// How many requests of one instance may be in flight, or have a response that it has not read.
pub(crate) const MAX_OPEN_REQUESTS: usize = 16;

/// Sends HTTP requests: over the network, or to a test's mock.
#[async_trait]
pub trait Transport: Send + Sync + 'static {
    /// Sends one request. An error must not quote its URL, which may be a secret.
    async fn send(&self, request: Request<Bytes>) -> Result<Response<Bytes>, String>;
}

/// One plugin's HTTP client.
#[derive(Clone)]
pub struct Http {
    pub(crate) transport: Arc<dyn Transport>,
    pub(crate) timeout: Duration,
    pub(crate) sends_policy_reads: bool,
}

impl Http {
    /// Creates a client whose requests fail after `timeout`, even if the plugin asks for a longer one.
    pub fn new(transport: Arc<dyn Transport>, timeout: Duration) -> Self {
        Self { transport, timeout, sends_policy_reads: false }
    }

    /// Sets whether a policy's GET and HEAD requests are sent in a dry run. Its other requests then fail.
    #[must_use]
    pub fn with_policy_reads(self, sends_policy_reads: bool) -> Self {
        Self { sends_policy_reads, ..self }
    }
}

/// Converts headers to the WIT's pairs of strings.
pub(crate) fn headers_to_strings<'a>(
    headers: impl Iterator<Item = (&'a HeaderName, &'a HeaderValue)>,
) -> Vec<(String, String)> {
    headers.map(|(name, value)| (name.to_string(), String::from_utf8_lossy(value.as_bytes()).into_owned())).collect()
}
