//! One object name in one subscription: what the cache holds, what the handler knows, and the work between the two.

use kubehook_cluster::{CachedObject, Object};
use tokio::time::Instant;

use super::backlog::{AddOrigin, Backlog, Delta, DeltaKind, Pushed, Work};
use super::context::QueueContext;
use super::retry::RetryState;
use super::schedule::{Position, Sequence};
use crate::event::{Change, DeleteCause, Event, EventKind, Origin};
use crate::filter::EventFilter;

/// With nothing pending, both versions are usually the cache's own copy, so an idle object costs four words.
#[derive(Default)]
pub struct ObjectState {
    /// The version that the cache holds.
    pub latest: Option<CachedObject>,
    /// The version that the handler last finished with.
    pub finished: Option<CachedObject>,
    pub pending: Option<Box<Pending>>,
    /// The sequence number of the initial add, which becomes a delta only when it is due or the object changes.
    /// A backlog for every object of a first list would be most of a handler's memory.
    initial_add: Option<Sequence>,
}

#[derive(Default)]
pub struct Pending {
    pub backlog: Backlog,
    pub position: Position,
    /// The consecutive failed calls.
    pub failures: u32,
    /// The object of an add that has started and not finished.
    started_add: Option<CachedObject>,
    retry: Option<Box<RetryState>>,
}

/// A call that has started. Its work is out of the backlog, so nothing can merge into it.
pub struct StartedCall {
    pub work: Work,
    pub object: Object,
    pub wanted: bool,
}

impl ObjectState {
    /// `is_handled` says that an earlier run had finished with this version.
    pub fn with_initial_add(object: CachedObject, sequence: Sequence, is_handled: bool) -> Self {
        let finished = is_handled.then(|| object.clone());
        Self { latest: Some(object), finished, initial_add: Some(sequence), pending: None }
    }

    /// The object of an initial add that is not in the backlog yet.
    pub fn reserved_add(&self) -> Option<&CachedObject> {
        self.initial_add.and(self.latest.as_ref())
    }

    /// Moves a reserved initial add into the backlog. `has_resumed` says that there was an earlier run.
    pub fn queue_initial_add(&mut self, has_resumed: bool) {
        if let (Some(sequence), Some(object)) = (self.initial_add.take(), &self.latest) {
            let origin = match (self.finished.take(), has_resumed) {
                (Some(_), _) => AddOrigin::Handled,
                (None, true) => AddOrigin::Unfinished,
                (None, false) => AddOrigin::Unseen,
            };
            let kind = DeltaKind::Add { initial: true, origin };
            let delta = Delta { sequence, kind, object: object.open(), old: None, merged: false };
            self.pending().backlog.append(delta);
        }
    }

    /// The changes that wait, oldest first.
    pub fn deltas(&self) -> impl Iterator<Item = &Delta> {
        self.pending.iter().flat_map(|pending| pending.backlog.deltas())
    }

    pub fn pending(&mut self) -> &mut Pending {
        self.pending.get_or_insert_default()
    }

    pub fn failures(&self) -> u32 {
        self.pending.as_ref().map_or(0, |pending| pending.failures)
    }

    /// The version that the handler knows, if any call for the object has started.
    pub fn seen(&self) -> Option<&CachedObject> {
        self.finished.as_ref().or_else(|| self.pending.as_ref()?.started_add.as_ref())
    }

    /// The cache now holds `object`. If that replaces another of its name, `cause` is that of the other's delete.
    ///
    /// Returns whether that has queued anything.
    pub fn apply(
        &mut self,
        object: &Object,
        origin: Origin,
        cause: DeleteCause,
        filter: &EventFilter,
        context: &mut QueueContext,
    ) -> bool {
        match self.latest.replace(object.as_cached().clone()).map(Object::from) {
            Some(old) if old.uid() == object.uid() => self.update(&old, object, origin, filter, context),
            predecessor => {
                if let Some(old) = predecessor {
                    self.push_delete(old, true, cause, filter, context);
                }
                let kind = DeltaKind::Add { initial: origin == Origin::Snapshot, origin: AddOrigin::Unseen };
                self.push(kind, object.clone(), origin == Origin::Relist, filter, context);
                true
            }
        }
    }

