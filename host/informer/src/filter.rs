use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use kubehook_cluster::{Object, ObjectKey, Pointer};

use crate::EventKind;

/// Decides by namespace and name which objects a handler may see.
pub type KeyFilter = Arc<dyn Fn(&ObjectKey) -> bool + Send + Sync>;

/// Which of an informer's events one handler wants. The default is all of them, with no periodic resync.
#[derive(Clone)]
pub struct EventFilter {
    /// The kinds of event to deliver. With none, the subscription only keeps its informers running.
    pub events: BTreeSet<EventKind>,
    /// Deliver an update only when one of these fields differs. Empty delivers every update.
    pub changes: Vec<Pointer>,
    /// Resync every object this often.
    pub resync: Option<Duration>,
    /// Only objects that pass.
    pub filter: Option<KeyFilter>,
}

impl Default for EventFilter {
    fn default() -> Self {
        Self { events: EventKind::ALL.into(), changes: Vec::new(), resync: None, filter: None }
    }
}

impl EventFilter {
    pub(crate) fn wants(&self, kind: EventKind) -> bool {
        self.events.contains(&kind)
    }

    pub(crate) fn admits(&self, key: &ObjectKey) -> bool {
        !self.events.is_empty() && self.filter.as_ref().is_none_or(|filter| filter(key))
    }

    pub(crate) fn wants_update(&self, old: &Object, new: &Object) -> bool {
        let differs = |pointer: &Pointer| pointer.differs(old.json(), new.json());
        self.wants(EventKind::Update) && (self.changes.is_empty() || self.changes.iter().any(differs))
    }

    pub(crate) fn period(&self) -> Option<Duration> {
        self.resync.filter(|period| !period.is_zero() && self.wants(EventKind::Resync))
    }
}
