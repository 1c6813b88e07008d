//! A secondary index of a cache.
//!
//! An index is registered with its cache first and backfilled afterwards, so it misses no change. Readers wait for
//! the backfill. The cache holds only a weak reference, so an index is freed with its last [`IndexHandle`].

use std::collections::{BTreeSet, HashMap};
use std::sync::{Arc, OnceLock};

use kubehook_cluster::{Object, ObjectKey};
use parking_lot::Mutex;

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

/// Keeps an index from [`Informer::shared_index`](crate::Informer::shared_index) alive.
///
/// Dropping a handle takes no lock, so it is safe anywhere, even in a filter or a change listener.
#[derive(Clone)]
#[must_use = "an index is removed when its last handle is dropped"]
pub struct IndexHandle {
    pub(crate) _index: Arc<Index>,
}

/// Returns the values under which an object is indexed.
pub(crate) type IndexFn = Box<dyn Fn(&Object) -> Vec<String> + Send + Sync>;

pub(crate) struct Index {
    values_of: IndexFn,
    /// Locked only while the cache is locked, so this lock is never contended.
    keys_by_value: Mutex<HashMap<String, BTreeSet<ObjectKey>>>,
    /// Set once the index holds the objects that were cached before it was registered.
    backfilled: OnceLock<()>,
}

impl Index {
    pub fn new(values_of: IndexFn) -> Self {
        Self { values_of, keys_by_value: Mutex::default(), backfilled: OnceLock::new() }
    }

    /// Runs `backfill` unless it has run before. If another thread is running it, waits for that thread.
    pub fn backfill_once(&self, backfill: impl FnOnce()) {
        self.backfilled.get_or_init(backfill);
    }

    pub fn values_of(&self, object: &Object) -> Vec<String> {
        (self.values_of)(object)
    }

    /// Calls `read` with the keys under `value`.
    pub fn with_keys<T>(&self, value: &str, read: impl FnOnce(&BTreeSet<ObjectKey>) -> T) -> T {
        read(self.keys_by_value.lock().get(value).unwrap_or(&BTreeSet::new()))
    }

    /// Applies one change of the cache. `old` need not have been backfilled yet.
    pub fn update(&self, old: Option<&Object>, new: Option<&Object>) {
        if let Some(old) = old {
            self.remove(old.key(), self.values_of(old));
        }
        if let Some(new) = new {
            self.insert(new.key(), self.values_of(new));
        }
    }

    pub fn insert(&self, key: &ObjectKey, values: Vec<String>) {
        let mut keys_by_value = self.keys_by_value.lock();
        for value in values {
            keys_by_value.entry(value).or_default().insert(key.clone());
        }
    }

    fn remove(&self, key: &ObjectKey, values: Vec<String>) {
        let mut keys_by_value = self.keys_by_value.lock();
        for value in values {
            if keys_by_value.get_mut(&value).is_some_and(|keys| keys.remove(key) && keys.is_empty()) {
                keys_by_value.remove(&value);
            }
        }
    }
}
