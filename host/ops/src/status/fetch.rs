//! Asks a running host for its status, or about one object.

use std::time::Duration;

use bytes::Bytes;
use http::{Request, Response, StatusCode};
use kubehook_capabilities::http::{Network, Transport};
use kubehook_runtime::explain::{Explanation, Query};
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::document::Status;

const RESPONSE_TIMEOUT: Duration = Duration::from_secs(10);

/// Why a host gives no answer.
#[derive(Debug, thiserror::Error)]
pub enum StatusError {
    /// The address is not that of a host which answers.
    #[error("cannot get the {what} at {url}: {problem}\ngive --addr the address of a host's --listen")]
    Unreachable {
        /// What was asked for.
        what: &'static str,
        /// The URL, without its query.
        url: String,
        /// What went wrong.
        problem: String,
    },
    /// The host has said why it cannot answer.
    #[error("{0}")]
    Refused(String),
}

/// Fetches the status of the host at `HOST:PORT`, `:PORT` or a URL.
///
/// Also returns the raw JSON, which keeps the fields that this version does not know.
pub async fn fetch(address: &str) -> Result<(Status, Value), StatusError> {
    let route = Route::new(address, "status", "status");
    route.parse(&route.get("").await?)
}

/// Like [`fetch`], for what a plugin did with one object.
pub async fn fetch_explanation(address: &str, query: &Query<'_>) -> Result<(Explanation, Value), StatusError> {
    let route = Route::new(address, "explain", "explanation");
    route.parse(&route.get(&query_string(query, "json")).await?)
}

/// Fetches a test file that makes a plugin's calls for one object again.
pub async fn fetch_test(address: &str, query: &Query<'_>) -> Result<String, StatusError> {
    let body = Route::new(address, "explain", "test").get(&query_string(query, "test")).await?;
    Ok(String::from_utf8_lossy(&body).into_owned())
}

fn query_string(Query { plugin, object, calls }: &Query<'_>, format: &str) -> String {
    let pairs = [("plugin", *plugin), ("object", object), ("last", &calls.to_string()), ("format", format)];
    format!("?{}", form_urlencoded::Serializer::new(String::new()).extend_pairs(pairs).finish())
}

struct Route {
    url: String,
    what: &'static str,
}

impl Route {
    fn new(address: &str, path: &str, what: &'static str) -> Self {
        let prefix = match address {
            _ if address.contains("://") => "",
            _ if address.starts_with(':') => "http://127.0.0.1",
            _ => "http://",
        };
        Self { url: format!("{prefix}{}/{path}", address.trim_end_matches('/')), what }
    }

    async fn get(&self, query: &str) -> Result<Bytes, StatusError> {
        let answer = send(&format!("{}{query}", self.url)).await.map_err(|problem| self.error(problem))?;
        // A host's own answers have this header.
        let is_from_host = answer.headers().contains_key(http::header::X_CONTENT_TYPE_OPTIONS);
        match answer.status() {
            status if status.is_success() => Ok(answer.into_body()),
            StatusCode::FORBIDDEN => {
                Err(self
                    .error("it answers only on loopback, so use `kubectl exec` or `kubectl port-forward`".to_owned()))
            }
            StatusCode::BAD_REQUEST | StatusCode::NOT_FOUND if is_from_host && !query.is_empty() => {
                Err(StatusError::Refused(String::from_utf8_lossy(answer.body()).trim_end().to_owned()))
            }
            status => Err(self.error(format!("the answer was {status}"))),
        }
    }

    fn parse<T: DeserializeOwned>(&self, body: &[u8]) -> Result<(T, Value), StatusError> {
        let both = serde_json::from_slice(body).and_then(|typed| Ok((typed, serde_json::from_slice(body)?)));
        both.map_err(|error| self.error(format!("the answer is not kubehook's: {error}")))
    }

    fn error(&self, problem: String) -> StatusError {
        StatusError::Unreachable { what: self.what, url: self.url.clone(), problem }
    }
}

async fn send(url: &str) -> Result<Response<Bytes>, String> {
    let request = Request::get(url).body(Bytes::new()).map_err(|error| error.to_string())?;
    let answer = tokio::time::timeout(RESPONSE_TIMEOUT, Network::unrestricted().send(request)).await;
    answer.map_err(|_| format!("there was no answer within {RESPONSE_TIMEOUT:?}"))?
}
