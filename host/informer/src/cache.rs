//! An informer's objects, their indexes, and the subscriptions that receive each change.
//!
//! One lock covers all three, so a new subscription gets every object exactly once: either among its
//! initial adds or as a later change. That lock is taken before a queue's, never after.

use std::collections::{BTreeMap, HashMap};
use std::ops::Bound;
use std::sync::{Arc, Weak};

use kubehook_cluster::{CachedObject, Object, ObjectKey, Query, WatchEvent};
use parking_lot::Mutex;

use crate::change_id::ChangeId;
use crate::event::Origin;
use crate::index::{Index, IndexError, IndexFn};
use crate::observers::{CacheUpdate, CacheUpdates, Observers};
use crate::queue::Mode;
use crate::sink::EventSink;

/// Selects a part of a cache. The default is the whole cache.
#[derive(Clone, Copy, Debug, Default)]
pub struct CacheRange<'a> {
    /// Only the objects that this index has under this value.
    pub index: Option<(&'a str, &'a str)>,
    /// Only this namespace.
    pub namespace: Option<&'a str>,
    /// Only the objects whose keys sort after this key.
    pub after: Option<&'a ObjectKey>,
}

/// How much a cache holds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct CacheSize {
    /// The number of objects.
    pub objects: usize,
    /// The total length of the objects' JSON, before any compression.
    pub bytes: usize,
}

/// The keys that sort after `after`, in one namespace or in all.
#[derive(Default)]
pub(crate) struct KeyRange<'a> {
    pub namespace: Option<&'a str>,
    pub after: Option<ObjectKey>,
}

/// One change to a cache.
#[derive(Clone, Copy)]
pub struct CacheChange<'a> {
    /// The object before the change, unless it is new.
    pub old: Option<&'a Object>,
    /// The object after the change, unless it has gone.
    pub new: Option<&'a Object>,
    origin: Origin,
}

impl<'a> CacheChange<'a> {
    /// The old and the new object.
    pub fn versions(self) -> impl Iterator<Item = &'a Object> {
        self.old.into_iter().chain(self.new)
    }

    /// `None` if a relist found the change, which may then stand for several.
    pub fn id(self) -> Option<ChangeId> {
        match (self.origin, self.new) {
            (Origin::Watch, Some(new)) => Some(ChangeId::of(new)),
            (Origin::Watch, None) => ChangeId::of_delete(self.old?),
            _ => None,
        }
    }
}

