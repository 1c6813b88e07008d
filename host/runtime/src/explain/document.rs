//! The JSON document that `/explain` serves.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::history::Comparison;

/// One object, as one plugin sees it. Later versions add fields and states, and remove none.
#[derive(Debug, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Explanation {
    /// The plugin's name.
    pub plugin: String,
    /// The object, as it was asked for.
    pub object: String,
    /// Where the object stands now: one entry for each subscription to its kind.
    pub now: Vec<Standing>,
    /// The recent calls for the object, and those that wrote it, oldest first.
    pub calls: Vec<Call>,
    /// How many more calls are kept.
    pub omitted_calls: usize,
}

/// What happens to an object next, or why nothing does.
#[derive(Debug, Deserialize, Serialize)]
#[non_exhaustive]
pub struct Standing {
    /// `None` if the entry is about the whole plugin.
    pub subscription: Option<String>,
    /// One of these states:
    ///
    /// - `inactive`: the plugin has not loaded, is paused or blocked, or runs on another replica or shard.
    /// - `unsubscribed`: no subscription covers the object.
    /// - `syncing`: the cache does not have the object yet.
    /// - `absent`: the object does not exist.
    /// - `filtered`: `events` or `changes` dropped the last change.
    /// - `queued`, `running` or `retrying`: a call waits for its turn, is running, or waits out its backoff.
    /// - `given-up`: the last call failed permanently.
    /// - `handled`: the last call succeeded.
    pub state: String,
    /// The reason for the state, as a sentence.
    pub reason: String,
}

/// One call.
#[derive(Debug, Default, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Call {
    /// When the call ended, in RFC 3339.
    pub time: String,
    /// The handler, such as `update`, `finalize`, `timer` or `validate`.
    pub handler: String,
    /// The call's object, or the name of its timer.
    pub object: Option<String>,
    /// The version of the object.
    pub resource_version: Option<String>,
    /// The subscription that delivered the event.
    pub subscription: Option<String>,
    /// Why the call was made.
    pub why: String,
    /// The number of this attempt, counted from 1.
    pub attempt: u32,
    /// The name, version and digest of the module.
    pub module: String,
    /// Whether the writes and requests were only printed.
    pub dry_run: bool,
    /// For an update, a diff from the old version.
    pub change: Option<String>,
    /// The lookups and live reads, and the uses of the key-value store.
    pub reads: Vec<Read>,
    /// The writes.
    pub writes: Vec<Write>,
    /// The HTTP requests.
    pub requests: Vec<Request>,
    /// The resyncs, timers and subscriptions that the call asked for.
    pub scheduled: Vec<Read>,
    /// The findings, before overrides and waivers.
    pub findings: Vec<Value>,
    /// The JSON patch of a `mutate`.
    pub patch: Option<Value>,
    /// The log lines, at every level.
    pub logs: Vec<LogLine>,
    /// The lines of stdout.
    pub output: Vec<String>,
    /// `succeeded`, `failed`, `failed permanently` or `trapped`.
    pub outcome: String,
    /// Why the call failed.
    pub error: Option<String>,
    /// When the retry was due, in RFC 3339.
    pub retry_at: Option<String>,
    /// When the resync was due that the call asked for, in RFC 3339.
    pub requeue_at: Option<String>,
    /// Whether the call was too large to be kept whole.
    pub incomplete: bool,
    /// How the shadow's call compares, if there was one.
    pub shadow: Option<Comparison>,
}

/// A question to the host, and a summary of its answer.
#[derive(Debug, Deserialize, Serialize)]
#[non_exhaustive]
pub struct Read {
    /// Such as `get shop/web from services`.
    pub question: String,
    /// Such as `version 812` or `none`.
    pub answer: String,
}

/// A write that a plugin asked for.
#[derive(Debug, Deserialize, Serialize)]
#[non_exhaustive]
pub struct Write {
    /// `create`, `apply`, `patch`, `update` or `delete`.
    pub verb: String,
    /// The object, as `Kind/namespace/name`.
    pub target: String,
    /// The subresource that the write went to.
    pub subresource: Option<String>,
    /// `changed`, `unchanged`, `sent`, `not sent`, `failed` or `unanswered`.
    pub result: String,
    /// Why the write failed.
    pub error: Option<String>,
    /// What the write changed, or else what it sent.
    pub diff: Option<String>,
}

/// An HTTP request.
#[derive(Debug, Deserialize, Serialize)]
#[non_exhaustive]
pub struct Request {
    /// The request's method.
    pub method: String,
    /// The origin, and a mask in place of the path.
    pub url: String,
    /// The length of the body.
    pub bytes: usize,
    /// The status of the reply.
    pub status: Option<u16>,
    /// Why there was no reply.
    pub error: Option<String>,
}

/// A log line.
#[derive(Debug, Deserialize, Serialize)]
#[non_exhaustive]
pub struct LogLine {
    /// `debug`, `info`, `warn` or `error`.
    pub level: String,
    /// The line's text.
    pub message: String,
}
