//! A queue behind its lock. A cache never waits for that lock.
//!
//! Subscribing, reloading and resyncing hold the lock while they visit every object of a subscription. A cache that
//! waited would delay the events of all its other subscribers, so it leaves its change for the next holder.

use std::sync::atomic::{AtomicBool, Ordering};

use kubehook_cluster::{Clock, Object, ObjectKey};
use parking_lot::{Mutex, MutexGuard};
use tokio::sync::Notify;

use crate::cause::Cause;
use crate::change_id::ChangeId;
use crate::event::{Origin, SubscriptionId};
use crate::queue::Queue;

/// What a cache, or a listener that runs under its lock, tells one subscription.
pub(crate) enum Notification {
    Applied(Object, Origin),
    /// `final_state` is known if the deletion itself was seen.
    Deleted {
        key: ObjectKey,
        final_state: Option<Object>,
    },
    /// The id is that of the change that asks for the resync.
    Resync(ObjectKey, Cause, Option<ChangeId>),
}

pub(crate) struct SharedQueue<T: ?Sized> {
    pub clock: Clock,
    /// Wakes the consumer after any change.
    pub changed: Notify,
    /// Wakes those who wait for the queue to become idle.
    pub drained: Notify,
    /// The notifications that found the queue locked, oldest first.
    deferred: Mutex<Vec<(SubscriptionId, Notification)>>,
    /// Whether `deferred` has any. It changes only under the lock of `deferred`.
    has_deferred: AtomicBool,
    queue: Mutex<Queue<T>>,
}

impl<T> SharedQueue<T> {
    pub fn new(clock: Clock, queue: Queue<T>) -> Self {
        Self {
            clock,
            changed: Notify::new(),
            drained: Notify::new(),
            deferred: Mutex::default(),
            has_deferred: AtomicBool::new(false),
            queue: Mutex::new(queue),
        }
    }
}

impl<T: ?Sized> SharedQueue<T> {
    /// Locks the queue, which then holds every notification so far.
    pub fn lock(&self) -> MutexGuard<'_, Queue<T>> {
        let mut queue = self.queue.lock();
        self.apply_deferred(&mut queue);
        queue
    }

    /// Changes the queue, and wakes its consumer.
    pub fn update<R>(&self, change: impl FnOnce(&mut Queue<T>) -> R) -> R {
        let now = self.clock.now();
        let mut queue = self.lock();
        queue.set_time(now);
        let result = change(&mut queue);
        drop(queue);
        self.changed.notify_one();
        result
    }

    /// Hands the queue a notification without waiting for its lock, and wakes its consumer.
    pub fn notify(&self, id: SubscriptionId, notification: Notification) {
        let now = self.clock.now();
        if let Some(mut queue) = self.queue.try_lock() {
            self.apply_deferred(&mut queue);
            queue.set_time(now);
            apply(&mut queue, id, notification);
        } else {
            let mut deferred = self.deferred.lock();
            deferred.push((id, notification));
            self.has_deferred.store(true, Ordering::Release);
        }
        self.changed.notify_one();
    }

    fn apply_deferred(&self, queue: &mut Queue<T>) {
        if !self.has_deferred.load(Ordering::Acquire) {
            return;
        }
        let mut deferred = self.deferred.lock();
        self.has_deferred.store(false, Ordering::Release);
        let notifications = std::mem::take(&mut *deferred);
        drop(deferred);
        for (id, notification) in notifications {
            apply(queue, id, notification);
        }
    }
}

fn apply<T: ?Sized>(queue: &mut Queue<T>, id: SubscriptionId, notification: Notification) {
    match notification {
        Notification::Applied(object, origin) => {
            queue.with_subscription(id, |subscription, context| subscription.apply(&object, origin, context));
        }
        Notification::Deleted { key, final_state } => {
            queue.with_subscription(id, |subscription, context| {
                subscription.delete(&key, final_state.as_ref(), context)
            });
        }
        Notification::Resync(key, cause, Some(change)) => {
            queue.with_subscription(id, |subscription, context| subscription.resync_for(&key, cause, change, context));
        }
        Notification::Resync(key, cause, None) => queue.resync(id, &key, cause),
    }
}
