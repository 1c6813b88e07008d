//! The Kubernetes Events that a plugin has recorded, so that a repeat raises a count and creates no new Event.

use std::collections::HashMap;

use kubehook_cluster::{Object, ObjectKey};

/// The longest message that `events.k8s.io` accepts.
const MAX_MESSAGE_BYTES: usize = 1024;
const MAX_RECENT_EVENTS: usize = 1000;

/// The fields that make one Event a repeat of another.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct EventContent {
    involved_uid: String,
    pub warning: bool,
    pub reason: String,
    pub message: String,
}

impl EventContent {
    pub fn new(involved: &Object, warning: bool, reason: String, message: &str) -> Self {
        let message = message[..message.floor_char_boundary(MAX_MESSAGE_BYTES)].to_owned();
        Self { involved_uid: involved.uid().to_owned(), warning, reason, message }
    }
}

/// An Event in the cluster.
#[derive(Clone)]
pub struct RecordedEvent {
    pub key: ObjectKey,
    pub count: u32,
}

#[derive(Default)]
pub struct RecentEvents(HashMap<EventContent, RecordedEvent>);

impl RecentEvents {
    pub fn get(&self, content: &EventContent) -> Option<RecordedEvent> {
        self.0.get(content).cloned()
    }

    /// Remembers an Event. At the limit, all earlier ones are forgotten first.
    pub fn insert(&mut self, content: EventContent, event: RecordedEvent) {
        if self.0.len() >= MAX_RECENT_EVENTS {
            self.0.clear();
        }
        self.0.insert(content, event);
    }
}
