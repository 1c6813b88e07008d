//! One subscription's part of the queue: what the cache holds of each name, and what the handler knows.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use indexmap::IndexMap;
use indexmap::map::Entry;
use kubehook_cluster::{Object, ObjectKey};
use tokio::time::Instant;

use super::backlog::{Backlog, Pushed, Step, StepKind};
use super::round::Round;
use super::schedule::{Alarm, Place, Schedule, Slot, Ticket};
use crate::{Cause, EventFilter, EventKind, QueueStats, SubscriptionId};

/// The fewest resyncs of a round that join the line together.
const BATCH: usize = 16;

/// What the lanes of one queue share.
pub struct Books {
    pub schedule: Schedule,
    pub stats: QueueStats,
    pub limit: usize,
}

pub struct Lane {
    id: SubscriptionId,
    pub interest: EventFilter,
    pub next_resync: Option<Instant>,
    /// Each call looks its name up three times, which in a tree would cost more than the call.
    names: IndexMap<ObjectKey, Tracked, foldhash::fast::RandomState>,
    requeues: BTreeMap<ObjectKey, Alarm>,
    /// The names that were given a [`Tracked::reserved`], in that order.
    reservations: VecDeque<(Ticket, ObjectKey)>,
    pub round: Round,
    /// The names whose last call failed, and is to be repeated.
    failing: BTreeSet<ObjectKey>,
}

/// At rest, both versions are the cache's own copy, and nothing is pending.
#[derive(Default)]
pub struct Tracked {
    /// What the cache holds.
    pub latest: Option<Object>,
    /// What the handler last finished with.
    pub finished: Option<Object>,
    pub pending: Option<Box<Pending>>,
    /// The place of its initial add, which becomes a step only at its turn or at the next change. A backlog for every
    /// name of a first list would be most of what a handler costs.
    reserved: Option<Ticket>,
}

#[derive(Default)]
pub struct Pending {
    pub backlog: Backlog,
    pub place: Place,
    pub failures: u32,
    /// The object of an add that has started and not finished.
    pub glimpsed: Option<Object>,
}

impl Tracked {
    pub fn pending(&mut self) -> &mut Pending {
        self.pending.get_or_insert_default()
    }

    fn failures(&self) -> u32 {
        self.pending.as_ref().map_or(0, |pending| pending.failures)
    }

    /// The version that the handler knows, if any call for the object has started.
    pub fn seen(&self) -> Option<&Object> {
        self.finished.as_ref().or_else(|| self.pending.as_ref()?.glimpsed.as_ref())
    }

    /// The handler is done with a call, and now knows this version, or none.
    pub fn conclude(&mut self, known: Option<Object>) {
        self.finished = known;
        (self.pending().failures, self.pending().glimpsed) = (0, None);
    }

    fn push(&mut self, kind: StepKind, object: Object, interest: &EventFilter, books: &mut Books) {
        let step = Step { ticket: books.schedule.draw(), kind, object, merged: false };
        match self.pending().backlog.push(step, books.stats.queued >= books.limit, interest.wants(EventKind::Add)) {
            Pushed::Queued => books.stats.added += 1,
            Pushed::Merged => books.stats.merged += 1,
            Pushed::Cancelled => books.stats.dropped_unseen += 1,
        }
    }
}

impl Lane {
    pub fn new(id: SubscriptionId) -> Self {
        let (names, requeues, reservations, round, failing) = Default::default();
        Self { id, interest: EventFilter::default(), next_resync: None, names, requeues, reservations, round, failing }
    }

    /// Sorted, so that what is done to many names has the same order in every run.
    pub fn keys(&self, pick: impl Fn(&ObjectKey) -> bool) -> Vec<ObjectKey> {
        let mut keys = Vec::from_iter(self.names.keys().filter(|key| pick(key)).cloned());
        keys.sort();
        keys
    }

    /// For a first list. Growing by steps would leave as much memory again behind.
    pub fn make_room_for(&mut self, objects: &BTreeMap<ObjectKey, Object>) {
        if self.names.is_empty() {
            let admitted = objects.keys().filter(|key| self.interest.admits(key)).count();
            self.names.reserve_exact(admitted);
            self.reservations.reserve_exact(admitted);
        }
    }

