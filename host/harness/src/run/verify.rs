//! Checks one `expect`.

use base64::prelude::{BASE64_STANDARD, Engine};
use kubehook_cluster::{MemoryCluster, Object};
use serde_json::{Map, Value};

use super::host::TestHost;
use crate::fixture::{ScratchFolders, TestClient};
use crate::format::{Body, Expect, Located, Reference, in_default_namespace};
use crate::journal::Records;
use crate::pattern::{self, Order};
use crate::report::Failure;

/// The parts of a running test that an `expect` can look at.
pub struct Verifier<'a> {
    pub client: &'a TestClient,
    /// The cluster whose defaults an expected object may leave out.
    pub defaults: &'a MemoryCluster,
    /// The host, unless the test has stopped it.
    pub host: Option<&'a TestHost>,
    /// The findings of the last `call` step.
    pub call_findings: &'a [Value],
    pub scratch: &'a mut ScratchFolders,
}

impl Verifier<'_> {
    /// Failures are checked first, since they explain whatever else is missing.
    pub async fn verify(&mut self, expect: &Expect, records: &Records) -> Result<(), Failure> {
        let order = if expect.any_order { Order::Any } else { Order::Fixed };
        if let Some(Located { line, value }) = &expect.failures {
            check_entries("the failures are", *line, &value.patterns, &records.failures, order)?;
        }
        if let Some(Located { line, value }) = &expect.output {
            check_list("the output is", *line, value, &records.output, order)?;
        }
        if let Some(Located { line, value }) = &expect.logs {
            let logs = without_noise(&records.logs, &value.patterns, |log| log["level"] == "debug");
            check_list("the logs are", *line, &value.patterns, &logs, order)?;
        }
        if let Some(Located { line, value }) = &expect.writes {
            let mut writes = without_noise(&records.writes, &value.patterns, |write| !write["error"].is_null());
            if value.patterns.iter().all(|pattern| pattern["body"].is_null()) {
                // No pattern has a body, and the bodies would bury the rest of a diff.
                writes.iter_mut().filter_map(Value::as_object_mut).for_each(|write| drop(write.remove("body")));
            }
            check_entries("the writes are", *line, &value.patterns, &writes, order)?;
        }
        if let Some(Located { line, value }) = &expect.failure_events {
            check_entries("the failure Events are", *line, &value.patterns, &records.failure_events, order)?;
        }
        if let Some(Located { line, value }) = &expect.reviews {
            check_list("the reviews are", *line, value, &records.reviews, order)?;
        }
        if let Some(Located { line, value }) = &expect.requests {
            check_list("the requests are", *line, &value.patterns, &records.requests, order)?;
        }
        if let Some(Located { line, value }) = &expect.responses {
            check_list("the responses are", *line, &value.patterns, &records.responses, order)?;
        }
        if let Some(Located { line, value }) = &expect.decisions {
            check_list("the decisions are", *line, &value.patterns, &records.decisions, order)?;
        }
        if let Some(Located { line, value }) = &expect.requeues {
            check_list("the requeues are", *line, value, &records.requeues, order)?;
        }
        if let Some(Located { line, value }) = &expect.findings {
            let findings = self.host.map_or_else(|| self.call_findings.to_vec(), TestHost::findings);
            check_entries("the findings are", *line, &value.patterns, &findings, Order::Any)?;
        }
        if let Some(Located { line, value }) = &expect.metrics {
            let metrics = self.host.map(TestHost::metrics).unwrap_or_default();
            check_list("the metrics are", *line, &value.patterns, &metrics, Order::Any)?;
        }
        for Located { line, value } in &expect.objects {
            self.check_present(*line, value).await?;
        }
        for Located { line, value } in &expect.absent {
            self.check_absent(value).await.map_err(|problem| Failure::new(*line, problem))?;
        }
        for (path, Located { line, value }) in &expect.files {
            let file = format!("the file {}", path.display());
            let text =
                self.scratch.read(path).map_err(|error| Failure::new(*line, format!("cannot read {file}: {error}")))?;
            fail_on_diff(&format!("{file} is"), *line, pattern::compare(value, &text.into()))?;
        }
        Ok(())
    }

    async fn check_present(&self, line: u64, body: &Body) -> Result<(), Failure> {
        let fail = |problem: String| Failure::new(line, problem);
        let (resource, key) = self.client.locate(body).await.map_err(fail)?;
        let object = self.client.get(&resource, &key).await.map_err(|error| fail(error.message))?;
        let object = object.ok_or_else(|| fail(format!("{}/{key} does not exist", body.kind.name())))?;
        let actual = with_string_data(&object).map_err(|error| fail(error.to_string()))?;
        let diff = pattern::compare(&body.json, &actual).filter(|_| !self.is_stored_form(&body.json, &actual));
        fail_on_diff(&format!("{object} is"), line, diff)
    }

    /// Whether `actual` is what the cluster would store for an object that matches `expected`.
    fn is_stored_form(&self, expected: &Value, actual: &Value) -> bool {
        let written = pattern::imposed(expected, actual);
        pattern::compare(expected, &written).is_none()
            && self.defaults.with_defaults(written) == self.defaults.with_defaults(actual.clone())
    }

    async fn check_absent(&self, reference: &Reference) -> Result<(), String> {
        let (resource, key) = self.client.look_up(reference).await?;
        match self.client.get_metadata(&resource, &key).await.map_err(|error| error.message)? {
            None => Ok(()),
            Some(object) if object.is_terminating() && !object.finalizers().is_empty() => {
                Err(format!("{object} still exists, held by the finalizers {}", object.finalizers().join(", ")))
            }
            Some(object) => Err(format!("{object} exists")),
        }
    }
}

