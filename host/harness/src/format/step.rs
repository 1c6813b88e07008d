//! The steps of a test.

use std::collections::BTreeMap;
use std::num::NonZeroU32;

use bytes::Bytes;
use http::{HeaderMap, HeaderName, HeaderValue, Response, StatusCode};
use kubehook_capabilities::units::Span;
use kubehook_cluster::{Reason, SourceError};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::{Body, Expect, Objects, Reference};

/// One thing that happens, or is expected. The next step waits until the plugin has settled.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(rename = "Step")]
pub enum Step<S> {
    /// Creates or changes objects, as `kubectl apply --server-side` does, and sets their status.
    Apply(Objects),
    /// Merges these fields into an object. A null removes one.
    Patch(Body),
    /// Deletes an object.
    Delete(Reference),
    /// Resyncs every object, as a subscription's period would.
    Resync,
    /// Lets this much virtual time pass.
    Advance(Span),
    /// Replaces these keys of the settings, which reloads the plugin.
    Configure(S),
    /// Reloads the plugin, as saving its module would.
    Reload,
    /// Stops the host.
    Stop,
    /// Starts the host again.
    Start,
    /// Stops the host, and starts it again.
    Restart,
    /// From here on the host hears of no change.
    DropWatch,
    /// The host lists again, and finds what it missed.
    RestoreWatch,
    /// The cluster refuses the plugin's next write.
    FailNextWrite(Refusal),
    /// Answers the plugin's next HTTP request. Any other gets an empty 200.
    Reply(Reply),
    /// What must hold now, and what must have happened since the last `expect`.
    Expect(Box<Expect>),
}

impl<S> Step<S> {
    /// Whether it only prepares for a later one, and so can come before the host starts.
    pub fn is_stub(&self) -> bool {
        matches!(self, Self::FailNextWrite(_) | Self::Reply(_))
    }

    /// What a real cluster cannot give it.
    pub fn needs_memory(&self) -> Option<&'static str> {
        match self {
            Self::Advance(_) => Some("it advances the clock"),
            Self::Reply(Reply { delay: Some(_), .. }) => Some("it delays a reply"),
            Self::DropWatch => Some("it drops the watch"),
            Self::FailNextWrite(_) => Some("it fails a write"),
            Self::Expect(expect) if expect.has_retries() => Some("it expects a failure that is retried by the clock"),
            _ => None,
        }
    }

    pub fn name(&self) -> &'static str {
        match self {
            Self::Apply(_) => "apply",
            Self::Patch(_) => "patch",
            Self::Delete(_) => "delete",
            Self::Resync => "resync",
            Self::Advance(_) => "advance",
            Self::Configure(_) => "configure",
            Self::Reload => "reload",
            Self::Stop => "stop",
            Self::Start => "start",
            Self::Restart => "restart",
            Self::DropWatch => "dropWatch",
            Self::RestoreWatch => "restoreWatch",
            Self::FailNextWrite(_) => "failNextWrite",
            Self::Reply(_) => "reply",
            Self::Expect(_) => "expect",
        }
    }
}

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
