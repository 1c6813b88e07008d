//! Findings as SARIF 2.1.0, which code hosts show beside the lines that they are about.

use std::collections::BTreeSet;

use kubehook_capabilities::{FindingResult, Severity};
use kubehook_runtime::PolicyResult;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

use super::audit::{Audit, LocatedEvaluation};

const ESCAPED_IN_PATH: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_').remove(b'~');

pub fn render(audit: &Audit) -> String {
    // A waived failure stays, as a result that is suppressed.
    let problems = || audit.results().filter(|(_, result)| result.finding.result < FindingResult::Skip);
    let ids: BTreeSet<_> = problems().map(|(located, result)| rule_id(located, result)).collect();
    let rules: Vec<_> = ids.iter().map(|id| json!({"id": id, "shortDescription": {"text": id}})).collect();
    let notifications = audit.plugin_failures.iter().map(|failure| {
        json!({"level": "error", "message": message(&format!("{}: {}", failure.policy, failure.result.finding.message))})
    });
    let is_complete =
        audit.plugin_failures.is_empty() && problems().all(|(_, result)| result.result() != FindingResult::Error);
    let mut log = json!({
        "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
        "version": "2.1.0",
        "runs": [{
            "tool": {"driver": {"name": "kubehook", "version": env!("CARGO_PKG_VERSION"), "rules": rules}},
            "invocations": [{"executionSuccessful": is_complete, "toolExecutionNotifications": Vec::from_iter(notifications)}],
        }],
    });
    log["runs"][0]["results"] = problems().map(|(located, result)| sarif_result(located, result)).collect();
    format!("{log:#}\n")
}

fn rule_id(located: &LocatedEvaluation, result: &PolicyResult) -> String {
    format!("{}/{}", located.evaluation.policy, result.finding.rule)
}

fn sarif_result(located: &LocatedEvaluation, result: &PolicyResult) -> Value {
    let finding = &result.finding;
    let object = located.evaluation.object.to_string();
    let level = match (finding.result, finding.severity) {
        (FindingResult::Error, _) | (FindingResult::Fail, Severity::High | Severity::Critical) => "error",
        (_, Severity::Info | Severity::Low) => "note",
        _ => "warning",
    };
    // GitHub refuses a whole log in which a result has no file, so an object of a cluster stands for its own.
    let (path, line) = located.origin.as_ref().map_or((object.as_str(), 1), |origin| (&origin.file, origin.line));
    let scheme = if path.starts_with('/') { "file://" } else { "" };
    let uri = format!("{scheme}{}", utf8_percent_encode(path.trim_start_matches("./"), ESCAPED_IN_PATH));
    let location = json!({
        "logicalLocations": [{"kind": "resource", "fullyQualifiedName": object}],
        "physicalLocation": {"artifactLocation": {"uri": uri}, "region": {"startLine": line}},
    });
    let mut entry = json!({
        "ruleId": rule_id(located, result),
        "level": level,
        "message": message(&format!("{object}: {}", finding.message)),
        "locations": [location],
        "properties": {"severity": finding.severity},
    });
    if let Some(waiver) = &result.waiver {
        entry["suppressions"] = json!([{"kind": "external", "justification": waiver.to_string()}]);
    }
    entry
}

/// Even in plain text, SARIF takes `[a](b)` for a link, and `{0}` for a placeholder.
fn message(text: &str) -> Value {
    json!({"text": text.replace("](", "] (").replace('{', "{{").replace('}', "}}")})
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_message_has_no_placeholder() {
        assert_eq!(super::message("{0}")["text"], "{{0}}");
    }
}
