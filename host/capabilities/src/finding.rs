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

    /// The finding that joins those of a call whose request got no real answer.
    pub(crate) fn request_not_sent(message: &str) -> Self {
        Self::new("request-not-sent", FindingResult::Error, Severity::High, message)
    }

    /// Parses and checks a finding from a plugin. `mask` removes secrets from its texts.
    pub(crate) fn parse(json: &str, mask: impl Fn(&str) -> String) -> Result<Self, String> {
        let finding: Self = serde_json::from_str(json).map_err(|error| error.to_string())?;
        let is_allowed = |c: char| c.is_ascii_alphanumeric() || "-_.".contains(c);
        if !(1..=MAX_NAME_BYTES).contains(&finding.rule.len()) || !finding.rule.chars().all(is_allowed) {
            return Err(format!("a rule's name has 1 to {MAX_NAME_BYTES} letters, digits, `-`, `_` and `.`"));
        }
        if finding.category.as_ref().is_some_and(|category| category.len() > MAX_NAME_BYTES) {
            return Err(format!("a category has at most {MAX_NAME_BYTES} bytes"));
        }
        // These may come from the object, so a long one is cut and does not fail the call.
        let bounded = |text: &str, bytes| shortened(&mask(text), bytes);
        Ok(Self {
            message: bounded(&finding.message, MAX_MESSAGE_BYTES),
            category: finding.category.as_deref().map(&mask),
            field: finding.field.as_ref().and_then(|field| bounded_field(field, &mask)),
            container: finding.container.as_deref().map(|name| bounded(name, MAX_NAME_BYTES)),
            image: finding.image.as_deref().map(|image| bounded(image, MAX_MESSAGE_BYTES)),
            ..finding
        })
    }
}

/// The field without secrets, or the nearest field around it whose pointer is short enough.
fn bounded_field(field: &Pointer, mask: impl Fn(&str) -> String) -> Option<Pointer> {
    // A secret with a `/` may be one escaped step, or several steps.
    let steps: Vec<String> = field.steps().iter().map(|step| mask(step)).collect();
    let text = mask(&Pointer::from_steps(steps.iter().map(String::as_str)).to_string());
    if text.len() <= MAX_MESSAGE_BYTES {
        return text.parse().ok();
    }
    let (around, _) = text[..text.floor_char_boundary(MAX_MESSAGE_BYTES)].rsplit_once('/')?;
    around.parse().ok()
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

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::Finding;

    fn parse(field: &str, container: &str, image: &str) -> [String; 3] {
        let json = json!({"rule": "a", "result": "fail", "field": field, "container": container, "image": image});
        let finding = Finding::parse(&json.to_string(), |text| text.replace("top/secret", "***")).unwrap();
        [finding.field.unwrap().to_string(), finding.container.unwrap(), finding.image.unwrap()]
    }

    #[test]
    fn the_field_the_container_and_the_image_are_masked() {
        assert_eq!(parse("/data/top~1secret", "top/secret", "a/top/secret:1"), ["/data/***", "***", "a/***:1"]);
        assert_eq!(parse("/data/top/secret/a", "app", "app")[0], "/data/***/a");
    }

    #[test]
    fn a_long_field_becomes_the_one_around_it_and_a_long_name_is_cut() {
        let long = "é".repeat(5000);
        let [field, container, image] = parse(&format!("/metadata/annotations/{long}/a"), &long, &long);
        assert_eq!(field, "/metadata/annotations");
        assert_eq!(container, "é".repeat(64) + "…");
        assert_eq!(image, "é".repeat(512) + "…");
    }
}
