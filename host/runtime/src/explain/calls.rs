//! Describes past calls, with every known secret value masked.

use std::time::SystemTime;

use kubehook_capabilities::transcript::{Answer, SentWrite, Step, Topic};
use kubehook_capabilities::{Failure, Masker};
use kubehook_cluster::Object;
use kubehook_cluster::text::shortened;
use kubehook_informer::{Cause, Change, DeleteCause, Event};
use serde_json::Value;

use super::document::{Call, LogLine, Read, Request, Write};
use crate::diff::diff;
use crate::history::{Input, PastCall};
use crate::replay::{LAST_APPLIED, finding_value};

/// These fields differ after any write, so a diff leaves them out.
const IGNORED_METADATA: [&str; 5] = ["creationTimestamp", "generation", "managedFields", "resourceVersion", "uid"];
const MAX_ANSWER_BYTES: usize = 200;

/// Describes the `shown` calls. The others of `kept` may hold an earlier write to compare with.
pub fn describe_calls(kept: &[PastCall], shown: &[&PastCall], masker: &Masker) -> Vec<Call> {
    shown.iter().map(|call| Describer { call, kept, masker }.call()).collect()
}

struct Describer<'a> {
    call: &'a PastCall,
    kept: &'a [PastCall],
    masker: &'a Masker,
}

impl Describer<'_> {
    fn call(&self) -> Call {
        let PastCall { input, outcome, date, .. } = self.call;
        let transcript = outcome.transcript();
        let reads =
            transcript.steps.iter().filter(|step| matches!(step.topic, Topic::Read | Topic::State | Topic::Review));
        let change = input.old().zip(input.object()).filter(|_| !transcript.is_incomplete);
        let log = |(level, message): &(tracing::Level, String)| LogLine {
            level: level.as_str().to_lowercase(),
            message: self.masker.text(message),
        };
        Call {
            time: timestamp(*date),
            handler: input.handler().to_owned(),
            object: input.subject_text(),
            resource_version: input
                .object()
                .map(|object| object.version().to_owned())
                .filter(|version| !version.is_empty()),
            subscription: input.subject().map(|subject| subject.subscription.to_string()),
            why: why(input),
            attempt: self.call.attempt,
            module: self.call.module.to_string(),
            dry_run: self.call.is_dry_run,
            change: change.map(|(old, new)| diff(&self.object(old), &self.object(new))).filter(|diff| !diff.is_empty()),
            reads: reads.map(|step| self.read(step)).collect(),
            writes: transcript.steps_of(Topic::Write).filter_map(|step| self.write(step)).collect(),
            requests: transcript.steps.iter().filter_map(|step| self.request(step)).collect(),
            scheduled: transcript.steps_of(Topic::Schedule).map(|step| self.read(step)).collect(),
            findings: outcome.findings.iter().map(|finding| self.masked(finding_value(finding))).collect(),
            patch: outcome
                .patch
                .as_deref()
                .and_then(|patch| serde_json::from_str(patch).ok())
                .map(|patch| self.masked(patch)),
            logs: transcript.logs.iter().map(log).collect(),
            output: String::from_utf8_lossy(&transcript.output).lines().map(|line| self.line(line)).collect(),
            outcome: match outcome.result {
                Ok(()) => "succeeded",
                Err(Failure::Retry(_)) => "failed",
                Err(Failure::Permanent(_)) => "failed permanently",
                Err(Failure::Fault(_)) => "trapped",
            }
            .to_owned(),
            error: outcome.result.as_ref().err().map(|failure| self.masker.text(failure.message())),
            retry_at: self.call.retry_in.and_then(|delay| date.checked_add(delay)).map(timestamp),
            requeue_at: outcome.requeue_after.and_then(|delay| date.checked_add(delay)).map(timestamp),
            incomplete: transcript.is_incomplete,
            shadow: self.call.comparison.as_deref().cloned(),
        }
    }

    fn read(&self, step: &Step) -> Read {
        let answer = match &step.answer {
            None => "no answer".to_owned(),
            Some(Err(problem)) => format!("{}: {}", problem.reason, self.masker.text(&problem.message)),
            Some(Ok(Answer::Json(Value::Null))) if step.topic == Topic::Schedule || step.sent.is_some() => {
                "done".to_owned()
            }
            Some(Ok(Answer::Json(Value::Null))) => "none".to_owned(),
            Some(Ok(Answer::Json(value))) => shortened(&self.masked(value.clone()).to_string(), MAX_ANSWER_BYTES),
            Some(Ok(Answer::Object(object))) => format!("version {}", object.version()),
            Some(Ok(Answer::Page(objects, _))) if objects.is_empty() => "none".to_owned(),
            Some(Ok(Answer::Page(objects, _))) => {
                let keys: Vec<_> = objects.iter().map(|object| object.key().to_string()).collect();
                format!("{} found: {}", keys.len(), shortened(&keys.join(", "), MAX_ANSWER_BYTES))
            }
            Some(Ok(Answer::Bytes(bytes))) => shortened(&self.line(&String::from_utf8_lossy(bytes)), MAX_ANSWER_BYTES),
            Some(Ok(Answer::Reply(reply))) => reply.status.to_string(),
        };
        Read { question: self.masker.question(&step.question), answer }
    }

    fn write(&self, step: &Step) -> Option<Write> {
        let sent = step.write()?;
        let stored = step.changes.iter().rev().find_map(|change| change.after.as_ref());
        let result = match &step.answer {
            None => "unanswered",
            Some(Err(_)) => "failed",
            Some(Ok(_)) if self.call.is_dry_run => "not sent",
            Some(Ok(_)) if !step.changes.is_empty() => "changed",
            Some(Ok(Answer::Json(Value::Object(_)))) => "sent",
            Some(Ok(_)) => "unchanged",
        };
        Some(Write {
            verb: sent.verb.to_owned(),
            target: self.masker.question(&format!("{}/{}", sent.kind.name(), stored.map_or(&sent.key, Object::key))),
            subresource: sent.subresource.clone(),
            result: result.to_owned(),
            error: step.problem().map(|problem| format!("{}: {}", problem.reason, self.masker.text(&problem.message))),
            diff: (result != "unchanged" && sent.verb != "delete")
                .then(|| self.write_diff(step, sent))
                .filter(|diff| !diff.is_empty()),
        })
    }

    /// A diff of the stored object if the host knew it. Otherwise of the body, from that of the last such apply.
    fn write_diff(&self, step: &Step, sent: &SentWrite) -> String {
        let before = step.changes.first().and_then(|change| change.before.as_ref());
        let after = step.changes.last().and_then(|change| change.after.as_ref()).filter(|after| !after.is_partial());
        if let Some((before, after)) = before.zip(after) {
            return diff(&self.object(before), &self.object(after));
        }
        let calls = self.kept.iter().filter(|call| call.sequence <= self.call.sequence);
        let earlier =
            calls.flat_map(|call| &call.outcome.transcript().steps).take_while(|other| !std::ptr::eq(*other, step));
        let last = earlier
            .filter(|other| sent.verb == "apply" && other.question == step.question && !other.changes.is_empty());
        let last = last.last().and_then(Step::write).map(|write| &write.body).filter(|body| **body != sent.body);
        diff(&self.masked(last.cloned().unwrap_or_default()), &self.masked(sent.body.clone()))
    }

    fn request(&self, step: &Step) -> Option<Request> {
        let request = step.request()?;
        let (status, error) = match &step.answer {
            Some(Ok(Answer::Reply(reply))) => (Some(reply.status.as_u16()), None),
            Some(Err(problem)) => (None, Some(self.masker.text(&problem.message))),
            _ => (None, Some("the call ended first".to_owned())),
        };
        let url = format!("{}{}", request.origin, request.path);
        Some(Request { method: request.method.to_string(), url, bytes: request.body_bytes, status, error })
    }

    fn object(&self, object: &Object) -> Value {
        let mut json: Value = object.parse().unwrap_or_default();
        if let Some(metadata) = json["metadata"].as_object_mut() {
            metadata.retain(|field, _| !IGNORED_METADATA.contains(&field.as_str()));
            metadata.get_mut("annotations").and_then(Value::as_object_mut).map(|all| all.remove(LAST_APPLIED));
        }
        self.masker.object(&mut json);
        json
    }

    /// A line of text, whose credentials are masked by name too if it is JSON.
    fn line(&self, line: &str) -> String {
        let json = serde_json::from_str(line).ok().filter(|json: &Value| self.masked(json.clone()) != *json);
        json.map_or_else(|| self.masker.text(line), |json| self.masked(json).to_string())
    }

    fn masked(&self, mut value: Value) -> Value {
        self.masker.json(&mut value);
        value
    }
}

