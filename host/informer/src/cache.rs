//! An informer's objects, their indexes, and the subscriptions that hear of each change.
//!
//! One lock covers all three, so a new subscription gets every object exactly once: either among its
//! initial adds or as a later change. That lock is taken before a queue's, never after.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::ops::Bound;
use std::sync::Arc;

use kubehook_cluster::{Object, ObjectKey, Query};

use crate::Mode;
use crate::sink::EventSink;
use crate::steps::{Observers, Step, Steps};

/// A mistake in naming an index.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum IndexError {
    /// The informer has an index of this name already.
    #[error("there is already an index named {0:?}")]
    Exists(String),
    /// The informer has no index of this name.
    #[error("there is no index named {0:?}")]
    Unknown(String),
}

/// A stretch of a cache. The default is all of it.
#[derive(Clone, Copy, Debug, Default)]
pub struct Part<'a> {
    /// Only the objects that this index has under this value.
    pub index: Option<(&'a str, &'a str)>,
    /// Only this namespace.
    pub namespace: Option<&'a str>,
    /// Only what sorts after this.
    pub after: Option<&'a ObjectKey>,
}

/// How much a cache holds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct CacheSize {
    /// How many objects.
    pub objects: usize,
    /// The length of their JSON.
    pub bytes: usize,
}

pub(crate) type IndexFn = Box<dyn Fn(&Object) -> Vec<String> + Send + Sync>;

pub(crate) type TapFn = Arc<dyn Fn(Option<&Object>, Option<&Object>) + Send + Sync>;

struct Index {
    values_of: IndexFn,
    keys: HashMap<String, BTreeSet<ObjectKey>>,
}

impl Index {
    fn insert(&mut self, object: &Object) {
        for value in (self.values_of)(object) {
            self.keys.entry(value).or_default().insert(object.key().clone());
        }
    }

    fn remove(&mut self, object: &Object) {
        for value in (self.values_of)(object) {
            if self.keys.get_mut(&value).is_some_and(|keys| keys.remove(object.key()) && keys.is_empty()) {
                self.keys.remove(&value);
            }
        }
    }
}

#[derive(Default)]
pub(crate) struct Cache {
    objects: BTreeMap<ObjectKey, Object>,
    bytes: usize,
    indexes: HashMap<String, Index>,
    filled: bool,
    /// Those that wait for the first list.
    newcomers: Vec<(EventSink, Mode)>,
    followers: Vec<EventSink>,
    observers: Observers,
    pub taps: Vec<TapFn>,
}

impl Cache {
    pub fn get(&self, key: &ObjectKey) -> Option<&Object> {
        self.objects.get(key)
    }

    pub fn objects(&self) -> impl Iterator<Item = &Object> {
        self.objects.values()
    }

    pub fn size(&self) -> CacheSize {
        CacheSize { objects: self.objects.len(), bytes: self.bytes }
    }

    pub fn add_index(&mut self, name: &str, values_of: IndexFn) -> Result<(), IndexError> {
        if self.indexes.contains_key(name) {
            return Err(IndexError::Exists(name.to_owned()));
        }
        let mut index = Index { values_of, keys: HashMap::new() };
        self.objects.values().for_each(|object| index.insert(object));
        self.indexes.insert(name.to_owned(), index);
        Ok(())
    }

    pub fn index_size(&self, name: &str, value: &str) -> usize {
        self.indexes.get(name).and_then(|index| index.keys.get(value)).map_or(0, BTreeSet::len)
    }

    pub fn part<'a>(&'a self, part: Part<'a>) -> Result<impl Iterator<Item = &'a Object>, IndexError> {
        let start = part.after.cloned().max(part.namespace.map(|namespace| ObjectKey::new(Some(namespace), "")));
        let range = (start.map_or(Bound::Unbounded, Bound::Excluded), Bound::Unbounded);
        let objects: Box<dyn Iterator<Item = &Object>> = match part.index {
            None => Box::new(self.objects.range(range).map(|(_, object)| object)),
            Some((name, value)) => {
                let index = self.indexes.get(name).ok_or_else(|| IndexError::Unknown(name.to_owned()))?;
                let keys = index.keys.get(value).map(|keys| keys.range(range)).unwrap_or_default();
                Box::new(keys.filter_map(|key| self.objects.get(key)))
            }
        };
        Ok(objects.take_while(move |object| part.namespace.is_none() || object.key().namespace() == part.namespace))
    }

    pub fn attach(&mut self, sink: &EventSink, mode: Mode, query: &Query) {
        self.detach(sink);
        if !self.filled {
            return self.newcomers.push((sink.clone(), mode));
        }
        sink.replace(|key| query.spans(key), &self.objects);
        if mode == Mode::Follow {
            self.followers.push(sink.clone());
        }
    }

    pub fn detach(&mut self, sink: &EventSink) {
        self.newcomers.retain(|(other, _)| other != sink);
        self.followers.retain(|other| other != sink);
    }

    /// The whole cache, once it is filled, and then each change.
    pub fn observe(&mut self) -> Steps {
        let first = self.filled.then(|| Step::Whole(self.objects().cloned().collect()));
        self.observers.add(first)
    }

    pub fn apply(&mut self, object: Object) {
        let old = self.objects.insert(object.key().clone(), object.clone());
        self.bytes = self.bytes + object.json().len() - old.as_ref().map_or(0, |old| old.json().len());
        for index in self.indexes.values_mut() {
            old.iter().for_each(|old| index.remove(old));
            index.insert(&object);
        }
        for sink in &self.followers {
            sink.apply(&object);
        }
        self.observers.send(|| Step::Applied(object.clone()));
        self.taps.iter().for_each(|tap| tap(old.as_ref(), Some(&object)));
    }

    pub fn delete(&mut self, key: &ObjectKey, final_state: Option<&Object>) {
        let Some(old) = self.objects.remove(key) else { return };
        self.bytes -= old.json().len();
        self.indexes.values_mut().for_each(|index| index.remove(&old));
        for sink in &self.followers {
            sink.delete(key, final_state);
        }
        self.observers.send(|| Step::Deleted(key.clone()));
        self.taps.iter().for_each(|tap| tap(Some(&old), None));
    }

    /// Takes in a complete list: what is missing from it is deleted, and what is unchanged is no event.
    pub fn replace(&mut self, listed: BTreeMap<ObjectKey, Object>, query: &Query) {
        // Halfway through, the cache is in a state that the cluster never had.
        let mut observers = std::mem::take(&mut self.observers);
        let vanished: Vec<_> = self.objects.keys().filter(|key| !listed.contains_key(key)).cloned().collect();
        vanished.iter().for_each(|key| self.delete(key, None));
        for object in listed.into_values() {
            if !self.get(object.key()).is_some_and(|cached| cached.is_same_version(&object)) {
                self.apply(object);
            }
        }
        self.filled = true;
        observers.send(|| Step::Whole(self.objects().cloned().collect()));
        self.observers = observers;
        for (sink, mode) in std::mem::take(&mut self.newcomers) {
            self.attach(&sink, mode, query);
        }
    }
}
