//! What one entry of each list in an `expect` may say.

use std::collections::BTreeMap;

use kubehook_capabilities::{FindingResult, Severity};
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize, Serializer};
use serde_json::{Value, json};

use super::text::{Substring, Text};
use crate::pattern::containing;

/// A log line.
#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Log {
    /// The line's level.
    level: Option<Level>,
    /// Part of the message.
    message: Option<Substring>,
    /// Part of the message, as the whole entry.
    #[serde(rename = "$contains")]
    contains: Option<String>,
}

#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Level {
    Debug,
    Info,
    Warn,
    Error,
}

/// A call or a load that failed.
#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Failure")]
pub struct CallFailure {
    /// The handler, such as `add`, `finalize`, `timer` or `load`. It is `loop` for a write that the host held back.
    handler: Option<Text>,
    /// The object, as `Kind/namespace/name`, or the name of a timer.
    object: Option<Text>,
    /// Part of the message.
    message: Option<Substring>,
    /// Whether the call failed permanently.
    permanent: Option<bool>,
    /// Part of the message, as the whole entry.
    #[serde(rename = "$contains")]
    contains: Option<String>,
}

/// A write to the cluster.
#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Write {
    /// The kind of write. `apply` is a server-side apply.
    verb: Option<Verb>,
    /// The object, as `Kind/namespace/name`. A name that the cluster generates ends in `*`.
    object: Option<Value>,
    /// Whether the write goes to the status subresource.
    status: Option<bool>,
    /// The subresource that the write goes to, such as `scale` or `eviction`.
    subresource: Option<Text>,
    /// Some fields of what is sent: the operations of a JSON patch, and the options of a delete.
    body: Option<Value>,
    /// Why the cluster refused the write, such as `conflict`.
    error: Option<Text>,
}

#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Verb {
    Create,
    Apply,
    Patch,
    Update,
    Delete,
}

/// An Event that the host recorded on an object whose call failed.
#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct FailureEvent {
    /// The object, as `Kind/namespace/name`.
    object: Option<Text>,
    /// Part of the message.
    message: Option<Substring>,
    /// Part of the message, as the whole entry.
    #[serde(rename = "$contains")]
    contains: Option<String>,
}

/// An HTTP request.
#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Request {
    /// The method, such as `POST`.
    method: Option<Text>,
    /// The whole URL.
    url: Option<Value>,
    /// Some of the headers.
    #[serde(default, serialize_with = "lower_case_keys")]
    headers: Option<BTreeMap<String, Value>>,
    /// The body's text, or some fields of its JSON.
    body: Option<Value>,
}

/// The answer to a `post`.
#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Response {
    /// The status code.
    status: Option<u16>,
    /// Some of the headers.
    #[serde(default, serialize_with = "lower_case_keys")]
    headers: Option<BTreeMap<String, Value>>,
    /// The body's text, or some fields of its JSON.
    body: Option<Value>,
    /// Part of the body, as the whole entry.
    #[serde(rename = "$contains")]
    contains: Option<String>,
}

fn lower_case_keys<S: Serializer>(map: &Option<BTreeMap<String, Value>>, serializer: S) -> Result<S::Ok, S::Error> {
    let lower = |map: &BTreeMap<String, Value>| -> BTreeMap<String, Value> {
        map.iter().map(|(key, value)| (key.to_lowercase(), value.clone())).collect()
    };
    map.as_ref().map(lower).serialize(serializer)
}

/// The answer to a `submit`.
#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Decision {
    /// Whether the request is allowed.
    allowed: Option<bool>,
    /// Part of the refusal's message.
    message: Option<Substring>,
    /// Part of each warning.
    warnings: Option<Vec<Substring>>,
    /// The operations of the JSON patch.
    patch: Option<Value>,
    /// Some fields of the object, after the patch.
    object: Option<Value>,
}

/// A finding.
#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Finding {
    /// The rule's name.
    rule: Option<Text>,
    /// The object, as `Kind/namespace/name`.
    object: Option<Text>,
    /// The result, after overrides and waivers are applied.
    result: Option<FindingResult>,
    /// The severity, after overrides are applied.
    severity: Option<Severity>,
    /// Part of the message.
    message: Option<Substring>,
    /// The finding's category.
    category: Option<Text>,
    /// The JSON pointer of the field that the finding is about.
    field: Option<Text>,
    /// The name of the container that the finding is about.
    container: Option<Text>,
    /// The image that the finding is about.
    image: Option<Text>,
    /// Part of the reason for which the finding is waived.
    waiver: Option<Substring>,
}

/// One series of a metric.
#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Metric {
    /// The metric's name.
    name: Text,
    /// Some of the labels.
    labels: Option<BTreeMap<String, String>>,
    /// The series' value.
    value: Option<f64>,
}

/// An entry that can also be written as one string.
pub trait Entry: DeserializeOwned + Serialize + JsonSchema {
    /// The fields that `text` stands for.
    fn expand(text: &str) -> Result<Value, String>;
}

impl Entry for Log {
    fn expand(text: &str) -> Result<Value, String> {
        Ok(json!({"message": text}))
    }
}

impl Entry for CallFailure {
    fn expand(text: &str) -> Result<Value, String> {
        Ok(json!({"message": text}))
    }
}

impl Entry for FailureEvent {
    fn expand(text: &str) -> Result<Value, String> {
        Ok(json!({"message": text}))
    }
}

impl Entry for Write {
    fn expand(text: &str) -> Result<Value, String> {
        let (verb, object) = two_words(text, "patch Deployment/shop/web")?;
        Ok(match object.split_once(' ') {
            Some((object, subresource)) => json!({"verb": verb, "object": object, "subresource": subresource}),
            None => json!({"verb": verb, "object": object}),
        })
    }
}

impl Entry for Request {
    fn expand(text: &str) -> Result<Value, String> {
        let (method, url) = two_words(text, "POST https://hooks.example.com/alerts")?;
        Ok(json!({"method": method, "url": url}))
    }
}

impl Entry for Response {
    fn expand(text: &str) -> Result<Value, String> {
        Ok(json!({"body": containing(text)}))
    }
}

impl Entry for Decision {
    fn expand(text: &str) -> Result<Value, String> {
        match text.split_once(' ').unwrap_or((text, "")) {
            ("allowed", "") => Ok(json!({"allowed": true, "warnings": []})),
            ("refused", "") => Ok(json!({"allowed": false})),
            ("refused", part) => Ok(json!({"allowed": false, "message": part})),
            _ => Err(format!("{text:?} should be `allowed`, `refused`, or `refused` and a part of the message")),
        }
    }
}

impl Entry for Finding {
    fn expand(text: &str) -> Result<Value, String> {
        let (rule, object) = two_words(text, "privileged Pod/shop/web")?;
        Ok(json!({"rule": rule, "object": object, "result": "fail"}))
    }
}

impl Entry for Metric {
    fn expand(text: &str) -> Result<Value, String> {
        Ok(json!({"name": text}))
    }
}

fn two_words<'a>(text: &'a str, example: &str) -> Result<(&'a str, &'a str), String> {
    text.split_once(' ').ok_or_else(|| format!("{text:?} should be two words, as in `{example}`"))
}
