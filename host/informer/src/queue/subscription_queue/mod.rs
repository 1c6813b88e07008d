//! One subscription's part of the queue: the state of each of its objects, kept in step with the schedule.

mod describe;
mod edit;
mod progress;
mod reconciling;
mod refilter;

use std::collections::{BTreeMap, BTreeSet, HashMap, VecDeque};
use std::sync::Arc;

use indexmap::IndexMap;
use kubehook_cluster::{Kind, Object, ObjectKey, Query};
use tokio::time::Instant;

use super::backlog::{Delta, Resync, Work};
use super::context::{Mode, QueueContext, RetryDelay};
use super::object_state::{ObjectState, StartedCall};
use super::own_changes::OwnChanges;
use super::resync_round::ResyncRound;
use super::schedule::{Deadline, Entry, Position, Sequence};
use super::tracking::Tracking;
use crate::cause::{Cause, Causes};
use crate::event::{DeleteCause, Event, Origin, Outcome, SubscriptionId};
use crate::filter::EventFilter;
use crate::progress::Selectors;

/// The fewest resyncs of a round that are enqueued together.
const MIN_BATCH: usize = 16;

pub struct SubscriptionQueue {
    id: SubscriptionId,
    filter: EventFilter,
    /// The kind of the objects, once the subscription follows an informer.
    kind: Option<Kind>,
    selectors: Arc<Selectors>,
    /// The selectors before their last change.
    earlier_selectors: Arc<Selectors>,
    /// When the next periodic resync is due.
    next_resync: Option<Instant>,
    /// Each call looks its object up three times, which in a tree would cost more than the call.
    objects: IndexMap<ObjectKey, ObjectState, foldhash::fast::RandomState>,
    requeues: BTreeMap<ObjectKey, Deadline>,
    /// The initial adds that have a sequence number and are not in the schedule yet, oldest first.
    initial_adds: VecDeque<(Sequence, ObjectKey)>,
    round: ResyncRound,
    /// The objects whose last call failed, and is to be repeated.
    failing: BTreeSet<ObjectKey>,
    /// The objects whose last call failed permanently.
    given_up: BTreeSet<ObjectKey>,
    tracking: Option<Box<Tracking>>,
    /// The changes that the handler is being called for.
    running: Vec<Delta>,
    /// For a reconciler: the objects whose last call is running, or has written something.
    own_changes: HashMap<ObjectKey, OwnChanges, foldhash::fast::RandomState>,
    /// Whether the subscription went on from the progress of an earlier run.
    has_resumed: bool,
}

/// What the cache and the subscription's owner report.
impl SubscriptionQueue {
    pub fn new(id: SubscriptionId) -> Self {
        Self {
            id,
            filter: EventFilter::default(),
            next_resync: None,
            objects: IndexMap::default(),
            requeues: BTreeMap::new(),
            initial_adds: VecDeque::new(),
            round: ResyncRound::default(),
            failing: BTreeSet::new(),
            given_up: BTreeSet::new(),
            selectors: Arc::default(),
            earlier_selectors: Arc::default(),
            tracking: None,
            running: Vec::new(),
            own_changes: HashMap::default(),
            kind: None,
            has_resumed: false,
        }
    }

    /// Takes new settings. The objects that the filter no longer admits, or that no query spans, leave.
    pub fn configure(&mut self, filter: EventFilter, queries: &[&Query], now: Instant, context: &mut QueueContext) {
        if filter.resync_period() != self.filter.resync_period() && context.mode == Mode::Follow {
            self.next_resync = filter.resync_period().and_then(|period| now.checked_add(period));
        }
        if !filter.reconcile {
            self.own_changes.values_mut().for_each(OwnChanges::forget);
        }
        self.filter = filter;
        if let Some(query) = queries.first() {
            self.kind = Some(query.resource.kind.clone());
        }
        let selectors = Arc::clone(&self.selectors);
        for key in self.sorted_keys(|key| !self.filter.admits(key)) {
            self.set_aside_leaving(&key, &selectors);
            self.edit(&key, context, ObjectState::withdraw);
        }
        for key in self.sorted_keys(|key| !queries.iter().any(|query| query.spans(key))) {
            self.unsubscribe(&key, &selectors, context);
        }
        if let Some(new) = queries.first().map(|query| Selectors::of(query)).filter(|new| *new != *selectors) {
            self.selectors = Arc::new(new);
            self.earlier_selectors = selectors;
        }
    }