    /// The cache no longer holds the object. `final_state` is known if the deletion itself was seen.
    pub fn delete(
        &mut self,
        final_state: Option<&Object>,
        cause: DeleteCause,
        filter: &EventFilter,
        context: &mut QueueContext,
    ) {
        let Some(last_known) = self.latest.take().map(Object::from) else { return };
        match final_state.filter(|object| object.uid() == last_known.uid()) {
            Some(final_state) => self.push_delete(final_state.clone(), false, cause, filter, context),
            None => self.push_delete(last_known, true, cause, filter, context),
        }
    }

    /// The handler may no longer see the object. It learns nothing new, and gets only a delete of what it knows.
    pub fn withdraw(&mut self, filter: &EventFilter, context: &mut QueueContext) {
        self.latest = None;
        let backlog = std::mem::take(&mut self.pending().backlog);
        let Some(seen) = self.seen().map(CachedObject::open) else { return };
        // An object that has really gone is still reported as such.
        let queued_cause = backlog.deltas().find_map(|delta| match delta.kind {
            DeltaKind::Delete { cause, .. } if delta.object.uid() == seen.uid() => Some(cause),
            _ => None,
        });
        self.push_delete(seen, true, queued_cause.unwrap_or(DeleteCause::Unsubscribed), filter, context);
    }

    /// Forgets the object and its work, with no event.
    pub fn clear(&mut self, context: &mut QueueContext) {
        context.schedule.remove(&mut self.pending().position);
        *self = Self::default();
    }

    /// The handler itself wrote this version of the object.
    pub fn record_own_write(&mut self, version: &str) {
        if let Some(pending) = &mut self.pending {
            pending.retry_state().record_own_write(version);
        }
    }

    /// Starts the call for the next work. There is none for work that has become pointless.
    pub fn start(&mut self, filter: &EventFilter, nonce: u64) -> Option<(StartedCall, Event)> {
        let pending = self.pending();
        pending.position = Position::Unscheduled;
        if let Some(retry) = &mut pending.retry {
            retry.forget_changes();
        }
        let mut work = pending.backlog.pop(filter)?;
        self.refresh(&mut work, filter);
        let (event, wanted) = self.event_for(&work, filter, nonce)?;
        let call = StartedCall { work, object: event.object.clone(), wanted };
        let pending = self.pending();
        pending.position = Position::Running;
        if filter.reconcile && wanted && !pending.backlog.has_deltas() {
            pending.backlog.drop_resync();
        }
        if event.change.kind() == EventKind::Add {
            pending.started_add = Some(event.object.as_cached().clone());
        }
        Some((call, event))
    }

    /// Ends a call that will not be repeated.
    pub fn complete(&mut self, call: StartedCall) {
        match &call.work {
            Work::Delta(delta) if delta.is_delete() => self.finished = None,
            // Even an unwanted add counts, since it is the `old` of the first update.
            Work::Delta(delta) if delta.is_add() => self.finished = Some(call.object.as_cached().clone()),
            _ if call.wanted => self.finished = Some(call.object.as_cached().clone()),
            _ => {}
        }
        let pending = self.pending();
        pending.position = Position::Unscheduled;
        pending.started_add = None;
        // Work that the handler did not get says nothing about its failing resync.
        if call.wanted || !pending.backlog.has_failed_resync() {
            pending.failures = 0;
        }
    }

    /// Reduces the failing delete at the front of the backlog to its object's identity.
    pub fn shrink_failing_delete(&mut self) {
        let pending = self.pending();
        pending.started_add = None;
        self.finished = pending.backlog.shrink_first().map(|identity| identity.as_cached().clone());
    }

    fn update(
        &mut self,
        old: &Object,
        new: &Object,
        origin: Origin,
        filter: &EventFilter,
        context: &mut QueueContext,
    ) -> bool {
        let wants_updates = filter.wants(EventKind::Update);
        if old.version() == new.version() || !wants_updates && !filter.is_observed() && !self.may_be_retried() {
            return false;
        }
        // The caller may hold a whole list, whose objects would each keep their plain text once they are read.
        let compared = new.as_cached().open();
        let is_relevant = filter.is_relevant(old, &compared);
        let is_queued = wants_updates && is_relevant || filter.observes(old, &compared);
        if (is_relevant || is_queued) && self.may_be_retried() {
            self.pending().retry_state().record_update(new.version());
        }
        if is_queued {
            self.push(DeltaKind::Update { is_relevant }, new.clone(), origin != Origin::Watch, filter, context);
        }
        is_queued
    }

