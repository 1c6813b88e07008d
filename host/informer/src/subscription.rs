//! Connects some informers to a work queue.

use std::time::Duration;

use kubehook_cluster::{Object, ObjectKey};

use crate::cause::Cause;
use crate::event::SubscriptionId;
use crate::filter::EventFilter;
use crate::informer::Informer;
use crate::sink::EventSink;

/// How long a new informer gets to reach the version of the one that it replaces.
const HANDOVER_TIMEOUT: Duration = Duration::from_millis(100);

/// One sequence of events in a [`WorkQueue`](crate::WorkQueue). Dropping it drops what it has queued.
pub struct Subscription {
    sink: EventSink,
    informers: Vec<Informer>,
}

impl Subscription {
    pub(crate) fn new(sink: EventSink) -> Self {
        Self { sink, informers: Vec::new() }
    }

    /// The id that the subscription's events carry.
    pub fn id(&self) -> SubscriptionId {
        self.sink.id
    }

    /// Follows `informers`, which must not overlap: either one, or one per namespace.
    ///
    /// This can be called again at any time. The caches are compared with what the handler has seen,
    /// so it gets an initial add for what is new to it, a delete for what has left, and no event
    /// for the rest. An informer that was followed before is followed without a gap.
    pub fn follow(&mut self, informers: Vec<Informer>, filter: EventFilter) {
        self.detach_except(&informers);
        let now = self.sink.shared.clock.now();
        self.sink.update(|subscription, context| {
            subscription.set_filter(filter, now, context);
            let is_outside = |key: &ObjectKey| !informers.iter().any(|informer| informer.query().spans(key));
            subscription.replace(is_outside, &[], context);
        });
        let mode = self.sink.shared.lock().mode();
        for informer in &informers {
            informer.attach(&self.sink, mode);
        }
        self.informers = informers;
    }

    /// Like [`follow`](Self::follow), but first lets the new informers catch up with those that they replace.
    ///
    /// Two watches of one cluster are a moment apart, and a switch to the slower would show an object going back.
    pub async fn hand_over(&mut self, informers: Vec<Informer>, filter: EventFilter) {
        let replaced = self.detach_except(&informers);
        let caught_up = async {
            for new in informers.iter().filter(|new| new.has_synced() && !self.informers.contains(new)) {
                for version in replaced.iter().filter_map(Informer::version) {
                    new.reached(&version).await;
                }
            }
        };
        // A watch on which nothing happens does not advance, and has nothing to catch up with.
        tokio::select! {
            biased;
            () = caught_up => {}
            () = self.sink.shared.clock.sleep(HANDOVER_TIMEOUT) => {}
        }
        self.follow(informers, filter);
    }

    /// Asks the key filter about one key again. An object that now passes is an initial add, and one that no
    /// longer passes is a delete.
    pub fn refilter(&self, key: &ObjectKey) {
        for informer in self.informers.iter().filter(|informer| informer.query().spans(key)) {
            informer.refilter(&self.sink, key);
        }
    }

    /// Resyncs one object, if the subscription has it, with [`Cause::Requested`].
    pub fn resync(&self, key: &ObjectKey) {
        self.sink.shared.update(|queue| queue.resync(self.sink.id, key, Cause::Requested));
    }

    /// Reports that the running call wrote this version, so that its event does not end the object's backoff.
    pub fn record_own_write(&self, written: &Object) {
        self.sink.update(|subscription, _| subscription.record_own_write(written));
    }

    fn detach_except(&mut self, kept: &[Informer]) -> Vec<Informer> {
        let detached: Vec<_> = self.informers.extract_if(.., |informer| !kept.contains(informer)).collect();
        for informer in &detached {
            informer.detach(&self.sink);
        }
        detached
    }
}

impl Drop for Subscription {
    fn drop(&mut self) {
        self.detach_except(&[]);
        self.sink.shared.update(|queue| queue.close(self.sink.id));
    }
}
