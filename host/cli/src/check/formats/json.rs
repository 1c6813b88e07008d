//! Findings as one JSON array, with one on each line.

use anyhow::Result;
use kubehook_capabilities::{FindingResult, Severity};
use serde::Serialize;

use crate::check::audit::{Audit, Entry, Subject};

#[derive(Serialize)]
struct Row<'a> {
    policy: &'a str,
    rule: &'a str,
    result: FindingResult,
    severity: Severity,
    message: &'a str,
    /// The object, or null for a finding on a file, a plugin or the whole check.
    resource: Option<Resource<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    category: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    waiver: Option<Waiver<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    file: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    line: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    template: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    field: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    container: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    image: Option<&'a str>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    baselined: bool,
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
    let rows = audit.entries().map(|(subject, entry)| serde_json::to_string(&row(subject, entry)));
    let lines = rows.collect::<Result<Vec<_>, _>>()?;
    Ok(if lines.is_empty() { "[]\n".to_owned() } else { format!("[\n{}\n]\n", lines.join(",\n")) })
}

fn row<'a>(subject: &'a Subject, entry: &'a Entry) -> Row<'a> {
    let finding = entry.finding();
    let location = subject.location.as_ref();
    let waiver = entry.result.waiver.as_ref();
    Row {
        policy: &entry.policy,
        rule: &finding.rule,
        result: entry.outcome(),
        severity: finding.severity,
        message: &finding.message,
        resource: subject.object.as_ref().map(|object| Resource {
            api_version: object.kind.api_version(),
            kind: object.kind.name(),
            namespace: object.key.namespace(),
            name: object.key.name(),
        }),
        category: finding.category.as_deref(),
        waiver: waiver.map(|waiver| Waiver { reason: waiver.reason(), expires: waiver.expiry_text() }),
        file: location.map(|location| &*location.origin.file),
        line: location.map(|location| location.origin.line),
        template: location.and_then(|location| location.template.as_deref()),
        field: finding.field.as_ref().map(ToString::to_string),
        container: finding.container.as_deref(),
        image: finding.image.as_deref(),
        baselined: entry.is_baselined,
    }
}
