//! Reading a subscription's records, setting them aside, and going on from them.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use kubehook_cluster::{Object, ObjectKey, Query};

use super::SubscriptionQueue;
use crate::event::Origin;
use crate::progress::{Lifetime, Record, Recovery, Selectors, Stage};
use crate::queue::backlog::Delta;
use crate::queue::context::QueueContext;
use crate::queue::records::{Restore, lifetimes_of};
use crate::queue::tracking::{OnChange, Tracking};

/// Reading.
impl SubscriptionQueue {
    /// From now on, notes which records change, and keeps those of names that leave the subscription.
    pub fn track(&mut self, on_change: OnChange) {
        self.tracking = Some(Box::new(Tracking::new(on_change)));
    }

    pub fn stop_tracking(&mut self) {
        self.tracking = None;
    }

    pub fn take_changed_records(&mut self) -> Option<Vec<Record>> {
        let changed = self.tracking.as_mut()?.take_changed()?;
        Some(changed.iter().map(|key| self.record(key)).collect())
    }

    pub fn take_all_records(&mut self) -> Vec<Record> {
        let Some(tracking) = &mut self.tracking else { return Vec::new() };
        tracking.take_changed();
        let only_dormant = tracking.dormant.keys().filter(|key| !self.objects.contains_key(*key));
        let keys: Vec<ObjectKey> = self.objects.keys().chain(only_dormant).cloned().collect();
        keys.iter().map(|key| self.record(key)).filter(|record| !record.lifetimes.is_empty()).collect()
    }

    pub fn expire(&mut self, now: SystemTime, lifetime: Duration) -> usize {
        self.tracking.as_mut().map_or(0, |tracking| tracking.expire(now, lifetime, self.objects.len()))
    }

    pub fn dormant_namespaces(&self) -> BTreeSet<String> {
        let keys = self.tracking.iter().flat_map(|tracking| tracking.dormant.keys());
        let namespaces: BTreeSet<&str> = keys.filter_map(ObjectKey::namespace).collect();
        namespaces.into_iter().map(str::to_owned).collect()
    }

    fn record(&self, key: &ObjectKey) -> Record {
        if let Some(dormant) = self.tracking.as_ref().and_then(|tracking| tracking.dormant.get(key)) {
            return dormant.clone();
        }
        let running = self.running.iter().find(|delta| delta.object.key() == key);
        let lifetimes = self.objects.get(key).map(|state| lifetimes_of(state, running)).unwrap_or_default();
        Record { lifetimes, ..Record::empty(key.clone()) }
    }

    pub(super) fn mark_changed(&mut self, key: &ObjectKey) {
        if let Some(tracking) = &mut self.tracking {
            tracking.mark(key, self.objects.len());
        }
    }

    /// Reports that the handler has finished with a change.
    pub(super) fn mark_finished(&mut self, delta: &Delta) {
        let Some(tracking) = self.tracking.as_mut().filter(|_| !delta.is_handled_add()) else { return };
        if !tracking.dormant.is_empty() {
            tracking.finish(delta);
        }
        tracking.mark(delta.object.key(), self.objects.len());
    }
}

/// Setting aside.
impl SubscriptionQueue {
    /// Keeps the record of a name that is about to leave the subscription. Call it before its delete is queued.
    pub(super) fn set_aside_leaving(&mut self, key: &ObjectKey, selectors: &Arc<Selectors>) {
        if self.tracking.is_none() {
            return;
        }
        let mut record = self.record(key);
        // The handler is told that the object has left, so any later event needs an add before it.
        for lifetime in record.lifetimes.iter_mut().filter(|lifetime| lifetime.stage == Stage::Handled) {
            lifetime.stage = Stage::InitialAdd;
        }
        self.set_aside(record, selectors);
    }

    /// Leaves the running call, and all that follows for its name, to the next run. Returns whether there is one.
    pub(super) fn postpone(&mut self, key: &ObjectKey) -> bool {
        let has_next_run = self.tracking.is_some() && self.running.iter().any(|delta| delta.object.key() == key);
        if has_next_run {
            self.set_aside(self.record(key), &Arc::clone(&self.selectors));
        }
        has_next_run
    }

    fn set_aside(&mut self, record: Record, selectors: &Arc<Selectors>) {
        self.mark_changed(&record.key);
        if let Some(tracking) = &mut self.tracking {
            tracking.set_aside(record, selectors);
        }
    }
}

