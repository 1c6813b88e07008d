//! The verdicts on one object, as a report of `openreports.io` or `wgpolicyk8s.io`. Both have the same fields.

use std::cmp::Reverse;
use std::time::SystemTime;

use kubehook_capabilities::{Finding, FindingResult};
use kubehook_cluster::Object;
use serde_json::{Map, Value, json};
use sha2::{Digest, Sha256};

use super::{Evaluation, PolicyResult};

/// The label that tells one host's reports from all others.
pub const SET_LABEL: &str = "kubehook.io/reports";
/// A hash of a report's content, so that only its metadata need be cached to know whether it is current.
pub const DIGEST_ANNOTATION: &str = "kubehook.io/digest";
const SOURCE: &str = "kubehook";
/// With more, a report could outgrow what an API server stores. Its summary still counts all.
const MAX_RESULTS: usize = 500;

pub struct Report {
    content: Value,
    pub digest: String,
}

impl Report {
    pub fn on(object: &Object, verdicts: &[Evaluation]) -> Self {
        let mut results: Vec<_> = verdicts
            .iter()
            .flat_map(|verdict| verdict.results.iter().map(|ruling| (&*verdict.policy, ruling)))
            .collect();
        results.sort_by_key(|(policy, ruling)| {
            (ruling.result(), Reverse(ruling.finding.severity), *policy, &ruling.finding)
        });
        let count = |result: FindingResult| {
            (result.to_string(), results.iter().filter(|(_, ruling)| ruling.result() == result).count().into())
        };
        let summary: Map<_, _> = FindingResult::ALL.into_iter().map(count).collect();
        let results: Vec<_> = results.iter().take(MAX_RESULTS).map(|(policy, ruling)| result(policy, ruling)).collect();

        let (kind, key) = (object.kind(), object.key());
        let mut scope =
            json!({"apiVersion": kind.api_version(), "kind": kind.name(), "name": key.name(), "uid": object.uid()});
        let owner = scope.clone();
        if let Some(namespace) = key.namespace() {
            scope["namespace"] = namespace.into();
        }
        let content =
            json!({"metadata": {"ownerReferences": [owner]}, "scope": scope, "summary": summary, "results": results});
        Self { digest: format!("{:.32x}", Sha256::digest(content.to_string())), content }
    }

    /// What to apply. The time is no part of the digest, or every report would always differ.
    pub fn into_body(self, set: &str, now: SystemTime) -> Value {
        let (mut body, seconds) =
            (self.content, now.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default().as_secs());
        for result in body["results"].as_array_mut().into_iter().flatten() {
            result["timestamp"] = json!({"seconds": seconds, "nanos": 0});
        }
        body["metadata"]["labels"] = json!({"app.kubernetes.io/managed-by": SOURCE, SET_LABEL: set});
        body["metadata"]["annotations"] = json!({DIGEST_ANNOTATION: self.digest});
        body
    }
}

/// Only the newer API has a `source` for the whole report, so each result has its own.
fn result(policy: &str, ruling: &PolicyResult) -> Value {
    let Finding { rule, severity, category, .. } = &ruling.finding;
    let mut result = json!({
        "source": SOURCE, "policy": policy, "rule": rule,
        "result": ruling.result(), "severity": severity, "message": ruling.explanation(),
    });
    if let Some(category) = category {
        result["category"] = category.as_str().into();
    }
    result
}
