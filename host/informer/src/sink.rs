//! The writing end of a queue, which a cache holds for each subscription.

use std::ops::Deref;
use std::sync::Arc;

use kubehook_cluster::{Object, ObjectKey};

use crate::event::{Origin, SubscriptionId};
use crate::queue::{QueueContext, SubscriptionQueue};
use crate::shared_queue::{Notification, SharedQueue};

/// Where a cache puts the changes for one subscription.
#[derive(Clone)]
pub(crate) struct EventSink {
    pub shared: Arc<SharedQueue<dyn Send>>,
    pub id: SubscriptionId,
}

impl EventSink {
    /// The cache now holds `object`.
    pub fn apply(&self, object: &Object, origin: Origin) {
        self.shared.notify(self.id, Notification::Applied(object.clone(), origin));
    }

    /// The cache no longer holds `key`. `final_state` is known if the deletion itself was seen.
    pub fn delete(&self, key: &ObjectKey, final_state: Option<&Object>) {
        self.shared.notify(self.id, Notification::Deleted { key: key.clone(), final_state: final_state.cloned() });
    }

    /// Changes the subscription under the queue's lock.
    pub fn update(&self, change: impl FnOnce(&mut SubscriptionQueue, &mut QueueContext)) {
        self.shared.update(|queue| queue.with_subscription(self.id, change));
    }
}

impl PartialEq for EventSink {
    fn eq(&self, other: &Self) -> bool {
        self.id == other.id && Arc::ptr_eq(&self.shared, &other.shared)
    }
}

/// Keeps a subscription's entries in its queue. Dropping it drops them.
pub(crate) struct OpenSink(pub EventSink);

impl Deref for OpenSink {
    type Target = EventSink;

    fn deref(&self) -> &EventSink {
        &self.0
    }
}

impl Drop for OpenSink {
    fn drop(&mut self) {
        self.shared.update(|queue| queue.close(self.id));
    }
}
