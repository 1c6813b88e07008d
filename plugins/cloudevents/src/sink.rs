//! Delivery to the receiver.
//!
//! Any 2xx completes an event, and an event in the answer is ignored. Retries are up to 5 minutes apart. `Retry-After`
//! counts on a 429 or a 503.

use kubehook_sdk::{Error, Result, http};

use crate::binding::{CloudEvent, Mode};
use crate::settings::Settings;

pub struct Sink {
    /// A post with the configured headers, and no event yet.
    blank: http::Request,
    mode: Mode,
    retry_after: http::RetryAfter,
}

impl Sink {
    pub fn new(settings: &Settings) -> Self {
        let post = http::Request::post(&settings.sink);
        let blank = settings.headers.iter().fold(post, |request, (name, value)| request.header(name, value));
        Self { blank, mode: settings.mode, retry_after: http::RetryAfter::default() }
    }

    pub fn post(&mut self, event: CloudEvent) -> Result<()> {
        let request = event.encode(self.mode, self.blank.clone())?;
        let response = self.retry_after.send(&request).map_err(classify)?;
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
