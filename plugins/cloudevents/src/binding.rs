//! CloudEvents 1.0 over HTTP, in the binary and structured content modes, for events whose data is JSON.

use std::collections::BTreeMap;

use base64::prelude::{BASE64_STANDARD, Engine};
use kubehook_sdk::{Result, http, inbound};
use percent_encoding::{AsciiSet, CONTROLS, percent_decode_str, utf8_percent_encode};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json::value::RawValue;

use crate::refusal::Refusal;

pub const SPEC_VERSION: &str = "1.0";
pub const ATTRIBUTE_PREFIX: &str = "ce-";
const REQUIRED: [&str; 4] = ["specversion", "id", "source", "type"];
const JSON: &str = "application/json";
const STRUCTURED_JSON: &str = "application/cloudevents+json";
/// These, and all that is not ASCII.
const ENCODED_IN_HEADERS: &AsciiSet = &CONTROLS.add(b' ').add(b'"').add(b'%');

#[derive(Clone, Copy, Default, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Mode {
    #[default]
    Binary,
    Structured,
}

/// Each attribute is held as its canonical text.
#[derive(Default, Serialize)]
pub struct CloudEvent {
    #[serde(flatten)]
    attributes: BTreeMap<String, String>,
    pub data: Option<Box<RawValue>>,
}

impl CloudEvent {
    /// An empty attribute counts as none.
    pub fn get(&self, name: &str) -> Option<&str> {
        self.attributes.get(name).map(String::as_str).filter(|value| !value.is_empty())
    }

    pub fn set(&mut self, name: &str, value: impl Into<String>) {
        self.attributes.insert(name.to_owned(), value.into());
    }

    /// Gives `request` the headers and the body that carry this event.
    pub fn encode(mut self, mode: Mode, mut request: http::Request) -> Result<http::Request> {
        Ok(match mode {
            Mode::Binary => {
                for (name, value) in &self.attributes {
                    let value = utf8_percent_encode(value, ENCODED_IN_HEADERS).to_string();
                    request = request.header(&format!("{ATTRIBUTE_PREFIX}{name}"), value);
                }
                request.header("content-type", JSON).body(self.data.as_deref().map_or("", RawValue::get))
            }
            Mode::Structured => {
                self.set("datacontenttype", JSON);
                request.header("content-type", STRUCTURED_JSON).body(serde_json::to_vec(&self)?)
            }
        })
    }

    pub fn decode(request: &inbound::Request) -> Result<Self, Refusal> {
        let content_type = request.header("content-type").unwrap_or_default();
        let media_type = content_type.split(';').next().unwrap_or_default().trim().to_ascii_lowercase();
        let event = match media_type.as_str() {
            STRUCTURED_JSON => Self::from_structured(request.body())?,
            other if other.starts_with("application/cloudevents") => {
                return Err(Refusal::new(415, format!("send one event as {STRUCTURED_JSON}, not as {other:?}")));
            }
            _ => Self::from_binary(request)?,
        };
        event.check()?;
        Ok(event)
    }

    fn from_binary(request: &inbound::Request) -> Result<Self, Refusal> {
        let mut attributes = BTreeMap::new();
        for (header, value) in request.headers() {
            let Some(name) = header.strip_prefix(ATTRIBUTE_PREFIX) else { continue };
            let value = percent_decode_str(&unquote(value))
                .decode_utf8()
                .map_err(|_| Refusal::malformed(format!("the header {header:?} does not decode to UTF-8")))?
                .into_owned();
            if attributes.insert(name.to_owned(), value).is_some() {
                return Err(Refusal::malformed(format!("the header {header:?} is there twice")));
            }
        }
        if attributes.is_empty() {
            return Err(Refusal::malformed(format!("there are no ce- headers, and it is not {STRUCTURED_JSON}")));
        }
        Ok(Self { attributes, data: json_data(request.body())? })
    }

    fn from_structured(body: &[u8]) -> Result<Self, Refusal> {
        let mut members: BTreeMap<String, Option<Box<RawValue>>> = serde_json::from_slice(body)
            .map_err(|error| Refusal::malformed(format!("the body is not a JSON object: {error}")))?;
        let mut event = Self { data: members.remove("data").flatten(), ..Self::default() };
        // A member that is null is not there.
        for (name, json) in members.into_iter().filter_map(|(name, json)| Some((name, json?))) {
            match serde_json::from_str(json.get()) {
                Ok(Value::String(text)) => event.set(&name, text),
                Ok(Value::Bool(_) | Value::Number(_)) if !REQUIRED.contains(&&*name) => event.set(&name, json.get()),
                _ => return Err(Refusal::malformed(format!("the attribute {name:?} has the wrong type"))),
            }
        }
        if let Some(encoded) = event.attributes.remove("data_base64") {
            if event.data.is_some() {
                return Err(Refusal::malformed("it has both `data` and `data_base64`"));
            }
            let bytes = BASE64_STANDARD.decode(encoded);
            event.data = json_data(&bytes.map_err(|_| Refusal::malformed("`data_base64` is not base64"))?)?;
        }
        Ok(event)
    }

    fn check(&self) -> Result<(), Refusal> {
        if let Some(missing) = REQUIRED.iter().find(|name| self.get(name).is_none()) {
            return Err(Refusal::malformed(format!("it has no `{missing}`")));
        }
        match self.get("specversion") {
            Some(other) if other != SPEC_VERSION => {
                Err(Refusal::malformed(format!("its `specversion` is {other:?}, not {SPEC_VERSION:?}")))
            }
            _ => Ok(()),
        }
    }
}

fn json_data(bytes: &[u8]) -> Result<Option<Box<RawValue>>, Refusal> {
    if bytes.is_empty() {
        return Ok(None);
    }
    serde_json::from_slice(bytes).map_err(|error| Refusal::malformed(format!("its data is not JSON: {error}")))
}

/// Senders that follow an early version of the binding put a value in quotes, with backslash escapes.
fn unquote(value: &str) -> String {
    let Some(quoted) = value.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')) else { return value.to_owned() };
    let mut characters = quoted.chars();
    std::iter::from_fn(|| characters.next().and_then(|next| if next == '\\' { characters.next() } else { Some(next) }))
        .collect()
}
