//! Turns redacted calls into the `call` steps of one test, in order. No step repeats what an earlier one says.

use std::collections::BTreeMap;

use base64::prelude::{BASE64_STANDARD, Engine};
use http::header::CONTENT_LENGTH;
use kubehook_capabilities::transcript::{Answer, Step};
use kubehook_capabilities::{Masker, Phase};
use kubehook_cluster::{Extent, Object};
use kubehook_informer::{Change, DeleteCause};
use serde_json::{Map, Value};

use super::decode::{NEVER, is_carried_over, patched};
use super::format::{AnswerEntry, CallStep, Handler, PARTIAL, ReviewRequest};
use super::observed::body_value;
use crate::history::{Input, PastCall, Subject};

/// This annotation repeats the object, in a string whose credentials could not be masked by name.
pub const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";

pub struct StepEncoder<'a> {
    masker: &'a Masker,
    last_object: Option<Value>,
    earlier_reads: BTreeMap<String, AnswerEntry>,
}

impl<'a> StepEncoder<'a> {
    pub fn new(masker: &'a Masker) -> Self {
        Self { masker, last_object: None, earlier_reads: BTreeMap::new() }
    }

    /// The step for `call`, with `answers` in place of its own. The clock keeps its first `dates` readings.
    pub fn encode<'s>(&mut self, call: &PastCall, answers: impl Iterator<Item = &'s Step>, dates: usize) -> CallStep {
        let read = &call.outcome.transcript().dates;
        let clock = match read.is_empty() {
            true => vec![humantime::format_rfc3339_seconds(call.date).to_string()],
            false => read.iter().take(dates).map(|date| humantime::format_rfc3339_nanos(*date).to_string()).collect(),
        };
        let mut step = CallStep {
            attempt: Some(call.attempt).filter(|attempt| *attempt > 1),
            clock,
            answers: self.new_answers(answers),
            ..CallStep::default()
        };
        match &call.input {
            Input::Timer(name) => return CallStep { handler: Handler::Timer, from: Some(name.clone()), ..step },
            Input::Synced | Input::Request(_) | Input::Setup => return CallStep { handler: Handler::Synced, ..step },
            Input::Event(subject) => describe_event(subject, &mut step),
            Input::Finalize(subject) => {
                describe_event(subject, &mut step);
                step.cause.take_if(|_| step.handler == Handler::Delete);
                step.handler = Handler::Finalize;
            }
            Input::Review(subject, phase, request) => {
                step.from = Some(subject.subscription.to_string());
                step.handler = if *phase == Phase::Mutate { Handler::Mutate } else { Handler::Validate };
                step.request = request.as_ref().map(|request| {
                    let mut user = request.user.clone();
                    // These keys identify the credential that was used.
                    user.extra.clear();
                    let subresource = request.subresource.clone();
                    ReviewRequest { operation: request.operation, subresource, dry_run: request.dry_run, user }
                });
            }
        }
        self.add_objects(&call.input, &mut step);
        step
    }

    /// Each answer, unless it repeats the one before to the same read.
    pub fn answers<'s>(&self, steps: impl Iterator<Item = &'s Step>) -> Vec<AnswerEntry> {
        let all: Vec<_> = steps.map(|step| (self.answer(step), step.sent.is_none())).collect();
        // A replay gives a read its last answer again, so a read whose answer never changes needs one entry.
        let is_repeat = |index: usize, entry: &AnswerEntry| {
            all[..index].iter().any(|(earlier, _)| earlier == entry)
                && all.iter().all(|(other, _)| other.to != entry.to || other == entry)
        };
        let kept = all.iter().enumerate().filter(|(index, (entry, is_read))| !(*is_read && is_repeat(*index, entry)));
        kept.map(|(_, (entry, _))| entry.clone()).collect()
    }

    fn new_answers<'s>(&mut self, steps: impl Iterator<Item = &'s Step>) -> Vec<AnswerEntry> {
        let all = self.answers(steps);
        let is_only = |entry: &AnswerEntry| all.iter().filter(|other| other.to == entry.to).count() == 1;
        let is_known = |entry: &&AnswerEntry| self.earlier_reads.get(&entry.to) == Some(*entry) && is_only(entry);
        let new: Vec<_> = all.iter().filter(|entry| !is_known(entry)).cloned().collect();
        let reads = new.iter().filter(|entry| is_carried_over(&entry.to));
        self.earlier_reads.extend(reads.map(|entry| (entry.to.clone(), entry.clone())));
        new
    }

    fn add_objects(&mut self, input: &Input, step: &mut CallStep) {
        let Some(object) = input.object().map(|object| self.object(object)) else { return };
        let previous = self.last_object.replace(object.clone());
        let old = input.old().filter(|_| step.handler != Handler::Finalize).map(|old| self.object(old));
        step.old = old.filter(|old| previous.as_ref() != Some(old)).map(|old| merge_patch(&object, &old));
        let is_same_object = |previous: &Value| {
            previous["kind"] == object["kind"] && previous["metadata"]["name"] == object["metadata"]["name"]
        };
        match previous.filter(is_same_object).map(|previous| (merge_patch(&previous, &object), previous)) {
            Some((_, previous)) if previous == object => {}
            // A merge patch cannot set a field to null.
            Some((patch, previous)) if patched(&previous, &patch) == object => step.patch = Some(patch),
            _ => step.object = Some(object),
        }
    }

    fn answer(&self, step: &Step) -> AnswerEntry {
        let mut entry = AnswerEntry { to: self.masker.question(&step.question), ..AnswerEntry::default() };
        match &step.answer {
            None => entry.error = Some(NEVER.to_owned()),
            Some(Err(problem)) => {
                entry.error = Some(problem.reason.to_owned());
                entry.message = Some(self.masker.text(&problem.message));
            }
            Some(Ok(Answer::Json(value))) => {
                entry.value = Some(self.masked(value.clone())).filter(|value| !value.is_null())
            }
            Some(Ok(Answer::Object(object))) => entry.object = Some(self.object(object)),
            Some(Ok(Answer::Page(objects, next))) => {
                entry.objects = Some(objects.iter().map(|object| self.object(object)).collect());
                entry.next.clone_from(next);
            }
            Some(Ok(Answer::Bytes(bytes))) => match std::str::from_utf8(bytes) {
                Ok(text) => entry.text = Some(self.masker.text(text)),
                Err(_) => entry.base64 = Some(BASE64_STANDARD.encode(bytes)),
            },
            Some(Ok(Answer::Reply(reply))) => {
                entry.status = Some(reply.status.as_u16());
                let headers = reply.headers.iter().filter(|(name, _)| *name != CONTENT_LENGTH);
                entry.headers = headers
                    .filter_map(|(name, value)| Some((name.to_string(), value.to_str().ok()?.to_owned())))
                    .collect();
                entry.body = (!reply.body.is_empty()).then(|| self.masked(body_value(&reply.body)));
            }
        }
        entry
    }

    fn object(&self, object: &Object) -> Value {
        let mut json: Value = object.parse().unwrap_or_default();
        if let Some(annotations) = json.pointer_mut("/metadata/annotations").and_then(Value::as_object_mut) {
            annotations.remove(LAST_APPLIED);
        }
        self.masker.object(&mut json);
        match object.extent() {
            Extent::Whole => {}
            Extent::Identity => json[PARTIAL] = "identity".into(),
            Extent::WithoutData => json[PARTIAL] = "without-data".into(),
        }
        json
    }

    fn masked(&self, mut value: Value) -> Value {
        self.masker.json(&mut value);
        value
    }
}

