//! Reads a subscription's progress from outside its handler.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use crate::progress::Record;
use crate::queue::SubscriptionQueue;
use crate::sink::OpenSink;

/// Reads the [`Record`]s of one subscription, at any time, also during a call.
///
/// After its [`Subscription`](crate::Subscription) is dropped, it still reads what that had queued.
pub struct Tracker(pub(crate) Arc<OpenSink>);

impl Tracker {
    /// The records that have changed since the last read, or `None` if so many have that all must be read.
    pub fn take_changed(&self) -> Option<Vec<Record>> {
        self.read(SubscriptionQueue::take_changed_records)
    }

    /// Every record.
    pub fn take_all(&self) -> Vec<Record> {
        self.read(SubscriptionQueue::take_all_records)
    }

    /// Drops the records that have been dormant for `lifetime`, and returns how many those were.
    ///
    /// A record's time starts at the first call that finds it dormant.
    pub fn expire(&self, now: SystemTime, lifetime: Duration) -> usize {
        self.read(|subscription| subscription.expire(now, lifetime))
    }

    /// The namespaces of the dormant records.
    pub fn dormant_namespaces(&self) -> BTreeSet<String> {
        self.read(|subscription| subscription.dormant_namespaces())
    }

    fn read<T: Default>(&self, read: impl FnOnce(&mut SubscriptionQueue) -> T) -> T {
        let mut queue = self.0.shared.lock();
        queue.with_subscription(self.0.id, |subscription, _| read(subscription)).unwrap_or_default()
    }
}

impl Drop for Tracker {
    fn drop(&mut self) {
        self.read(SubscriptionQueue::stop_tracking);
    }
}
