//! The payloads, and their delivery.

use kubehook_sdk::prelude::*;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::trouble::Trouble;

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
    retry_after: http::RetryAfter,
}

impl Webhook {
    pub fn new(url: http::Url, format: Format, cluster: Option<String>) -> Self {
        Self { url, format, cluster, retry_after: http::RetryAfter::default() }
    }

    pub fn post(&mut self, trouble: &Trouble) -> Result<()> {
        let request = http::Request::post(&self.url).json(&self.payload(trouble))?;
        let response = self.retry_after.send(&request).map_err(classify)?;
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