    /// The cache now holds `object`.
    pub fn apply(&mut self, object: &Object, initial: bool, books: &mut Books) {
        if !self.interest.admits(object.key()) {
            return;
        }
        if initial && let Entry::Vacant(entry) = self.names.entry(object.key().clone()) {
            let ticket = books.schedule.draw();
            books.stats.added += 1;
            entry.insert(Tracked { latest: Some(object.clone()), reserved: Some(ticket), ..Tracked::default() });
            return self.reservations.push_back((ticket, object.key().clone()));
        }
        self.edit(object.key(), books, |tracked, interest, books| match tracked.latest.replace(object.clone()) {
            Some(old) if old.uid() == object.uid() => {
                if old.version() != object.version() && interest.wants_update(&old, object) {
                    tracked.push(StepKind::Update, object.clone(), interest, books);
                }
            }
            predecessor => {
                if let Some(old) = predecessor {
                    tracked.push(StepKind::Delete { final_state_unknown: true }, old, interest, books);
                }
                tracked.push(StepKind::Add { initial }, object.clone(), interest, books);
            }
        });
    }

    /// The cache no longer holds `key`. `final_state` is known if the deletion itself was seen.
    pub fn delete(&mut self, key: &ObjectKey, final_state: Option<&Object>, books: &mut Books) {
        self.edit(key, books, |tracked, interest, books| {
            let Some(last_known) = tracked.latest.take() else { return };
            let final_state = final_state.filter(|object| object.uid() == last_known.uid());
            let kind = StepKind::Delete { final_state_unknown: final_state.is_none() };
            tracked.push(kind, final_state.cloned().unwrap_or(last_known), interest, books);
        });
    }

    /// The handler may no longer see `key`. It is told nothing new: only a delete of what it knows.
    pub fn withdraw(&mut self, key: &ObjectKey, books: &mut Books) {
        self.edit(key, books, |tracked, interest, books| {
            (tracked.latest, tracked.pending().backlog) = (None, Backlog::default());
            if let Some(seen) = tracked.seen().cloned() {
                tracked.push(StepKind::Delete { final_state_unknown: true }, seen, interest, books);
            }
        });
    }

    pub fn resync(&mut self, key: &ObjectKey, cause: Cause, books: &mut Books) {
        let (ticket, cause) = (books.schedule.draw(), self.round.take(key).map_or(cause, |owed| owed.max(cause)));
        if cause == Cause::Reload {
            self.round.last_reload = ticket;
        }
        self.edit(key, books, |tracked, _, books| {
            if tracked.latest.is_some() {
                books.stats.added += 1;
                tracked.pending().backlog.request_resync(ticket, cause);
            }
        });
    }

    pub fn resync_all(&mut self, cause: Cause, books: &mut Books) {
        if !self.interest.wants(EventKind::Resync) {
            return;
        }
        let unresynced = self.names.iter_mut().filter_map(|(key, tracked)| {
            let has_one = tracked.pending.as_mut().is_some_and(|pending| pending.backlog.join_resync(cause));
            (!has_one && tracked.latest.is_some()).then(|| key.clone())
        });
        self.round.start(unresynced, cause);
        self.deal(BATCH, books);
    }

    /// How much of its work is not in the line yet.
    pub fn held_back(&self) -> usize {
        self.reservations.len() + self.round.owed()
    }

    /// Each failing name, with its failures in a row.
    pub fn failing(&self) -> impl ExactSizeIterator<Item = (&ObjectKey, u32)> {
        self.failing.iter().map(|key| (key, self.names.get(key).map_or(0, Tracked::failures)))
    }

