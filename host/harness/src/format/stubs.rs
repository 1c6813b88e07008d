//! What a test has the cluster and the network answer, and what it posts.

use std::collections::BTreeMap;
use std::num::NonZeroU32;

use bytes::Bytes;
use http::{HeaderMap, HeaderName, HeaderValue, Request, Response, StatusCode};
use kubehook_capabilities::units::Span;
use kubehook_cluster::{Reason, SourceError};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

/// Why a write is refused.
#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[schemars(rename = "Refusal")]
pub enum WriteFault {
    Conflict,
    Forbidden,
    Invalid,
    NotFound,
    Unavailable,
}

impl WriteFault {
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
}

/// The answer to an HTTP request.
#[derive(Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Reply {
    /// Limits the reply to requests whose URL contains this text.
    pub url: Option<String>,
    /// The status code. The default is 200.
    status: Option<u16>,
    /// The headers, by name.
    #[serde(default)]
    headers: BTreeMap<String, String>,
    /// The body. A string is sent as it is, and anything else as JSON.
    body: Option<Value>,
    /// In place of an answer, the connection fails with this message.
    pub error: Option<String>,
    /// How long the answer takes.
    pub delay: Option<Span>,
    /// How many requests get this reply. The default is 1.
    pub times: Option<NonZeroU32>,
}

impl Reply {
    pub fn response(&self) -> Result<Response<Bytes>, String> {
        let mut response = Response::new(bytes(self.body.as_ref()));
        let status = self.status.unwrap_or(200);
        *response.status_mut() = StatusCode::from_u16(status).map_err(|_| format!("{status} is not an HTTP status"))?;
        *response.headers_mut() = header_map(&self.headers)?;
        Ok(response)
    }
}

/// The cluster's answer to a review, or to a get, create or update of a subresource.
#[derive(Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ClusterReply {
    /// The subresource that the request is for, such as `log`.
    pub subresource: Option<String>,
    /// In place of a subresource, the kind of the review, such as `SubjectAccessReview`.
    pub review: Option<String>,
    /// Limits the reply to requests for this object, as `Kind/namespace/name`.
    pub object: Option<String>,
    /// The text of a log, or the JSON of any other answer. For a review, it is merged into what was sent.
    pub body: Value,
    /// How many requests get this reply. The default is 1.
    pub times: Option<NonZeroU32>,
}

impl ClusterReply {
    pub fn check(&self) -> Result<(), &'static str> {
        match self.subresource.is_some() != self.review.is_some() {
            true => Ok(()),
            false => Err("a `clusterReply` has either `subresource` or `review`"),
        }
    }
}

/// An HTTP request to the plugin, which has the right token.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Post {
    /// The query string, without the `?`.
    #[serde(default)]
    query: String,
    /// The headers, by name.
    #[serde(default)]
    headers: BTreeMap<String, String>,
    /// The body. A string is sent as it is, and anything else as JSON.
    body: Option<Value>,
}

impl Post {
    pub fn request(&self) -> Result<Request<Bytes>, String> {
        let request = Request::post(format!("/?{}", self.query)).body(bytes(self.body.as_ref()));
        let mut request = request.map_err(|_| format!("{:?} is not the query of a URL", self.query))?;
        *request.headers_mut() = header_map(&self.headers)?;
        Ok(request)
    }
}

pub fn bytes(body: Option<&Value>) -> Bytes {
    match body {
        None => Bytes::new(),
        Some(Value::String(text)) => text.clone().into(),
        Some(json) => json.to_string().into(),
    }
}

fn header_map(headers: &BTreeMap<String, String>) -> Result<HeaderMap, String> {
    let header = |(name, value): (&String, &String)| {
        let parsed = HeaderName::try_from(name).ok().zip(HeaderValue::try_from(value).ok());
        parsed.ok_or_else(|| format!("the header {name:?} has a name or a value that HTTP does not allow"))
    };
    headers.iter().map(header).collect()
}
