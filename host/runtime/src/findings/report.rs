//! A report of `openreports.io` or `wgpolicyk8s.io` on one object. Both have the same fields.
//!
//! Several hosts can share a report. An annotation says which host wrote each policy's results.
//! A host is identified by its Lease, or without one by its machine's name and its plugins' path.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::time::SystemTime;

use kubehook_capabilities::{Finding, FindingResult, Severity};
use kubehook_cluster::Object;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use sha2::{Digest, Sha256};

use super::evaluation::PolicyResult;

/// The label that tells the reports of one `--reports-name` from all others.
pub const SET_LABEL: &str = "kubehook.io/reports";
/// Has a [`Stamp`] for each policy, so that only a report's metadata need be cached to know whether it is current.
const STAMPS_ANNOTATION: &str = "kubehook.io/policies";
/// Stands for the digest of results that a policy left before it failed to load.
const NOT_LOADED: &str = "not-loaded";
const SOURCE: &str = "kubehook";
/// With more results, a report could outgrow what an API server stores. Its summary still counts all.
const MAX_RESULTS: usize = 500;

/// What a report's metadata says about one policy's results.
#[derive(Clone, Default, PartialEq, Deserialize, Serialize)]
pub struct Stamp {
    /// The host that wrote the results.
    pub host: String,
    pub digest: String,
    /// The number of results of each type, including those that the report has no room for.
    summary: BTreeMap<FindingResult, usize>,
}

impl Stamp {
    pub fn is_not_loaded(&self) -> bool {
        self.digest == NOT_LOADED
    }
}

/// One policy's part of a report.
#[derive(Clone, Default)]
pub struct Section {
    pub stamp: Stamp,
    results: Vec<Value>,
}

impl Section {
    /// The time is not part of the digest, or the results would always differ.
    pub fn new(host: &str, policy: &str, mut results: Vec<&PolicyResult>, now: SystemTime) -> Self {
        results.sort_by_key(|result| &result.finding);
        let results: Vec<_> = results.into_iter().map(|result| to_json(policy, result)).collect();
        let digest = format!("{:.32x}", Sha256::digest(json!(results).to_string()));
        let mut section = Self { stamp: Stamp { host: host.to_owned(), digest, ..Stamp::default() }, results: vec![] };
        results.into_iter().for_each(|result| section.push(with_time(result, now)));
        section
    }

    /// Keeps the results, with one error that says that they may be outdated.
    pub fn mark_not_loaded(&mut self, policy: &str, now: SystemTime) {
        let failure = Finding::plugin_failed("the policy did not load, so its other results may be outdated");
        let earlier = self.results.extract_if(.., |result| result["rule"] == *failure.rule).count();
        self.stamp.summary.entry(FindingResult::Error).and_modify(|errors| *errors = errors.saturating_sub(earlier));
        self.push(with_time(to_json(policy, &PolicyResult::of(failure)), now));
        NOT_LOADED.clone_into(&mut self.stamp.digest);
    }

    fn push(&mut self, result: Value) {
        if let Ok(counted) = FindingResult::deserialize(&result["result"]) {
            *self.stamp.summary.entry(counted).or_default() += 1;
        }
        self.results.push(result);
    }
}

pub struct Report {
    /// The object that the report is on.
    scope: Value,
    pub sections: BTreeMap<String, Section>,
}

impl Report {
    /// A report with no results.
    pub fn on(object: &Object) -> Self {
        let mut scope = json!({
            "apiVersion": object.kind().api_version(), "kind": object.kind().name(),
            "name": object.key().name(), "uid": object.uid(),
        });
        if let Some(namespace) = object.key().namespace() {
            scope["namespace"] = namespace.into();
        }
        Self { scope, sections: BTreeMap::new() }
    }

    /// The stamps in a stored report's metadata. The first release wrote none.
    pub fn stamps(stored: &Object) -> Option<BTreeMap<String, Stamp>> {
        serde_json::from_str(&stored.annotation(STAMPS_ANNOTATION)?).ok()
    }

    /// Reads a whole stored report. Results that have no stamp count as those of `host`.
    pub fn read(stored: &Object, host: &str) -> Self {
        let mut body: Map<String, Value> = stored.parse().unwrap_or_default();
        let mut sections = BTreeMap::<String, Section>::new();
        for result in body.get("results").and_then(Value::as_array).into_iter().flatten() {
            let section = sections.entry(result["policy"].as_str().unwrap_or_default().to_owned()).or_default();
            host.clone_into(&mut section.stamp.host);
            section.push(result.clone());
        }
        for (policy, stamp) in Self::stamps(stored).unwrap_or_default() {
            sections.entry(policy).or_default().stamp = stamp;
        }
        Self { scope: body.remove("scope").unwrap_or_default(), sections }
    }

    /// The body to apply, with the worst results first.
    pub fn into_body(self, set: &str) -> Value {
        let stamps: BTreeMap<_, _> = self.sections.iter().map(|(policy, section)| (policy, &section.stamp)).collect();
        let total = |result| stamps.values().filter_map(|stamp| stamp.summary.get(&result)).sum::<usize>();
        let summary: Map<_, _> =
            FindingResult::ALL.into_iter().map(|result| (result.to_string(), total(result).into())).collect();
        let mut results: Vec<_> = self.sections.values().flat_map(|section| &section.results).collect();
        results.sort_by_cached_key(|result| {
            let severity = Severity::deserialize(&result["severity"]).ok();
            (FindingResult::deserialize(&result["result"]).ok(), Reverse(severity))
        });
        results.truncate(MAX_RESULTS);

        let scope = &self.scope;
        let owner = json!({
            "apiVersion": scope["apiVersion"], "kind": scope["kind"], "name": scope["name"], "uid": scope["uid"],
        });
        json!({
            "metadata": {
                "ownerReferences": [owner],
                "labels": {"app.kubernetes.io/managed-by": SOURCE, SET_LABEL: set},
                "annotations": {STAMPS_ANNOTATION: json!(stamps).to_string()},
            },
            "scope": scope, "summary": summary, "results": results,
        })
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

fn with_time(mut result: Value, now: SystemTime) -> Value {
    let seconds = now.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default().as_secs();
    result["timestamp"] = json!({"seconds": seconds, "nanos": 0});
    result
}
