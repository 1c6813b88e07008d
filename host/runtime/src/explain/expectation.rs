//! The `expect` of a recorded call.
//!
//! The expectation holds what the live call did. Where a replay of the same module gives another value, as it does
//! for a random or a masked one, any value is accepted.

use indexmap::IndexMap;
use kubehook_capabilities::transcript::Step;
use kubehook_capabilities::{MASK, Masker};
use serde::{Serialize, Serializer};
use serde_json::{Map, Value, json};

use crate::history::{Outcome, PastCall};
use crate::replay::{Observed, body_value};

const ANY: &str = "...";

#[derive(Clone, Default, PartialEq, Serialize)]
pub struct Expectation {
    failures: Vec<Value>,
    #[serde(serialize_with = "with_subjects_first")]
    writes: Vec<Value>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    reviews: Vec<Value>,
    #[serde(serialize_with = "with_subjects_first")]
    requests: Vec<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    findings: Option<Vec<Value>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    decisions: Vec<Value>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    requeues: Vec<Value>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    output: Vec<Value>,
}

impl Expectation {
    /// What `call` would be expected to do, if it ended in `outcome`. Nothing is masked yet.
    pub fn of(call: &PastCall, outcome: &Outcome, is_policy: bool) -> Self {
        let mut observed = Observed::of(&call.input, outcome);
        let only = |entry: &mut Value, keys: &[&str]| {
            entry.as_object_mut().into_iter().for_each(|fields| fields.retain(|key, _| keys.contains(&key.as_str())));
        };
        observed.failures.iter_mut().for_each(|failure| only(failure, &["message", "permanent"]));
        observed.writes.iter_mut().for_each(|write| only(write, &["verb", "object", "subresource", "body", "error"]));
        observed.findings.iter_mut().for_each(|finding| only(finding, &["rule", "result", "message"]));
        observed
            .findings
            .iter_mut()
            .filter(|finding| finding["message"] == "")
            .for_each(|finding| only(finding, &["rule", "result"]));
        observed.writes.iter_mut().for_each(drop_identity_from_body);
        observed.findings.sort_by_cached_key(Value::to_string);
        let request = |step: &Step| {
            let request = step.request()?;
            Some(json!({"method": request.method.as_str(), "url": {"$contains": request.origin.to_string()}}))
        };
        Self {
            failures: observed.failures,
            writes: observed.writes,
            reviews: observed.reviews,
            requests: outcome.transcript().steps.iter().filter_map(request).collect(),
            findings: is_policy.then_some(observed.findings),
            decisions: observed.decisions,
            requeues: observed.requeues,
            output: observed
                .output
                .iter()
                .map(|line| body_value(line.as_str().unwrap_or_default().as_bytes()))
                .collect(),
        }
    }

    /// Adds the body of each request that `replay` has sent just as `call` did. A record keeps only its hash.
    pub fn add_request_bodies(&mut self, call: &PastCall, replay: &Outcome, masker: &Masker) {
        let [recorded, replayed] =
            [&call.outcome, replay].map(|outcome| outcome.transcript().steps.iter().filter_map(Step::request));
        for (entry, (recorded, replayed)) in self.requests.iter_mut().zip(recorded.zip(replayed)) {
            let mut body = body_value(&replayed.body);
            if masker.digest(&replayed.body) == recorded.body_digest && !body.is_string() {
                masker.json(&mut body);
                entry["body"] = without_masks(body);
            }
        }
    }

    /// Masks every secret. A text that holds a mask then accepts any.
    pub fn mask(&mut self, masker: &Masker) {
        let Self { failures, writes, reviews, findings, decisions, output, .. } = self;
        for entry in failures.iter_mut().chain(findings.iter_mut().flatten()) {
            if let Some(Value::String(message)) = entry.get_mut("message") {
                *message = masker.text(message).split(MASK).next().unwrap_or_default().to_owned();
            }
        }
        let bodies = writes.iter_mut().filter_map(|write| write.get_mut("body"));
        for value in bodies.chain(reviews).chain(decisions).chain(output) {
            masker.json(value);
            *value = without_masks(value.take());
        }
    }

