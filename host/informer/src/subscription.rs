//! Connects some informers to a work queue.

use std::sync::Arc;
use std::time::Duration;

use kubehook_cluster::{Object, ObjectKey};

use crate::cause::Cause;
use crate::event::SubscriptionId;
use crate::filter::EventFilter;
use crate::informer::Informer;
use crate::progress::Recovery;
use crate::sink::{EventSink, OpenSink};
use crate::tracker::Tracker;

/// How long a new informer gets to reach the version of the one that it replaces.
const HANDOVER_TIMEOUT: Duration = Duration::from_millis(100);

/// One sequence of events in a [`WorkQueue`](crate::WorkQueue). Dropping it drops what it has queued.
pub struct Subscription {
    sink: Arc<OpenSink>,
    informers: Vec<Informer>,
}

impl Subscription {
    pub(crate) fn new(sink: EventSink) -> Self {
        Self { sink: Arc::new(OpenSink(sink)), informers: Vec::new() }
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
        self.configure(&informers, filter);
        let mode = self.sink.shared.lock().mode();
        for informer in &informers {
            informer.attach(&self.sink, mode, None);
        }
        self.informers = informers;
    }

    /// Starts to note which records change. `on_change` runs at the first change after each read, and must be quick.
    ///
    /// While the tracker lives, a name that leaves through [`follow`](Self::follow) keeps a dormant record. If the
    /// subscription covers it again, the handler is told what it has missed.
    pub fn track(&self, on_change: impl Fn() + Send + 'static) -> Tracker {
        self.sink.update(|subscription, _| subscription.track(Box::new(on_change)));
        Tracker(Arc::clone(&self.sink))
    }

    /// Like a first [`follow`](Self::follow), for a [tracked](Self::track) subscription that an earlier run has saved.
    ///
    /// | the object | the handler gets |
    /// |---|---|
    /// | was handled, and is unchanged | an initial add |
    /// | was handled, and has changed | an initial add, and an update from the handled version |
    /// | is new | an add that is not initial |
    /// | has gone | a delete, after its add if that was unfinished |
    /// | is no longer covered | nothing, and its record becomes dormant |
    /// | is newly covered | an initial add |
    pub fn resume(&mut self, filter: EventFilter, mut recovery: Recovery) {
        let informers: Vec<Informer> = recovery.change_logs.iter().map(|(informer, _)| informer.clone()).collect();
        self.configure(&informers, filter);
        let mode = self.sink.shared.lock().mode();
        for informer in &informers {
            informer.attach(&self.sink, mode, Some(&mut recovery));
        }
        self.sink
            .update(|subscription, _| subscription.keep_dormant(recovery.records.into_values(), &recovery.selectors));
        // These find their records among the dormant ones when they have a list.
        for informer in &recovery.unsynced {
            informer.attach(&self.sink, mode, None);
        }
        self.informers = informers;
    }

    /// Lets `informers` catch up with those that they are to replace. Call [`follow`](Self::follow) next.
    ///
    /// Two watches of one cluster are a moment apart, and a switch to the slower would show an object going back.
    pub async fn prepare_handover(&mut self, informers: &[Informer]) {
        let replaced = self.detach_except(informers);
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
    }

    /// Asks the key filter about one key again. An object that now passes is an initial add, and one that no
    /// longer passes is a delete.
    pub fn refilter(&self, key: &ObjectKey) {
        for informer in self.informers.iter().filter(|informer| informer.query().spans(key)) {
            informer.refilter(&self.sink, key);
        }
    }

    /// Asks the key filter about every object in a namespace again. One that now passes is an add that is not
    /// initial, as if it had come to match a selector. One that no longer passes is a delete.
    pub fn refilter_namespace(&self, namespace: &str) {
        let any_key = ObjectKey::new(Some(namespace), "");
        for informer in self.informers.iter().filter(|informer| informer.query().spans(&any_key)) {
            informer.refilter_namespace(&self.sink, namespace);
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

    fn configure(&self, informers: &[Informer], filter: EventFilter) {
        let now = self.sink.shared.clock.now();
        let queries: Vec<_> = informers.iter().map(Informer::query).collect();
        self.sink.update(|subscription, context| subscription.configure(filter, &queries, now, context));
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
    }
}
