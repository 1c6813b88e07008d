//! The writing end of a queue, which a cache holds for each subscription.

use std::collections::BTreeMap;
use std::sync::Arc;

use kubehook_cluster::{Clock, Object, ObjectKey};
use parking_lot::Mutex;
use tokio::sync::Notify;

use crate::event::SubscriptionId;
use crate::queue::{Queue, QueueContext, SubscriptionQueue};

/// A queue behind its lock, with the signals for those who wait on it.
pub(crate) struct SharedQueue<T: ?Sized> {
    pub clock: Clock,
    /// Wakes the consumer after any change.
    pub changed: Notify,
    /// Wakes those who wait for the queue to become idle.
    pub drained: Notify,
    pub queue: Mutex<Queue<T>>,
}

impl<T: ?Sized> SharedQueue<T> {
    /// Changes the queue, and wakes its consumer.
    pub fn update<R>(&self, change: impl FnOnce(&mut Queue<T>) -> R) -> R {
        let now = self.clock.now();
        let mut queue = self.queue.lock();
        queue.set_time(now);
        let result = change(&mut queue);
        drop(queue);
        self.changed.notify_one();
        result
    }
}

/// Where a cache puts the changes for one subscription.
#[derive(Clone)]
pub(crate) struct EventSink {
    pub shared: Arc<SharedQueue<dyn Send>>,
    pub id: SubscriptionId,
}

impl EventSink {
    /// The cache now holds `object`.
    pub fn apply(&self, object: &Object) {
        self.update(|subscription, context| subscription.apply(object, false, context));
    }

    /// The cache no longer holds `key`. `final_state` is known if the deletion itself was seen.
    pub fn delete(&self, key: &ObjectKey, final_state: Option<&Object>) {
        self.update(|subscription, context| subscription.delete(key, final_state, context));
    }

    /// Of the keys within `span`, exactly `objects` exist. New ones are initial adds.
    pub fn replace(&self, span: impl Fn(&ObjectKey) -> bool, objects: &BTreeMap<ObjectKey, Object>) {
        self.update(|subscription, context| subscription.replace(span, objects, context));
    }

    /// Asks the subscription's filter about `key` again. `cached` is what the cache holds under that key.
    pub fn refilter(&self, key: &ObjectKey, cached: Option<&Object>) {
        self.update(|subscription, context| subscription.refilter(key, cached, context));
    }

    pub fn update(&self, change: impl FnOnce(&mut SubscriptionQueue, &mut QueueContext)) {
        self.shared.update(|queue| queue.with_subscription(self.id, change));
    }
}

impl PartialEq for EventSink {
    fn eq(&self, other: &Self) -> bool {
        self.id == other.id && Arc::ptr_eq(&self.shared, &other.shared)
    }
}
