//! What a queue reports about itself.

use std::time::Duration;

use kubehook_cluster::ObjectKey;

/// How many objects [`PendingWork`] names in each of its lists.
pub(super) const MAX_LISTED: usize = 10;

/// What a queue holds, and what it has done.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct QueueStats {
    /// Changes that wait and count against the limit.
    pub queued: usize,
    /// Changes, resyncs, tasks and retries that have become due, less those that merged on arrival.
    pub added: u64,
    /// Calls that have ended, with any outcome.
    pub calls: u64,
    /// Changes that were merged with another.
    pub merged: u64,
    /// Calls that failed and were repeated.
    pub retries: u64,
    /// Calls that failed permanently.
    pub permanent_failures: u64,
    /// Objects that came and went, past the limit, before the handler saw them.
    pub dropped_unseen: u64,
    /// Deletes that kept failing, and were reduced to their object's identity because more than the limit did.
    pub shrunk_deletes: u64,
}

/// The work that a queue has not finished.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct PendingWork {
    /// Objects and tasks that are due. An object's changes count as one, and one more if its initial add or a full
    /// resync has yet to reach it.
    pub due: usize,
    /// Objects whose last call failed, and is to be repeated.
    pub failing: usize,
    /// The first ten failing objects, each with its consecutive failures.
    pub first_failing: Vec<(ObjectKey, u32)>,
    /// Objects that still exist, and whose last call failed permanently.
    pub given_up: usize,
    /// The first ten objects that were given up on.
    pub first_given_up: Vec<ObjectKey>,
}

/// Where one object stands in one subscription.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ObjectStatus {
    /// The object's next call, if one is queued or running.
    pub work: Option<ObjectWork>,
    /// The object's failed calls in a row.
    pub failures: u32,
    /// Whether the last call failed permanently.
    pub is_given_up: bool,
    /// How soon the resync is due that the handler has asked for.
    pub requeue_in: Option<Duration>,
    /// Why the handler has not been called for the newest version, if nothing is queued for it.
    pub skipped: Option<Skipped>,
}

/// The next call for an object.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ObjectWork {
    /// The call waits for its turn.
    Queued,
    /// The call has started.
    Running,
    /// The call has failed, and is repeated after this long.
    RetryIn(Duration),
}

/// Why a change of an object led to no call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Skipped {
    /// The filter's `events` has no update.
    ByEvents,
    /// None of the fields in the filter's `changes` differs.
    ByChanges,
    /// A reconciler has made the change itself.
    OwnChange,
}