/// Going on.
impl SubscriptionQueue {
    /// Takes the first list of `query`, and the records that it covers. The objects are sorted by key.
    pub fn resume(&mut self, query: &Query, objects: &[Object], recovery: &mut Recovery, context: &mut QueueContext) {
        self.has_resumed = true;
        let is_gone = |record: &Record| self.has_gone(record, &recovery.selectors, query, objects);
        let mut gone: Vec<Record> =
            recovery.records.extract_if(|_, record| is_gone(record)).map(|(_, record)| record).collect();
        gone.sort_by_cached_key(order_of_deletion);
        for record in gone {
            self.restore(record, None, context);
        }
        self.reserve(objects);
        for object in objects {
            if !self.filter.admits(object.key()) {
                continue;
            }
            match recovery.records.remove(object.key()).filter(|record| !record.lifetimes.is_empty()) {
                Some(record) => self.restore(record, Some(object), context),
                None if recovery.is_new(object) => {
                    self.restore(Record::empty(object.key().clone()), Some(object), context)
                }
                None => self.apply(object, Origin::Snapshot, context),
            }
        }
    }

    /// Keeps the saved records of names that the queue does not have, for when the subscription covers them.
    pub fn keep_dormant(&mut self, records: impl IntoIterator<Item = Record>, selectors: &Arc<Selectors>) {
        for record in records {
            if !self.objects.contains_key(&record.key) {
                self.set_aside(record, selectors);
            }
        }
    }

    /// Goes on from the dormant record of a name that the subscription covers again. Returns whether there was one.
    pub(super) fn wake(&mut self, key: &ObjectKey, cached: Option<&Object>, context: &mut QueueContext) -> bool {
        let dormant = self.tracking.as_mut().map(|tracking| &mut tracking.dormant);
        let record = dormant.filter(|dormant| !dormant.is_empty()).and_then(|dormant| dormant.remove(key));
        record.map(|record| self.restore(record, cached, context)).is_some()
    }

    /// Wakes the dormant records, or `only` one, whose objects are missing from this list of `query`.
    pub(super) fn wake_gone(
        &mut self,
        query: &Query,
        objects: &[Object],
        only: Option<&ObjectKey>,
        context: &mut QueueContext,
    ) {
        let Some(tracking) = &self.tracking else { return };
        let gone = match only {
            Some(key) => self.gone_among(tracking.dormant.get(key), query, objects),
            None => self.gone_among(tracking.dormant.values(), query, objects),
        };
        for key in gone {
            self.wake(&key, None, context);
        }
    }

    /// Like [`wake_gone`](Self::wake_gone), for a list of one namespace.
    pub(super) fn wake_gone_in(
        &mut self,
        namespace: &str,
        query: &Query,
        objects: &[Object],
        context: &mut QueueContext,
    ) {
        let Some(tracking) = &self.tracking else { return };
        let dormant = tracking.dormant.values().filter(|record| record.key.namespace() == Some(namespace));
        for key in self.gone_among(dormant, query, objects) {
            self.wake(&key, None, context);
        }
    }

    /// The names of those `records` whose objects have gone, in the order of their deletes.
    fn gone_among<'a>(
        &self,
        records: impl IntoIterator<Item = &'a Record>,
        query: &Query,
        objects: &[Object],
    ) -> Vec<ObjectKey> {
        let is_gone = |record: &&Record| self.has_gone(record, &self.selectors, query, objects);
        let mut gone: Vec<&Record> = records.into_iter().filter(is_gone).collect();
        gone.sort_by_cached_key(|record| order_of_deletion(record));
        gone.into_iter().map(|record| record.key.clone()).collect()
    }

    /// Whether the subscription covers a record's object, and yet `objects` lack it. A record that is not dormant
    /// was made under `selectors`.
    fn has_gone(&self, record: &Record, selectors: &Selectors, query: &Query, objects: &[Object]) -> bool {
        let key = &record.key;
        if objects.binary_search_by(|object| object.key().cmp(key)).is_ok() {
            return false;
        }
        let earlier = record.dormant.as_ref().map_or(selectors, |dormant| &dormant.selectors);
        let is_selected =
            |last: &Lifetime| last.deletion.is_some() || self.selectors.still_match(earlier, &last.object);
        query.spans(key) && self.filter.admits(key) && record.lifetimes.last().is_some_and(is_selected)
    }

    fn restore(&mut self, record: Record, cached: Option<&Object>, context: &mut QueueContext) {
        let Record { key, lifetimes, dormant } = record;
        if let ([only @ Lifetime { stage: Stage::Handled | Stage::InitialAdd, deletion: None, .. }], Some(cached)) =
            (lifetimes.as_slice(), cached)
            && only.object.is_same_version(cached)
            && self.reserve_add(cached, only.stage == Stage::Handled, context)
        {
            if dormant.is_some() {
                self.mark_changed(&key);
            }
            return;
        }
        let cause = self.selectors.delete_cause();
        self.edit(&key, context, |state, filter, context| {
            Restore { state, filter, context }.run(lifetimes, cached, cause)
        });
        self.mark_changed(&key);
    }
}

/// Deletes are queued in the order of their versions, and then of their names.
fn order_of_deletion(record: &Record) -> (Option<u128>, ObjectKey) {
    let deletion = record.lifetimes.first().and_then(|first| first.deletion.as_ref());
    (deletion.and_then(|deletion| deletion.object.version().parse().ok()), record.key.clone())
}
