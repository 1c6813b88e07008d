//! One object name in one subscription: what the cache holds, what the handler knows, and the work between the two.

use kubehook_cluster::Object;
use tokio::time::Instant;

use super::backlog::{Backlog, Delta, DeltaKind, Pushed, Work};
use super::context::QueueContext;
use super::retry::RetryState;
use super::schedule::{Position, Sequence};
use crate::event::{Change, Event, EventKind};
use crate::filter::EventFilter;

/// With nothing pending, both versions are usually the cache's own copy, so an idle object costs four words.
#[derive(Default)]
pub struct ObjectState {
    /// The version that the cache holds.
    pub latest: Option<Object>,
    /// The version that the handler last finished with.
    finished: Option<Object>,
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
    started_add: Option<Object>,
    retry: Option<Box<RetryState>>,
}

/// A call that has started. Its work is out of the backlog, so nothing can merge into it.
pub struct StartedCall {
    pub work: Work,
    pub object: Object,
    pub wanted: bool,
}

impl ObjectState {
    pub fn with_initial_add(object: Object, sequence: Sequence) -> Self {
        Self { latest: Some(object), initial_add: Some(sequence), ..Self::default() }
    }

    /// Moves a reserved initial add into the backlog.
    pub fn queue_initial_add(&mut self, filter: &EventFilter) {
        if let (Some(sequence), Some(object)) = (self.initial_add.take(), &self.latest) {
            let add = Delta { sequence, kind: DeltaKind::Add { initial: true }, object: object.clone(), merged: false };
            self.pending().backlog.push(add, false, filter);
        }
    }

    pub fn pending(&mut self) -> &mut Pending {
        self.pending.get_or_insert_default()
    }

    pub fn failures(&self) -> u32 {
        self.pending.as_ref().map_or(0, |pending| pending.failures)
    }

    /// The version that the handler knows, if any call for the object has started.
    pub fn seen(&self) -> Option<&Object> {
        self.finished.as_ref().or_else(|| self.pending.as_ref()?.started_add.as_ref())
    }

    /// The cache now holds `object`.
    pub fn apply(&mut self, object: &Object, initial: bool, filter: &EventFilter, context: &mut QueueContext) {
        match self.latest.replace(object.clone()) {
            Some(old) if old.uid() == object.uid() => self.update(&old, object, filter, context),
            predecessor => {
                if let Some(old) = predecessor {
                    self.push_delete(old, true, filter, context);
                }
                self.push(DeltaKind::Add { initial }, object.clone(), filter, context);
            }
        }
    }

    /// The cache no longer holds the object. `final_state` is known if the deletion itself was seen.
    pub fn delete(&mut self, final_state: Option<&Object>, filter: &EventFilter, context: &mut QueueContext) {
        let Some(last_known) = self.latest.take() else { return };
        match final_state.filter(|object| object.uid() == last_known.uid()) {
            Some(final_state) => self.push_delete(final_state.clone(), false, filter, context),
            None => self.push_delete(last_known, true, filter, context),
        }
    }

