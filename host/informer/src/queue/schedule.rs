//! The order in which work is due, and the work that waits for a time.

use std::collections::{BTreeMap, BTreeSet};
use std::num::NonZeroU64;
use std::time::Duration;

use kubehook_cluster::ObjectKey;
use tokio::time::Instant;

use crate::event::SubscriptionId;

/// Taking a sequence number takes about this long, and 64 bits of them last for millennia.
const NANOS_PER_SEQUENCE: u64 = 50;

/// A position in the order of all work. Every change takes one, so calls keep the order of changes across objects.
///
/// The numbers keep pace with the clock, so a number also says how long its work has waited, at no cost in memory.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Sequence(NonZeroU64);

impl Sequence {
    pub fn get(self) -> u64 {
        self.0.get()
    }
}

/// The default comes before every number that a schedule hands out.
impl Default for Sequence {
    fn default() -> Self {
        Self(NonZeroU64::MIN)
    }
}

/// One object name in one subscription.
pub type ObjectId = (SubscriptionId, ObjectKey);

/// One task. The queue maps it to the task's key.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct TaskId(pub Sequence);

/// Something that can be scheduled.
#[derive(Clone)]
pub enum Entry {
    Object(ObjectId),
    Task(TaskId),
}

/// A time, made unique by a sequence number.
pub type Deadline = (Instant, Sequence);

/// Where an entry is in the schedule.
#[derive(Clone, Copy, PartialEq, Eq, Default)]
pub enum Position {
    #[default]
    Unscheduled,
    Ready(Sequence),
    Running,
    /// The entry failed, and its backoff has not passed.
    Backoff(Deadline),
    /// The entry is a task that is not due yet.
    Delayed(Deadline),
}

#[derive(Default)]
pub struct Schedule {
    last_sequence: Sequence,
    origin: Option<Instant>,
    /// The current time, as a sequence number.
    now: u64,
    pub ready: BTreeMap<Sequence, Entry>,
    /// The entries that were ready while a call for the same object or task was running.
    pub blocked: BTreeMap<Sequence, Entry>,
    pub retries: BTreeMap<Deadline, Entry>,
    pub delayed: BTreeMap<Deadline, Entry>,
    pub requeues: BTreeMap<Deadline, ObjectId>,
    /// The deletes that are being retried and have not been shrunk, oldest first.
    pub failing_deletes: BTreeMap<Sequence, ObjectId>,
    /// The objects that changed during their backoff. The queue examines them before it starts the next call.
    pub changed_in_backoff: BTreeSet<ObjectId>,
}

impl Schedule {
    pub fn set_time(&mut self, now: Instant) {
        let age = now.saturating_duration_since(*self.origin.get_or_insert(now));
        let per_second = 1_000_000_000 / NANOS_PER_SEQUENCE;
        self.now = age.as_secs() * per_second + u64::from(age.subsec_nanos()) / NANOS_PER_SEQUENCE;
    }

    pub fn next_sequence(&mut self) -> Sequence {
        let last = self.last_sequence.0;
        let step = self.now.saturating_sub(last.get()).max(1);
        self.last_sequence = Sequence(last.saturating_add(step));
        self.last_sequence
    }

    /// How long ago `sequence` was handed out.
    pub fn age(&self, sequence: Sequence) -> Duration {
        Duration::from_nanos(self.now.saturating_sub(sequence.0.get()).saturating_mul(NANOS_PER_SEQUENCE))
    }

    /// Whether no ready entry comes before `sequence`.
    pub fn has_reached(&self, sequence: Sequence) -> bool {
        self.ready.first_key_value().is_none_or(|(first, _)| *first >= sequence)
    }

    pub fn insert_ready(&mut self, sequence: Sequence, entry: Entry) -> Position {
        self.ready.insert(sequence, entry);
        Position::Ready(sequence)
    }

    /// Makes `entry` ready, behind everything that is ready now.
    pub fn push_ready(&mut self, entry: Entry) -> Position {
        let sequence = self.next_sequence();
        self.insert_ready(sequence, entry)
    }

    /// Puts the blocked entries back where they were.
    pub fn unblock(&mut self) {
        while let Some((sequence, entry)) = self.blocked.pop_first() {
            self.ready.insert(sequence, entry);
        }
    }

    pub fn delay_until(&mut self, time: Instant, entry: Entry) -> Position {
        let deadline = (time, self.next_sequence());
        self.delayed.insert(deadline, entry);
        Position::Delayed(deadline)
    }

    pub fn retry_at(&mut self, time: Instant, entry: Entry) -> Position {
        let deadline = (time, self.next_sequence());
        self.retries.insert(deadline, entry);
        Position::Backoff(deadline)
    }

    /// Removes the entry at `position`, and sets `position` to [`Position::Unscheduled`].
    pub fn remove(&mut self, position: &mut Position) {
        match std::mem::take(position) {
            Position::Ready(sequence) => drop(self.ready.remove(&sequence).or_else(|| self.blocked.remove(&sequence))),
            Position::Backoff(deadline) => drop(self.retries.remove(&deadline)),
            Position::Delayed(deadline) => drop(self.delayed.remove(&deadline)),
            Position::Unscheduled | Position::Running => {}
        }
    }

    pub fn next_deadline(&self) -> Option<Instant> {
        let firsts = [self.retries.keys().next(), self.delayed.keys().next(), self.requeues.keys().next()];
        firsts.into_iter().flatten().map(|(time, _)| *time).min()
    }
}

/// Removes the earliest entry, if its time has come.
pub fn pop_due<T>(entries: &mut BTreeMap<Deadline, T>, now: Instant) -> Option<T> {
    entries.first_entry().filter(|entry| entry.key().0 <= now).map(|entry| entry.remove())
}
