//! A queue that informers fill and one handler empties.

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use kubehook_cluster::{Clock, ObjectKey};
use parking_lot::Mutex;
use tokio::sync::Notify;

use crate::queue::{Chore, Queue};
use crate::{Backoff, Cause, Delivery, EventFilter, Informer, Mode, Outcome, PendingWork, QueueStats, SubscriptionId};

/// How long a new informer gets to reach the version of the one that it replaces.
const HANDOVER: Duration = Duration::from_millis(100);

/// The events of any number of subscriptions, for one handler. Clones are the same inbox.
///
/// # The delivery contract
///
/// - **One at a time.** [`next`](Self::next) starts a call and [`finish`](Self::finish) ends it. Calls
///   come in the order of the changes, across objects too, except for retries. Informers never wait
///   for a handler.
/// - **Well-formed.** Per subscription and name, the events are `(add (update | resync)* delete)*`. A
///   call that failed may be repeated. An update's `old` is the version last finished with.
/// - **Complete below the limit.** Each change is a call of its own.
/// - **Bounded past it.** Changes to one object merge, and the event says so. The handler has *seen* an
///   object once any call for it started, and gets the last state and the delete of all that it has
///   seen. Only two things are dropped, and counted in [`QueueStats`]: an object that came and went
///   unseen, and the oldest failing deletes when more than the limit fail. Initial adds and resyncs do
///   not count against the limit, and an object has at most one resync waiting.
/// - **Changes first.** A resync of every object takes turns with the changes that come meanwhile.
/// - **Retried per name.** [`Outcome::Retry`] backs off that name alone, and its later changes merge
///   into the retry.
#[derive(Clone)]
pub struct WorkQueue(Arc<Shared>);

struct Shared {
    queue: Mutex<Queue>,
    clock: Clock,
    changed: Notify,
    drained: Notify,
}

impl WorkQueue {
    /// An empty inbox, whose changes start to merge when `limit` of them wait.
    pub fn new(clock: Clock, mode: Mode, limit: usize) -> Self {
        let queue = Mutex::new(Queue::new(mode, limit));
        Self(Arc::new(Shared { queue, clock, changed: Notify::new(), drained: Notify::new() }))
    }

    /// Changes the limit. What is queued stays.
    pub fn set_limit(&self, limit: usize) {
        self.change(|queue| queue.set_limit(limit));
    }

    /// Opens a subscription that follows nothing yet.
    pub fn subscribe(&self) -> Subscription {
        Subscription { feed: Feed { inbox: self.clone(), id: self.change(Queue::open) }, informers: Vec::new() }
    }

    /// Queues [`Task::Synced`](crate::Task::Synced) behind everything that waits now, and the resyncs of a reload.
    pub fn announce_synced(&self) {
        self.change(|queue| queue.request(Chore::Synced, None));
    }

    /// Queues [`Task::Named`](crate::Task::Named), at once or after `delay`, in place of one of that name that waits.
    ///
    /// A snapshot ignores one that has a delay.
    pub fn request(&self, name: &str, delay: Option<Duration>) {
        match delay.map(|delay| self.0.clock.now().checked_add(delay)) {
            Some(None) => self.cancel(name),
            time => self.change(|queue| queue.request(Chore::Named(name.into()), time.flatten())),
        }
    }

    /// Takes back a [`request`](Self::request), or its retry.
    pub fn cancel(&self, name: &str) {
        self.change(|queue| queue.cancel(&Chore::Named(name.into())));
    }

    /// Drops all work, the running call included, and ends every subscription. Only the counts stay.
    pub fn clear(&self) {
        self.change(Queue::clear);
    }

    /// Resyncs one object of a subscription, if it has it.
    pub fn resync(&self, subscription: SubscriptionId, key: &ObjectKey, cause: Cause) {
        self.change(|queue| queue.resync(subscription, key, cause));
    }

    /// Resyncs every object of the subscriptions that want resyncs.
    pub fn resync_all(&self, cause: Cause) {
        self.change(|queue| queue.resync_all(cause));
    }

    /// The handler was replaced: makes every retry due now, and resyncs every object.
    pub fn announce_reload(&self) {
        self.change(Queue::reload);
    }

    /// Waits for the next call, and starts it. Dropping the future loses nothing.
    pub async fn next(&self) -> Delivery {
        // A full queue is always ready, and would otherwise keep the thread to itself.
        tokio::task::coop::consume_budget().await;
        loop {
            let now = self.0.clock.now();
            let alarm = {
                let mut queue = self.0.queue.lock();
                match queue.start(now) {
                    Some(delivery) => return delivery,
                    None => queue.next_alarm(),
                }
            };
            self.0.drained.notify_waiters();
            match alarm {
                Some(alarm) => tokio::select! {
                    () = self.0.changed.notified() => {}
                    () = self.0.clock.sleep(alarm - now) => {}
                },
                None => self.0.changed.notified().await,
            }
        }
    }

    /// Has the running call's object resynced after `delay`, in place of any earlier such request.
    pub fn requeue_after(&self, delay: Duration) {
        if let Some(time) = self.0.clock.now().checked_add(delay) {
            self.change(|queue| queue.requeue_at(time));
        }
    }

