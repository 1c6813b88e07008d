//! The one place that decides which events a subscription delivers.
//!
//! Finalizers and findings need events that a plugin may not want. The queue delivers those too, marked as unwanted, so
//! that merging cannot hide a wanted event inside one.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use kubehook_cluster::{Object, ObjectKey, Pointer};

use crate::cause::{Cause, Causes};
use crate::event::EventKind;

/// Decides by namespace and name which objects a handler may see.
pub type KeyFilter = Arc<dyn Fn(&ObjectKey) -> bool + Send + Sync>;

/// Which of an informer's events one handler wants. The default is all of them, with no periodic resync.
#[derive(Clone)]
pub struct EventFilter {
    /// The subscription's name in [`WorkQueue::describe`](crate::WorkQueue::describe).
    pub name: Option<Arc<str>>,
    /// The kinds of event to deliver. With none, the subscription only keeps its informers running.
    pub events: BTreeSet<EventKind>,
    /// Deliver an update only when one of these fields differs. Empty delivers every update.
    pub changes: Vec<Pointer>,
    /// Resync every object this often.
    pub resync: Option<Duration>,
    /// Deliver resyncs with these causes even if `events` has no resync. The default is those that a handler asks for.
    pub resync_causes: Causes,
    /// Deliver only the objects whose key passes.
    pub keys: Option<KeyFilter>,
    /// For a consumer that keeps its own records on the objects, such as finalizers. The queue then also delivers
    /// every add, delete and reload resync, and each update of these fields, with `wanted` set to false.
    pub observed: Option<Vec<Pointer>>,
    /// Deliver only the newest version of each object, and nothing for the
    /// [changes that its last call made](crate::WorkQueue::record_own_changes).
    pub reconcile: bool,
    /// Each call waits until all earlier ones have ended, and runs alone.
    pub is_barrier: bool,
}

impl Default for EventFilter {
    fn default() -> Self {
        Self {
            name: None,
            events: EventKind::ALL.into(),
            changes: Vec::new(),
            resync: None,
            resync_causes: Causes::of(&[Cause::Lookup, Cause::Owned, Cause::Requested, Cause::Requeue]),
            keys: None,
            observed: None,
            reconcile: false,
            is_barrier: false,
        }
    }
}

impl EventFilter {
    pub(crate) fn wants(&self, kind: EventKind) -> bool {
        self.events.contains(&kind)
    }

    pub(crate) fn is_observed(&self) -> bool {
        self.observed.is_some()
    }

    /// Whether the queue tracks the object with this key.
    pub(crate) fn admits(&self, key: &ObjectKey) -> bool {
        let has_consumer = !self.events.is_empty() || self.is_observed();
        has_consumer && self.keys.as_ref().is_none_or(|keys| keys(key))
    }

    /// Whether an update passes `changes`. A field that a partial `old` lacks may have changed.
    pub(crate) fn is_relevant(&self, old: &Object, new: &Object) -> bool {
        self.changes.is_empty() || self.changes.iter().any(|field| old.lacks(field)) || differs(&self.changes, old, new)
    }

    /// Whether an update changes an observed field.
    pub(crate) fn observes(&self, old: &Object, new: &Object) -> bool {
        self.observed.as_ref().is_some_and(|fields| differs(fields, old, new))
    }

    /// The strongest of `causes` that the handler wants.
    pub(crate) fn wanted_cause(&self, causes: Causes) -> Option<Cause> {
        let wanted = if self.wants(EventKind::Resync) { causes } else { causes & self.resync_causes };
        wanted.strongest()
    }

    /// Whether a resync of every object with this cause is worth queueing.
    pub(crate) fn needs_full_resync(&self, cause: Cause) -> bool {
        self.wanted_cause(cause.into()).is_some() || self.is_observed() && cause == Cause::Reload
    }

    pub(crate) fn resync_period(&self) -> Option<Duration> {
        self.resync.filter(|period| !period.is_zero() && self.wants(EventKind::Resync))
    }
}

fn differs(fields: &[Pointer], old: &Object, new: &Object) -> bool {
    fields.iter().any(|field| field.differs(old.json(), new.json()))
}
