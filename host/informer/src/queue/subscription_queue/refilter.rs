//! Follows a key filter whose answers have changed.

use std::sync::Arc;

use kubehook_cluster::{Object, ObjectKey, Query};

use super::SubscriptionQueue;
use crate::event::Origin;
use crate::queue::context::QueueContext;
use crate::queue::object_state::ObjectState;

impl SubscriptionQueue {
    /// Asks the filter about `key` again. `cached` is what the cache of `query` holds under that key, if it has synced.
    pub fn refilter(&mut self, key: &ObjectKey, query: &Query, cached: Option<&[Object]>, context: &mut QueueContext) {
        if !self.filter.admits(key) {
            self.edit(key, context, ObjectState::withdraw);
            self.mark_changed(key);
        } else if let Some(cached) = cached {
            self.wake_gone(query, cached, Some(key), context);
            cached.iter().for_each(|object| self.apply(object, Origin::Snapshot, context));
        }
    }

    /// Asks the filter again about `cached`, which is all that the cache of `query` holds in `namespace`.
    ///
    /// A delete that is queued stays, since its object is not cached.
    pub fn refilter_namespace(
        &mut self,
        namespace: &str,
        query: &Query,
        cached: &[Object],
        context: &mut QueueContext,
    ) {
        self.wake_gone_in(namespace, query, cached, context);
        let selectors = Arc::clone(&self.selectors);
        for object in cached {
            let key = object.key();
            if self.filter.admits(key) {
                self.apply(object, Origin::Relist, context);
            } else if self.objects.get(key).is_some_and(|state| state.latest.is_some()) {
                self.set_aside_leaving(key, &selectors);
                self.edit(key, context, ObjectState::withdraw);
            }
        }
    }
}
