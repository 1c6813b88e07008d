//! One handler's queue, as a state machine with no I/O and no clock of its own.
//!
//! The queue keeps the contract that is written on [`WorkQueue`](crate::WorkQueue). Each subscription turns the changes
//! of its cache into deltas. A backlog per object merges them, and the schedule picks the object whose first delta is
//! oldest, unless a call for that object is running.
//!
//! Initial adds and full resyncs are queued lazily. So a handler costs little memory for each object, and a reload does
//! not delay live changes.

mod backlog;
mod context;
mod object_state;
mod own_changes;
mod records;
mod resync_round;
mod retry;
mod schedule;
mod stats;
mod subscription_queue;
mod tasks;
mod tracking;

use std::collections::BTreeMap;

use kubehook_cluster::{Object, ObjectKey};
use tokio::time::Instant;

use self::backlog::Work;
pub use self::context::Mode;
pub(crate) use self::context::{QueueContext, RetryDelay};
use self::object_state::StartedCall;
use self::schedule::{Entry, ObjectId, Schedule, Sequence, TaskId, pop_due};
use self::stats::MAX_LISTED;
pub use self::stats::{ObjectStatus, ObjectWork, PendingWork, QueueStats, Skipped};
pub(crate) use self::subscription_queue::SubscriptionQueue;
pub(crate) use self::tasks::{TaskKey, Tasks};
use crate::cause::Cause;
use crate::change_id::ChangeId;
use crate::event::{CallId, Delivery, Outcome, SubscriptionId, WorkItem};

/// How many changes wait on their own before they start to merge, unless a handler sets its own limit.
pub const DEFAULT_QUEUE_LIMIT: usize = 10_000;
/// How often a snapshot resyncs one object. It must end, even if two objects keep requesting each other.
const MAX_SNAPSHOT_RESYNCS: u32 = 10;

struct RunningCall {
    id: CallId,
    subject: Subject,
    is_barrier: bool,
}

enum Subject {
    Object(SubscriptionId, StartedCall),
    Task(TaskId),
}

/// `T` is [`Tasks`]. It comes last and may be unsized, so that a cache can hold queues with any type of task.
pub(crate) struct Queue<T: ?Sized> {
    context: QueueContext,
    subscriptions: BTreeMap<SubscriptionId, SubscriptionQueue>,
    last_subscription: u64,
    running: Vec<RunningCall>,
    last_call: u64,
    /// How many calls may run at once.
    pub concurrency: usize,
    /// How many subscriptions are about to get their first events.
    pub expected: usize,
    /// In a snapshot: how often each object has been resynced.
    snapshot_resyncs: BTreeMap<ObjectId, u32>,
    tasks: T,
}

/// The subscriptions and the counts.
impl<T: ?Sized> Queue<T> {
    pub fn mode(&self) -> Mode {
        self.context.mode
    }

    pub fn stats(&self) -> QueueStats {
        self.context.stats
    }

    pub fn pending(&self) -> PendingWork {
        let subscriptions = || self.subscriptions.values();
        let first_failing = subscriptions().flat_map(SubscriptionQueue::failing).take(MAX_LISTED);
        let Schedule { ready, blocked, .. } = &self.context.schedule;
        PendingWork {
            due: ready.len() + blocked.len() + subscriptions().map(SubscriptionQueue::deferred).sum::<usize>(),
            failing: subscriptions().map(|subscription| subscription.failing().len()).sum(),
            first_failing: first_failing.map(|(key, failures)| (key.clone(), failures)).collect(),
            given_up: subscriptions().map(|subscription| subscription.given_up().len()).sum(),
            first_given_up: subscriptions().flat_map(SubscriptionQueue::given_up).take(MAX_LISTED).cloned().collect(),
        }
    }

    pub fn describe(&self, subscription: &str, key: &ObjectKey, now: Instant) -> Option<ObjectStatus> {
        self.subscriptions.values().find(|queue| queue.has_name(subscription))?.describe(key, now)
    }

    /// Work that is queued from here on has waited since `now`.
    pub fn set_time(&mut self, now: Instant) {
        self.context.schedule.set_time(now);
    }

    pub fn set_limit(&mut self, limit: usize) {
        self.context.limit = limit;
    }

    pub fn open(&mut self) -> SubscriptionId {
        self.last_subscription += 1;
        let id = SubscriptionId(self.last_subscription);
        self.subscriptions.insert(id, SubscriptionQueue::new(id));
        id
    }

    pub fn close(&mut self, id: SubscriptionId) {
        if let Some(mut subscription) = self.subscriptions.remove(&id) {
            subscription.clear(&mut self.context);
        }
    }

    /// Changes one subscription, unless it has been closed.
    pub fn with_subscription<R>(
        &mut self,
        id: SubscriptionId,
        change: impl FnOnce(&mut SubscriptionQueue, &mut QueueContext) -> R,
    ) -> Option<R> {
        Some(change(self.subscriptions.get_mut(&id)?, &mut self.context))
    }

