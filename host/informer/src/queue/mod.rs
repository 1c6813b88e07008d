//! One handler's queue, as a state machine with no I/O and no clock of its own.
//!
//! It keeps the contract that is written on [`WorkQueue`](crate::WorkQueue). A [`Lane`] per subscription
//! turns what the cache holds into steps; a backlog per name merges them; the schedule picks the name
//! whose first step is oldest. At most one call runs, and its step is out of the backlog meanwhile, so
//! nothing can merge into a call that has started.

mod backlog;
mod chores;
mod lane;
mod round;
mod schedule;
mod stats;

use std::collections::BTreeMap;
use std::time::Duration;

use kubehook_cluster::{Object, ObjectKey};
use tokio::time::Instant;

use self::backlog::{StepKind, Work};
pub(crate) use self::chores::Chore;
use self::chores::Chores;
use self::lane::{Books, Lane, Tracked};
use self::schedule::{Name, Place, Schedule, Slot, take_due};
pub use self::stats::{PendingWork, QueueStats};
use crate::{Cause, Change, Delivery, Event, EventFilter, EventKind, Outcome, SubscriptionId, Task};

/// How many changes wait on their own before they start to merge, unless a handler sets its own limit.
pub const DEFAULT_QUEUE_LIMIT: usize = 10_000;

/// A snapshot must end, even if two objects keep asking for each other.
const REQUESTS_IN_SNAPSHOT: u32 = 10;
const FAILING_SHOWN: usize = 10;

/// Whether a queue goes on for ever, or ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    /// Follow the cache, and retry without end.
    Follow,
    /// Deliver the cache as it is on subscribing. Later changes, periodic resyncs and requeues are ignored.
    Snapshot {
        /// After this many failures, an object counts as a permanent failure.
        attempts: u32,
    },
}

enum Running {
    Name(Name, Work, Object),
    Chore(Chore),
}

pub(crate) struct Queue {
    mode: Mode,
    books: Books,
    lanes: BTreeMap<SubscriptionId, Lane>,
    lanes_opened: u64,
    running: Option<Running>,
    chores: Chores,
    /// In a snapshot: how often each object has been resynced on request.
    requests: BTreeMap<Name, u32>,
}

/// What the caches tell the queue.
impl Queue {
    pub fn apply(&mut self, id: SubscriptionId, object: &Object) {
        if let Some(lane) = self.lanes.get_mut(&id) {
            lane.apply(object, false, &mut self.books);
        }
    }

    pub fn delete(&mut self, id: SubscriptionId, key: &ObjectKey, final_state: Option<&Object>) {
        if let Some(lane) = self.lanes.get_mut(&id) {
            lane.delete(key, final_state, &mut self.books);
        }
    }

    /// The lane's filter may have changed its mind about `key`, under which the cache holds `cached`.
    pub fn reconsider(&mut self, id: SubscriptionId, key: &ObjectKey, cached: Option<&Object>) {
        match (self.lanes.get_mut(&id), cached) {
            (Some(lane), _) if !lane.interest.admits(key) => lane.withdraw(key, &mut self.books),
            (Some(lane), Some(object)) => lane.apply(object, true, &mut self.books),
            _ => {}
        }
    }

    /// Of the names within `span`, exactly `objects` exist. New ones are initial adds.
    pub fn replace(
        &mut self,
        id: SubscriptionId,
        span: impl Fn(&ObjectKey) -> bool,
        objects: &BTreeMap<ObjectKey, Object>,
    ) {
        let Some(lane) = self.lanes.get_mut(&id) else { return };
        for key in lane.keys(|key| span(key) && !objects.contains_key(key)) {
            lane.delete(&key, None, &mut self.books);
        }
        lane.make_room_for(objects);
        for object in objects.values() {
            lane.apply(object, true, &mut self.books);
        }
    }
}

