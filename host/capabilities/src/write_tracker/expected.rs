//! The events that recent writes cause, and the write behind each.

use std::collections::{HashMap, VecDeque};

use kubehook_cluster::Object;
use kubehook_informer::{Cause, Change, Event};

use super::{ObjectId, OwnWrite, object_id};

pub(super) const MAX_EXPECTED_EVENTS: usize = 10_000;

/// Identifies the event of an object that a write will cause.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) enum EventMatch {
    Version(String),
    Deleted,
    Resynced,
}

impl EventMatch {
    /// The event of a write that returned `written`. A delete returns nothing.
    pub fn of(written: Option<&Object>) -> Self {
        written.map_or(Self::Deleted, |object| Self::Version(object.version().to_owned()))
    }
}

type EventKey = (ObjectId, EventMatch);

#[derive(Default)]
pub(super) struct ExpectedEvents {
    writes: HashMap<EventKey, OwnWrite>,
    /// The keys of `writes`, oldest first.
    order: VecDeque<EventKey>,
}

impl ExpectedEvents {
    pub fn write_behind(&self, event: &Event) -> Option<OwnWrite> {
        let event_match = match event.change {
            Change::Resync { cause: Cause::Requested | Cause::Owned | Cause::Lookup } => EventMatch::Resynced,
            Change::Resync { .. } => return None,
            Change::Delete { .. } => EventMatch::Deleted,
            Change::Add { .. } | Change::Update { .. } => EventMatch::of(Some(&event.object)),
        };
        self.writes.get(&(object_id(event.object.kind(), event.object.key()), event_match)).copied()
    }

    pub fn contains(&self, event: &EventKey) -> bool {
        self.writes.contains_key(event)
    }

    pub fn remove(&mut self, event: &EventKey) {
        self.writes.remove(event);
    }

    pub fn insert(&mut self, event: EventKey, write: OwnWrite) {
        if self.writes.insert(event.clone(), write).is_none() {
            self.order.push_back(event);
        }
        if self.order.len() > MAX_EXPECTED_EVENTS
            && let Some(oldest) = self.order.pop_front()
        {
            self.writes.remove(&oldest);
        }
    }
}