    /// Lines up what it has held back, as far as its turn has come.
    pub fn release(&mut self, books: &mut Books) {
        while let Some((_, key)) = self.reservations.pop_front_if(|(ticket, _)| books.schedule.has_reached(*ticket)) {
            self.edit(&key, books, |_, _, _| ());
            if self.reservations.is_empty() {
                self.reservations.shrink_to_fit();
            }
        }
        // As many as there are changes waiting, so that a round has half of a busy handler's calls.
        while !self.round.is_over() && books.schedule.has_reached(self.round.batch_end) {
            self.deal(BATCH.max(books.stats.queued), books);
        }
    }

    fn deal(&mut self, count: usize, books: &mut Books) {
        for _ in 0..count {
            let Some((key, cause)) = self.round.deal() else { break };
            self.resync(&key, cause, books);
        }
        self.round.batch_end = books.schedule.draw();
    }

    /// Sets or cancels the one requeue that a name can have.
    pub fn set_requeue(&mut self, key: &ObjectKey, time: Option<Instant>, books: &mut Books) {
        if let Some(alarm) = self.requeues.remove(key) {
            books.schedule.requeues.remove(&alarm);
        }
        if let Some(time) = time {
            let alarm = (time, books.schedule.draw());
            books.schedule.requeues.insert(alarm, (self.id, key.clone()));
            self.requeues.insert(key.clone(), alarm);
        }
    }

    /// Forgets every name, with no events.
    pub fn clear(&mut self, books: &mut Books) {
        for key in self.keys(|_| true) {
            self.edit(&key, books, |tracked, _, books| {
                (tracked.latest, tracked.finished) = (None, None);
                tracked.pending().backlog = Backlog::default();
                books.schedule.leave(&mut tracked.pending().place);
            });
        }
    }

    /// Changes one name, then brings the counts and the schedule in line with it. Every change goes through here.
    pub fn edit<T>(
        &mut self,
        key: &ObjectKey,
        books: &mut Books,
        change: impl FnOnce(&mut Tracked, &EventFilter, &mut Books) -> T,
    ) -> T {
        let index = self.names.get_index_of(key);
        let index = index.unwrap_or_else(|| self.names.insert_full(key.clone(), Tracked::default()).0);
        let tracked = &mut self.names[index];
        if let (Some(ticket), Some(object)) = (tracked.reserved.take(), &tracked.latest) {
            let add = Step { ticket, kind: StepKind::Add { initial: true }, object: object.clone(), merged: false };
            tracked.pending().backlog.push(add, false, true);
        }
        let measure = |tracked: &Tracked| {
            tracked
                .pending
                .as_ref()
                .map_or((0, None), |pending| (pending.backlog.weight(), pending.backlog.failing_delete()))
        };
        let ((old_weight, old_failing_delete), was_failing) = (measure(tracked), tracked.failures() > 0);
        let result = change(tracked, &self.interest, books);
        let (weight, failing_delete) = measure(tracked);

        books.stats.queued = books.stats.queued - old_weight + weight;
        if let Some(ticket) = old_failing_delete {
            books.schedule.failing_deletes.remove(&ticket);
        }
        if let Some(ticket) = failing_delete {
            books.schedule.failing_deletes.insert(ticket, (self.id, key.clone()));
        }
        if let Some(pending) = tracked.pending.as_mut().filter(|pending| pending.place != Place::Running) {
            match pending.backlog.ticket() {
                None => {
                    books.schedule.leave(&mut pending.place);
                    tracked.pending = None;
                }
                Some(ticket) if pending.failures == 0 && pending.place != Place::InLine(ticket) => {
                    books.schedule.leave(&mut pending.place);
                    pending.place = books.schedule.line_up(ticket, Slot::Name((self.id, key.clone())));
                }
                Some(_) => {}
            }
        }
        match (was_failing, tracked.failures() > 0) {
            (false, true) => drop(self.failing.insert(key.clone())),
            (true, false) => drop(self.failing.remove(key)),
            _ => {}
        }
        if tracked.latest.is_none() && tracked.pending.is_none() {
            self.names.swap_remove_index(index);
            if self.names.len() < self.names.capacity() / 4 {
                self.names.shrink_to(2 * self.names.len());
            }
            self.set_requeue(key, None, books);
        }
        result
    }
}
