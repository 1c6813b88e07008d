//! Keeps a reconciler from being called for the changes that it has made.

use kubehook_cluster::{Object, ObjectKey};

use super::SubscriptionQueue;
use crate::cause::{Cause, Causes};
use crate::change_id::ChangeId;
use crate::event::Origin;
use crate::queue::context::QueueContext;
use crate::queue::object_state::StartedCall;

impl SubscriptionQueue {
    pub fn record_own_changes(&mut self, key: &ObjectKey, changes: &[ChangeId]) {
        if let Some(own) = self.own_changes.get_mut(key) {
            own.record(changes);
        }
    }

    /// Resyncs an object because another has changed, unless the object's last call made that change.
    pub fn resync_for(&mut self, key: &ObjectKey, cause: Cause, change: ChangeId, context: &mut QueueContext) {
        let is_settled =
            self.own_changes.get_mut(key).is_some_and(|own| own.contains(change) || own.hold_resync(change, cause));
        if !is_settled {
            self.request_resync(key, cause, context);
        }
    }

    pub fn request_resync(&mut self, key: &ObjectKey, cause: Cause, context: &mut QueueContext) {
        self.resync(key, cause.into(), context);
        if matches!(cause, Cause::Lookup | Cause::Owned) {
            self.end_backoff(key, context);
        }
    }

    /// Takes a version that the object's last call wrote, with no event. Returns whether it is one.
    pub(super) fn take_own_update(&mut self, object: &Object, origin: Origin) -> bool {
        let key = object.key();
        let is_own =
            origin == Origin::Watch && self.own_changes.get(key).is_some_and(|own| own.contains(ChangeId::of(object)));
        if !is_own {
            return false;
        }
        let latest = self.objects.get_mut(key).and_then(|state| state.latest.as_mut());
        latest
            .filter(|latest| latest.uid() == object.uid())
            .map(|latest| *latest = object.as_cached().clone())
            .is_some()
    }

    pub(super) fn hold_update(&mut self, object: &Object, origin: Origin) {
        if let Some(own) = self.own_changes.get_mut(object.key()) {
            own.hold_update((origin == Origin::Watch).then(|| ChangeId::of(object)));
        }
    }

    pub(super) fn start_reconcile(&mut self, call: &StartedCall) {
        let key = call.object.key();
        if self.filter.reconcile && !call.work.is_delete() {
            let has_queued_changes = self.objects.get(key).is_some_and(|state| state.deltas().next().is_some());
            self.own_changes.entry(key.clone()).or_default().start_call(call.wanted, has_queued_changes);
        }
    }

    /// Settles the changes that arrived during the object's call. The call must still count as running.
    pub(super) fn end_reconcile(&mut self, key: &ObjectKey, context: &mut QueueContext) {
        let Some(own) = self.own_changes.get_mut(key) else { return };
        let held = own.end_call();
        if own.is_empty() {
            self.own_changes.remove(key);
        }
        if held.has_only_own_updates {
            self.edit(key, context, |state, _, _| state.pending().backlog.drop_updates());
            self.mark_changed(key);
        }
        if held.resyncs != Causes::default() {
            self.resync(key, held.resyncs, context);
            self.end_backoff(key, context);
        }
    }

    /// A reconciler that has failed is tried again at once, since what it depends on has changed.
    fn end_backoff(&mut self, key: &ObjectKey, context: &mut QueueContext) {
        if self.filter.reconcile {
            self.edit(key, context, |state, _, _| {
                if state.may_be_retried() {
                    state.pending().retry_state().record_other_change();
                }
            });
        }
    }
}
