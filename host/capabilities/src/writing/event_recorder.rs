//! Records Kubernetes Events for a plugin, as client-go's `EventRecorder` does.

use std::sync::Arc;

use kubehook_cluster::{Action, Clock, Kind, Object, ObjectKey};
use parking_lot::Mutex;
use serde_json::{Value, json};

use super::{WriteOptions, WriteRequest};
use crate::grants::{Authorizer, Verb};
use crate::host_state::{CallKind, HostState};
use crate::problem::{self, Problem};
use crate::recent_events::{EventContent, RecentEvents, RecordedEvent};

const MAX_REASON_BYTES: usize = 128;

/// Makes the writes that record one plugin's Events.
pub trait EventWriter {
    fn plugin(&self) -> &str;
    fn authorizer(&self) -> &Authorizer;
    fn clock(&self) -> &Clock;
    fn write_event(
        &mut self,
        kind: &Kind,
        key: ObjectKey,
        action: Action,
    ) -> impl Future<Output = Result<Option<Object>, Problem>> + Send;
}

impl EventWriter for HostState {
    fn plugin(&self) -> &str {
        &self.context.logger.plugin
    }

    fn authorizer(&self) -> &Authorizer {
        &self.context.authorizer
    }

    fn clock(&self) -> &Clock {
        self.context.informers.clock()
    }

    async fn write_event(&mut self, kind: &Kind, key: ObjectKey, action: Action) -> Result<Option<Object>, Problem> {
        self.perform_write(WriteRequest { kind: kind.clone(), key, action, options: WriteOptions::default() }).await
    }
}

impl HostState {
    pub(super) async fn record_kubernetes_event(
        &mut self,
        involved: &Object,
        content: EventContent,
    ) -> Result<(), Problem> {
        let reason = &content.reason;
        if reason.is_empty() || reason.len() > MAX_REASON_BYTES || reason.contains(char::is_whitespace) {
            return Err(Problem::invalid("an Event's reason is one short word, such as Rolled"));
        }
        let plugin_state = Arc::clone(&self.context.plugin_state);
        let is_own_warning =
            content.warning && matches!(&self.call, CallKind::Event(event) if event.object.uid() == involved.uid());
        record_event(self, &plugin_state.recent_events, involved, content).await?;
        self.effects.has_warned |= is_own_warning;
        Ok(())
    }
}

/// Creates an Event about `involved`, or raises the count of a recent one with the same content.
///
/// An Event that the spam filter drops is a success.
pub async fn record_event(
    writer: &mut impl EventWriter,
    recent: &Mutex<RecentEvents>,
    involved: &Object,
    content: EventContent,
) -> Result<(), Problem> {
    if !recent.lock().admit(&content, writer.clock().now()) {
        return Ok(());
    }
    let result = create_or_repeat(writer, recent, involved, content.clone()).await;
    result.inspect_err(|_| recent.lock().refund(&content))
}

async fn create_or_repeat(
    writer: &mut impl EventWriter,
    recent: &Mutex<RecentEvents>,
    involved: &Object,
    content: EventContent,
) -> Result<(), Problem> {
    let kind = problem::kind("v1", "Event")?;
    let now = writer.clock().timestamp();
    let earlier = recent.lock().get(&content);
    if let Some(mut event) = earlier.filter(|event| writer.authorizer().allows(Verb::Patch, &kind, None, &event.key)) {
        event.count += 1;
        let repeat = Action::Merge(json!({"count": event.count, "lastTimestamp": now}));
        match writer.write_event(&kind, event.key.clone(), repeat).await {
            Ok(_) => {
                recent.lock().insert(content, event);
                return Ok(());
            }
            // The earlier Event has expired, so a new one is created.
            Err(problem) if problem.reason == "not-found" => {}
            Err(problem) => return Err(problem),
        }
    }
    // An Event about a cluster-scoped object belongs in `default`.
    let key = ObjectKey::new(involved.key().namespace().or(Some("default")), "");
    let body = event_body(involved, &content, writer.plugin(), &now);
    if let Some(created) = writer.write_event(&kind, key, Action::Create(body)).await? {
        recent.lock().insert(content, RecordedEvent { key: created.key().clone(), count: 1 });
    }
    Ok(())
}

pub(super) fn event_name_prefix(involved: &Object) -> String {
    let stem: String = involved.key().name().chars().filter(char::is_ascii_alphanumeric).take(50).collect();
    format!("{}-", if stem.is_empty() { "event".to_owned() } else { stem.to_lowercase() })
}

fn event_body(involved: &Object, content: &EventContent, plugin: &str, now: &str) -> Value {
    let kind = involved.kind();
    let key = involved.key();
    let component = format!("kubehook/{plugin}");
    json!({
        "metadata": {"generateName": event_name_prefix(involved)},
        "involvedObject": {
            "apiVersion": kind.api_version(), "kind": kind.name(), "uid": involved.uid(),
            "namespace": key.namespace().unwrap_or_default(), "name": key.name(),
        },
        "type": if content.warning { "Warning" } else { "Normal" },
        "reason": content.reason, "message": content.message,
        "source": {"component": component}, "reportingComponent": component,
        "firstTimestamp": now, "lastTimestamp": now, "count": 1,
    })
}