    /// The handler may no longer see the object. It learns nothing new, and gets only a delete of what it knows.
    pub fn withdraw(&mut self, filter: &EventFilter, context: &mut QueueContext) {
        self.latest = None;
        self.pending().backlog = Backlog::default();
        if let Some(seen) = self.seen().cloned() {
            self.push_delete(seen, true, filter, context);
        }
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

    /// Starts the call for the next work. Work that nobody needs is completed here, and gives `None`.
    pub fn start(&mut self, filter: &EventFilter) -> Option<(StartedCall, Event)> {
        let pending = self.pending();
        pending.position = Position::Unscheduled;
        if let Some(retry) = &mut pending.retry {
            retry.forget_changes();
        }
        let mut work = pending.backlog.pop()?;
        self.refresh_retry(&mut work);
        let (event, wanted) = self.event_for(&work, filter)?;
        let call = StartedCall { work, object: event.object.clone(), wanted };
        if !wanted && !filter.is_observed() {
            self.complete(call);
            return None;
        }
        let pending = self.pending();
        pending.position = Position::Running;
        if event.change.kind() == EventKind::Add {
            pending.started_add = Some(event.object.clone());
        }
        Some((call, event))
    }

    /// Ends a call that will not be repeated.
    pub fn complete(&mut self, call: StartedCall) {
        match &call.work {
            Work::Delta(delta) if delta.is_delete() => self.finished = None,
            // Even an unwanted add counts, since it is the `old` of the first update.
            Work::Delta(delta) if delta.is_add() => self.finished = Some(call.object),
            _ if call.wanted => self.finished = Some(call.object),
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

    /// Gives up on the failing delete at the front of the backlog.
    pub fn drop_failing_delete(&mut self, context: &mut QueueContext) {
        self.finished = None;
        let pending = self.pending();
        context.schedule.remove(&mut pending.position);
        pending.backlog.pop();
        pending.started_add = None;
        pending.failures = 0;
    }

    fn update(&mut self, old: &Object, new: &Object, filter: &EventFilter, context: &mut QueueContext) {
        let wants_updates = filter.wants(EventKind::Update);
        if old.version() == new.version() || !wants_updates && !filter.is_observed() && !self.may_be_retried() {
            return;
        }
        let is_relevant = filter.is_relevant(old, new);
        let is_queued = wants_updates && is_relevant || filter.observes(old, new);
        if (is_relevant || is_queued) && self.may_be_retried() {
            self.pending().retry_state().record_update(new.version());
        }
        if is_queued {
            self.push(DeltaKind::Update { is_relevant }, new.clone(), filter, context);
        }
    }

    fn push_delete(
        &mut self,
        object: Object,
        final_state_unknown: bool,
        filter: &EventFilter,
        context: &mut QueueContext,
    ) {
        if self.may_be_retried() {
            self.pending().retry_state().record_delete();
        }
        self.push(DeltaKind::Delete { final_state_unknown }, object, filter, context);
    }

    fn push(&mut self, kind: DeltaKind, object: Object, filter: &EventFilter, context: &mut QueueContext) {
        let delta = Delta { sequence: context.schedule.next_sequence(), kind, object, merged: false };
        match self.pending().backlog.push(delta, context.is_full(), filter) {
            Pushed::Queued => context.stats.added += 1,
            Pushed::Merged => context.stats.merged += 1,
            Pushed::Cancelled => context.stats.dropped_unseen += 1,
        }
    }

    /// Whether a call for the object is running, or waits out its backoff.
    fn may_be_retried(&self) -> bool {
        let position = self.pending.as_ref().map(|pending| pending.position);
        matches!(position, Some(Position::Running | Position::Backoff(_)))
    }

    /// A retry shows the newest version, even if the filter queued no update for it: that change may be the fix.
    fn refresh_retry(&self, work: &mut Work) {
        let is_last_retry =
            self.pending.as_ref().is_some_and(|pending| pending.failures > 0 && !pending.backlog.has_deltas());
        if let (true, Work::Delta(delta), Some(latest)) = (is_last_retry, work, &self.latest)
            && !delta.is_delete()
            && !latest.is_same_version(&delta.object)
        {
            delta.object = latest.clone();
            delta.merged = true;
        }
    }

    /// The event for `work`, and whether the handler wants it.
    fn event_for(&self, work: &Work, filter: &EventFilter) -> Option<(Event, bool)> {
        match work {
            Work::Resync(resync) => {
                // A resync must not show a version whose own event is still to come.
                let has_deltas = self.pending.as_ref().is_some_and(|pending| pending.backlog.has_deltas());
                let object = if has_deltas { self.finished.clone()? } else { self.latest.clone()? };
                let wanted_cause = filter.wanted_cause(resync.causes);
                let cause = wanted_cause.or(resync.causes.strongest())?;
                Some((Event::new(Change::Resync { cause }, object), wanted_cause.is_some()))
            }
            Work::Delta(delta) => {
                let change = match delta.kind {
                    DeltaKind::Add { initial } => Change::Add { initial },
                    DeltaKind::Update { .. } => Change::Update { old: self.finished.clone()? },
                    // A withdrawal during the call for a delete queues a second delete, which is dropped here.
                    DeltaKind::Delete { final_state_unknown } => {
                        self.seen().map(|_| Change::Delete { final_state_unknown })?
                    }
                };
                let event = Event { merged: delta.merged, ..Event::new(change, delta.object.clone()) };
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
