//! Each write that a plugin asks for, as a step of its transcript.
//!
//! A replay's write is checked against the grants, and is never sent. Without a recorded answer it succeeds.

use std::sync::Arc;

use kubehook_cluster::subresource::{STATUS, TOKEN};
use kubehook_cluster::{Action, Decoder, Kind, Object, ObjectKey, Projection, Write};
use serde_json::{Value, json};

use super::event_recorder::event_name_prefix;
use super::submit::DRY_RUN_TOKEN;
use super::{WriteOptions, WriteRequest};
use crate::grants::Subresource;
use crate::host_state::HostState;
use crate::problem::{self, Problem};
use crate::recent_events::EventContent;
use crate::transcript::{OpenStep, Recordable, Sent, SentWrite, Step, Topic};

impl HostState {
    pub async fn record_write(&mut self, request: WriteRequest) -> Result<Option<Object>, Problem> {
        let step = self.begin_write(&request);
        if !self.context.is_replay() {
            return step.end(self.perform_write(request).await);
        }
        self.replay_write(step, request, Self::likely_result).await
    }

    pub async fn record_submit(&mut self, request: WriteRequest) -> Result<Value, Problem> {
        let step = self.begin_write(&request);
        if !self.context.is_replay() {
            return step.end(self.submit(request).await);
        }
        let answer = |_: &Self, write: &Write| match write.is_to(TOKEN) {
            true => json!({"status": {"token": DRY_RUN_TOKEN}}),
            false => write.action.body().cloned().unwrap_or_default(),
        };
        self.replay_write(step, request, answer).await
    }

    pub async fn record_status(&mut self, object: &Object, change: &Value) -> Result<bool, Problem> {
        let request = WriteRequest {
            kind: object.kind().clone(),
            key: object.key().clone(),
            action: Action::Merge(json!({"status": change})),
            options: WriteOptions {
                subresource: Subresource::try_from(STATUS.to_owned()).ok(),
                ..WriteOptions::default()
            },
        };
        let step = self.begin_write(&request);
        if !self.context.is_replay() {
            return step.end(self.merge_into_status(object, change).await);
        }
        self.replay_write(step, request, |_, _| true).await
    }

    pub async fn record_event_write(&mut self, involved: &Object, content: EventContent) -> Result<(), Problem> {
        let request = WriteRequest {
            kind: problem::kind("v1", "Event")?,
            key: ObjectKey::new(involved.key().namespace().or(Some("default")), ""),
            action: Action::Create(json!({
                "metadata": {"generateName": event_name_prefix(involved)},
                "type": if content.warning { "Warning" } else { "Normal" },
                "reason": content.reason, "message": content.message,
            })),
            options: WriteOptions::default(),
        };
        let step = self.begin_write(&request);
        if !self.context.is_replay() {
            return step.end(self.record_kubernetes_event(involved, content).await);
        }
        self.replay_write(step, request, |_, _| ()).await
    }

    pub async fn record_review(&mut self, body: Value) -> Result<Value, Problem> {
        let text = |field: &str| body[field].as_str().unwrap_or_default();
        let kind = problem::kind(text("apiVersion"), text("kind"))?;
        let step = self.recorder.begin(|| {
            let question = format!("create a {}", kind.name());
            let sent =
                sent_write(&kind, ObjectKey::new(None, ""), &Action::Create(body.clone()), &WriteOptions::default());
            Step::new(Topic::Review, question).sending(Sent::Write(sent))
        });
        match self.context.is_replay() {
            true => {
                step.answer(async {
                    Err(Problem::unavailable("a replay sends no review, and has no answer to this one"))
                })
                .await
            }
            false => step.end(self.send_review(body).await),
        }
    }

    fn begin_write(&self, request: &WriteRequest) -> OpenStep {
        let WriteRequest { kind, key, action, options } = request;
        self.recorder.begin(|| {
            if let Some(body) = action.body().filter(|_| kind.is_secret()) {
                self.context.plugin_state.seen_secrets.note_written(body);
            }
            let key = match action.body().and_then(|body| body["metadata"]["generateName"].as_str()) {
                Some(prefix) if key.name().is_empty() => ObjectKey::new(key.namespace(), &format!("{prefix}*")),
                _ => key.clone(),
            };
            let part = options.subresource().map(|name| format!(" {name}")).unwrap_or_default();
            let question = format!("{} {}/{key}{part}", action.name(), kind.name());
            Step::new(Topic::Write, question).sending(Sent::Write(sent_write(kind, key, action, options)))
        })
    }

    async fn replay_write<T: Recordable>(
        &mut self,
        step: OpenStep,
        request: WriteRequest,
        unrecorded: impl FnOnce(&Self, &Write) -> T,
    ) -> Result<T, Problem> {
        match self.prepare_write(request).await {
            Ok(write) => {
                let answer = unrecorded(self, &write);
                step.answer(async { Ok(answer) }).await
            }
            Err(problem) => step.refuse(problem),
        }
    }

    /// The body, merged into the version that the host knows.
    fn likely_result(&self, write: &Write) -> Option<Object> {
        if matches!(write.action, Action::Delete(_)) {
            return None;
        }
        let known = self.context.plugin_state.last_known(&write.resource.kind, &write.key);
        let mut body: Value = known.object().and_then(|object| object.parse().ok()).unwrap_or_else(|| json!({}));
        write.action.body().into_iter().for_each(|change| json_patch::merge(&mut body, change));
        let name = match write.key.name() {
            "" => format!("{}00000", body["metadata"]["generateName"].as_str().unwrap_or_default()),
            name => name.to_owned(),
        };
        json_patch::merge(&mut body, &json!({"metadata": {"namespace": write.key.namespace(), "name": name}}));
        let object = Decoder::new(Arc::clone(&write.resource), Projection::default()).decode(&body.to_string()).ok()?;
        Some(if self.may_read(write) { object } else { object.to_identity() })
    }
}

fn sent_write(kind: &Kind, key: ObjectKey, action: &Action, options: &WriteOptions) -> SentWrite {
    let mut shown = json!({"uid": options.uid, "resourceVersion": options.resource_version});
    let body = match action {
        Action::JsonPatch(operations) => Value::from(operations.clone()),
        Action::Delete(options) => options.to_json(),
        other => other.body().cloned().unwrap_or_default(),
    };
    match action {
        Action::Apply { force: false, .. } => shown["force"] = false.into(),
        Action::Strategic(_) => shown["strategic"] = true.into(),
        _ => {}
    }
    shown.as_object_mut().into_iter().for_each(|fields| fields.retain(|_, value| !value.is_null()));
    let subresource = options.subresource().map(str::to_owned);
    SentWrite { verb: action.name(), kind: kind.clone(), key, subresource, body, options: shown }
}
