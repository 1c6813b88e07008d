//! Changes to the result or the severity of a policy's rules.

use kubehook_capabilities::{Finding, FindingResult, Pattern, Severity};
use schemars::JsonSchema;
use serde::Deserialize;

/// Gives the `fail` and `warn` findings of some rules another `result`, another `severity`, or both.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(try_from = "OverrideFields")]
#[schemars(with = "OverrideFields")]
pub struct Override(OverrideFields);

/// Gives the `fail` and `warn` findings of some rules another `result`, another `severity`, or both.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Override")]
struct OverrideFields {
    /// The names of rules, in which `*` stands for any text.
    rules: Vec<Pattern>,
    /// The result that the findings get. By default they keep theirs.
    result: Option<NewResult>,
    /// The severity that the findings get. By default they keep theirs.
    severity: Option<Severity>,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[schemars(inline)]
enum NewResult {
    Fail,
    Warn,
    Skip,
}

impl TryFrom<OverrideFields> for Override {
    type Error = &'static str;

    fn try_from(fields: OverrideFields) -> Result<Self, Self::Error> {
        if fields.result.is_none() && fields.severity.is_none() {
            return Err("an override needs a `result` or a `severity`");
        }
        Ok(Self(fields))
    }
}

impl Override {
    /// `finding` as `overrides` change it, if they do. Each key comes from the first entry for its rule that has it.
    pub(crate) fn apply(overrides: &[Self], finding: &Finding) -> Option<Finding> {
        if !matches!(finding.result, FindingResult::Fail | FindingResult::Warn) {
            return None;
        }
        let entries =
            || overrides.iter().map(|entry| &entry.0).filter(|entry| Pattern::any(&entry.rules, &finding.rule));
        let result = match entries().find_map(|entry| entry.result) {
            Some(NewResult::Fail) => FindingResult::Fail,
            Some(NewResult::Warn) => FindingResult::Warn,
            Some(NewResult::Skip) => FindingResult::Skip,
            None => finding.result,
        };
        let severity = entries().find_map(|entry| entry.severity).unwrap_or(finding.severity);
        if result == finding.result && severity == finding.severity {
            return None;
        }
        let mut changed = finding.clone();
        changed.result = result;
        changed.severity = severity;
        Some(changed)
    }
}