pub(crate) type ListenerFn = Arc<dyn Fn(CacheChange<'_>) + Send + Sync>;

type LoggedChanges = Mutex<Vec<(WatchEvent, Origin)>>;

/// Collects every change to a cache, for as long as it lives.
pub(crate) type ChangeLog = Arc<LoggedChanges>;

#[derive(Default)]
pub(crate) struct Cache {
    objects: BTreeMap<ObjectKey, CachedObject>,
    bytes: usize,
    indexes: HashMap<String, Weak<Index>>,
    /// Keeps the indexes from `Informer::add_index` alive.
    permanent_indexes: Vec<Arc<Index>>,
    /// Whether the first list has arrived.
    has_synced: bool,
    /// The subscriptions that wait for the first list.
    pending_sinks: Vec<(EventSink, Mode)>,
    /// The subscriptions that receive each change.
    sinks: Vec<EventSink>,
    observers: Observers,
    change_logs: Vec<Weak<LoggedChanges>>,
    pub listeners: Vec<ListenerFn>,
}

impl Cache {
    pub fn get(&self, key: &ObjectKey) -> Option<&CachedObject> {
        self.objects.get(key)
    }

    fn objects(&self) -> impl Iterator<Item = Object> {
        self.objects.values().map(CachedObject::open)
    }

    pub fn has_synced(&self) -> bool {
        self.has_synced
    }

    pub fn size(&self) -> CacheSize {
        CacheSize { objects: self.objects.len(), bytes: self.bytes }
    }

    /// Whether this very copy of an object is the cached one.
    pub fn holds(&self, object: &Object) -> bool {
        self.get(object.key()).is_some_and(|cached| cached.is_same_copy(object))
    }

    /// Returns the first `limit` objects in `range`. With `index`, only those that it has under that value.
    pub fn read(&self, index: Option<(&Index, &str)>, range: &KeyRange<'_>, limit: usize) -> Vec<Object> {
        let namespace_start = range.namespace.map(|namespace| ObjectKey::new(Some(namespace), ""));
        let start = range.after.as_ref().max(namespace_start.as_ref());
        let bounds = (start.map_or(Bound::Unbounded, Bound::Excluded), Bound::Unbounded);
        let is_in_range =
            |object: &&CachedObject| range.namespace.is_none() || object.key().namespace() == range.namespace;
        match index {
            None => {
                let objects = self.objects.range(bounds).map(|(_, object)| object);
                objects.take_while(is_in_range).take(limit).map(CachedObject::open).collect()
            }
            Some((index, value)) => index.with_keys(value, |keys| {
                let objects = keys.range(bounds).filter_map(|key| self.objects.get(key));
                objects.take_while(is_in_range).take(limit).map(CachedObject::open).collect()
            }),
        }
    }

    /// Finds an index that is still in use. It may not be backfilled yet.
    pub fn index(&self, name: &str) -> Option<Arc<Index>> {
        self.indexes.get(name)?.upgrade()
    }

    /// Returns the index of this name, and registers an empty one if there is none.
    pub fn shared_index(&mut self, name: &str, values_of: IndexFn) -> Arc<Index> {
        self.index(name).unwrap_or_else(|| {
            self.indexes.retain(|_, index| index.strong_count() > 0);
            let index = Arc::new(Index::new(values_of));
            self.indexes.insert(name.to_owned(), Arc::downgrade(&index));
            index
        })
    }

    /// Registers an empty index that lives as long as the cache.
    pub fn add_permanent_index(&mut self, name: &str, values_of: IndexFn) -> Result<Arc<Index>, IndexError> {
        if self.index(name).is_some() {
            return Err(IndexError::Exists(name.to_owned()));
        }
        let index = self.shared_index(name, values_of);
        self.permanent_indexes.push(Arc::clone(&index));
        Ok(index)
    }

    fn update_indexes(&self, old: Option<&Object>, new: Option<&Object>) {
        for index in self.indexes.values().filter_map(Weak::upgrade) {
            index.update(old, new);
        }
    }

    /// Registers a subscription, and returns the objects that it starts with, unless it must wait for the first list.
    ///
    /// The caller must lock the subscription's queue before it unlocks the cache, and queue those objects first.
    pub fn attach(&mut self, sink: &EventSink, mode: Mode) -> Option<Vec<Object>> {
        self.detach(sink);
        if !self.has_synced {
            self.pending_sinks.push((sink.clone(), mode));
            return None;
        }
        if mode == Mode::Follow {
            self.sinks.push(sink.clone());
        }
        Some(self.objects().collect())
    }

    pub fn detach(&mut self, sink: &EventSink) {
        self.pending_sinks.retain(|(other, _)| other != sink);
        self.sinks.retain(|other| other != sink);
    }

    /// Adds an observer, which receives a snapshot once the cache has synced, and then each change.
    pub fn observe(&mut self) -> CacheUpdates {
        let first = self.has_synced.then(|| CacheUpdate::Snapshot(self.objects().collect()));
        self.observers.add(first)
    }

    pub fn log_changes(&mut self) -> ChangeLog {
        let log = ChangeLog::default();
        self.change_logs.push(Arc::downgrade(&log));
        log
    }

    fn log(&mut self, change: impl Fn() -> (WatchEvent, Origin)) {
        self.change_logs.retain(|log| log.upgrade().map(|log| log.lock().push(change())).is_some());
    }

    /// Applies an add or an update that the watch reported, and returns the new size.
    pub fn apply(&mut self, object: &Object) -> CacheSize {
        self.insert(object, Origin::Watch);
        self.size()
    }

    fn insert(&mut self, object: &Object, origin: Origin) {
        let old = self.objects.insert(object.key().clone(), object.as_cached().clone());
        self.bytes = self.bytes + object.as_cached().json_length() - old.as_ref().map_or(0, CachedObject::json_length);
        let old = old.map(Object::from);
        self.update_indexes(old.as_ref(), Some(object));
        for sink in &self.sinks {
            sink.apply(object, origin);
        }
        self.log(|| (WatchEvent::Applied(object.clone()), origin));
        self.observers.send(|| CacheUpdate::Applied(object.clone()));
        self.listeners
            .iter()
            .for_each(|listener| listener(CacheChange { old: old.as_ref(), new: Some(object), origin }));
    }

    pub fn delete(&mut self, key: &ObjectKey, final_state: Option<&Object>) {
        let Some(old) = self.objects.remove(key) else { return };
        self.bytes -= old.json_length();
        let old = Object::from(old);
        self.update_indexes(Some(&old), None);
        for sink in &self.sinks {
            sink.delete(key, final_state);
        }
        if let Some(final_state) = final_state {
            self.log(|| (WatchEvent::Deleted(final_state.clone()), Origin::Watch));
        }
        self.observers.send(|| CacheUpdate::Deleted(key.clone()));
        let origin = if final_state.is_some() { Origin::Watch } else { Origin::Relist };
        self.listeners.iter().for_each(|listener| listener(CacheChange { old: Some(&old), new: None, origin }));
    }

    /// Applies a complete list. An object that is missing from it is deleted, and an unchanged one causes no event.
    pub fn replace(&mut self, listed: BTreeMap<ObjectKey, CachedObject>, query: &Query) {
        // Observers get one snapshot at the end, since the states in between never existed in the cluster.
        let mut observers = std::mem::take(&mut self.observers);
        let vanished: Vec<_> = self.objects.keys().filter(|key| !listed.contains_key(key)).cloned().collect();
        vanished.iter().for_each(|key| self.delete(key, None));
        for object in listed.into_values().map(Object::from) {
            if !self.get(object.key()).is_some_and(|cached| cached.is_same_version(&object)) {
                self.insert(&object, Origin::Relist);
            }
        }
        self.has_synced = true;
        observers.send(|| CacheUpdate::Snapshot(self.objects().collect()));
        self.observers = observers;
        for (sink, mode) in std::mem::take(&mut self.pending_sinks) {
            let objects = self.attach(&sink, mode).unwrap_or_default();
            sink.update(|subscription, context| subscription.replace(query, &objects, context));
        }
    }
}
