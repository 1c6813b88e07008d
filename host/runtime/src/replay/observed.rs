//! What a call did, in the form that a test's expectations are matched against.

use kubehook_capabilities::transcript::{Step, Topic};
use kubehook_capabilities::{Failure, Finding};
use kubehook_cluster::subresource::STATUS;
use serde_json::{Map, Value, json};

use crate::history::{Input, Outcome};

/// Each list has the name and the entries of a key of `expect`.
#[derive(Clone, Default, PartialEq)]
#[non_exhaustive]
pub struct Observed {
    /// The handler, and its object or timer.
    pub call: String,
    /// The call's failure, if it failed.
    pub failures: Vec<Value>,
    /// Each write that the plugin asked for, whether or not it changed anything.
    pub writes: Vec<Value>,
    /// The reviews that the plugin sent.
    pub reviews: Vec<Value>,
    /// The HTTP requests.
    pub requests: Vec<Value>,
    /// The findings, before overrides and waivers.
    pub findings: Vec<Value>,
    /// The patch of a `mutate`.
    pub decisions: Vec<Value>,
    /// The delay of the requeue that the call asked for.
    pub requeues: Vec<Value>,
    /// The lines of stdout.
    pub output: Vec<Value>,
    /// The log lines.
    pub logs: Vec<Value>,
}

impl Observed {
    pub(crate) fn of(input: &Input, outcome: &Outcome) -> Self {
        let transcript = outcome.transcript();
        let subject = input.subject_text();
        let failure = |failure: &Failure| {
            let permanent = matches!(failure, Failure::Permanent(_));
            json!({"handler": input.handler(), "object": subject, "message": failure.message(), "permanent": permanent})
        };
        let finding = |finding: &Finding| {
            let mut entry = finding_value(finding);
            entry["object"] = subject.clone().into();
            entry
        };
        let patch =
            |patch: &str| json!({"allowed": true, "patch": serde_json::from_str::<Value>(patch).unwrap_or(json!([]))});
        let log = |(level, message): &(tracing::Level, String)| json!({"level": level.as_str().to_lowercase(), "message": message});
        Self {
            call: [Some(input.handler()), subject.as_deref()].into_iter().flatten().collect::<Vec<_>>().join(" "),
            failures: outcome.result.as_ref().err().map(failure).into_iter().collect(),
            writes: transcript.steps_of(Topic::Write).filter_map(write).collect(),
            reviews: transcript.steps_of(Topic::Review).filter_map(|step| Some(step.write()?.body.clone())).collect(),
            requests: transcript.steps.iter().filter_map(request).collect(),
            findings: outcome.findings.iter().map(finding).collect(),
            decisions: outcome.patch.as_deref().map(patch).into_iter().collect(),
            requeues: outcome
                .requeue_after
                .iter()
                .map(|delay| humantime::format_duration(*delay).to_string().into())
                .collect(),
            output: String::from_utf8_lossy(&transcript.output).lines().map(Value::from).collect(),
            logs: transcript.logs.iter().map(log).collect(),
        }
    }
}

/// The fields of a finding that are set, as an entry of `findings` has them.
pub fn finding_value(finding: &Finding) -> Value {
    let Finding { rule, result, severity, message, category, field, container, image, .. } = finding;
    let mut entry = json!({
        "rule": rule, "result": result, "severity": severity, "message": message, "category": category,
        "field": field.as_ref().map(ToString::to_string), "container": container, "image": image,
    });
    entry.as_object_mut().into_iter().for_each(|fields| fields.retain(|_, value| !value.is_null()));
    entry
}

/// A body or a line as its JSON, if it is a map or a list, and otherwise as text.
pub fn body_value(bytes: &[u8]) -> Value {
    let json = serde_json::from_slice(bytes).ok().filter(|json: &Value| json.is_object() || json.is_array());
    json.unwrap_or_else(|| String::from_utf8_lossy(bytes).into())
}

/// Each header's name, with all of its values as one text.
pub fn header_values(headers: &http::HeaderMap) -> Map<String, Value> {
    let text = |name| {
        let values = headers.get_all(name).iter().map(|value| String::from_utf8_lossy(value.as_bytes()));
        values.collect::<Vec<_>>().join(", ")
    };
    headers.keys().map(|name| (name.to_string(), text(name).into())).collect()
}

fn write(step: &Step) -> Option<Value> {
    let write = step.write()?;
    let object = format!("{}/{}", write.kind.name(), write.key);
    let is_to_status = write.subresource.as_deref() == Some(STATUS);
    let mut entry = json!({"verb": write.verb, "object": object, "status": is_to_status, "body": write.body});
    if let Some(subresource) = &write.subresource {
        entry["subresource"] = subresource.as_str().into();
    }
    if let Some(problem) = step.problem() {
        entry["error"] = problem.reason.into();
    }
    Some(entry)
}

fn request(step: &Step) -> Option<Value> {
    let request = step.request()?;
    let headers = header_values(&request.headers);
    let url = format!("{}{}", request.origin, request.path);
    Some(
        json!({"method": request.method.as_str(), "url": url, "headers": headers, "body": String::from_utf8_lossy(&request.body)}),
    )
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_repeated_header_keeps_every_value() {
        let mut headers = http::HeaderMap::new();
        for value in ["a", "b"] {
            headers.append("accept", http::HeaderValue::from_static(value));
        }
        assert_eq!(super::header_values(&headers)["accept"], "a, b");
    }
}
