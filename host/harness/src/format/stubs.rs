//! What a test has the cluster and the network answer.

use std::collections::BTreeMap;
use std::num::NonZeroU32;

use bytes::Bytes;
use http::{HeaderMap, HeaderName, HeaderValue, Response, StatusCode};
use kubehook_capabilities::units::Span;
use kubehook_cluster::{Reason, SourceError};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

/// Why a write is refused.
#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Refusal {
    Conflict,
    Forbidden,
    Invalid,
    NotFound,
    Unavailable,
}

impl Refusal {
    pub fn error(self) -> SourceError {
        let reason = match self {
            Self::Conflict => Reason::Conflict,
            Self::Forbidden => Reason::Denied,
            Self::Invalid => Reason::Invalid,
            Self::NotFound => Reason::NotFound,
            Self::Unavailable => Reason::Unavailable,
        };
        SourceError::new(reason, "the test has this write fail")
    }

    /// The word that a plugin gets for `reason`.
    pub fn word_for(reason: Reason) -> &'static str {
        match reason {
            Reason::Conflict => "conflict",
            Reason::Denied => "forbidden",
            Reason::Invalid => "invalid",
            Reason::NotFound => "not-found",
            _ => "unavailable",
        }
    }
}

/// The answer to an HTTP request.
#[derive(Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Reply {
    /// Only for a request whose URL holds this text.
    pub url: Option<String>,
    /// The default is 200.
    status: Option<u16>,
    /// By name.
    #[serde(default)]
    headers: BTreeMap<String, String>,
    /// Text as it is, and anything else as JSON.
    body: Option<Value>,
    /// In place of an answer, the connection fails with this message.
    pub error: Option<String>,
    /// How long the answer takes.
    pub delay: Option<Span>,
    /// How many requests get it. The default is 1.
    pub times: Option<NonZeroU32>,
}

impl Reply {
    pub fn response(&self) -> Result<Response<Bytes>, String> {
        let mut response = Response::new(match &self.body {
            None => Bytes::new(),
            Some(Value::String(text)) => text.clone().into(),
            Some(json) => json.to_string().into(),
        });
        let status = self.status.unwrap_or(200);
        *response.status_mut() = StatusCode::from_u16(status).map_err(|_| format!("{status} is not an HTTP status"))?;
        let header = |(name, value): (&String, &String)| {
            let parsed = HeaderName::try_from(name).ok().zip(HeaderValue::try_from(value).ok());
            parsed.ok_or_else(|| format!("the header {name:?} has a name or a value that HTTP does not allow"))
        };
        *response.headers_mut() = self.headers.iter().map(header).collect::<Result<HeaderMap, _>>()?;
        Ok(response)
    }
}
