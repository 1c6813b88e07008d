//! The one way to change an object's state, which keeps the counts and the schedule in step with it.

use kubehook_cluster::ObjectKey;

use super::SubscriptionQueue;
use crate::event::SubscriptionId;
use crate::filter::EventFilter;
use crate::queue::context::QueueContext;
use crate::queue::object_state::ObjectState;
use crate::queue::schedule::{Entry, Position, Sequence};

/// The part of an object's state that the queue counts or indexes.
#[derive(Default)]
struct Footprint {
    weight: usize,
    failing_delete: Option<Sequence>,
    is_failing: bool,
}

impl Footprint {
    fn of(state: &ObjectState) -> Self {
        state.pending.as_ref().map_or_else(Self::default, |pending| Self {
            weight: pending.backlog.weight(),
            failing_delete: pending.backlog.whole_failing_delete(),
            is_failing: pending.failures > 0,
        })
    }
}

impl SubscriptionQueue {
    /// Changes one object's state, then updates the counts and the schedule.
    pub(super) fn edit<T>(
        &mut self,
        key: &ObjectKey,
        context: &mut QueueContext,
        change: impl FnOnce(&mut ObjectState, &EventFilter, &mut QueueContext) -> T,
    ) -> T {
        let index = self.objects.get_index_of(key);
        let index = index.unwrap_or_else(|| self.objects.insert_full(key.clone(), ObjectState::default()).0);
        let state = &mut self.objects[index];
        state.queue_initial_add(self.has_resumed);

        let before = Footprint::of(state);
        let result = change(state, &self.filter, context);
        reschedule(state, self.id, key, context);
        let after = Footprint::of(state);

        if !self.given_up.is_empty() && state.seen().is_none() {
            self.given_up.remove(key);
        }
        if state.latest.is_none() && state.pending.is_none() {
            self.remove(index, key, context);
        }
        self.update_counts(key, &before, &after, context);
        result
    }

    fn update_counts(&mut self, key: &ObjectKey, before: &Footprint, after: &Footprint, context: &mut QueueContext) {
        context.stats.queued = context.stats.queued - before.weight + after.weight;
        if let Some(sequence) = before.failing_delete {
            context.schedule.failing_deletes.remove(&sequence);
        }
        if let Some(sequence) = after.failing_delete {
            context.schedule.failing_deletes.insert(sequence, (self.id, key.clone()));
        }
        match (before.is_failing, after.is_failing) {
            (false, true) => drop(self.failing.insert(key.clone())),
            (true, false) => drop(self.failing.remove(key)),
            _ => {}
        }
    }

    fn remove(&mut self, index: usize, key: &ObjectKey, context: &mut QueueContext) {
        self.objects.swap_remove_index(index);
        if self.objects.len() < self.objects.capacity() / 4 {
            self.objects.shrink_to(2 * self.objects.len());
        }
        self.given_up.remove(key);
        self.own_changes.remove(key);
        self.set_requeue(key, None, context);
    }
}

/// Moves an object to where its backlog belongs in the schedule, and drops a backlog that is empty.
fn reschedule(state: &mut ObjectState, id: SubscriptionId, key: &ObjectKey, context: &mut QueueContext) {
    let Some(pending) = state.pending.as_mut().filter(|pending| pending.position != Position::Running) else { return };
    let Some(sequence) = pending.backlog.first_sequence() else {
        context.schedule.remove(&mut pending.position);
        state.pending = None;
        return;
    };
    // A retry keeps its position, so that a failing object cannot get ahead of the others.
    let is_retry = pending.failures > 0 && pending.position != Position::Unscheduled;
    if !is_retry && pending.position != Position::Ready(sequence) {
        context.schedule.remove(&mut pending.position);
        pending.position = context.schedule.insert_ready(sequence, Entry::Object((id, key.clone())));
    }
    if pending.has_changed_in_backoff() {
        context.schedule.changed_in_backoff.insert((id, key.clone()));
    }
}
