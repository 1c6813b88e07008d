//! What a policy says of an object.

use std::fmt;

use kubehook_cluster::text::shortened;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::PluginLogger;

/// How many findings one call may report.
pub const MAX_FINDINGS: usize = 1000;
const MAX_MESSAGE_BYTES: usize = 1024;
const MAX_NAME_BYTES: usize = 128;

/// One rule's word on one object.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Finding {
    /// One word, such as `owner-label`.
    pub rule: String,
    /// Whether the object keeps it.
    pub result: FindingResult,
    /// How much that matters.
    #[serde(default)]
    pub severity: Severity,
    /// For a person.
    #[serde(default)]
    pub message: String,
    /// What reports group it under.
    pub category: Option<String>,
}

/// Whether an object keeps a rule. The worst sorts first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum FindingResult {
    /// It could not be decided.
    Error,
    /// It does not.
    Fail,
    /// It does not, and that fails no check.
    Warn,
    /// The rule does not apply, or is waived.
    Skip,
    /// It does.
    Pass,
}

/// How much a finding matters. The least sorts first.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    /// Worth knowing.
    Info,
    /// Can wait.
    Low,
    /// Should be mended.
    #[default]
    Medium,
    /// Should be mended soon.
    High,
    /// Cannot wait.
    Critical,
}

impl Finding {
    /// The rule of [`plugin_failed`](Self::plugin_failed).
    pub const PLUGIN_FAILED: &str = "plugin-failed";

    /// What stands in for the findings of a plugin that could not give them.
    pub fn plugin_failed(message: &str) -> Self {
        let (rule, result) = (Self::PLUGIN_FAILED.to_owned(), FindingResult::Error);
        Self { rule, result, severity: Severity::High, message: shortened(message, MAX_MESSAGE_BYTES), category: None }
    }

    pub(crate) fn parse(json: &str, logger: &PluginLogger) -> Result<Self, String> {
        let finding: Self = serde_json::from_str(json).map_err(|error| error.to_string())?;
        let is_fit = |c: char| c.is_ascii_alphanumeric() || "-_.".contains(c);
        if !(1..=MAX_NAME_BYTES).contains(&finding.rule.len()) || !finding.rule.chars().all(is_fit) {
            return Err(format!("a rule's name has 1 to {MAX_NAME_BYTES} letters, digits, `-`, `_` and `.`"));
        }
        if finding.category.as_ref().is_some_and(|category| category.len() > MAX_NAME_BYTES) {
            return Err(format!("a category has at most {MAX_NAME_BYTES} bytes"));
        }
        Ok(Self { message: shortened(&logger.masked(&finding.message), MAX_MESSAGE_BYTES), ..finding })
    }
}

impl FindingResult {
    /// All five, the worst first.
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