    fn push_delete(
        &mut self,
        object: Object,
        final_state_unknown: bool,
        cause: DeleteCause,
        filter: &EventFilter,
        context: &mut QueueContext,
    ) {
        if self.may_be_retried() {
            self.pending().retry_state().record_other_change();
        }
        self.push(DeltaKind::Delete { final_state_unknown, cause }, object, false, filter, context);
    }

    fn push(
        &mut self,
        kind: DeltaKind,
        object: Object,
        merged: bool,
        filter: &EventFilter,
        context: &mut QueueContext,
    ) {
        let delta = Delta { sequence: context.schedule.next_sequence(), kind, object, old: None, merged };
        match self.pending().backlog.push(delta, context.is_full(), filter) {
            Pushed::Queued => context.stats.added += 1,
            Pushed::Merged => context.stats.merged += 1,
            Pushed::Cancelled if filter.reconcile => context.stats.merged += 1,
            Pushed::Cancelled => context.stats.dropped_unseen += 1,
        }
    }

    /// Whether a call for the object is running, or waits out its backoff.
    pub fn may_be_retried(&self) -> bool {
        let position = self.pending.as_ref().map(|pending| pending.position);
        matches!(position, Some(Position::Running | Position::Backoff(_)))
    }

    /// A retry shows the newest version, even if the filter queued no update for it: that change may be the fix.
    /// So does a reconciler's call.
    fn refresh(&self, work: &mut Work, filter: &EventFilter) {
        let shows_newest = self
            .pending
            .as_ref()
            .is_some_and(|pending| (pending.failures > 0 || filter.reconcile) && !pending.backlog.has_deltas());
        if let (true, Work::Delta(delta), Some(latest)) = (shows_newest, work, &self.latest)
            && !delta.is_delete()
            && !latest.is_same_version(&delta.object)
        {
            delta.object = latest.open();
            delta.merged = true;
        }
    }

    /// The event for `work`, and whether the handler wants it.
    fn event_for(&self, work: &Work, filter: &EventFilter, nonce: u64) -> Option<(Event, bool)> {
        match work {
            Work::Resync(resync) => {
                // A resync must not show a version whose own event is still to come.
                let has_deltas = self.pending.as_ref().is_some_and(|pending| pending.backlog.has_deltas());
                let object = if has_deltas { self.finished.as_ref()? } else { self.latest.as_ref()? }.open();
                let wanted_cause = filter.wanted_cause(resync.causes);
                let cause = wanted_cause.or(resync.causes.strongest())?;
                let nonce = nonce.wrapping_add(resync.sequence.get());
                Some((Event { nonce, ..Event::new(Change::Resync { cause }, object) }, wanted_cause.is_some()))
            }
            Work::Delta(delta) => {
                let mut delete_cause = None;
                let change = match delta.kind {
                    DeltaKind::Add { initial, .. } => Change::Add { initial },
                    DeltaKind::Update { .. } => {
                        let missed = delta.old.as_ref().map(Object::as_cached);
                        Change::Update { old: missed.or(self.finished.as_ref())?.open() }
                    }
                    // A withdrawal during the call for a delete queues a second delete, which is dropped here.
                    DeltaKind::Delete { final_state_unknown, cause } => {
                        delete_cause = Some(cause);
                        self.seen().map(|_| Change::Delete { final_state_unknown })?
                    }
                };
                let event =
                    Event { change, object: delta.object.clone(), merged: delta.merged, delete_cause, nonce: 0 };
                Some((event, delta.is_wanted(filter)))
            }
        }
    }
}

impl Pending {
    pub fn retry_state(&mut self) -> &mut RetryState {
        self.retry.get_or_insert_default()
    }

    /// Whether the object has changed in a way that ends its backoff. Nothing ends that of a failing delete.
    pub fn has_changed_in_backoff(&self) -> bool {
        matches!(self.position, Position::Backoff(_))
            && self.retry.as_ref().is_some_and(|retry| retry.has_external_change())
            && self.backlog.failing_delete().is_none()
    }

    /// The time at which an object that has changed is tried again.
    pub fn earliest_retry(&self, now: Instant) -> Instant {
        self.retry.as_ref().and_then(|retry| retry.not_before).map_or(now, |time| time.max(now))
    }
}
