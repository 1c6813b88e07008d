//! The parts of a transcript.

use std::sync::Arc;
use std::time::SystemTime;

use bytes::Bytes;
use kubehook_cluster::{Kind, Object, ObjectKey};
use serde_json::Value;
use tracing::Level;

use super::answer::Answer;
use crate::grants::Origin;
use crate::problem::Problem;

/// All that passed between one call and the host, beside its arguments and its result.
#[derive(Clone, Debug, Default)]
pub struct Transcript {
    /// The steps, in the order in which they began.
    pub steps: Vec<Step>,
    /// Each reading of the wall clock.
    pub dates: Vec<SystemTime>,
    /// Each secure random number.
    pub random: Vec<u64>,
    /// The log lines.
    pub logs: Vec<(Level, String)>,
    /// Whole lines of stdout.
    pub output: Vec<u8>,
    /// Whether some steps or some output were left out, because there were too many.
    pub is_incomplete: bool,
}

/// One use of a host function.
#[derive(Clone, Debug)]
pub struct Step {
    /// The sort of function.
    pub topic: Topic,
    /// What was asked for, such as `apply Service/shop/web`. Test files store this text, so it must not change.
    pub question: String,
    /// What the plugin handed over.
    pub sent: Option<Box<Sent>>,
    /// `None` if the call ended first.
    pub answer: Option<Result<Answer, Problem>>,
    /// Where the answer came from.
    pub answered_by: AnsweredBy,
    /// What a write changed in the cluster.
    pub changes: Vec<StoredChange>,
}

/// The sort of a step.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Deserialize, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Topic {
    /// A read of a cache or of the cluster.
    Read,
    /// A use of the key-value store.
    State,
    /// A write to the cluster.
    Write,
    /// A review that is sent to the API server.
    Review,
    /// An HTTP request.
    Request,
    /// A request for later calls: a resync, a timer or a subscription.
    Schedule,
}

/// The source of a step's answer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AnsweredBy {
    /// The host. In a replay, this answer does not depend on anything outside the call.
    Host,
    /// The script of a replay.
    Script,
    /// The host, since the script of a replay had no answer.
    Fallback,
}

/// What a step hands to the host.
#[derive(Clone, Debug, PartialEq)]
pub enum Sent {
    /// A write, or a review.
    Write(SentWrite),
    /// An HTTP request.
    Request(SentRequest),
    /// A change of the key-value store.
    State {
        /// The key that is set or deleted.
        key: String,
        /// `None` deletes the key.
        value: Option<Arc<[u8]>>,
    },
}

/// A write as the plugin asked for it.
#[derive(Clone, Debug, PartialEq)]
pub struct SentWrite {
    /// `create`, `apply`, `patch`, `update` or `delete`.
    pub verb: &'static str,
    /// The kind of the target.
    pub kind: Kind,
    /// The key of the target. A name that the cluster generates ends in `*`.
    pub key: ObjectKey,
    /// The subresource that the write goes to.
    pub subresource: Option<String>,
    /// The body, the operations of a JSON patch, or the options of a delete.
    pub body: Value,
    /// The preconditions, and how the body is merged.
    pub options: Value,
}

/// An HTTP request.
#[derive(Clone, Debug, PartialEq)]
pub struct SentRequest {
    /// The request's method.
    pub method: http::Method,
    /// The granted origin that the request goes to.
    pub origin: Origin,
    /// The path and the query.
    pub path: String,
    /// The request's headers.
    pub headers: http::HeaderMap,
    /// The request's body. It is empty in a redacted transcript.
    pub body: Bytes,
    /// The length of the body.
    pub body_bytes: usize,
    /// A keyed hash of the body, in a redacted transcript.
    pub body_digest: u64,
}

/// One version that a write produced.
#[derive(Clone, Debug)]
pub struct StoredChange {
    /// The version before, if the host knew it.
    pub before: Option<Object>,
    /// `None` after a delete.
    pub after: Option<Object>,
}

impl Transcript {
    /// The transcript of a call that asked for nothing.
    pub const EMPTY: Self = Self {
        steps: Vec::new(),
        dates: Vec::new(),
        random: Vec::new(),
        logs: Vec::new(),
        output: Vec::new(),
        is_incomplete: false,
    };

