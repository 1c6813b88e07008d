//! Asks a running host for its status.

use std::time::Duration;

use bytes::Bytes;
use http::{Request, StatusCode};
use kubehook_capabilities::http::{Network, Transport};
use serde_json::Value;

use super::document::Status;

const RESPONSE_TIMEOUT: Duration = Duration::from_secs(10);

/// Why the status cannot be fetched.
#[derive(Debug, thiserror::Error)]
#[error("cannot get the status at {url}: {problem}\ngive --addr the address of a host's --listen")]
pub struct StatusError {
    url: String,
    problem: String,
}

/// Fetches the status of the host at `HOST:PORT`, `:PORT` or a URL.
///
/// Also returns the raw JSON, which keeps the fields that this version does not know.
pub async fn fetch(address: &str) -> Result<(Status, Value), StatusError> {
    let prefix = match address {
        _ if address.contains("://") => "",
        _ if address.starts_with(':') => "http://127.0.0.1",
        _ => "http://",
    };
    let url = format!("{prefix}{}/status", address.trim_end_matches('/'));
    get(&url).await.map_err(|problem| StatusError { url, problem })
}

async fn get(url: &str) -> Result<(Status, Value), String> {
    let request = Request::get(url).body(Bytes::new()).map_err(|error| error.to_string())?;
    let answer = tokio::time::timeout(RESPONSE_TIMEOUT, Network::unrestricted().send(request)).await;
    let answer = answer.map_err(|_| format!("there was no answer within {RESPONSE_TIMEOUT:?}"))??;
    if answer.status() == StatusCode::FORBIDDEN {
        return Err("it answers only on loopback, so use `kubectl exec` or `kubectl port-forward`".to_owned());
    }
    if !answer.status().is_success() {
        return Err(format!("the answer was {}", answer.status()));
    }
    let both =
        serde_json::from_slice(answer.body()).and_then(|status| Ok((status, serde_json::from_slice(answer.body())?)));
    both.map_err(|error| format!("the answer is not kubehook's: {error}"))
}