    /// The cache now holds `object`.
    pub fn apply(&mut self, object: &Object, origin: Origin, context: &mut QueueContext) {
        let key = object.key();
        if !self.filter.admits(key) || self.wake(key, Some(object), context) {
            return;
        }
        let cause = self.selectors.delete_cause();
        let mut is_queued = false;
        let has_changed = origin == Origin::Snapshot && self.reserve_add(object, false, context)
            || self.take_own_update(object, origin)
            || self.edit(key, context, |state, filter, context| {
                let has_changed = !state.latest.as_ref().is_some_and(|latest| latest.is_same_version(object));
                is_queued = state.apply(object, origin, cause, filter, context);
                has_changed
            });
        if is_queued {
            self.hold_update(object, origin);
        }
        if has_changed {
            self.mark_changed(key);
        }
    }

    /// The cache no longer holds `key`. `final_state` is known if the deletion itself was seen.
    pub fn delete(&mut self, key: &ObjectKey, final_state: Option<&Object>, context: &mut QueueContext) {
        if self.objects.contains_key(key) {
            let cause = self.selectors.delete_cause();
            self.edit(key, context, |state, filter, context| state.delete(final_state, cause, filter, context));
            self.mark_changed(key);
        }
    }

    /// Of the keys that `query` spans, exactly `objects` exist, which are sorted by key. New ones are initial adds.
    pub fn replace(&mut self, query: &Query, objects: &[Object], context: &mut QueueContext) {
        let exists = |key: &ObjectKey| objects.binary_search_by(|object| object.key().cmp(key)).is_ok();
        let earlier = Arc::clone(&self.earlier_selectors);
        for key in self.sorted_keys(|key| query.spans(key) && !exists(key)) {
            let latest = self.objects.get(&key).and_then(|state| state.latest.as_ref());
            if latest.is_some_and(|latest| self.selectors.still_match(&earlier, &latest.open())) {
                self.delete(&key, None, context);
            } else {
                self.unsubscribe(&key, &earlier, context);
            }
        }
        self.wake_gone(query, objects, None, context);
        self.reserve(objects);
        for object in objects {
            self.apply(object, Origin::Snapshot, context);
        }
    }

    pub fn record_own_write(&mut self, written: &Object) {
        if let Some(state) = self.objects.get_mut(written.key()) {
            state.record_own_write(written.version());
        }
    }

    pub fn resync(&mut self, key: &ObjectKey, causes: Causes, context: &mut QueueContext) {
        let sequence = context.schedule.next_sequence();
        let causes = causes | self.round.remove(key);
        if causes.contains(Cause::Reload) {
            self.round.last_reload = sequence;
        }
        self.edit(key, context, |state, _, context| {
            if state.latest.is_some() {
                context.stats.added += 1;
                state.pending().backlog.push_resync(Resync { sequence, causes, has_failed: false });
            }
        });
    }

    pub fn resync_all(&mut self, cause: Cause, context: &mut QueueContext) {
        if !self.filter.needs_full_resync(cause) {
            return;
        }
        let without_resync = self.objects.iter_mut().filter_map(|(key, state)| {
            let has_resync = state.pending.as_mut().is_some_and(|pending| pending.backlog.extend_resync(cause.into()));
            (!has_resync && state.latest.is_some()).then(|| key.clone())
        });
        self.round.start(without_resync, cause);
        self.enqueue_batch(MIN_BATCH, context);
    }

    /// Sets or cancels the one requeue that an object can have.
    pub fn set_requeue(&mut self, key: &ObjectKey, time: Option<Instant>, context: &mut QueueContext) {
        if let Some(deadline) = self.requeues.remove(key) {
            context.schedule.requeues.remove(&deadline);
        }
        if let Some(time) = time {
            let deadline = (time, context.schedule.next_sequence());
            context.schedule.requeues.insert(deadline, (self.id, key.clone()));
            self.requeues.insert(key.clone(), deadline);
        }
    }

    /// Forgets every object, with no events.
    pub fn clear(&mut self, context: &mut QueueContext) {
        for key in self.sorted_keys(|_| true) {
            self.edit(&key, context, |state, _, context| state.clear(context));
        }
    }
}

