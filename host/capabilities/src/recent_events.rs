//! The Kubernetes Events that a plugin has recorded. A repeat raises a count, and too many for one object are dropped.

use std::collections::HashMap;
use std::time::Duration;

use kubehook_cluster::{Object, ObjectKey};
use tokio::time::Instant;

/// The longest message that `events.k8s.io` accepts.
const MAX_MESSAGE_BYTES: usize = 1024;
const MAX_RECENT_EVENTS: usize = 1000;
/// These three are the figures of client-go's spam filter.
const BURST: u32 = 25;
const REFILL_INTERVAL: Duration = Duration::from_secs(300);
const MAX_BUCKETS: usize = 4096;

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

    fn bucket(&self) -> BucketKey {
        BucketKey { involved_uid: self.involved_uid.clone(), warning: self.warning }
    }
}

/// An Event in the cluster.
#[derive(Clone)]
pub struct RecordedEvent {
    pub key: ObjectKey,
    pub count: u32,
}

/// The Events that share a token bucket: one object's warnings, or its other Events.
#[derive(Clone, PartialEq, Eq, Hash)]
struct BucketKey {
    involved_uid: String,
    warning: bool,
}

#[derive(Default)]
pub struct RecentEvents {
    recorded: HashMap<EventContent, RecordedEvent>,
    /// When each bucket is full again.
    buckets: HashMap<BucketKey, Instant>,
}

impl RecentEvents {
    pub fn get(&self, content: &EventContent) -> Option<RecordedEvent> {
        self.recorded.get(content).cloned()
    }

    /// Remembers an Event. At the limit, all earlier ones are forgotten first.
    pub fn insert(&mut self, content: EventContent, event: RecordedEvent) {
        if self.recorded.len() >= MAX_RECENT_EVENTS {
            self.recorded.clear();
        }
        self.recorded.insert(content, event);
    }

    /// Whether the spam filter lets this Event be written. A dropped repeat still counts towards the next one.
    pub fn admit(&mut self, content: &EventContent, now: Instant) -> bool {
        let key = content.bucket();
        let full_at = self.buckets.get(&key).map_or(now, |full_at| now.max(*full_at)) + REFILL_INTERVAL;
        if full_at > now + REFILL_INTERVAL * BURST {
            if let Some(event) = self.recorded.get_mut(content) {
                event.count += 1;
            }
            return false;
        }
        self.buckets.insert(key, full_at);
        if self.buckets.len() > MAX_BUCKETS
            && let Some(fullest) = self.buckets.iter().min_by_key(|(_, full_at)| **full_at).map(|(key, _)| key.clone())
        {
            self.buckets.remove(&fullest);
        }
        true
    }

    /// Gives back the token of an Event that could not be written.
    pub fn refund(&mut self, content: &EventContent) {
        let key = content.bucket();
        if let Some(full_at) = self.buckets.get_mut(&key) {
            *full_at -= REFILL_INTERVAL;
        }
    }
}