fn why(input: &Input) -> String {
    match input {
        Input::Event(subject) => why_event(&subject.event),
        Input::Finalize(subject) if matches!(subject.event.change, Change::Delete { .. }) => {
            "the object has gone, or has left the subscription".to_owned()
        }
        Input::Finalize(_) => "the object is being deleted".to_owned(),
        Input::Review(_, _, None) => "the stored object is compared with an update that is being admitted".to_owned(),
        Input::Review(_, _, Some(request)) => {
            format!("the API server asked about a request to {}, from {}", request.operation, request.user.username)
        }
        Input::Synced => "the plugin has had a call for every object".to_owned(),
        Input::Timer(_) => "the timer was due".to_owned(),
        Input::Request(_) => "an inbound request came".to_owned(),
        Input::Setup => "the plugin started".to_owned(),
    }
}

fn why_event(event: &Event) -> String {
    let why = match event.change {
        Change::Add { initial: true } => "the object existed when the subscription began",
        Change::Add { .. } => "the object appeared, or is evaluated again",
        Change::Update { .. } => "the object changed",
        Change::Delete { .. } => match event.delete_cause {
            Some(DeleteCause::Unsubscribed) => "the subscription no longer covers the object",
            Some(DeleteCause::Unmatched) => "the object was deleted, or no longer matches the selectors",
            _ => "the object was deleted",
        },
        Change::Resync { cause } => match cause {
            Cause::Periodic => "the `resync` period passed",
            Cause::Configuration => "the live configuration changed",
            Cause::Lookup => "something changed that the last call looked up",
            Cause::Owned => "an object that it owns changed",
            Cause::Requested => "another call asked for a resync",
            Cause::Requeue => "the last call asked for a requeue",
            _ => "the plugin was reloaded",
        },
    };
    format!("{why}{}", if event.merged { ", and several changes may have merged" } else { "" })
}

/// A date past the year 9999 cannot be written in RFC 3339, and is cut to its end.
fn timestamp(date: SystemTime) -> String {
    let latest = SystemTime::UNIX_EPOCH + std::time::Duration::from_secs(253_402_300_799);
    humantime::format_rfc3339_millis(date.min(latest)).to_string()
}
