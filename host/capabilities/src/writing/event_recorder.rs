//! Records Kubernetes Events for a plugin, as client-go's `EventRecorder` does.

use kubehook_cluster::{Action, Object, ObjectKey};
use serde_json::{Value, json};

use super::{WriteOptions, WriteRequest};
use crate::grants::Verb;
use crate::host_state::HostState;
use crate::problem::{self, Problem};
use crate::recent_events::{EventContent, RecordedEvent};

const MAX_REASON_BYTES: usize = 128;

impl HostState {
    /// Creates an Event about `involved`, or raises the count of a recent one with the same content.
    ///
    /// An Event that the spam filter drops is a success.
    pub async fn record_kubernetes_event(&mut self, involved: &Object, content: EventContent) -> Result<(), Problem> {
        let reason = &content.reason;
        if reason.is_empty() || reason.len() > MAX_REASON_BYTES || reason.contains(char::is_whitespace) {
            return Err(Problem::invalid("an Event's reason is one short word, such as Rolled"));
        }
        if !self.context.plugin_state.recent_events.lock().admit(&content, self.context.informers.clock().now()) {
            return Ok(());
        }
        let result = self.write_event(involved, content.clone()).await;
        result.inspect_err(|_| self.context.plugin_state.recent_events.lock().refund(&content))
    }

    async fn write_event(&mut self, involved: &Object, content: EventContent) -> Result<(), Problem> {
        let kind = problem::kind("v1", "Event")?;
        let now = self.context.informers.clock().timestamp();
        let request = |key, action| WriteRequest { kind: kind.clone(), key, action, options: WriteOptions::default() };
        let earlier = self.context.plugin_state.recent_events.lock().get(&content);
        let earlier = earlier.filter(|event| self.context.authorizer.allows(Verb::Patch, &kind, None, &event.key));
        if let Some(mut event) = earlier {
            event.count += 1;
            let repeat = Action::Merge(json!({"count": event.count, "lastTimestamp": now}));
            match self.perform_write(request(event.key.clone(), repeat)).await {
                Ok(_) => {
                    self.context.plugin_state.recent_events.lock().insert(content, event);
                    return Ok(());
                }
                // The earlier Event has expired, so a new one is created.
                Err(problem) if problem.reason == "not-found" => {}
                Err(problem) => return Err(problem),
            }
        }
        // An Event about a cluster-scoped object belongs in `default`.
        let key = ObjectKey::new(involved.key().namespace().or(Some("default")), "");
        let body = event_body(involved, &content, &self.context.logger.plugin, &now);
        if let Some(created) = self.perform_write(request(key, Action::Create(body))).await? {
            let event = RecordedEvent { key: created.key().clone(), count: 1 };
            self.context.plugin_state.recent_events.lock().insert(content, event);
        }
        Ok(())
    }
}

fn event_body(involved: &Object, content: &EventContent, plugin: &str, now: &str) -> Value {
    let kind = involved.kind();
    let key = involved.key();
    let component = format!("kubehook/{plugin}");
    let stem: String = key.name().chars().filter(char::is_ascii_alphanumeric).take(50).collect();
    json!({
        "metadata": {"generateName": format!("{}-", if stem.is_empty() { "event".to_owned() } else { stem.to_lowercase() })},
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