    /// Keeps the questions of the first steps, and drops all content.
    pub fn shrink(&mut self) {
        const KEPT: usize = 20;
        self.is_incomplete = true;
        self.output = Vec::new();
        self.logs.truncate(KEPT);
        self.steps.truncate(KEPT);
        self.steps.shrink_to_fit();
        for step in &mut self.steps {
            match step.sent.as_deref_mut() {
                Some(Sent::Write(write)) => write.body = Value::Null,
                Some(Sent::State { value, .. }) => *value = None,
                _ => {}
            }
            match &mut step.answer {
                Some(Ok(Answer::Reply(reply))) => reply.body = Bytes::new(),
                Some(Ok(Answer::Object(object))) => *object = object.to_identity(),
                Some(Ok(answer)) => *answer = Answer::Json("left out".into()),
                _ => {}
            }
            for change in &mut step.changes {
                *change = StoredChange { before: None, after: change.after.as_ref().map(Object::to_identity) };
            }
        }
    }

    /// Whether the call did nothing that a transcript holds.
    pub fn is_empty(&self) -> bool {
        self.steps.is_empty()
            && self.dates.is_empty()
            && self.random.is_empty()
            && self.logs.is_empty()
            && self.output.is_empty()
    }

    /// About how many bytes the transcript keeps alive.
    pub fn size(&self) -> usize {
        let logs: usize = self.logs.iter().map(|(_, line)| size_of::<(Level, String)>() + line.len()).sum();
        let readings = size_of_val(&self.dates[..]) + size_of_val(&self.random[..]);
        size_of::<Self>() + self.steps.iter().map(Step::size).sum::<usize>() + logs + readings + self.output.len()
    }

    /// The steps of one topic.
    pub fn steps_of(&self, topic: Topic) -> impl Iterator<Item = &Step> {
        self.steps.iter().filter(move |step| step.topic == topic)
    }
}

impl Step {
    /// A step that has no answer yet.
    pub fn new(topic: Topic, question: String) -> Self {
        Self { topic, question, sent: None, answer: None, answered_by: AnsweredBy::Host, changes: Vec::new() }
    }

    pub(crate) fn sending(self, sent: Sent) -> Self {
        Self { sent: Some(Box::new(sent)), ..self }
    }

    /// The write or the review that the step sent.
    pub fn write(&self) -> Option<&SentWrite> {
        match self.sent.as_deref() {
            Some(Sent::Write(write)) => Some(write),
            _ => None,
        }
    }

    /// The HTTP request that the step sent.
    pub fn request(&self) -> Option<&SentRequest> {
        match self.sent.as_deref() {
            Some(Sent::Request(request)) => Some(request),
            _ => None,
        }
    }

    /// The key that the step has set or deleted in the key-value store, and its new value.
    pub fn state_change(&self) -> Option<(&str, Option<&[u8]>)> {
        let Some(Sent::State { key, value }) = self.sent.as_deref() else { return None };
        let has_taken_effect = matches!(self.answer, Some(Ok(Answer::Json(Value::Null | Value::Bool(true)))));
        has_taken_effect.then_some((key, value.as_deref()))
    }

    /// The problem that the step ended in.
    pub fn problem(&self) -> Option<&Problem> {
        self.answer.as_ref()?.as_ref().err()
    }

    pub(super) fn size(&self) -> usize {
        let sent = match self.sent.as_deref() {
            None => 0,
            Some(Sent::Write(write)) => size_of::<Sent>() + json_size(&write.body) + json_size(&write.options),
            Some(Sent::Request(request)) => size_of::<Sent>() + request.body.len() + 128 * request.headers.len(),
            Some(Sent::State { key, value }) => size_of::<Sent>() + key.len() + value.as_deref().map_or(0, <[u8]>::len),
        };
        let answer = match &self.answer {
            None => 0,
            Some(Ok(answer)) => answer.size(),
            Some(Err(problem)) => problem.message.len(),
        };
        let versions = self.changes.iter().flat_map(|change| change.before.iter().chain(&change.after));
        size_of::<Self>() + self.question.len() + sent + answer + versions.map(Object::size).sum::<usize>()
    }
}

/// About how many bytes a parsed value takes. A map takes at least one node of a B-tree.
pub(super) fn json_size(value: &Value) -> usize {
    const NODE_BYTES: usize = 640;
    match value {
        Value::String(text) => text.len(),
        Value::Array(items) => items.iter().map(|item| size_of::<Value>() + json_size(item)).sum(),
        Value::Object(fields) => {
            let nodes = fields.len().div_ceil(8) * NODE_BYTES;
            nodes + fields.iter().map(|(key, field)| key.len() + json_size(field)).sum::<usize>()
        }
        _ => 0,
    }
}