    /// Accepts any value wherever `replayed` has another. Returns false if the two differ in more than values.
    pub fn loosen(&mut self, mut replayed: Self) -> bool {
        let mut is_alike = true;
        for (own, replayed) in self.lists().into_iter().zip(replayed.lists()) {
            let identity = |entry: &Value| {
                ["permanent", "verb", "subresource", "error", "method", "rule", "result"]
                    .map(|key| entry.get(key).cloned())
            };
            if !own.iter().map(identity).eq(replayed.iter().map(identity)) {
                is_alike = false;
                continue;
            }
            own.iter_mut().zip(replayed).for_each(|(own, replayed)| loosen_entry(own, replayed));
        }
        is_alike
    }

    /// `failures` comes first.
    fn lists(&mut self) -> Vec<&mut Vec<Value>> {
        let Self { failures, writes, reviews, requests, findings, decisions, requeues, output } = self;
        [failures, writes, reviews, requests, decisions, requeues, output].into_iter().chain(findings).collect()
    }
}

fn with_subjects_first<S: Serializer>(entries: &[Value], serializer: S) -> Result<S::Ok, S::Error> {
    const ORDER: [&str; 7] = ["verb", "object", "subresource", "method", "url", "error", "body"];
    let sorted = |entry: &'_ Value| {
        IndexMap::<_, _>::from_iter(ORDER.iter().filter_map(|key| Some((key, entry.get(key)?.clone()))))
    };
    serializer.collect_seq(entries.iter().map(sorted))
}

/// The `object` of the entry says the same.
fn drop_identity_from_body(write: &mut Value) {
    let Some(body) = write["body"].as_object_mut() else { return };
    if let Some(metadata) = body.get_mut("metadata").and_then(Value::as_object_mut) {
        metadata.retain(|key, _| !["generateName", "name", "namespace"].contains(&key.as_str()));
    }
    body.retain(|key, value| key != "apiVersion" && key != "kind" && (key != "metadata" || *value != json!({})));
    if body.is_empty() {
        write.as_object_mut().map(|fields| fields.remove("body"));
    }
}

/// The `message` of a failure or a finding matches any text that holds it, so it keeps the start that both have.
fn loosen_entry(own: &mut Value, replayed: &Value) {
    let has_substring = own.get("permanent").is_some() || own.get("rule").is_some();
    let messages = own["message"].as_str().zip(replayed["message"].as_str()).filter(|_| has_substring);
    match messages {
        Some((own_text, replayed)) => {
            let common: String =
                own_text.chars().zip(replayed.chars()).take_while(|(a, b)| a == b).map(|(a, _)| a).collect();
            own["message"] = common.into();
        }
        None => loosen_value(own, replayed),
    }
}

fn loosen_value(own: &mut Value, replayed: &Value) {
    match (&mut *own, replayed) {
        (own, replayed) if own == replayed => {}
        (Value::Object(fields), Value::Object(replayed)) => {
            let mut kept: Map<_, _> =
                std::mem::take(fields).into_iter().filter(|(key, _)| replayed.contains_key(key)).collect();
            kept.iter_mut().for_each(|(key, field)| loosen_value(field, &replayed[key]));
            *own = if kept.is_empty() { ANY.into() } else { kept.into() };
        }
        (Value::Array(items), Value::Array(replayed)) if items.len() == replayed.len() => {
            items.iter_mut().zip(replayed).for_each(|(item, replayed)| loosen_value(item, replayed));
        }
        (_, Value::Null) => *own = Value::Null,
        _ => *own = ANY.into(),
    }
}

fn without_masks(value: Value) -> Value {
    match value {
        Value::String(text) if text.contains(MASK) => ANY.into(),
        Value::Array(items) => items.into_iter().map(without_masks).collect(),
        Value::Object(fields) => fields.into_iter().map(|(key, field)| (key, without_masks(field))).collect(),
        other => other,
    }
}
