use std::time::{Duration, SystemTime};

use super::{HttpError, Request, Response};
use crate::{schedule, state};

/// The host's limit on the delay of a retry.
const LONGEST_PAUSE: Duration = Duration::from_secs(600);

/// Honours a receiver's `Retry-After` for every object, and not only for the one whose request got it.
///
/// The end of a pause is in [`state`], under `retry-after/ORIGIN`, so that every instance waits for it.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct RetryAfter;

impl RetryAfter {
    /// Like [`Request::send`]. A 429 or 503 with a `Retry-After` starts a pause of at most 10 minutes.
    ///
    /// During a pause nothing is sent, and the error is [`HttpError::Paused`]. A call that fails is retried after it.
    pub fn send(&mut self, request: &Request) -> Result<Response, HttpError> {
        let key = format!("retry-after/{}", request.url);
        if let Some(remaining) = remaining_pause(&key) {
            schedule::retry_after(remaining);
            return Err(HttpError::Paused { origin: request.url.to_string() });
        }
        let response = request.send()?;
        if let Some(pause) = requested_pause(&response) {
            let pause = pause.min(LONGEST_PAUSE);
            schedule::retry_after(pause);
            // If the state is full, only this call waits.
            extend_pause(&key, SystemTime::now() + pause).ok();
        }
        Ok(response)
    }
}

/// Removes the key once its pause has ended.
fn remaining_pause(key: &str) -> Option<Duration> {
    let end: SystemTime = state::get(key).ok()??;
    let remaining = end.duration_since(SystemTime::now()).ok().filter(|remaining| !remaining.is_zero());
    if remaining.is_none() {
        state::compare_and_swap(key, Some(&end), None).ok();
    }
    remaining
}

/// Keeps the later end, if another instance has set one meanwhile.
fn extend_pause(key: &str, end: SystemTime) -> crate::Result<()> {
    loop {
        let current: Option<SystemTime> = state::get(key)?;
        if current >= Some(end) || state::compare_and_swap(key, current.as_ref(), Some(&end))? {
            return Ok(());
        }
    }
}

/// The header holds either seconds or a date.
fn requested_pause(response: &Response) -> Option<Duration> {
    let value = response.header("retry-after").filter(|_| matches!(response.status(), 429 | 503))?;
    match value.parse() {
        Ok(seconds) => Some(Duration::from_secs(seconds)),
        Err(_) => httpdate::parse_http_date(value).ok()?.duration_since(SystemTime::now()).ok(),
    }
}