fn describe_event(Subject { subscription, event }: &Subject, step: &mut CallStep) {
    step.from = Some(subscription.to_string()).filter(|name| *name != event.object.resource().plural);
    step.merged = event.merged;
    step.handler = match event.change {
        Change::Add { initial } => {
            step.initial = initial;
            Handler::Add
        }
        Change::Update { .. } => Handler::Update,
        Change::Delete { final_state_unknown } => {
            step.final_state_unknown = final_state_unknown;
            step.cause = match event.delete_cause {
                Some(DeleteCause::Unmatched) => Some("unmatched".to_owned()),
                Some(DeleteCause::Unsubscribed) => Some("unsubscribed".to_owned()),
                _ => None,
            };
            Handler::Delete
        }
        Change::Resync { cause } => {
            step.cause = Some(cause.as_str().to_owned());
            step.nonce = Some(format!("{:x}", event.nonce));
            Handler::Resync
        }
    };
}

/// The JSON merge patch that turns `from` into `to`.
fn merge_patch(from: &Value, to: &Value) -> Value {
    let (Value::Object(from), Value::Object(to)) = (from, to) else { return to.clone() };
    let removed = from.keys().filter(|key| !to.contains_key(*key)).map(|key| (key.clone(), Value::Null));
    let changed = to.iter().filter(|(key, value)| from.get(*key) != Some(value));
    let changed = changed.map(|(key, value)| (key.clone(), merge_patch(from.get(key).unwrap_or(&Value::Null), value)));
    removed.chain(changed).collect::<Map<_, _>>().into()
}
