//! Findings as one JSON array, with one on each line.

use anyhow::Result;
use kubehook_capabilities::{FindingResult, Severity};
use kubehook_runtime::PolicyResult;
use serde::Serialize;

use super::audit::{Audit, LocatedEvaluation};

#[derive(Serialize)]
struct Entry<'a> {
    policy: &'a str,
    rule: &'a str,
    result: FindingResult,
    severity: Severity,
    message: &'a str,
    /// The object, or null if a whole plugin failed.
    resource: Option<Resource<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    category: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    waiver: Option<Waiver<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    file: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    line: Option<u64>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Resource<'a> {
    api_version: &'a str,
    kind: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    namespace: Option<&'a str>,
    name: &'a str,
}

#[derive(Serialize)]
struct Waiver<'a> {
    reason: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    expires: Option<String>,
}

pub fn render(audit: &Audit) -> Result<String> {
    let on_objects = audit.results().map(|(located, result)| entry(&located.evaluation.policy, result, Some(located)));
    let on_plugins = audit.plugin_failures.iter().map(|failure| entry(&failure.policy, &failure.result, None));
    let lines =
        on_objects.chain(on_plugins).map(|entry| serde_json::to_string(&entry)).collect::<Result<Vec<_>, _>>()?;
    Ok(if lines.is_empty() { "[]\n".to_owned() } else { format!("[\n{}\n]\n", lines.join(",\n")) })
}

fn entry<'a>(policy: &'a str, result: &'a PolicyResult, located: Option<&'a LocatedEvaluation>) -> Entry<'a> {
    let finding = &result.finding;
    let origin = located.and_then(|located| located.origin.as_ref());
    Entry {
        policy,
        rule: &finding.rule,
        result: result.result(),
        severity: finding.severity,
        message: &finding.message,
        resource: located.map(|located| &located.evaluation.object).map(|object| Resource {
            api_version: object.kind().api_version(),
            kind: object.kind().name(),
            namespace: object.key().namespace(),
            name: object.key().name(),
        }),
        category: finding.category.as_deref(),
        waiver: result.waiver.as_ref().map(|waiver| Waiver { reason: waiver.reason(), expires: waiver.expiry_text() }),
        file: origin.map(|origin| &*origin.file),
        line: origin.map(|origin| origin.line),
    }
}
