//! Findings as SARIF 2.1.0, which code hosts show beside the lines that they are about.

use std::collections::{BTreeMap, HashMap};
use std::io::Write;
use std::path::Path;

use anyhow::Result;
use kubehook_capabilities::{FindingResult, Severity};
use kubehook_cluster::manifests::{self, MAX_FILE_BYTES};
use kubehook_cluster::{Pointer, bounded, yaml};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Serializer;
use serde::ser::{Error, SerializeSeq};
use serde_json::value::to_raw_value;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::check::audit::{Audit, Entry, HOST, Subject};
use crate::check::baseline::Identity;
use crate::check::paths;

const ESCAPED_IN_PATH: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_').remove(b'~');
/// GitHub refuses a log with more results in one run.
const MAX_RESULTS_IN_RUN: usize = 25_000;

type Found<'a> = (&'a Subject, &'a Entry);

#[derive(serde::Serialize)]
struct Log<'a> {
    #[serde(rename = "$schema")]
    schema: &'static str,
    version: &'static str,
    runs: Vec<Run<'a>>,
}

#[derive(serde::Serialize)]
#[serde(rename_all = "camelCase")]
struct Run<'a> {
    tool: &'a Value,
    invocations: [&'a Value; 1],
    #[serde(skip_serializing_if = "Option::is_none")]
    automation_details: Option<Value>,
    #[serde(serialize_with = "serialize_results")]
    results: &'a [Placed<'a>],
}

/// A finding, with what a result needs beside it.
struct Placed<'a> {
    found: Found<'a>,
    line: u64,
    /// The start of the hash of its identity, and how many findings so far have had that.
    fingerprint: (u64, usize),
}

/// Each result is made when it is written, and takes one line.
fn serialize_results<S: Serializer>(results: &[Placed<'_>], serializer: S) -> Result<S::Ok, S::Error> {
    let mut sequence = serializer.serialize_seq(Some(results.len()))?;
    for Placed { found: (subject, entry), line, fingerprint: (hash, occurrence) } in results {
        let result = result(subject, entry, *line, &format!("{hash:016x}:{occurrence}"));
        sequence.serialize_element(&to_raw_value(&result).map_err(S::Error::custom)?)?;
    }
    sequence.end()
}

pub fn write(audit: &Audit, out: &mut dyn Write) -> Result<()> {
    // GitHub shows a suppressed result as an open alert, so a waived finding is no result.
    let is_result = |(subject, entry): &Found<'_>| {
        entry.result.result() < FindingResult::Skip && (subject.object.is_some() || subject.location.is_some())
    };
    let found: Vec<_> = audit.entries().filter(is_result).collect();
    let rules: BTreeMap<_, _> = found.iter().map(|(_, entry)| (entry.rule_id(), *entry)).collect();
    let rules: Vec<_> = rules.values().map(|entry| rule(entry)).collect();
    let tool = json!({"driver": {"name": "kubehook", "version": env!("CARGO_PKG_VERSION"), "rules": rules}});

    let is_notified = |(_, entry): &Found<'_>| &*entry.policy == HOST || entry.outcome() == FindingResult::Error;
    let notes = audit.notes.iter().map(|note| json!({"level": "note", "message": message(note)}));
    let others = audit.entries().filter(|found| !is_result(found));
    let notifications: Vec<_> = others.filter(is_notified).map(notification).chain(notes).collect();
    let invocation = json!({
        "executionSuccessful": audit.entries().all(|(_, entry)| entry.outcome() != FindingResult::Error),
        "toolExecutionNotifications": notifications,
        "properties": {"policies": Vec::from_iter(audit.policies.iter().map(|policy| &**policy))},
    });

    let mut occurrences = HashMap::<u64, usize>::new();
    let mut results = Vec::with_capacity(found.len());
    for (&(subject, entry), line) in found.iter().zip(lines(&found)) {
        let digest = Sha256::digest(serde_json::to_vec(&Identity::of(subject, entry))?);
        let hash = u64::from_be_bytes(digest[..8].try_into()?);
        let occurrence = occurrences.entry(hash).and_modify(|count| *count += 1).or_insert(1);
        results.push(Placed { found: (subject, entry), line, fingerprint: (hash, *occurrence) });
    }
    let parts = results.chunks(MAX_RESULTS_IN_RUN).chain(results.is_empty().then_some(&[][..]));
    let runs = parts.zip(1..).map(|(results, number)| Run {
        tool: &tool,
        invocations: [&invocation],
        // GitHub takes several runs of one tool only if each has its own category.
        automation_details: (number > 1).then(|| json!({"id": format!("kubehook-part-{number}/")})),
        results,
    });
    let log = Log { schema: "https://json.schemastore.org/sarif-2.1.0.json", version: "2.1.0", runs: runs.collect() };
    serde_json::to_writer_pretty(&mut *out, &log).map_err(std::io::Error::from)?;
    Ok(writeln!(out)?)
}

fn rule(entry: &Entry) -> Value {
    let Entry { policy, .. } = entry;
    let name = &entry.finding().rule;
    let (description, help) = if &**policy == HOST {
        (
            format!("The input cannot be evaluated as an API server would store it: {name}."),
            "Fix or exclude the input.".to_owned(),
        )
    } else {
        (
            format!("The rule {name} of the policy {policy}."),
            format!("Fix the object, or add a waiver to {policy}.yaml."),
        )
    };
    json!({
        "id": entry.rule_id(),
        "shortDescription": message(&entry.rule_id()),
        "fullDescription": message(&description),
        "help": message(&help),
    })
}

