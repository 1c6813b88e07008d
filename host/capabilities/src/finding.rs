//! The findings that a policy reports about an object.

use std::fmt;

use kubehook_cluster::Pointer;
use kubehook_cluster::text::shortened;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// How many findings one call may report.
pub const MAX_FINDINGS: usize = 1000;
const MAX_MESSAGE_BYTES: usize = 1024;
const MAX_NAME_BYTES: usize = 128;

/// The result of evaluating one rule on one object.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Finding {
    /// The rule's name: one word, such as `owner-label`.
    pub rule: String,
    /// Whether the object satisfies the rule.
    pub result: FindingResult,
    /// How much a violation matters.
    #[serde(default)]
    pub severity: Severity,
    /// An explanation for a person.
    #[serde(default)]
    pub message: String,
    /// The category under which reports group the finding.
    pub category: Option<String>,
    /// The field of the object that the finding is about.
    pub field: Option<Pointer>,
    /// The name of the container that the finding is about.
    pub container: Option<String>,
    /// The image that the finding is about, or that of its container.
    pub image: Option<String>,
}

/// Whether an object satisfies a rule. The worst result sorts first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum FindingResult {
    /// The rule could not be evaluated.
    Error,
    /// The object violates the rule.
    Fail,
    /// The object violates the rule, but no check fails because of it.
    Warn,
    /// The rule does not apply, or is waived.
    Skip,
    /// The object satisfies the rule.
    Pass,
}

/// How much a finding matters. The lowest severity sorts first.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    /// Worth knowing.
    Info,
    /// Can wait.
    Low,
    /// Should be fixed.
    #[default]
    Medium,
    /// Should be fixed soon.
    High,
    /// Cannot wait.
    Critical,
}

impl Finding {
    /// The rule of [`plugin_failed`](Self::plugin_failed).
    pub const PLUGIN_FAILED: &str = "plugin-failed";

    /// A finding of the host's own.
    pub fn new(rule: &str, result: FindingResult, severity: Severity, message: &str) -> Self {
        Self {
            rule: rule.to_owned(),
            result,
            severity,
            message: shortened(message, MAX_MESSAGE_BYTES),
            category: None,
            field: None,
            container: None,
            image: None,
        }
    }

    /// The finding that replaces the findings of a plugin that failed.
    pub fn plugin_failed(message: &str) -> Self {
        Self::new(Self::PLUGIN_FAILED, FindingResult::Error, Severity::High, message)
    }

    /// Parses and checks a finding from a plugin. `mask` removes secrets from its message.
    pub(crate) fn parse(json: &str, mask: impl FnOnce(&str) -> String) -> Result<Self, String> {
        let finding: Self = serde_json::from_str(json).map_err(|error| error.to_string())?;
        let is_allowed = |c: char| c.is_ascii_alphanumeric() || "-_.".contains(c);
        if !(1..=MAX_NAME_BYTES).contains(&finding.rule.len()) || !finding.rule.chars().all(is_allowed) {
            return Err(format!("a rule's name has 1 to {MAX_NAME_BYTES} letters, digits, `-`, `_` and `.`"));
        }
        if finding.category.as_ref().is_some_and(|category| category.len() > MAX_NAME_BYTES) {
            return Err(format!("a category has at most {MAX_NAME_BYTES} bytes"));
        }
        Ok(Self { message: shortened(&mask(&finding.message), MAX_MESSAGE_BYTES), ..finding })
    }
}

impl FindingResult {
    /// Every result, the worst first.
    pub const ALL: [Self; 5] = [Self::Error, Self::Fail, Self::Warn, Self::Skip, Self::Pass];
}

impl fmt::Display for FindingResult {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

impl fmt::Display for Severity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}
