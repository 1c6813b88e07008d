//! Kubernetes Events, which are called notes here, since an event is what a handler gets.

use std::collections::HashMap;

use kubehook_cluster::{Action, Object, ObjectKey};
use serde_json::{Value, json};

use super::{Options, Request};
use crate::grants::Verb;
use crate::interfaces::Host;
use crate::problem::{self, Problem};

/// The most that `events.k8s.io` takes.
const MAX_MESSAGE_BYTES: usize = 1024;
const MAX_REASON_BYTES: usize = 128;
const REMEMBERED: usize = 1000;

/// What makes two Events the same.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Note {
    uid: String,
    warning: bool,
    reason: String,
    message: String,
}

impl Note {
    pub fn new(about: &Object, warning: bool, reason: String, message: &str) -> Self {
        let message = message[..message.floor_char_boundary(MAX_MESSAGE_BYTES)].to_owned();
        Self { uid: about.uid().to_owned(), warning, reason, message }
    }
}

/// The Event that each recent note became, and its count.
pub type Notes = HashMap<Note, (ObjectKey, u32)>;

impl Host {
    pub async fn record(&mut self, about: &Object, note: Note) -> Result<(), Problem> {
        if note.reason.is_empty() || note.reason.len() > MAX_REASON_BYTES || note.reason.contains(char::is_whitespace) {
            return Err(Problem::invalid("an Event's reason is one short word, such as Rolled"));
        }
        let (kind, now) = (problem::kind("v1", "Event")?, self.context.informers.clock().timestamp());
        let request = |key, action| Request { kind: kind.clone(), key, action, options: Options::default() };
        let earlier = self.context.plugin_state.write_tracker.lock().notes.get(&note).cloned();
        let earlier = earlier.filter(|(key, _)| self.context.authorizer.allows(Verb::Patch, &kind, None, key));
        if let Some((key, count)) = earlier {
            let repeat = Action::Merge(json!({"count": count + 1, "lastTimestamp": now}));
            match self.perform(request(key.clone(), repeat)).await {
                // Events expire.
                Err(problem) if problem.reason == "not-found" => {}
                other => return other.map(|_| self.remember(note, key, count + 1)),
            }
        }
        // An Event about a cluster-scoped object belongs in `default`.
        let key = ObjectKey::new(about.key().namespace().or(Some("default")), "");
        let event = describe(about, &note, &self.context.logger.plugin, &now);
        if let Some(created) = self.perform(request(key, Action::Create(event))).await? {
            self.remember(note, created.key().clone(), 1);
        }
        Ok(())
    }

    fn remember(&self, note: Note, key: ObjectKey, count: u32) {
        let notes = &mut self.context.plugin_state.write_tracker.lock().notes;
        if notes.len() >= REMEMBERED {
            notes.clear();
        }
        notes.insert(note, (key, count));
    }
}

fn describe(about: &Object, note: &Note, plugin: &str, now: &str) -> Value {
    let (kind, key, component) = (about.kind(), about.key(), format!("kubehook/{plugin}"));
    let stem: String = key.name().chars().filter(char::is_ascii_alphanumeric).take(50).collect();
    json!({
        "metadata": {"generateName": format!("{}-", if stem.is_empty() { "event".to_owned() } else { stem.to_lowercase() })},
        "involvedObject": {
            "apiVersion": kind.api_version(), "kind": kind.name(), "uid": about.uid(),
            "namespace": key.namespace().unwrap_or_default(), "name": key.name(),
        },
        "type": if note.warning { "Warning" } else { "Normal" },
        "reason": note.reason, "message": note.message,
        "source": {"component": component}, "reportingComponent": component,
        "firstTimestamp": now, "lastTimestamp": now, "count": 1,
    })
}