fn result(subject: &Subject, entry: &Entry, line: u64, fingerprint: &str) -> Value {
    let finding = entry.finding();
    let level = match (finding.result, finding.severity) {
        (FindingResult::Error, _) | (FindingResult::Fail, Severity::High | Severity::Critical) => "error",
        (_, Severity::Info | Severity::Low) => "note",
        _ => "warning",
    };
    let object = subject.object.as_ref().map(|object| format!("{object}: ")).unwrap_or_default();
    let template = subject.location.as_ref().and_then(|location| location.other_template());
    let template = template.map(|template| format!(" (from {template})")).unwrap_or_default();
    let mut result = json!({
        "ruleId": entry.rule_id(),
        "level": level,
        "message": message(&format!("{object}{}{template}", finding.message)),
        "locations": [location(subject, line)],
        "partialFingerprints": {"primaryLocationLineHash": fingerprint},
        "properties": {"severity": finding.severity},
    });
    if entry.is_baselined {
        result["baselineState"] = "unchanged".into();
    }
    result
}

fn notification((subject, entry): Found<'_>) -> Value {
    let level = if entry.outcome() == FindingResult::Error { "error" } else { "note" };
    let text = format!("{}: {}", entry.policy, entry.finding().message);
    let locations = subject.location.iter().map(|found| location(subject, found.origin.line));
    json!({"level": level, "message": message(&text), "locations": Vec::from_iter(locations)})
}

fn location(subject: &Subject, line: u64) -> Value {
    let object = subject.object.as_ref().map(ToString::to_string);
    // GitHub refuses a whole log in which a result has no file, so an object of a cluster stands for its own.
    let file = subject.location.as_ref().map(|found| paths::normalized(&*found.origin.file));
    let path = file.map(|file| file.to_string_lossy().into_owned()).or(object.clone()).unwrap_or_default();
    let scheme = if path.starts_with('/') { "file://" } else { "" };
    let uri = format!("{scheme}{}", utf8_percent_encode(&path, ESCAPED_IN_PATH));
    let region = json!({"startLine": line, "startColumn": 1, "endLine": line, "endColumn": 2});
    let logical = object.map(|name| json!({"kind": "resource", "fullyQualifiedName": name}));
    json!({
        "logicalLocations": Vec::from_iter(logical),
        "physicalLocation": {"artifactLocation": {"uri": uri}, "region": region},
    })
}

/// The line of each finding's field where its file can be read again, and else that of its document.
fn lines(found: &[Found<'_>]) -> Vec<u64> {
    let mut lines = vec![1; found.len()];
    let mut fields = BTreeMap::<&str, (Vec<usize>, Vec<(u64, Pointer)>)>::new();
    for (index, (subject, entry)) in found.iter().enumerate() {
        let Some(location) = &subject.location else { continue };
        lines[index] = location.origin.line;
        let field = entry.finding().field.iter().flat_map(Pointer::steps);
        let pointer = Pointer::from_steps(location.pointer.steps().iter().chain(field).map(String::as_str));
        let is_template = location.template.is_some() && location.other_template().is_none();
        if !pointer.steps().is_empty() && !is_template {
            let (indexes, wanted) = fields.entry(&location.origin.file).or_default();
            indexes.push(index);
            wanted.push((location.origin.line, pointer));
        }
    }
    for (file, (indexes, wanted)) in fields.into_iter().filter(|(file, _)| Path::new(file).is_file()) {
        let Ok(bytes) = bounded::read_file(Path::new(file), MAX_FILE_BYTES) else { continue };
        let Ok(text) = yaml::decode(&bytes) else { continue };
        for (index, line) in indexes.into_iter().zip(manifests::field_lines(file, &text, &wanted)) {
            lines[index] = line.unwrap_or(lines[index]);
        }
    }
    lines
}

/// Even in plain text, SARIF takes `[a](b)` for a link, and `{0}` for a placeholder.
fn message(text: &str) -> Value {
    json!({"text": text.replace("](", "] (").replace('{', "{{").replace('}', "}}")})
}

#[cfg(test)]
mod tests {
    use kubehook_capabilities::FindingResult;
    use serde_json::Value;

    use crate::check::audit::{Audit, Entry, Location, Subject};

    #[test]
    fn a_message_has_no_placeholder() {
        assert_eq!(super::message("{0}")["text"], "{{0}}");
    }

    #[test]
    fn results_past_githubs_limit_go_into_another_run() {
        let subject = || Subject::of(Some(Location::new("a.yaml", 1)), Entry::of_host("r", FindingResult::Error, "m"));
        let audit = Audit { subjects: std::iter::repeat_with(subject).take(25_001).collect(), ..Audit::default() };
        let mut text = Vec::new();
        super::write(&audit, &mut text).unwrap();
        let log: Value = serde_json::from_slice(&text).unwrap();
        let sizes = log["runs"].as_array().unwrap().iter().map(|run| run["results"].as_array().unwrap().len());
        assert_eq!(Vec::from_iter(sizes), [25_000, 1]);
        assert_eq!(log["runs"][1]["automationDetails"]["id"], "kubehook-part-2/");
    }
}
