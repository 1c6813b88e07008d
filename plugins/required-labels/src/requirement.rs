use std::fmt;

use kubehook_sdk::prelude::*;
use kubehook_workloads::{Location, Violation};
use regex_lite::Regex;
use serde::Deserialize;

/// What the settings say of one label.
#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, expecting = "{}, {values: [...]} or {pattern: ...}")]
pub struct Constraint {
    values: Option<Vec<String>>,
    pattern: Option<String>,
}

/// A label that must be there.
pub struct Requirement {
    key: String,
    allowed: Allowed,
}

enum Allowed {
    Any,
    OneOf(Vec<String>),
    Matching { pattern: String, whole: Regex },
}

impl Requirement {
    pub fn new(key: String, constraint: Option<Constraint>) -> Result<Self> {
        let refuse = |why: &str| Error::permanent(format!("bad `config.labels`: `{key}` {why}"));
        if key.is_empty() || !key.chars().all(|c| c.is_ascii_alphanumeric() || "-_./".contains(c)) {
            return Err(refuse("is not a label's key"));
        }
        let Constraint { values, pattern } = constraint.unwrap_or_default();
        let allowed = match (values, pattern) {
            (None, None) => Allowed::Any,
            (Some(_), Some(_)) => return Err(refuse("has both `values` and `pattern`; keep one")),
            (Some(values), None) if values.is_empty() => {
                return Err(refuse("has empty `values`, so nothing would pass"));
            }
            (Some(values), None) => Allowed::OneOf(values),
            (None, Some(pattern)) => {
                // It is compiled alone first, or `a)|(b` would escape from the anchors.
                let whole = Regex::new(&pattern).and_then(|_| Regex::new(&format!("^(?:{pattern})$")));
                let whole = whole.map_err(|error| refuse(&format!("has a bad `pattern`: {error}")))?;
                Allowed::Matching { pattern, whole }
            }
        };
        Ok(Self { key, allowed })
    }

    /// `label` gives the value of an object's label.
    pub fn evaluate(&self, label: impl Fn(&str) -> Option<String>) -> Option<Violation> {
        let Self { key, allowed } = self;
        let (rule, state) = match label(key) {
            None => ("missing-label", "missing".to_owned()),
            Some(value) if allowed.admits(&value) => return None,
            Some(value) => ("label-value", format!("`{value}`")),
        };
        Some(Violation {
            rule,
            severity: Severity::Low,
            category: "Labels",
            message: format!("the label `{key}` is {state}; set it to {allowed}"),
            omitted: Vec::new(),
            location: Location::entry("/metadata/labels", key),
        })
    }
}

impl Allowed {
    fn admits(&self, value: &str) -> bool {
        match self {
            Self::Any => true,
            Self::OneOf(values) => values.iter().any(|allowed| allowed == value),
            Self::Matching { whole, .. } => whole.is_match(value),
        }
    }
}

impl fmt::Display for Allowed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Any => f.write_str("any value"),
            Self::OneOf(values) => write!(f, "one of [{}]", values.join(", ")),
            Self::Matching { pattern, .. } => write!(f, "a value that matches `{pattern}`"),
        }
    }
}
