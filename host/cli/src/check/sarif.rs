//! Findings as SARIF 2.1.0, which code hosts show beside the lines that they are about.

use std::collections::BTreeSet;

use kubehook_capabilities::{FindingResult, Severity};
use kubehook_cluster::manifests::Origin;
use kubehook_runtime::PolicyResult;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

use super::audit::{Audit, Placed};

const ESCAPED_IN_PATH: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_').remove(b'~');

pub fn render(audit: &Audit) -> String {
    // A waived failure stays, as a result that is suppressed.
    let problems = || audit.results().filter(|(_, ruling)| ruling.finding.result < FindingResult::Skip);
    let ids: BTreeSet<_> = problems().map(|(placed, ruling)| rule_id(placed, ruling)).collect();
    let rules: Vec<_> = ids.iter().map(|id| json!({"id": id, "shortDescription": {"text": id}})).collect();
    let notifications = audit.breakdowns.iter().map(|breakdown| {
        json!({"level": "error", "message": message(&format!("{}: {}", breakdown.policy, breakdown.ruling.finding.message))})
    });
    let is_whole = audit.breakdowns.is_empty() && problems().all(|(_, ruling)| ruling.result() != FindingResult::Error);
    let mut log = json!({
        "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
        "version": "2.1.0",
        "runs": [{
            "tool": {"driver": {"name": "kubehook", "version": env!("CARGO_PKG_VERSION"), "rules": rules}},
            "invocations": [{"executionSuccessful": is_whole, "toolExecutionNotifications": Vec::from_iter(notifications)}],
        }],
    });
    log["runs"][0]["results"] = problems().map(|(placed, ruling)| result(placed, ruling)).collect();
    format!("{log:#}\n")
}

fn rule_id(placed: &Placed, ruling: &PolicyResult) -> String {
    format!("{}/{}", placed.verdict.policy, ruling.finding.rule)
}

fn result(placed: &Placed, ruling: &PolicyResult) -> Value {
    let (finding, object) = (&ruling.finding, placed.verdict.object.to_string());
    let level = match (finding.result, finding.severity) {
        (FindingResult::Error, _) | (FindingResult::Fail, Severity::High | Severity::Critical) => "error",
        (_, Severity::Info | Severity::Low) => "note",
        _ => "warning",
    };
    let mut location = json!({"logicalLocations": [{"kind": "resource", "fullyQualifiedName": object}]});
    if let Some(Origin { file, line }) = &placed.origin {
        let (scheme, path) = (if file.starts_with('/') { "file://" } else { "" }, file.trim_start_matches("./"));
        let uri = format!("{scheme}{}", utf8_percent_encode(path, ESCAPED_IN_PATH));
        location["physicalLocation"] = json!({"artifactLocation": {"uri": uri}, "region": {"startLine": line}});
    }
    let mut result = json!({
        "ruleId": rule_id(placed, ruling),
        "level": level,
        "message": message(&format!("{object}: {}", finding.message)),
        "locations": [location],
        "properties": {"severity": finding.severity},
    });
    if let Some(waiver) = &ruling.waiver {
        result["suppressions"] = json!([{"kind": "external", "justification": waiver.to_string()}]);
    }
    result
}

/// Even in plain text, SARIF takes `[a](b)` for a link.
fn message(text: &str) -> Value {
    json!({"text": text.replace("](", "] (")})
}