/// What the handler's owner tells the queue.
impl Queue {
    pub fn new(mode: Mode, limit: usize) -> Self {
        Self {
            mode,
            books: Books { schedule: Schedule::default(), stats: QueueStats::default(), limit },
            lanes: BTreeMap::new(),
            lanes_opened: 0,
            running: None,
            chores: Chores::default(),
            requests: BTreeMap::new(),
        }
    }

    pub fn mode(&self) -> Mode {
        self.mode
    }

    pub fn stats(&self) -> QueueStats {
        self.books.stats
    }

    pub fn pending(&self) -> PendingWork {
        let lanes = || self.lanes.values();
        let first_failing = lanes().flat_map(Lane::failing).take(FAILING_SHOWN);
        PendingWork {
            due: self.books.schedule.line.len() + lanes().map(Lane::held_back).sum::<usize>(),
            failing: lanes().map(|lane| lane.failing().len()).sum(),
            first_failing: first_failing.map(|(key, failures)| (key.clone(), failures)).collect(),
        }
    }

    /// What is queued from here on has waited since `now`.
    pub fn set_time(&mut self, now: Instant) {
        self.books.schedule.set_time(now);
    }

    pub fn set_limit(&mut self, limit: usize) {
        self.books.limit = limit;
    }

    pub fn open(&mut self) -> SubscriptionId {
        self.lanes_opened += 1;
        let id = SubscriptionId(self.lanes_opened);
        self.lanes.insert(id, Lane::new(id));
        id
    }

    pub fn close(&mut self, id: SubscriptionId) {
        if let Some(mut lane) = self.lanes.remove(&id) {
            lane.clear(&mut self.books);
        }
    }

    /// Sets a lane's interest, and withdraws the names that it no longer admits.
    pub fn configure(&mut self, id: SubscriptionId, interest: EventFilter, now: Instant) {
        let Some(lane) = self.lanes.get_mut(&id) else { return };
        if interest.period() != lane.interest.period() && self.mode == Mode::Follow {
            lane.next_resync = interest.period().and_then(|period| now.checked_add(period));
        }
        lane.interest = interest;
        for key in lane.keys(|key| !lane.interest.admits(key)) {
            lane.withdraw(&key, &mut self.books);
        }
    }

    /// Makes every retry due now, and resyncs every object.
    pub fn reload(&mut self) {
        while let Some((_, slot)) = self.books.schedule.retries.pop_first() {
            self.line_up_due(slot);
        }
        self.resync_all(Cause::Reload);
    }

    pub fn resync_all(&mut self, cause: Cause) {
        for lane in self.lanes.values_mut() {
            lane.resync_all(cause, &mut self.books);
        }
    }

    pub fn resync(&mut self, id: SubscriptionId, key: &ObjectKey, cause: Cause) {
        let is_spent = self.requests.get(&(id, key.clone())).is_some_and(|count| *count >= REQUESTS_IN_SNAPSHOT);
        if let Some(lane) = self.lanes.get_mut(&id).filter(|_| !is_spent) {
            lane.resync(key, cause, &mut self.books);
        }
    }

    pub fn request(&mut self, chore: Chore, time: Option<Instant>) {
        if time.is_none() || self.mode == Mode::Follow {
            self.books.stats.added += u64::from(time.is_none());
            self.chores.request(chore, time, &mut self.books.schedule);
        }
    }

    pub fn cancel(&mut self, chore: &Chore) {
        self.chores.cancel(chore, &mut self.books.schedule);
    }

    pub fn clear(&mut self) {
        self.running = None;
        self.chores.clear(&mut self.books.schedule);
        std::mem::take(&mut self.lanes).into_values().for_each(|mut lane| lane.clear(&mut self.books));
    }
}

/// The calls.
impl Queue {
    /// When [`Self::start`] may have something, even if nothing is pushed.
    pub fn next_alarm(&self) -> Option<Instant> {
        self.lanes.values().filter_map(|lane| lane.next_resync).chain(self.books.schedule.next_alarm()).min()
    }

