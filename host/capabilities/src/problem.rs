//! The error that a host function returns to a plugin, and the checks on the names and JSON that a plugin passes.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::time::Duration;

use kubehook_cluster::{Kind, ObjectKey, Reason, SourceError};
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::bindings::kubehook::plugin::types;

const MAX_NAME_BYTES: usize = 253;

/// The host's form of the WIT's `problem`.
#[derive(Clone, Debug)]
pub struct Problem {
    /// One of [`REASONS`](Self::REASONS).
    pub reason: &'static str,
    /// What the plugin is told.
    pub message: String,
    /// A fuller message for the administrator's log, if the plugin may not see it.
    pub detail: Option<String>,
    /// The shortest delay before the call is retried, if it fails.
    pub retry_after: Duration,
}

impl Problem {
    /// Every reason that a problem can have.
    pub const REASONS: [&str; 7] =
        ["conflict", "forbidden", "invalid", "not-found", "throttled", "timeout", "unavailable"];

    pub(crate) fn forbidden(message: String) -> Self {
        Self { reason: "forbidden", ..Self::invalid(message) }
    }

    pub(crate) fn invalid(message: impl Display) -> Self {
        Self { reason: "invalid", message: message.to_string(), detail: None, retry_after: Duration::ZERO }
    }

    pub(crate) fn unavailable(message: impl Display) -> Self {
        Self { reason: "unavailable", ..Self::invalid(message) }
    }

    /// Whether the host logs the problem. The other reasons are routine, or end in a failed call, which is logged.
    pub(crate) fn should_be_logged(&self) -> bool {
        self.reason == "forbidden" || self.reason == "invalid" || self.reason == "unavailable" && self.detail.is_some()
    }
}

impl From<SourceError> for Problem {
    fn from(error: SourceError) -> Self {
        let retry_after = error.retry_after.unwrap_or_default();
        Self { reason: problem_reason(error.reason), retry_after, ..Self::invalid(error.message) }
    }
}

/// Maps the reason of a cluster's error to the `reason` of the WIT's `problem`.
pub fn problem_reason(reason: Reason) -> &'static str {
    match reason {
        Reason::NotFound => "not-found",
        Reason::Conflict => "conflict",
        Reason::Denied => "forbidden",
        Reason::Invalid => "invalid",
        _ => "unavailable",
    }
}

/// Refuses a name that could change the path of a request.
pub fn check_name(name: &str) -> Result<(), Problem> {
    if name.len() > MAX_NAME_BYTES {
        return Err(Problem::invalid(format!("a name cannot be longer than {MAX_NAME_BYTES} bytes")));
    }
    if matches!(name, "" | ".") || name.contains("..") || name.contains(|c: char| c.is_control() || "/?%".contains(c)) {
        return Err(Problem::invalid(format!(
            "{name:?} cannot be a name, which is not empty and has no `/`, `..`, `?` or `%`"
        )));
    }
    Ok(())
}

pub fn key(key: &types::Key) -> Result<ObjectKey, Problem> {
    key.namespace.iter().chain([&key.name]).try_for_each(|name| check_name(name))?;
    Ok(ObjectKey::new(key.namespace.as_deref(), &key.name))
}

/// The key to look up, or `None` if no object of any kind can have it.
pub fn possible_key(key: &types::Key) -> Option<ObjectKey> {
    let is_possible = |name: &String| {
        name.len() <= MAX_NAME_BYTES && !matches!(name.as_str(), "" | "." | "..") && !name.contains(['/', '%'])
    };
    let mut names = key.namespace.iter().chain([&key.name]);
    names.all(is_possible).then(|| ObjectKey::new(key.namespace.as_deref(), &key.name))
}

/// A key as a step's question shows it.
pub fn key_text(key: &types::Key) -> String {
    key.namespace.as_ref().map_or_else(|| key.name.clone(), |namespace| format!("{namespace}/{}", key.name))
}

/// Options in JSON as a step's question shows them: ` name=value` for each that is set, sorted, whatever SDK sent them.
pub fn options_text(json: &str) -> String {
    let options: BTreeMap<String, Value> = serde_json::from_str(json).unwrap_or_default();
    let show = |(name, value): (String, Value)| match value {
        Value::Null => String::new(),
        Value::String(text) => format!(" {name}={text}"),
        other => format!(" {name}={other}"),
    };
    options.into_iter().map(show).collect()
}

pub fn kind(api_version: &str, name: &str) -> Result<Kind, Problem> {
    Kind::new(api_version, name).map_err(Problem::invalid)
}

pub fn target(target: &types::Target) -> Result<(Kind, ObjectKey), Problem> {
    Ok((kind(&target.api_version, &target.kind)?, key(&target.key)?))
}

pub fn parse<T: DeserializeOwned>(what: &str, json: &str) -> Result<T, Problem> {
    serde_json::from_str(json).map_err(|error| Problem::invalid(format!("bad {what}: {error}")))
}
