//! Findings as one JSON array, with one on each line.

use anyhow::Result;
use kubehook_capabilities::{FindingResult, Severity};
use kubehook_runtime::PolicyResult;
use serde::Serialize;

use super::audit::{Audit, Placed};

#[derive(Serialize)]
struct Entry<'a> {
    policy: &'a str,
    rule: &'a str,
    result: FindingResult,
    severity: Severity,
    message: &'a str,
    /// Null if a whole plugin failed.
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
    let on_objects = audit.results().map(|(placed, ruling)| entry(&placed.verdict.policy, ruling, Some(placed)));
    let on_plugins = audit.breakdowns.iter().map(|breakdown| entry(&breakdown.policy, &breakdown.ruling, None));
    let lines =
        on_objects.chain(on_plugins).map(|entry| serde_json::to_string(&entry)).collect::<Result<Vec<_>, _>>()?;
    Ok(if lines.is_empty() { "[]\n".to_owned() } else { format!("[\n{}\n]\n", lines.join(",\n")) })
}

fn entry<'a>(policy: &'a str, ruling: &'a PolicyResult, placed: Option<&'a Placed>) -> Entry<'a> {
    let (finding, origin) = (&ruling.finding, placed.and_then(|placed| placed.origin.as_ref()));
    Entry {
        policy,
        rule: &finding.rule,
        result: ruling.result(),
        severity: finding.severity,
        message: &finding.message,
        resource: placed.map(|placed| &placed.verdict.object).map(|object| Resource {
            api_version: object.kind().api_version(),
            kind: object.kind().name(),
            namespace: object.key().namespace(),
            name: object.key().name(),
        }),
        category: finding.category.as_deref(),
        waiver: ruling.waiver.as_ref().map(|waiver| Waiver { reason: waiver.reason(), expires: waiver.expiry_text() }),
        file: origin.map(|origin| &*origin.file),
        line: origin.map(|origin| origin.line),
    }
}