    /// Whether no call runs or is due. A snapshot also waits for its retries, since they end.
    pub fn is_idle(&self, now: Instant) -> bool {
        let at_rest = |alarm| self.mode == Mode::Follow && alarm > now;
        let is_owed = !self.books.schedule.line.is_empty() || self.lanes.values().any(|lane| lane.held_back() > 0);
        self.running.is_none() && !is_owed && self.next_alarm().is_none_or(at_rest)
    }

    /// Starts the next call, unless one is running.
    pub fn start(&mut self, now: Instant) -> Option<Delivery> {
        self.set_time(now);
        self.ring_alarms(now);
        while self.running.is_none() {
            self.lanes.values_mut().for_each(|lane| lane.release(&mut self.books));
            let (ticket, slot) = self.books.schedule.line.pop_first()?;
            let waited = self.books.schedule.waited(ticket);
            let name = match slot {
                Slot::Name(name) => name,
                Slot::Chore(Chore::Synced) if self.lanes.values().any(|lane| lane.round.has_reload_after(ticket)) => {
                    self.line_up_last(slot);
                    continue;
                }
                Slot::Chore(chore) => {
                    let delivery = self.chores.start(&chore, waited);
                    self.running = Some(Running::Chore(chore));
                    return Some(delivery);
                }
            };
            let lane = self.lanes.get_mut(&name.0)?;
            let started = lane.edit(&name.1, &mut self.books, |tracked, interest, _| begin(tracked, interest));
            if let Some((work, event, attempt)) = started {
                if self.mode != Mode::Follow && matches!(work, Work::Resync(..)) {
                    *self.requests.entry(name.clone()).or_default() += 1;
                }
                let task = Task::Event(name.0, event.clone());
                self.running = Some(Running::Name(name, work, event.object));
                return Some(Delivery { task, attempt, waited });
            }
        }
        None
    }

    /// Has the running call's object resynced at `time`, in place of any earlier such request.
    pub fn requeue_at(&mut self, time: Instant) {
        if let (Mode::Follow, Some(Running::Name((id, key), ..))) = (self.mode, &self.running)
            && let Some(lane) = self.lanes.get_mut(id)
        {
            lane.set_requeue(key, Some(time), &mut self.books);
        }
    }

    /// Ends the running call. If it will be repeated, returns the delay that `backoff` gave for its failures.
    pub fn finish(
        &mut self,
        outcome: Outcome,
        now: Instant,
        backoff: impl FnOnce(u32) -> Duration,
    ) -> Option<Duration> {
        self.books.stats.calls += u64::from(self.running.is_some());
        let mode = self.mode;
        let judge = |failures: &mut u32, stats: &mut QueueStats| {
            let attempts = failures.saturating_add(1);
            let retry =
                outcome == Outcome::Retry && !matches!(mode, Mode::Snapshot { attempts: most } if attempts >= most);
            *failures = if retry { attempts } else { 0 };
            stats.retries += u64::from(retry);
            stats.permanent_failures += u64::from(!retry && outcome != Outcome::Done);
            retry.then(|| backoff(attempts))
        };
        let (name, work, object) = match self.running.take()? {
            Running::Name(name, work, object) => (name, work, object),
            Running::Chore(chore) => {
                let Books { schedule, stats, .. } = &mut self.books;
                return self.chores.finish(chore, now, schedule, |failures| judge(failures, stats));
            }
        };
        let lane = self.lanes.get_mut(&name.0)?;
        if matches!(&work, Work::Step(step) if step.is_delete()) {
            lane.set_requeue(&name.1, None, &mut self.books);
        }
        let delay = lane.edit(&name.1, &mut self.books, |tracked, interest, books| {
            let pending = tracked.pending();
            let delay = judge(&mut pending.failures, &mut books.stats);
            if let Some(delay) = delay {
                books.stats.merged += pending.backlog.put_back(work, interest.wants(EventKind::Add));
                pending.place = books.schedule.wait_until(now + delay, Slot::Name(name.clone()));
            } else {
                conclude(tracked, &work, object);
            }
            delay
        });
        self.drop_excess_deletes();
        delay
    }

