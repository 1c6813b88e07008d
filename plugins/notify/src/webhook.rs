//! The payloads, and their delivery.

use std::time::{Duration, Instant};

use kubehook_sdk::prelude::*;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::trouble::Trouble;

const LONGEST_PAUSE: Duration = Duration::from_secs(600);

#[derive(Clone, Copy, Default, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Format {
    #[default]
    Json,
    Slack,
}

pub struct Webhook {
    url: http::Url,
    format: Format,
    cluster: Option<String>,
    /// From a `Retry-After`, which holds for every incident and not only the one that got it.
    paused_until: Option<Instant>,
}

impl Webhook {
    pub fn new(url: http::Url, format: Format, cluster: Option<String>) -> Self {
        Self { url, format, cluster, paused_until: None }
    }

    pub fn post(&mut self, trouble: &Trouble) -> Result<()> {
        if self.paused_until.is_some_and(|until| Instant::now() < until) {
            return Err(Error::retry(format!("{} has asked for a pause", self.url)));
        }
        let response = http::Request::post(&self.url).json(&self.payload(trouble))?.send().map_err(classify)?;
        let seconds = response.header("retry-after").filter(|_| matches!(response.status(), 429 | 503));
        let pause = seconds.and_then(|seconds| seconds.parse().ok()).map(Duration::from_secs);
        self.paused_until = pause.map(|pause| Instant::now() + pause.min(LONGEST_PAUSE));
        response.error_for_status().map(drop).map_err(classify)
    }

    fn payload(&self, trouble: &Trouble) -> Value {
        match self.format {
            Format::Json => {
                let mut payload = json!(trouble);
                self.cluster.iter().for_each(|cluster| payload["cluster"] = json!(cluster));
                payload
            }
            Format::Slack => {
                let prefix = self.cluster.as_ref().map(|cluster| format!("[{cluster}] ")).unwrap_or_default();
                json!({"text": escape_for_slack(&(prefix + &trouble.message)), "mrkdwn": false})
            }
        }
    }
}

/// Only a fault in the post itself drops it. A webhook, a token or a grant can be fixed meanwhile.
fn classify(error: http::HttpError) -> Error {
    match error {
        http::HttpError::Invalid(_) | http::HttpError::Status { status: 400 | 413 | 415 | 422, .. } => {
            Error::permanent(error)
        }
        _ => Error::retry(error),
    }
}

/// Slack reads `<…>` as a mention or a link.
fn escape_for_slack(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}