/// Leaves out the records of a sort that is mostly noise, unless a pattern is of that sort.
fn without_noise(records: &[Value], patterns: &[Value], is_noise: fn(&Value) -> bool) -> Vec<Value> {
    let is_asked = patterns.iter().any(is_noise);
    records.iter().filter(|record| is_asked || !is_noise(record)).cloned().collect()
}

fn check_list(subject: &str, line: u64, patterns: &[Value], actual: &[Value], order: Order) -> Result<(), Failure> {
    fail_on_diff(subject, line, pattern::compare_list(patterns, actual, order))
}

/// Like [`check_list`], for entries whose `object` may leave out the namespace `default`.
fn check_entries(subject: &str, line: u64, patterns: &[Value], actual: &[Value], order: Order) -> Result<(), Failure> {
    let mut patterns = patterns.to_vec();
    for name in patterns.iter_mut().filter_map(|pattern| pattern.get_mut("object")) {
        let is_recorded = |name: &str| actual.iter().any(|record| record["object"] == name);
        let long = name.as_str().filter(|short| !is_recorded(short)).and_then(in_default_namespace);
        if let Some(long) = long.filter(|long| is_recorded(long)) {
            *name = long.into();
        }
    }
    check_list(subject, line, &patterns, actual, order)
}

fn fail_on_diff(subject: &str, line: u64, diff: Option<String>) -> Result<(), Failure> {
    diff.map_or(Ok(()), |diff| Err(Failure::new(line, format!("{subject} not as expected")).with_detail(diff)))
}

/// A Secret also gets its data as `stringData`, so that a test can expect it as it would write it.
fn with_string_data(object: &Object) -> serde_json::Result<Value> {
    let mut json: Value = object.parse()?;
    if object.kind().is_secret() {
        let decode = |(key, value): (&String, &Value)| {
            let bytes = BASE64_STANDARD.decode(value.as_str()?).ok()?;
            Some((key.clone(), String::from_utf8_lossy(&bytes).into()))
        };
        json["stringData"] =
            json["data"].as_object().into_iter().flatten().filter_map(decode).collect::<Map<_, _>>().into();
    }
    Ok(json)
}