    fn ring_alarms(&mut self, now: Instant) {
        while let Some(slot) = take_due(&mut self.books.schedule.retries, now) {
            self.line_up_due(slot);
        }
        while let Some(slot) = take_due(&mut self.books.schedule.timers, now) {
            self.line_up_due(slot);
        }
        while let Some((id, key)) = take_due(&mut self.books.schedule.requeues, now) {
            if let Some(lane) = self.lanes.get_mut(&id) {
                lane.set_requeue(&key, None, &mut self.books);
                lane.resync(&key, Cause::Requeue, &mut self.books);
            }
        }
        for lane in self.lanes.values_mut().filter(|lane| lane.next_resync.is_some_and(|due| due <= now)) {
            lane.next_resync = lane.interest.period().and_then(|period| now.checked_add(period));
            lane.resync_all(Cause::Periodic, &mut self.books);
        }
    }

    /// A retry goes to the back of the line, so that a failing object cannot hold up the others.
    fn line_up_due(&mut self, slot: Slot) {
        self.books.stats.added += 1;
        self.line_up_last(slot);
    }

    fn line_up_last(&mut self, slot: Slot) {
        let place = self.books.schedule.line_up_last(slot.clone());
        match slot {
            Slot::Chore(chore) => self.chores.moved(chore, place),
            Slot::Name((id, key)) => {
                if let Some(lane) = self.lanes.get_mut(&id) {
                    lane.edit(&key, &mut self.books, |tracked, _, _| tracked.pending().place = place);
                }
            }
        }
    }

    /// Everything else in the queue belongs to an object that exists or that the handler holds.
    fn drop_excess_deletes(&mut self) {
        while self.books.schedule.failing_deletes.len() > self.books.limit
            && let Some((_, (id, key))) = self.books.schedule.failing_deletes.pop_first()
            && let Some(lane) = self.lanes.get_mut(&id)
        {
            lane.edit(&key, &mut self.books, |tracked, _, books| {
                tracked.pending().backlog.take();
                tracked.conclude(None);
                books.stats.dropped_deletes += 1;
            });
        }
    }
}

/// Takes a name's first work and makes its event. Work that the handler does not want is concluded unseen.
fn begin(tracked: &mut Tracked, interest: &EventFilter) -> Option<(Work, Event, u32)> {
    tracked.pending().place = Place::Nowhere;
    let work = tracked.pending().backlog.take()?;
    let (change, object, merged) = match &work {
        // A resync must not show a version whose own event is still to come.
        Work::Resync(_, cause) if tracked.pending().backlog.has_steps() => {
            (Change::Resync { cause: *cause }, tracked.finished.clone()?, false)
        }
        Work::Resync(_, cause) => (Change::Resync { cause: *cause }, tracked.latest.clone()?, false),
        Work::Step(step) => {
            let change = match step.kind {
                StepKind::Add { initial } => Change::Add { initial },
                StepKind::Update => Change::Update { old: tracked.finished.clone()? },
                // A withdrawal during the call for a delete queues a second one.
                StepKind::Delete { final_state_unknown } => {
                    tracked.seen().map(|_| Change::Delete { final_state_unknown })?
                }
            };
            (change, step.object.clone(), step.merged)
        }
    };
    if !interest.wants(change.kind()) && !matches!(change, Change::Resync { cause } if cause.is_own()) {
        conclude(tracked, &work, object);
        return None;
    }
    let pending = tracked.pending();
    pending.place = Place::Running;
    if change.kind() == EventKind::Add {
        pending.glimpsed = Some(object.clone());
    }
    Some((work, Event { change, object, merged }, pending.failures.saturating_add(1)))
}

fn conclude(tracked: &mut Tracked, work: &Work, object: Object) {
    tracked.conclude((!matches!(work, Work::Step(step) if step.is_delete())).then_some(object));
    tracked.pending().place = Place::Nowhere;
}