/// The calls.
impl SubscriptionQueue {
    pub fn next_resync(&self) -> Option<Instant> {
        self.next_resync
    }

    pub fn is_barrier(&self) -> bool {
        self.filter.is_barrier
    }

    pub fn has_kind(&self, kind: &Kind) -> bool {
        self.kind.as_ref().is_some_and(|own| own.same_objects(kind))
    }

    pub fn resync_if_due(&mut self, now: Instant, context: &mut QueueContext) {
        if self.next_resync.is_some_and(|due| due <= now) {
            self.next_resync = self.filter.resync_period().and_then(|period| now.checked_add(period));
            self.resync_all(Cause::Periodic, context);
        }
    }

    /// Enqueues the initial adds and full resyncs that the queue has reached. Until then they cost little memory,
    /// and a full resync does not delay live changes.
    pub fn enqueue_deferred(&mut self, context: &mut QueueContext) {
        while let Some((_, key)) =
            self.initial_adds.pop_front_if(|(sequence, _)| context.schedule.has_reached(*sequence))
        {
            self.edit(&key, context, |_, _, _| ());
            if self.initial_adds.is_empty() {
                self.initial_adds.shrink_to_fit();
            }
        }
        // A batch is as large as the changes that wait, so that a round gets half of a busy handler's calls.
        while self.round.remaining() > 0 && context.schedule.has_reached(self.round.batch_end) {
            self.enqueue_batch(MIN_BATCH.max(context.stats.queued), context);
        }
    }

    pub fn set_position(&mut self, key: &ObjectKey, position: Position, context: &mut QueueContext) {
        self.edit(key, context, |state, _, _| state.pending().position = position);
    }

    /// Ends the object's backoff, if someone else has changed or deleted the object.
    pub fn retry_if_changed(&mut self, key: &ObjectKey, now: Instant, context: &mut QueueContext) {
        let entry = Entry::Object((self.id, key.clone()));
        self.edit(key, context, |state, _, context| {
            let Some(pending) = state.pending.as_mut().filter(|pending| pending.has_changed_in_backoff()) else {
                return;
            };
            pending.retry_state().forget_changes();
            context.schedule.remove(&mut pending.position);
            pending.position = context.schedule.retry_at(pending.earliest_retry(now), entry);
        });
    }

    /// Starts the object's next call, and returns it with its event and attempt. Work that nobody needs gives `None`.
    pub fn start(&mut self, key: &ObjectKey, context: &mut QueueContext) -> Option<(StartedCall, Event, u32)> {
        let (call, event, attempt) = self.edit(key, context, |state, filter, context| {
            let (call, event) = state.start(filter, context.nonce)?;
            Some((call, event, state.failures().saturating_add(1)))
        })?;
        if let Work::Delta(delta) = &call.work {
            self.running.push(delta.clone());
        }
        if call.wanted || self.filter.is_observed() {
            self.start_reconcile(&call);
            return Some((call, event, attempt));
        }
        self.complete(key, call, context);
        None
    }

    /// Ends a call, and returns the delay if the call is to be repeated.
    pub fn finish(
        &mut self,
        call: StartedCall,
        outcome: Outcome,
        now: Instant,
        delay: impl FnOnce(u32) -> RetryDelay,
        context: &mut QueueContext,
    ) -> Option<RetryDelay> {
        let key = call.object.key().clone();
        let is_delete = call.work.is_delete();
        self.end_reconcile(&key, context);
        if is_delete {
            self.set_requeue(&key, None, context);
        }
        if call.wanted {
            self.given_up.remove(&key);
        }
        let attempt = match outcome {
            Outcome::Retry => self.objects.get(&key).map_or(0, ObjectState::failures).saturating_add(1),
            _ => 1,
        };
        if context.record_outcome(outcome, attempt) {
            let delay = delay(attempt);
            self.retry(&key, call, attempt, now, delay, context);
            return Some(delay);
        }
        if outcome == Outcome::Retry && self.postpone(&key) {
            self.take_running(&key);
            self.edit(&key, context, |state, _, context| state.clear(context));
            return None;
        }
        self.complete(&key, call, context);
        if outcome != Outcome::Done && !is_delete && self.objects.contains_key(&key) {
            self.given_up.insert(key);
        }
        None
    }

