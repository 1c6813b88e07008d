//! The evaluations of one object, as a report of `openreports.io` or `wgpolicyk8s.io`. Both have the same fields.

use std::cmp::Reverse;
use std::time::SystemTime;

use kubehook_capabilities::{Finding, FindingResult};
use kubehook_cluster::Object;
use serde_json::{Map, Value, json};
use sha2::{Digest, Sha256};

use super::evaluation::{Evaluation, PolicyResult};

/// The label that tells one host's reports from all others.
pub const SET_LABEL: &str = "kubehook.io/reports";
/// A hash of a report's content, so that only its metadata need be cached to know whether it is current.
pub const DIGEST_ANNOTATION: &str = "kubehook.io/digest";
const SOURCE: &str = "kubehook";
/// With more results, a report could outgrow what an API server stores. Its summary still counts all.
const MAX_RESULTS: usize = 500;

pub struct Report {
    content: Value,
    pub digest: String,
}

impl Report {
    pub fn new(object: &Object, evaluations: &[Evaluation]) -> Self {
        let mut results: Vec<_> = evaluations
            .iter()
            .flat_map(|evaluation| evaluation.results.iter().map(|result| (&*evaluation.policy, result)))
            .collect();
        results.sort_by_key(|(policy, result)| {
            (result.result(), Reverse(result.finding.severity), *policy, &result.finding)
        });
        let count = |counted: FindingResult| results.iter().filter(|(_, result)| result.result() == counted).count();
        let summary: Map<_, _> =
            FindingResult::ALL.into_iter().map(|result| (result.to_string(), count(result).into())).collect();
        let results: Vec<_> =
            results.iter().take(MAX_RESULTS).map(|(policy, result)| to_json(policy, result)).collect();

        let owner = json!({
            "apiVersion": object.kind().api_version(), "kind": object.kind().name(),
            "name": object.key().name(), "uid": object.uid(),
        });
        let mut scope = owner.clone();
        if let Some(namespace) = object.key().namespace() {
            scope["namespace"] = namespace.into();
        }
        let content =
            json!({"metadata": {"ownerReferences": [owner]}, "scope": scope, "summary": summary, "results": results});
        Self { digest: format!("{:.32x}", Sha256::digest(content.to_string())), content }
    }

    /// The body to apply. The time is not part of the digest, or every report would always differ.
    pub fn into_body(self, set: &str, now: SystemTime) -> Value {
        let seconds = now.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default().as_secs();
        let mut body = self.content;
        for result in body["results"].as_array_mut().into_iter().flatten() {
            result["timestamp"] = json!({"seconds": seconds, "nanos": 0});
        }
        body["metadata"]["labels"] = json!({"app.kubernetes.io/managed-by": SOURCE, SET_LABEL: set});
        body["metadata"]["annotations"] = json!({DIGEST_ANNOTATION: self.digest});
        body
    }
}

/// Only the newer API has a `source` for the whole report, so each result has its own.
fn to_json(policy: &str, result: &PolicyResult) -> Value {
    let Finding { rule, severity, category, .. } = &result.finding;
    let mut json = json!({
        "source": SOURCE, "policy": policy, "rule": rule,
        "result": result.result(), "severity": severity, "message": result.explanation(),
    });
    if let Some(category) = category {
        json["category"] = category.as_str().into();
    }
    json
}
