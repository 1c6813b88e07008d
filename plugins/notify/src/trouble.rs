//! What counts as trouble, and the fields that it takes to see it.
//!
//! `crash-loop` is a container or an init container in `CrashLoopBackOff`. `job-failed` is a Job with the condition
//! `Failed`. The caches hold only metadata, five fields of each container's status, and the Jobs' conditions.

use jiff::Timestamp;
use kubehook_sdk::prelude::*;
use serde::{Deserialize, Serialize};
use serde_json::Value;

const CRASH_LOOP: &str = "crash-loop";
const JOB_FAILED: &str = "job-failed";
/// The name of each incident starts with one of these.
pub const EVENTS: [&str; 2] = [CRASH_LOOP, JOB_FAILED];

const CONTAINER_LISTS: [&str; 2] = ["/status/initContainerStatuses", "/status/containerStatuses"];
const WAITING_REASON: &str = "/state/waiting/reason";
const EXIT_CODE: &str = "/lastState/terminated/exitCode";
const EXIT_REASON: &str = "/lastState/terminated/reason";
const CONDITIONS: &str = "/status/conditions";
const MAX_DETAIL_CHARS: usize = 500;

pub fn pods() -> Subscription {
    let in_each = |field: &str| CONTAINER_LISTS.map(|list| format!("{list}/*{field}"));
    let kept = ["/name", "/restartCount", WAITING_REASON, EXIT_CODE, EXIT_REASON].into_iter().flat_map(in_each);
    Subscription::new("v1", "Pod").keep(kept).changes(in_each(WAITING_REASON))
}

pub fn jobs() -> Subscription {
    Subscription::new("batch/v1", "Job").keep([CONDITIONS]).changes([CONDITIONS])
}

/// A Pod that crash-loops, or a Job that has failed. It serializes as the generic payload.
#[derive(Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Trouble {
    pub event: String,
    pub message: String,
    kind: String,
    namespace: Option<String>,
    name: String,
    pub uid: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    container: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reason: Option<String>,
    /// The same for all objects of one controller, so that a hundred replicas are one message.
    pub incident: String,
    /// When a Job failed. A crash loop is still going on.
    #[serde(skip)]
    pub ended_at: Option<Timestamp>,
}

impl Trouble {
    pub fn of(object: &Object) -> Result<Option<Self>> {
        match object.kind().as_str() {
            "Pod" if !object.is_terminating() => Self::crash_loop(object),
            "Job" => Self::failure(object),
            _ => Ok(None),
        }
    }

    fn crash_loop(pod: &Object) -> Result<Option<Self>> {
        let statuses = [elements(pod, CONTAINER_LISTS[0])?, elements(pod, CONTAINER_LISTS[1])?].concat();
        let is_looping = |status: &&Value| text(status, WAITING_REASON).as_deref() == Some("CrashLoopBackOff");
        let Some(status) = statuses.iter().find(is_looping) else { return Ok(None) };
        let (container, reason) = (text(status, "/name").unwrap_or_default(), text(status, EXIT_REASON));
        let mut message = format!("Pod {pod} is crash-looping: container {container}");
        message.extend(status.pointer(EXIT_CODE).map(|code| format!(", exit code {code}")));
        message.extend(reason.as_ref().map(|reason| format!(" ({reason})")));
        message.extend(status.get("restartCount").map(|count| format!(", restart count {count}")));
        Ok(Some(Self { container: Some(container), reason, ..Self::new(CRASH_LOOP, pod, message)? }))
    }

    fn failure(job: &Object) -> Result<Option<Self>> {
        let Some(condition) = job.condition("Failed")?.filter(Condition::is_true) else { return Ok(None) };
        let reason = condition.reason.as_deref().and_then(one_line);
        let mut message = format!("Job {job} failed");
        message.extend(reason.as_ref().map(|reason| format!(" ({reason})")));
        message.extend(condition.message.as_deref().and_then(one_line).map(|detail| format!(": {detail}")));
        let ended_at = condition.last_transition_time.and_then(|time| time.parse().ok());
        Ok(Some(Self { reason, ended_at, ..Self::new(JOB_FAILED, job, message)? }))
    }

    fn new(event: &str, object: &Object, message: String) -> Result<Self> {
        let controller = object.controller()?;
        // An owner's UID is whatever the object's author wrote, so it stands for nothing outside the namespace.
        let subject: String = controller.map_or_else(|| object.uid(), |owner| owner.uid).chars().take(64).collect();
        Ok(Self {
            event: event.to_owned(),
            message,
            kind: object.kind(),
            namespace: object.namespace(),
            name: object.name(),
            uid: object.uid(),
            container: None,
            reason: None,
            incident: format!("{event}/{}/{subject}", object.namespace().unwrap_or_default()),
            ended_at: None,
        })
    }
}

fn elements(object: &Object, pointer: &str) -> Result<Vec<Value>> {
    Ok(object.field(pointer)?.unwrap_or_default())
}

fn text(value: &Value, pointer: &str) -> Option<String> {
    one_line(value.pointer(pointer)?.as_str()?)
}

/// On one line and of bounded length, since it goes into a message. `None` if it is empty.
fn one_line(text: &str) -> Option<String> {
    let characters = text.chars().take(MAX_DETAIL_CHARS).map(|c| if c.is_control() { ' ' } else { c });
    (!text.is_empty()).then(|| characters.collect())
}