    pub fn shrink_failing_delete(&mut self, key: &ObjectKey, context: &mut QueueContext) {
        self.edit(key, context, |state, _, _| state.shrink_failing_delete());
        context.stats.shrunk_deletes += 1;
    }

    /// Whether a reload resync comes after this sequence number.
    pub fn has_reload_after(&self, sequence: Sequence) -> bool {
        self.round.has_reload_after(sequence)
    }

    /// How many initial adds and full resyncs are not in the schedule yet.
    pub fn deferred(&self) -> usize {
        self.initial_adds.len() + self.round.remaining()
    }

    /// Each failing object, with its consecutive failures.
    pub fn failing(&self) -> impl ExactSizeIterator<Item = (&ObjectKey, u32)> {
        self.failing.iter().map(|key| (key, self.objects.get(key).map_or(0, ObjectState::failures)))
    }

    pub fn given_up(&self) -> &BTreeSet<ObjectKey> {
        &self.given_up
    }
}

impl SubscriptionQueue {
    fn complete(&mut self, key: &ObjectKey, call: StartedCall, context: &mut QueueContext) {
        self.edit(key, context, |state, _, _| state.complete(call));
        if let Some(delta) = self.take_running(key) {
            self.mark_finished(&delta);
        }
    }

    fn take_running(&mut self, key: &ObjectKey) -> Option<Delta> {
        let index = self.running.iter().position(|delta| delta.object.key() == key)?;
        Some(self.running.swap_remove(index))
    }

    fn retry(
        &mut self,
        key: &ObjectKey,
        call: StartedCall,
        attempt: u32,
        now: Instant,
        delay: RetryDelay,
        context: &mut QueueContext,
    ) {
        let entry = Entry::Object((self.id, key.clone()));
        self.take_running(key);
        self.edit(key, context, |state, filter, context| {
            let pending = state.pending();
            pending.failures = attempt;
            context.stats.merged += pending.backlog.put_back(call.work, filter);
            if pending.backlog.has_delete() {
                pending.retry_state().record_other_change();
            }
            pending.retry_state().not_before = now.checked_add(delay.minimum);
            pending.position = context.schedule.retry_at(now + delay.backoff, entry);
        });
    }

    /// The subscription no longer covers an object that last matched `selectors`. What is queued for it stays.
    fn unsubscribe(&mut self, key: &ObjectKey, selectors: &Arc<Selectors>, context: &mut QueueContext) {
        if self.objects.get(key).is_some_and(|state| state.latest.is_some()) {
            self.set_aside_leaving(key, selectors);
            let cause = DeleteCause::Unsubscribed;
            self.edit(key, context, |state, filter, context| state.delete(None, cause, filter, context));
        }
    }

    /// For a first list, growing in steps would leave as much memory again unused.
    fn reserve(&mut self, objects: &[Object]) {
        if self.initial_adds.is_empty() && self.objects.len() < objects.len() / 2 {
            let admitted = objects.iter().filter(|object| self.filter.admits(object.key())).count();
            self.objects.reserve_exact(admitted);
            self.initial_adds.reserve_exact(admitted);
        }
    }

    /// Reserves an initial add, unless the queue has the name already. Returns whether it did.
    fn reserve_add(&mut self, object: &Object, is_handled: bool, context: &mut QueueContext) -> bool {
        let indexmap::map::Entry::Vacant(entry) = self.objects.entry(object.key().clone()) else { return false };
        let sequence = context.schedule.next_sequence();
        context.stats.added += 1;
        entry.insert(ObjectState::with_initial_add(object.as_cached().clone(), sequence, is_handled));
        self.initial_adds.push_back((sequence, object.key().clone()));
        true
    }

    fn enqueue_batch(&mut self, size: usize, context: &mut QueueContext) {
        for _ in 0..size {
            let Some((key, causes)) = self.round.pop() else { break };
            self.resync(&key, causes, context);
        }
        self.round.batch_end = context.schedule.next_sequence();
    }

    /// The keys are sorted, so that work on many objects has the same order in every run.
    fn sorted_keys(&self, pick: impl Fn(&ObjectKey) -> bool) -> Vec<ObjectKey> {
        let mut keys = Vec::from_iter(self.objects.keys().filter(|key| pick(key)).cloned());
        keys.sort();
        keys
    }
}
