//! A function that is called with one informer's events.

use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use crate::{
    DEFAULT_QUEUE_LIMIT, Event, EventFilter, Informer, Mode, Outcome, QueueStats, Subscription, WorkItem, WorkQueue,
};

/// The options of one handler.
#[derive(Clone)]
#[non_exhaustive]
pub struct HandlerOptions {
    /// Selects the events that the handler gets.
    pub filter: EventFilter,
    /// How many changes may wait before they merge.
    pub queue_limit: usize,
}

impl Default for HandlerOptions {
    fn default() -> Self {
        Self { filter: EventFilter::default(), queue_limit: DEFAULT_QUEUE_LIMIT }
    }
}

impl HandlerOptions {
    /// Resyncs every object this often, for this handler alone.
    #[must_use]
    pub fn resync(mut self, period: Duration) -> Self {
        self.filter.resync = Some(period);
        self
    }
}

/// A handler's registration with an informer. Dropping it removes the handler.
#[must_use = "dropping a registration removes its handler"]
pub struct Registration {
    queue: WorkQueue,
    subscription: Mutex<Option<Subscription>>,
    synced: watch::Receiver<bool>,
    removed: CancellationToken,
}

impl Informer {
    /// Calls `handle` with the cache as initial adds, then with each change, on a task of its own.
    ///
    /// A handler can be added at any time. The contract on [`WorkQueue`] holds. A panic ends this handler alone.
    pub fn add_handler<F, Call>(&self, options: HandlerOptions, mut handle: F) -> Registration
    where
        F: FnMut(Event) -> Call + Send + 'static,
        Call: Future<Output = Outcome> + Send,
    {
        let queue: WorkQueue = WorkQueue::new(self.clock().clone(), Mode::Follow, options.queue_limit);
        let mut subscription = queue.subscribe();
        subscription.follow(vec![self.clone()], options.filter);
        let (announce, synced) = watch::channel(false);
        let removed = CancellationToken::new();
        let registration = Registration {
            queue: queue.clone(),
            subscription: Mutex::new(Some(subscription)),
            synced,
            removed: removed.clone(),
        };

        let informer = self.clone();
        tokio::spawn(async move {
            removed.run_until_cancelled(async move { informer.wait_for_sync().await }).await;
            queue.announce_synced();
            while let Some(delivery) = removed.run_until_cancelled(queue.next()).await {
                let outcome = match delivery.item {
                    WorkItem::Event { event, .. } => handle(event).await,
                    WorkItem::Task(never) => match never {},
                    WorkItem::Synced => {
                        announce.send_replace(true);
                        Outcome::Done
                    }
                };
                queue.finish(delivery.call, outcome);
            }
        });
        registration
    }
}

impl Registration {
    /// Whether the handler has been called for every object that it found in the cache.
    pub fn has_synced(&self) -> bool {
        *self.synced.borrow()
    }

    /// Waits until [`has_synced`](Self::has_synced). Returns false if the handler ends first.
    pub async fn wait_for_sync(&self) -> bool {
        self.synced.clone().wait_for(|synced| *synced).await.is_ok()
    }

    /// The size and the counters of the handler's queue.
    pub fn stats(&self) -> QueueStats {
        self.queue.stats()
    }

    /// Drops the handler's queue. A call that is running finishes. Removing it again does nothing.
    pub fn remove(&self) {
        self.removed.cancel();
        self.subscription.lock().take();
    }
}

impl Drop for Registration {
    fn drop(&mut self) {
        self.remove();
    }
}
