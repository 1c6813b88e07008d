//! Compares what two calls did. The order of their writes and requests does not count, and nor do their logs.

use std::collections::{BTreeMap, BTreeSet};

use http::header::{CONTENT_LENGTH, HOST};
use kubehook_capabilities::transcript::{AnsweredBy, Sent, SentRequest, Step, Topic};
use kubehook_capabilities::{Failure, MASK, Masker};
use serde_json::{Value, json};

use crate::diff::diff;
use crate::history::{Comparison, Difference, Outcome};
use crate::replay::{body_value, finding_value, header_values};

const MAX_DIFFERENCES: usize = 20;

/// Everything that a call did, by a name such as `findings` or `apply Service/shop/web`.
type Actions = BTreeMap<String, Value>;

/// `is_about_secret` says that the object of the calls is a Secret.
pub fn compare(live: &Outcome, shadow: &Outcome, masker: &Masker, is_about_secret: bool) -> Comparison {
    let needs_own_answer =
        |step: &Step| step.answered_by == AnsweredBy::Fallback && !matches!(step.topic, Topic::Schedule | Topic::State);
    // The made-up answer to a last write or request has decided nothing.
    let steps = &shadow.transcript().steps;
    let decisive = steps.split_last().filter(|(last, _)| last.sent.is_some()).map_or(&steps[..], |(_, rest)| rest);
    let exact = !decisive.iter().any(needs_own_answer);

    let [by_live, by_shadow] = [live, shadow].map(|outcome| actions(outcome, None));
    if by_live == by_shadow {
        return Comparison { exact, differences: Vec::new() };
    }
    let [shown_live, shown_shadow] = [live, shadow].map(|outcome| {
        let mut redacted = outcome.clone();
        redacted.redact(masker, is_about_secret);
        redacted.response = outcome.response.clone();
        let mut shown = actions(&redacted, Some((outcome, masker)));
        shown.values_mut().for_each(|action| masker.json(action));
        shown
    });
    let names: BTreeSet<_> = by_live.keys().chain(by_shadow.keys()).collect();
    let difference = |name: &String| {
        let [before, after] = [&shown_live, &shown_shadow].map(|shown| shown.get(name).unwrap_or(&Value::Null));
        let diff = Some(diff(before, after)).filter(|diff| !diff.is_empty());
        Difference { about: masker.text(name), diff: diff.unwrap_or_else(|| "  a masked value differs\n".to_owned()) }
    };
    let differing = names.into_iter().filter(|name| by_live.get(*name) != by_shadow.get(*name));
    Comparison { exact, differences: differing.take(MAX_DIFFERENCES).map(difference).collect() }
}

/// `unredacted` has the bodies of the requests, if `outcome` has been redacted.
fn actions(outcome: &Outcome, unredacted: Option<(&Outcome, &Masker)>) -> Actions {
    let transcript = outcome.transcript();
    let mut repeated = BTreeMap::<&str, Vec<Value>>::new();
    for (index, step) in transcript.steps.iter().enumerate() {
        let action = match step.sent.as_deref() {
            Some(Sent::Write(write)) if write.options == json!({}) => write.body.clone(),
            Some(Sent::Write(write)) => json!({"body": write.body, "options": write.options}),
            Some(Sent::Request(request)) => {
                let body = match unredacted {
                    None => body_value(&request.body),
                    Some((outcome, masker)) => shown_body(&outcome.transcript().steps[index], masker),
                };
                request_action(request, body)
            }
            None if step.topic == Topic::Schedule => "asked for".into(),
            _ => continue,
        };
        repeated.entry(&step.question).or_default().push(action);
    }
    let only_or_all = |(question, mut all): (&str, Vec<Value>)| {
        all.sort_by_cached_key(Value::to_string);
        all.dedup_by(|a, b| a == b && a.is_string());
        (question.to_owned(), if all.len() == 1 { all.remove(0) } else { all.into() })
    };
    let mut actions: Actions = repeated.into_iter().map(only_or_all).collect();

    let mut findings: Vec<_> = outcome.findings.iter().collect();
    findings.sort();
    let output = transcript.output.split(|byte| *byte == b'\n').filter(|line| !line.is_empty());
    let result = match &outcome.result {
        Ok(()) => json!("succeeded"),
        Err(Failure::Retry(message)) => json!({"failed": message}),
        Err(Failure::Permanent(message)) => json!({"failed permanently": message}),
        // The text of a trap has the source lines of one build.
        Err(Failure::Fault(_)) if unredacted.is_none() => json!("trapped"),
        Err(Failure::Fault(message)) => json!({"trapped": message}),
    };
    let response = outcome.response.as_ref().map(|response| {
        let is_hidden = unredacted.is_some_and(|(_, masker)| masker.has_seen_secrets());
        json!({"status": response.status().as_u16(), "body": if is_hidden { MASK.into() } else { body_value(response.body()) }})
    });
    let others = [
        ("outcome", result),
        ("findings", findings.into_iter().map(finding_value).collect()),
        ("output", output.map(body_value).collect()),
        ("patch", outcome.patch.as_deref().and_then(|patch| serde_json::from_str(patch).ok()).unwrap_or_default()),
        ("requeue", outcome.requeue_after.map(|delay| humantime::format_duration(delay).to_string()).into()),
        ("response", response.unwrap_or_default()),
    ];
    let is_present = |value: &Value| !value.is_null() && value.as_array().is_none_or(|list| !list.is_empty());
    actions.extend(
        others.into_iter().filter(|(_, value)| is_present(value)).map(|(name, value)| (name.to_owned(), value)),
    );
    actions
}

fn request_action(request: &SentRequest, body: Value) -> Value {
    let mut headers = header_values(&request.headers);
    headers.retain(|name, _| ![CONTENT_LENGTH, HOST].iter().any(|ignored| ignored == name.as_str()));
    json!({"path": request.path, "headers": headers, "body": body})
}

/// Only JSON can be searched for credentials, and a plugin that has had a Secret's data may send that in any encoding.
fn shown_body(step: &Step, masker: &Masker) -> Value {
    let body = step.request().map(|request| body_value(&request.body)).unwrap_or_default();
    if body == "" || !body.is_string() && !masker.has_seen_secrets() { body } else { MASK.into() }
}
