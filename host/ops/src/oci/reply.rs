//! Reads a registry's replies, each up to a limit. oci-client would read them whole, whatever their size.

use std::time::Duration;

use kubehook_cluster::text::{root_cause, shortened};
use reqwest::Response;
use reqwest::header::CONTENT_TYPE;
use serde_json::Value;

/// How long a registry may send nothing.
pub const MAX_SILENCE: Duration = Duration::from_secs(60);
const MAX_ERROR_BYTES: u64 = 64 << 10;
const MAX_MESSAGE_BYTES: usize = 1 << 10;

/// Reads a body. Returns `None` as soon as it is known to be longer than `limit`.
pub async fn read(mut reply: Response, limit: u64, progress: impl Fn(usize)) -> Result<Option<Vec<u8>>, String> {
    if reply.content_length().is_some_and(|length| length > limit) {
        return Ok(None);
    }
    let mut bytes = Vec::new();
    while let Some(chunk) = within(MAX_SILENCE, reply.chunk()).await? {
        if (bytes.len() + chunk.len()) as u64 > limit {
            return Ok(None);
        }
        bytes.extend_from_slice(&chunk);
        progress(bytes.len());
    }
    Ok(Some(bytes))
}

/// Reads a body of at most `limit` bytes, which is a whole number of MiB. `what` names it in the error.
pub async fn read_document(reply: Response, what: &str, limit: u64) -> Result<Vec<u8>, String> {
    let too_large = || format!("the registry's {what} is larger than the limit of {} MiB", limit >> 20);
    read(reply, limit, |_| {}).await?.ok_or_else(too_large)
}

/// The error for a reply that is no success.
pub async fn refusal(reply: Response) -> String {
    let status = reply.status().as_u16();
    match message(reply).await {
        Some(message) => format!("the registry answered: {message}"),
        None => format!("the registry answered {status}"),
    }
}

/// What the registry says in the usual JSON or in plain text, unless that is too long.
pub async fn message(reply: Response) -> Option<String> {
    let content_type = reply.headers().get(CONTENT_TYPE);
    let is_text = content_type.is_some_and(|value| value.as_bytes().starts_with(b"text/plain"));
    let body = read(reply, MAX_ERROR_BYTES, |_| {}).await.ok()??;
    let describe = |error: &Value| {
        let parts = [error["message"].as_str().or(error["code"].as_str()), error["detail"].as_str()];
        parts.into_iter().flatten().collect::<Vec<_>>().join(": ")
    };
    let message = match serde_json::from_slice::<Value>(&body) {
        Ok(envelope) => envelope["errors"].as_array()?.iter().map(describe).collect::<Vec<_>>().join("; "),
        Err(_) => is_text.then(|| String::from_utf8_lossy(&body).trim().to_owned())?,
    };
    (!message.is_empty()).then(|| shortened(&message, MAX_MESSAGE_BYTES))
}

/// Waits for a step of a request. The error leaves out the URL, which may be signed.
pub async fn within<T>(limit: Duration, step: impl Future<Output = reqwest::Result<T>>) -> Result<T, String> {
    let result = tokio::time::timeout(limit, step).await;
    let result = result.map_err(|_| format!("the registry did not answer within {}s", limit.as_secs()))?;
    result.map_err(|error| format!("cannot reach the registry: {}", root_cause(&error.without_url())))
}
