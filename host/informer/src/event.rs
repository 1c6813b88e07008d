//! What a handler is given, and what it answers.

use std::sync::Arc;
use std::time::Duration;

use kubehook_cluster::Object;

/// Something that happened to one object.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Event {
    /// What happened.
    pub change: Change,
    /// The object after the change; for a delete, its last known state.
    pub object: Object,
    /// Whether this event stands for several changes.
    pub merged: bool,
}

impl Event {
    /// An event that no queue delivered.
    pub fn new(change: Change, object: Object) -> Self {
        Self { change, object, merged: false }
    }
}

/// The four things that happen to an object.
#[derive(Clone, Debug)]
pub enum Change {
    /// The handler learns of the object.
    Add {
        /// It was in the cache already when the handler subscribed.
        initial: bool,
    },
    /// The object changed.
    Update {
        /// The version that this handler last finished with.
        old: Object,
    },
    /// The object was deleted, or left the subscription.
    Delete {
        /// The deletion itself was not seen, so the object may have changed before it went.
        final_state_unknown: bool,
    },
    /// Nothing changed; look at the object again.
    Resync {
        /// Why.
        cause: Cause,
    },
}

impl Change {
    /// The change without its details.
    pub fn kind(&self) -> EventKind {
        match self {
            Self::Add { .. } => EventKind::Add,
            Self::Update { .. } => EventKind::Update,
            Self::Delete { .. } => EventKind::Delete,
            Self::Resync { .. } => EventKind::Resync,
        }
    }
}

/// The four kinds of event.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, serde::Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum EventKind {
    /// The object is new to the handler.
    Add,
    /// It changed.
    Update,
    /// It was deleted, or left the subscription.
    Delete,
    /// Nothing changed; look at it again.
    Resync,
}

impl EventKind {
    /// All four.
    pub const ALL: [Self; 4] = [Self::Add, Self::Update, Self::Delete, Self::Resync];

    /// Its name in lower case.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Add => "add",
            Self::Update => "update",
            Self::Delete => "delete",
            Self::Resync => "resync",
        }
    }
}

/// Why there is a resync. When two meet in the queue, the later variant stands for both.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Cause {
    /// The handler's resync period has passed.
    Periodic,
    /// The handler's live configuration changed.
    Configuration,
    /// Something changed that the handler had looked up for this object.
    Lookup,
    /// The handler asked for it, in a call about something else.
    Requested,
    /// The handler asked to see this object again.
    Requeue,
    /// The handler's code or settings were replaced.
    Reload,
}

impl Cause {
    /// Whether the handler brought it about itself, and so gets it even if it wants no other resync.
    pub fn is_own(self) -> bool {
        matches!(self, Self::Lookup | Self::Requested | Self::Requeue)
    }

    /// Its name in lower case.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Periodic => "periodic",
            Self::Configuration => "configuration",
            Self::Lookup => "lookup",
            Self::Requested => "requested",
            Self::Requeue => "requeue",
            Self::Reload => "reload",
        }
    }
}

/// How a call ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    /// The handler has finished with the event.
    Done,
    /// Repeat the call after a backoff. Other objects go on meanwhile.
    Retry,
    /// It failed, and would fail again: count it and go on.
    Permanent,
}

/// Tells the subscriptions of one inbox apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct SubscriptionId(pub(crate) u64);

/// One call to make.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Delivery {
    /// What the call is about.
    pub task: Task,
    /// 1, plus the failures in a row for this object.
    pub attempt: u32,
    /// How long it was due before it started.
    pub waited: Duration,
}

/// What a call is about.
#[derive(Clone, Debug)]
pub enum Task {
    /// An event of this subscription.
    Event(SubscriptionId, Event),
    /// Everything queued before [`WorkQueue::announce_synced`](crate::WorkQueue::announce_synced) has been tried once.
    Synced,
    /// What [`WorkQueue::request`](crate::WorkQueue::request) asked for under this name.
    Named(Arc<str>),
}
