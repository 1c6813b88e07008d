use std::time::{Duration, Instant, SystemTime};

use super::{HttpError, Request, Response};
use crate::schedule;

/// The host's limit on the delay of a retry.
const LONGEST_PAUSE: Duration = Duration::from_secs(600);

/// Honours one receiver's `Retry-After` for every object, and not only for the one whose request got it.
#[derive(Debug, Default)]
pub struct RetryAfter {
    paused_until: Option<Instant>,
}

impl RetryAfter {
    /// Like [`Request::send`]. A 429 or 503 with a `Retry-After` starts a pause of at most 10 minutes.
    ///
    /// During a pause nothing is sent, and the error is [`HttpError::Paused`]. A call that fails is retried after it.
    pub fn send(&mut self, request: &Request) -> Result<Response, HttpError> {
        let remaining = self.paused_until.map(|until| until.saturating_duration_since(Instant::now()));
        if let Some(remaining) = remaining.filter(|remaining| !remaining.is_zero()) {
            schedule::retry_after(remaining);
            return Err(HttpError::Paused { origin: request.url.to_string() });
        }
        let response = request.send()?;
        if let Some(pause) = requested_pause(&response) {
            let pause = pause.min(LONGEST_PAUSE);
            schedule::retry_after(pause);
            self.paused_until = Some(Instant::now() + pause);
        }
        Ok(response)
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
