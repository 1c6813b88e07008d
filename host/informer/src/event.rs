//! What a handler is given, and what it answers.

use std::time::Duration;

use kubehook_cluster::Object;

use crate::cause::Cause;

/// Something that happened to one object.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Event {
    /// What happened.
    pub change: Change,
    /// The object after the change; for a delete, its last known state.
    pub object: Object,
    /// Whether this event stands for several changes, or may do so because a relist found it.
    pub merged: bool,
    /// For a delete, why the object has left.
    pub delete_cause: Option<DeleteCause>,
    /// For a resync, a number that tells it from every other resync, and that its retries share. Otherwise zero.
    pub nonce: u64,
}

/// How a queue learnt of a version of an object.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Origin {
    /// A watch reported the change.
    Watch,
    /// A relist found the version. Any number of changes may have led to it.
    Relist,
    /// The version was in a cache when the subscription began to follow that. An add of it is initial.
    Snapshot,
}

/// Why an object has left a subscription, as far as its watch can tell.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DeleteCause {
    /// The object was deleted.
    Deleted,
    /// The object was deleted, or has changed and no longer matches the selectors. A watch reports both alike.
    Unmatched,
    /// The subscription has changed, and no longer covers the object.
    Unsubscribed,
}

impl Event {
    /// An event that no queue delivered.
    pub fn new(change: Change, object: Object) -> Self {
        let delete_cause = (change.kind() == EventKind::Delete).then_some(DeleteCause::Deleted);
        Self { change, object, merged: false, delete_cause, nonce: 0 }
    }
}

/// The four things that happen to an object.
#[derive(Clone, Debug)]
pub enum Change {
    /// The handler learns of the object.
    Add {
        /// The object was in the cache already when the handler subscribed.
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
        /// Why the object is resynced. Of several causes, this is the strongest that the handler wants.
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
    /// The object changed.
    Update,
    /// The object was deleted, or left the subscription.
    Delete,
    /// Nothing changed; look at the object again.
    Resync,
}

impl EventKind {
    /// All four kinds.
    pub const ALL: [Self; 4] = [Self::Add, Self::Update, Self::Delete, Self::Resync];

    /// The kind's name in lower case.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Add => "add",
            Self::Update => "update",
            Self::Delete => "delete",
            Self::Resync => "resync",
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
    /// The call failed, and would fail again. The queue counts it and goes on.
    Permanent,
}

/// Identifies one subscription of a work queue.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct SubscriptionId(pub(crate) u64);

/// Identifies one call of a work queue.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CallId(pub(crate) u64);

/// One call to make. `K` is the key of the queue's tasks.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Delivery<K> {
    /// What to pass to [`WorkQueue::finish`](crate::WorkQueue::finish).
    pub call: CallId,
    /// What the call is about.
    pub item: WorkItem<K>,
    /// 1, plus the consecutive failures for this object or task.
    pub attempt: u32,
    /// How long the call was due before it started.
    pub waited: Duration,
}

/// What a call is about.
#[derive(Clone, Debug)]
pub enum WorkItem<K> {
    /// An event of one subscription.
    Event {
        /// The subscription that the event belongs to.
        subscription: SubscriptionId,
        /// The event.
        event: Event,
        /// False if only [`EventFilter::observed`](crate::EventFilter::observed) asked for the event.
        wanted: bool,
    },
    /// Everything queued before [`WorkQueue::announce_synced`](crate::WorkQueue::announce_synced) has been tried once.
    Synced,
    /// A task that was passed to [`WorkQueue::schedule`](crate::WorkQueue::schedule).
    Task(K),
}