    pub fn resync(&mut self, id: SubscriptionId, key: &ObjectKey, cause: Cause) {
        if self.snapshot_resyncs.get(&(id, key.clone())).is_none_or(|count| *count < MAX_SNAPSHOT_RESYNCS) {
            self.with_subscription(id, |subscription, context| subscription.request_resync(key, cause, context));
        }
    }

    pub fn resync_all(&mut self, cause: Cause) {
        for subscription in self.subscriptions.values_mut() {
            subscription.resync_all(cause, &mut self.context);
        }
    }

    /// Has a running call's object resynced at `time`, in place of any earlier such request.
    pub fn requeue_at(&mut self, call: CallId, time: Instant) {
        if let (Mode::Follow, Some((id, key))) = (self.context.mode, self.object_of(call)) {
            self.with_subscription(id, |subscription, context| subscription.set_requeue(&key, Some(time), context));
        }
    }

    pub fn record_own_changes(&mut self, call: CallId, changes: &[ChangeId]) {
        if let Some((id, key)) = self.object_of(call) {
            self.with_subscription(id, |subscription, _| subscription.record_own_changes(&key, changes));
        }
    }

    fn object_of(&self, call: CallId) -> Option<ObjectId> {
        match &self.running.iter().find(|running| running.id == call)?.subject {
            Subject::Object(id, started) => Some((*id, started.object.key().clone())),
            Subject::Task(_) => None,
        }
    }

    /// The next time at which work becomes due, if nothing is pushed.
    pub fn next_deadline(&self) -> Option<Instant> {
        let resyncs = self.subscriptions.values().filter_map(SubscriptionQueue::next_resync);
        resyncs.chain(self.context.schedule.next_deadline()).min()
    }

    /// Whether no call runs or is due. A snapshot also waits for its retries, since they end.
    pub fn is_idle(&self, now: Instant) -> bool {
        let schedule = &self.context.schedule;
        let has_work = self.expected > 0
            || !schedule.ready.is_empty()
            || !schedule.changed_in_backoff.is_empty()
            || self.subscriptions.values().any(|subscription| subscription.deferred() > 0);
        let can_wait = |deadline| self.context.mode == Mode::Follow && deadline > now;
        self.running.is_empty() && !has_work && self.next_deadline().is_none_or(can_wait)
    }
}

/// The tasks and the calls.
impl<K: Ord + Clone> Queue<Tasks<K>> {
    pub fn new(mode: Mode, limit: usize, nonce: u64) -> Self {
        Self {
            context: QueueContext { mode, limit, nonce, schedule: Schedule::default(), stats: QueueStats::default() },
            subscriptions: BTreeMap::new(),
            last_subscription: 0,
            running: Vec::new(),
            last_call: 0,
            concurrency: 1,
            expected: 0,
            snapshot_resyncs: BTreeMap::new(),
            tasks: Tasks::new(),
        }
    }

    pub fn schedule(&mut self, key: TaskKey<K>, time: Option<Instant>) {
        if time.is_none() || self.context.mode == Mode::Follow {
            self.context.stats.added += u64::from(time.is_none());
            self.tasks.insert(key, time, &mut self.context.schedule);
        }
    }

    pub fn cancel(&mut self, key: &TaskKey<K>) {
        self.tasks.remove(key, &mut self.context.schedule);
    }

    pub fn clear(&mut self) {
        self.running.clear();
        self.tasks.clear(&mut self.context.schedule);
        for mut subscription in std::mem::take(&mut self.subscriptions).into_values() {
            subscription.clear(&mut self.context);
        }
        self.context.schedule.changed_in_backoff.clear();
    }

    /// Makes every retry due now, and resyncs every object.
    pub fn reload(&mut self) {
        while let Some((_, entry)) = self.context.schedule.retries.pop_first() {
            self.make_due(entry);
        }
        self.resync_all(Cause::Reload);
    }

    /// Starts the next call, unless the running ones leave no room for it.
    pub fn start(&mut self, now: Instant) -> Option<Delivery<K>> {
        self.set_time(now);
        self.enqueue_due(now);
        while self.has_room() {
            for subscription in self.subscriptions.values_mut() {
                subscription.enqueue_deferred(&mut self.context);
            }
            let (sequence, entry) = self.context.schedule.ready.pop_first()?;
            if self.waits_for_reload(&entry, sequence) {
                self.push_ready(entry);
                continue;
            }
            let is_barrier = self.is_barrier(&entry);
            if is_barrier && !self.running.is_empty() {
                self.context.schedule.ready.insert(sequence, entry);
                return None;
            }
            if self.overlaps_running_call(&entry) {
                self.context.schedule.blocked.insert(sequence, entry);
                continue;
            }
            let started = match entry {
                Entry::Object(id) => self.start_event(id),
                Entry::Task(id) => self.start_task(id),
            };
            if let Some((subject, item, attempt)) = started {
                self.last_call += 1;
                let call = CallId(self.last_call);
                self.running.push(RunningCall { id: call, subject, is_barrier });
                return Some(Delivery { call, item, attempt, waited: self.context.schedule.age(sequence) });
            }
        }
        None
    }

