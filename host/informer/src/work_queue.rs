//! A queue that informers fill and one handler empties.

use std::convert::Infallible;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use kubehook_cluster::{Clock, ObjectKey};

use crate::backoff::Backoff;
use crate::cause::Cause;
use crate::change_id::ChangeId;
use crate::event::{CallId, Delivery, Outcome, SubscriptionId};
use crate::queue::{Mode, ObjectStatus, PendingWork, Queue, QueueStats, RetryDelay, TaskKey, Tasks};
use crate::shared_queue::{Notification, SharedQueue};
use crate::sink::EventSink;
use crate::subscription::Subscription;

/// The events of any number of subscriptions, for one handler. Clones are the same queue.
///
/// `K` is the key of the handler's own tasks, such as timers, which share one order with the events.
///
/// # The delivery contract
///
/// - **In order.** [`next`](Self::next) starts a call and [`finish`](Self::finish) ends it. Calls start in
///   the order of the changes, across objects too, except for retries. Informers never wait for a handler.
/// - **One at a time**, unless a [concurrency](Self::set_concurrency) is set. Even then, calls for one object or
///   task never overlap, in any subscription, and one that has to wait for that delays no other.
///   [`WorkItem::Synced`](crate::WorkItem::Synced) and the events of a [barrier](crate::EventFilter::is_barrier) run alone.
/// - **Well-formed.** Per subscription and name, the events are `(add (update | resync)* delete)*`. A
///   call that failed may be repeated. An update's `old` is the version last finished with.
/// - **Filtered once.** The subscription's [`EventFilter`](crate::EventFilter) decides, here, whether the handler
///   wants an event. A wanted event never merges into an unwanted one, except into the delete that ends its retry.
/// - **Complete below the limit.** Each change that a watch reports is a call of its own. A relist shows only
///   the difference, so its adds and updates say that they are merged.
/// - **Bounded past it.** Changes to one object merge, and the event says so. The handler has *seen* an
///   object once any call for it started, and gets the last state and the delete of all that it has
///   seen. Only an object that came and went unseen is dropped. When more deletes fail than the limit, the
///   oldest shrink to their object's identity. [`QueueStats`] counts both. Initial adds and resyncs do
///   not count against the limit, and an object has at most one resync waiting.
/// - **Changes first.** A resync of every object alternates with the changes that come meanwhile.
/// - **Retried per name.** [`Outcome::Retry`] backs off that name alone, and its later changes merge
///   into the retry. A deletion, or a change that is not the handler's
///   [own write](Subscription::record_own_write), ends the backoff and keeps the attempt count. A failing
///   delete always waits, and so does a [minimum delay](Self::finish_with_min_delay).
/// - **Reconciling.** With [`reconcile`](crate::EventFilter::reconcile), changes always merge, each call shows
///   the newest version, and one call stands for a waiting resync too.
/// - **Resumable.** A [tracked](Subscription::track) subscription can go on in another process. The events of
///   a name then start as [`Subscription::resume`] says, which may be with a delete.
pub struct WorkQueue<K = Infallible>(Arc<SharedQueue<Tasks<K>>>);

impl<K> Clone for WorkQueue<K> {
    fn clone(&self) -> Self {
        Self(Arc::clone(&self.0))
    }
}