    /// Ends the running call. If it will be repeated, returns after how long.
    pub fn finish(&self, outcome: Outcome) -> Option<Duration> {
        self.finish_and_wait(outcome, Duration::ZERO)
    }

    /// Like [`finish`](Self::finish), but a retry waits for at least `shortest`.
    pub fn finish_and_wait(&self, outcome: Outcome, shortest: Duration) -> Option<Duration> {
        let clock = &self.0.clock;
        let backoff = |failures| Backoff::HANDLER.delay(failures, clock).max(shortest);
        self.change(|queue| queue.finish(outcome, clock.now(), backoff))
    }

    /// Whether no call runs or is due. Only a snapshot counts retries that wait for their time.
    pub fn is_idle(&self) -> bool {
        self.0.queue.lock().is_idle(self.0.clock.now())
    }

    /// Waits until [`is_idle`](Self::is_idle), which takes a handler that keeps calling [`next`](Self::next).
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
        self.0.queue.lock().stats()
    }

    /// What waits, and what is failing.
    pub fn pending(&self) -> PendingWork {
        self.0.queue.lock().pending()
    }

    fn change<T>(&self, change: impl FnOnce(&mut Queue) -> T) -> T {
        let (now, mut queue) = (self.0.clock.now(), self.0.queue.lock());
        queue.set_time(now);
        let result = change(&mut queue);
        drop(queue);
        self.0.changed.notify_one();
        result
    }
}

/// Where an informer puts the changes for one subscription.
#[derive(Clone)]
pub(crate) struct Feed {
    inbox: WorkQueue,
    id: SubscriptionId,
}

impl Feed {
    pub fn send(&self, change: impl FnOnce(&mut Queue, SubscriptionId)) {
        self.inbox.change(|queue| change(queue, self.id));
    }
}

impl PartialEq for Feed {
    fn eq(&self, other: &Self) -> bool {
        self.id == other.id && Arc::ptr_eq(&self.inbox.0, &other.inbox.0)
    }
}

/// One sequence of events in an [`WorkQueue`]. Dropping it drops what it has queued.
pub struct Subscription {
    feed: Feed,
    informers: Vec<Informer>,
}

impl Subscription {
    /// The id that its events carry.
    pub fn id(&self) -> SubscriptionId {
        self.feed.id
    }

    /// Follows `informers`, which must not overlap: either one, or one per namespace.
    ///
    /// It can be called again at any time. The caches are compared with what the handler has seen,
    /// so it gets an initial add for what is new to it, a delete for what has left, and no event
    /// for the rest. An informer that was followed before is followed without a gap.
    pub fn follow(&mut self, informers: Vec<Informer>, interest: EventFilter) {
        self.leave_all_but(&informers);
        let inbox = &self.feed.inbox;
        let mode = inbox.change(|queue| {
            queue.configure(self.feed.id, interest, inbox.0.clock.now());
            let unspanned = |key: &_| !informers.iter().any(|informer| informer.query().spans(key));
            queue.replace(self.feed.id, unspanned, &Default::default());
            queue.mode()
        });
        for informer in &informers {
            informer.attach(&self.feed, mode);
        }
        self.informers = informers;
    }

    /// Like [`follow`](Self::follow), but first lets the new informers catch up with those that they replace.
    ///
    /// Two watches of one cluster are a moment apart, and a switch to the slower would show an object going back.
    pub async fn hand_over(&mut self, informers: Vec<Informer>, interest: EventFilter) {
        let left = self.leave_all_but(&informers);
        let caught_up = async {
            for new in informers.iter().filter(|new| new.has_synced() && !self.informers.contains(new)) {
                for version in left.iter().filter_map(Informer::version) {
                    new.reached(&version).await;
                }
            }
        };
        // A watch on which nothing happens does not advance, and has nothing to catch up with.
        tokio::select! {
            biased;
            () = caught_up => {}
            () = self.feed.inbox.0.clock.sleep(HANDOVER) => {}
        }
        self.follow(informers, interest);
    }

    /// Asks the interest's filter about one key again: an object that now passes is an initial add, and one
    /// that no longer does is a delete.
    pub fn reconsider(&self, key: &ObjectKey) {
        for informer in self.informers.iter().filter(|informer| informer.query().spans(key)) {
            informer.reconsider(&self.feed, key);
        }
    }

    /// Resyncs one object, if the subscription has it, with [`Cause::Requested`].
    pub fn resync(&self, key: &ObjectKey) {
        self.feed.inbox.resync(self.feed.id, key, Cause::Requested);
    }

    fn leave_all_but(&mut self, kept: &[Informer]) -> Vec<Informer> {
        let left: Vec<_> = self.informers.extract_if(.., |informer| !kept.contains(informer)).collect();
        left.iter().for_each(|informer| informer.detach(&self.feed));
        left
    }
}

impl Drop for Subscription {
    fn drop(&mut self) {
        self.leave_all_but(&[]);
        self.feed.send(Queue::close);
    }
}