    /// Ends a call. If it is to be repeated, returns what `delay` gave for its consecutive failures.
    pub fn finish(
        &mut self,
        call: CallId,
        outcome: Outcome,
        now: Instant,
        delay: impl FnOnce(u32) -> RetryDelay,
    ) -> Option<RetryDelay> {
        let index = self.running.iter().position(|running| running.id == call)?;
        self.context.stats.calls += 1;
        self.context.schedule.unblock();
        let delay = match self.running.swap_remove(index).subject {
            Subject::Task(id) => self.tasks.finish(id, outcome, now, delay, &mut self.context),
            Subject::Object(id, call) => {
                self.subscriptions.get_mut(&id)?.finish(call, outcome, now, delay, &mut self.context)
            }
        };
        self.shrink_excess_deletes();
        delay
    }

    fn has_room(&self) -> bool {
        self.running.len() < self.concurrency && !self.running.first().is_some_and(|running| running.is_barrier)
    }

    fn is_barrier(&self, entry: &Entry) -> bool {
        match entry {
            Entry::Object((id, _)) => self.subscriptions.get(id).is_some_and(SubscriptionQueue::is_barrier),
            Entry::Task(id) => self.tasks.is_synced(*id),
        }
    }

    /// Whether `entry` is the synced task, and a resync of a reload comes after it.
    fn waits_for_reload(&self, entry: &Entry, sequence: Sequence) -> bool {
        matches!(entry, Entry::Task(id) if self.tasks.is_synced(*id))
            && self.subscriptions.values().any(|subscription| subscription.has_reload_after(sequence))
    }

    fn overlaps_running_call(&self, entry: &Entry) -> bool {
        let (id, key) = match entry {
            Entry::Object(object) => object,
            Entry::Task(id) => return self.tasks.is_key_running(*id),
        };
        let is_same_object = |object: &Object| {
            object.key() == key
                && self.subscriptions.get(id).is_some_and(|subscription| subscription.has_kind(object.kind()))
        };
        self.running
            .iter()
            .any(|running| matches!(&running.subject, Subject::Object(_, call) if is_same_object(&call.object)))
    }

    fn start_event(&mut self, (id, key): ObjectId) -> Option<(Subject, WorkItem<K>, u32)> {
        let (call, event, attempt) = self.subscriptions.get_mut(&id)?.start(&key, &mut self.context)?;
        if self.context.mode != Mode::Follow && matches!(call.work, Work::Resync(_)) {
            *self.snapshot_resyncs.entry((id, key)).or_default() += 1;
        }
        let item = WorkItem::Event { subscription: id, event, wanted: call.wanted };
        Some((Subject::Object(id, call), item, attempt))
    }

    fn start_task(&mut self, id: TaskId) -> Option<(Subject, WorkItem<K>, u32)> {
        let (key, attempt) = self.tasks.start(id)?;
        let item = match key {
            TaskKey::Synced => WorkItem::Synced,
            TaskKey::Custom(key) => WorkItem::Task(key),
        };
        Some((Subject::Task(id), item, attempt))
    }

    /// Makes ready the retries, delayed tasks, requeues and periodic resyncs whose time has come.
    fn enqueue_due(&mut self, now: Instant) {
        // A running call may still report a change as its own write, so this waits until a call can start.
        while self.has_room()
            && let Some((id, key)) = self.context.schedule.changed_in_backoff.pop_first()
        {
            self.with_subscription(id, |subscription, context| subscription.retry_if_changed(&key, now, context));
        }
        while let Some(entry) = pop_due(&mut self.context.schedule.retries, now) {
            self.make_due(entry);
        }
        while let Some(entry) = pop_due(&mut self.context.schedule.delayed, now) {
            self.make_due(entry);
        }
        while let Some((id, key)) = pop_due(&mut self.context.schedule.requeues, now) {
            self.with_subscription(id, |subscription, context| {
                subscription.set_requeue(&key, None, context);
                subscription.resync(&key, Cause::Requeue.into(), context);
            });
        }
        for subscription in self.subscriptions.values_mut() {
            subscription.resync_if_due(now, &mut self.context);
        }
    }

    fn make_due(&mut self, entry: Entry) {
        self.context.stats.added += 1;
        self.push_ready(entry);
    }

    /// Puts `entry` behind everything that is ready, so that a failing object cannot delay the others.
    fn push_ready(&mut self, entry: Entry) {
        let position = self.context.schedule.push_ready(entry.clone());
        match entry {
            Entry::Task(id) => self.tasks.set_position(id, position),
            Entry::Object((id, key)) => {
                self.with_subscription(id, |subscription, context| subscription.set_position(&key, position, context));
            }
        }
    }

    /// Bounds the objects that failing deletes hold. All other work is for an object that exists, or that is due.
    fn shrink_excess_deletes(&mut self) {
        while self.context.schedule.failing_deletes.len() > self.context.limit
            && let Some((_, (id, key))) = self.context.schedule.failing_deletes.pop_first()
        {
            self.with_subscription(id, |subscription, context| subscription.shrink_failing_delete(&key, context));
        }
    }
}