impl<K: Ord + Clone + Send + 'static> WorkQueue<K> {
    /// An empty queue, whose changes start to merge when `limit` of them wait.
    pub fn new(clock: Clock, mode: Mode, limit: usize) -> Self {
        let queue = Queue::new(mode, limit, clock.nonce());
        Self(Arc::new(SharedQueue::new(clock, queue)))
    }

    /// Changes the limit. What is queued stays.
    pub fn set_limit(&self, limit: usize) {
        self.0.update(|queue| queue.set_limit(limit));
    }

    /// Changes how many calls may run at once. The default is one.
    pub fn set_concurrency(&self, concurrency: usize) {
        self.0.update(|queue| queue.concurrency = concurrency);
    }

    /// Opens a subscription that follows nothing yet.
    pub fn subscribe(&self) -> Subscription {
        let id = self.0.update(Queue::open);
        Subscription::new(EventSink { shared: Arc::<SharedQueue<Tasks<K>>>::clone(&self.0), id })
    }

    /// Keeps the queue from counting as [idle](Self::is_idle) until the result is dropped.
    pub fn expect_events(&self) -> ExpectedEvents {
        self.0.lock().expected += 1;
        ExpectedEvents(Arc::<SharedQueue<Tasks<K>>>::clone(&self.0))
    }

    /// Queues [`WorkItem::Synced`](crate::WorkItem::Synced) behind all that waits now, and the resyncs of a reload.
    pub fn announce_synced(&self) {
        self.0.update(|queue| queue.schedule(TaskKey::Synced, None));
    }

    /// Queues a task, at once or after `delay`, in place of any task with the same key.
    ///
    /// A snapshot ignores a task that has a delay.
    pub fn schedule(&self, key: K, delay: Option<Duration>) {
        let Some(delay) = delay else { return self.0.update(|queue| queue.schedule(TaskKey::Custom(key), None)) };
        match self.0.clock.now().checked_add(delay) {
            Some(time) => self.0.update(|queue| queue.schedule(TaskKey::Custom(key), Some(time))),
            None => self.cancel(key),
        }
    }

    /// Removes a [scheduled](Self::schedule) task, or its retry.
    pub fn cancel(&self, key: K) {
        self.0.update(|queue| queue.cancel(&TaskKey::Custom(key)));
    }

    /// Drops all work, the running calls included, and ends every subscription. Only the counts stay.
    pub fn clear(&self) {
        self.0.update(Queue::clear);
    }

    /// Resyncs one object of a subscription, if the subscription has it. This never blocks.
    ///
    /// A reconciler is not resynced for a `change` that the object's last call made.
    pub fn resync(&self, subscription: SubscriptionId, key: &ObjectKey, cause: Cause, change: Option<ChangeId>) {
        self.0.notify(subscription, Notification::Resync(key.clone(), cause, change));
    }

    /// Resyncs every object of the subscriptions that want resyncs with this cause.
    pub fn resync_all(&self, cause: Cause) {
        self.0.update(|queue| queue.resync_all(cause));
    }

    /// Reports that the handler was replaced. Every retry is due now, and every object is resynced.
    pub fn announce_reload(&self) {
        self.0.update(Queue::reload);
    }

    /// Waits for the next call, and starts it. Dropping the future loses nothing.
    pub async fn next(&self) -> Delivery<K> {
        // A full queue is always ready, and would otherwise never let another task have the thread.
        tokio::task::coop::consume_budget().await;
        loop {
            let now = self.0.clock.now();
            let deadline = {
                let mut queue = self.0.lock();
                match queue.start(now) {
                    Some(delivery) => return delivery,
                    None => queue.next_deadline(),
                }
            };
            self.0.drained.notify_waiters();
            match deadline {
                Some(deadline) => tokio::select! {
                    () = self.0.changed.notified() => {}
                    () = self.0.clock.sleep(deadline - now) => {}
                },
                None => self.0.changed.notified().await,
            }
        }
    }

    /// Has a running call's object resynced after `delay`, in place of any earlier such request.
    pub fn requeue_after(&self, call: CallId, delay: Duration) {
        if let Some(time) = self.0.clock.now().checked_add(delay) {
            self.0.update(|queue| queue.requeue_at(call, time));
        }
    }

    /// Reports changes that a running call has made. If the call is a reconciler's, they cause no call for its object.
    pub fn record_own_changes(&self, call: CallId, changes: &[ChangeId]) {
        self.0.lock().record_own_changes(call, changes);
    }

    /// Ends a call. If the call is to be repeated, returns its backoff.
    pub fn finish(&self, call: CallId, outcome: Outcome) -> Option<Duration> {
        self.finish_with_min_delay(call, outcome, Duration::ZERO)
    }

    /// Like [`finish`](Self::finish), but a retry waits for at least `minimum`, even if the object changes.
    pub fn finish_with_min_delay(&self, call: CallId, outcome: Outcome, minimum: Duration) -> Option<Duration> {
        let clock = &self.0.clock;
        let delay = |failures| RetryDelay { backoff: Backoff::HANDLER.delay(failures, clock).max(minimum), minimum };
        self.0.update(|queue| queue.finish(call, outcome, clock.now(), delay)).map(|delay| delay.backoff)
    }

    /// Whether no call runs or is due. Only a snapshot counts retries that wait for their time.
    pub fn is_idle(&self) -> bool {
        self.0.lock().is_idle(self.0.clock.now())
    }

    /// Waits until [`is_idle`](Self::is_idle). The handler must keep calling [`next`](Self::next) meanwhile.
    pub async fn idle(&self) {
        loop {
            let drained = pin!(self.0.drained.notified());
            if self.is_idle() {
                return;
            }
            drained.await;
        }
    }

    /// What the queue holds, and what it has done.
    pub fn stats(&self) -> QueueStats {
        self.0.lock().stats()
    }

    /// What waits, what is failing, and what was given up on.
    pub fn pending(&self) -> PendingWork {
        self.0.lock().pending()
    }

    /// Where an object stands in the subscription whose filter has this name. `None` if that does not have the object.
    pub fn describe(&self, subscription: &str, key: &ObjectKey) -> Option<ObjectStatus> {
        self.0.lock().describe(subscription, key, self.0.clock.now())
    }
}

/// Says that a queue is about to get events from a subscription that does not follow its informers yet.
#[must_use]
pub struct ExpectedEvents(Arc<SharedQueue<dyn Send>>);

impl Drop for ExpectedEvents {
    fn drop(&mut self) {
        self.0.update(|queue| queue.expected -= 1);
        self.0.drained.notify_waiters();
    }
}
