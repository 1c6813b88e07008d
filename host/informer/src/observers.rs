//! Sends every state of a cache to readers that evaluate a condition on the whole cache.
//!
//! A work queue cannot serve them: it delivers a list object by object, and merges changes out of their order.

use std::sync::Arc;

use kubehook_cluster::{Object, ObjectKey};
use tokio::sync::mpsc;

use crate::DEFAULT_QUEUE_LIMIT;

/// The difference between one state of the cluster and the next.
#[derive(Clone)]
pub(crate) enum CacheUpdate {
    /// Every object, sorted.
    Snapshot(Arc<[Object]>),
    Applied(Object),
    Deleted(ObjectKey),
}

/// A channel that starts with a [`CacheUpdate::Snapshot`], and closes if its reader falls [`DEFAULT_QUEUE_LIMIT`]
/// updates behind.
pub(crate) type CacheUpdates = mpsc::Receiver<CacheUpdate>;

#[derive(Default)]
pub(crate) struct Observers(Vec<mpsc::Sender<CacheUpdate>>);

impl Observers {
    pub fn add(&mut self, first: Option<CacheUpdate>) -> CacheUpdates {
        let (sender, updates) = mpsc::channel(DEFAULT_QUEUE_LIMIT);
        if let Some(first) = first {
            sender.try_send(first).ok();
        }
        self.0.retain(|other| !other.is_closed());
        self.0.push(sender);
        updates
    }

    pub fn send(&mut self, update: impl FnOnce() -> CacheUpdate) {
        if !self.0.is_empty() {
            let update = update();
            self.0.retain(|observer| observer.try_send(update.clone()).is_ok());
        }
    }
}
