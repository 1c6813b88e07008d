//! Delivery to the receiver.

use std::time::{Duration, Instant};

use kubehook_sdk::{Error, Result, http};

use crate::binding::{CloudEvent, Mode};
use crate::settings::Settings;

const LONGEST_PAUSE: Duration = Duration::from_secs(600);

pub struct Sink {
    url: http::Url,
    /// A post with the configured headers, and no event yet.
    blank: http::Request,
    mode: Mode,
    /// From a `Retry-After`, which holds for every object and not only the one that got it.
    paused_until: Option<Instant>,
}

impl Sink {
    pub fn new(settings: &Settings) -> Self {
        let post = http::Request::post(&settings.sink);
        let blank = settings.headers.iter().fold(post, |request, (name, value)| request.header(name, value));
        Self { url: settings.sink.clone(), blank, mode: settings.mode, paused_until: None }
    }

    pub fn post(&mut self, event: CloudEvent) -> Result<()> {
        if self.paused_until.is_some_and(|until| Instant::now() < until) {
            return Err(Error::retry(format!("{} has asked for a pause", self.url)));
        }
        let response = event.encode(self.mode, self.blank.clone())?.send().map_err(classify)?;
        let seconds = response.header("retry-after").filter(|_| matches!(response.status(), 429 | 503));
        let pause = seconds.and_then(|seconds| seconds.parse().ok()).map(Duration::from_secs);
        self.paused_until = pause.map(|pause| Instant::now() + pause.min(LONGEST_PAUSE));
        response.error_for_status().map(drop).map_err(classify)
    }
}

/// Only a fault in the event itself drops it. A receiver, a token or a grant can be fixed meanwhile.
fn classify(error: http::HttpError) -> Error {
    match error {
        http::HttpError::Invalid(_) | http::HttpError::Status { status: 400 | 413 | 415 | 422, .. } => {
            Error::permanent(error)
        }
        _ => Error::retry(error),
    }
}
