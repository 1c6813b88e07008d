//! A plugin's key-value store, which outlives its instances.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Bound;
use std::sync::Arc;

use parking_lot::Mutex;

/// The most that one plugin's state may hold: its keys and values, plus 64 bytes for each entry.
pub const MAX_STATE_BYTES: usize = 16 << 20;
const ENTRY_OVERHEAD: usize = 64;

/// The content of a [`KeyValueStore`].
pub type StateEntries = BTreeMap<String, Arc<[u8]>>;

/// A plugin's keys and values. Clones are the same state.
#[derive(Clone, Default)]
pub struct KeyValueStore(Arc<Mutex<Entries>>);

#[derive(Clone, Default)]
struct Entries {
    /// A store and its draft share the map until one of them writes.
    map: Arc<StateEntries>,
    bytes: usize,
    writes: u64,
    /// In a draft: how many writes the original had when it was copied.
    drafted_at: u64,
    /// In a draft: whether the plugin has read or written it.
    used: bool,
    /// Set while the store is being saved.
    tracking: Option<Tracking>,
}

#[derive(Clone)]
struct Tracking {
    changed: BTreeSet<String>,
    on_change: Arc<dyn Fn() + Send + Sync>,
}

impl KeyValueStore {
    /// Returns a copy for a new version, which starts beside the running one and may never replace it.
    pub fn draft(&self) -> Self {
        let entries = self.0.lock();
        let Entries { ref map, bytes, writes, .. } = *entries;
        let draft = Entries { map: Arc::clone(map), bytes, writes, drafted_at: writes, ..Entries::default() };
        Self(Arc::new(Mutex::new(draft)))
    }

    /// Takes over the content of `draft`, and returns whether the draft's instance can be kept.
    ///
    /// An instance has read stale data if it used the draft, and this store has changed since the draft was made.
    pub fn adopt(&self, draft: Self) -> bool {
        let draft = draft.0.lock().clone();
        let mut current = self.0.lock();
        if current.writes != draft.drafted_at {
            return !draft.used;
        }
        if draft.writes != draft.drafted_at {
            current.replace(draft.map);
        }
        true
    }

    /// Removes every entry.
    pub fn clear(&self) {
        self.restore(StateEntries::new());
    }

    /// Replaces every entry.
    pub fn restore(&self, saved: StateEntries) {
        self.0.lock().replace(Arc::new(saved));
    }

    /// A copy of every entry.
    pub fn entries(&self) -> StateEntries {
        StateEntries::clone(&self.0.lock().map)
    }

    /// Starts to note which keys change. `on_change` runs at the first change after each read, and must be quick.
    pub fn track(&self, on_change: impl Fn() + Send + Sync + 'static) {
        self.0.lock().tracking = Some(Tracking { changed: BTreeSet::new(), on_change: Arc::new(on_change) });
    }

    /// Ends [`track`](Self::track).
    pub fn stop_tracking(&self) {
        self.0.lock().tracking = None;
    }

    /// The keys that have changed since the last call, each with its value unless it was deleted.
    pub fn take_changes(&self) -> Vec<(String, Option<Arc<[u8]>>)> {
        let Entries { map, tracking, .. } = &mut *self.0.lock();
        let changed = tracking.as_mut().map(|tracking| std::mem::take(&mut tracking.changed)).unwrap_or_default();
        changed.into_iter().map(|key| (map.get(&key).cloned(), key)).map(|(value, key)| (key, value)).collect()
    }

    /// The value of one key.
    pub fn get(&self, key: &str) -> Option<Vec<u8>> {
        self.with(|entries| entries.map.get(key).map(|value| value.to_vec()))
    }

    pub(crate) fn set(&self, key: String, value: Vec<u8>) -> Result<(), String> {
        self.with(|entries| entries.set(key, value))
    }

    /// Sets or deletes a key if its value is `expected`, and returns whether it was.
    pub(crate) fn compare_and_swap(
        &self,
        key: String,
        expected: Option<&[u8]>,
        value: Option<Vec<u8>>,
    ) -> Result<bool, String> {
        self.with(|entries| {
            if entries.map.get(&key).map(|current| &**current) != expected {
                return Ok(false);
            }
            match value {
                Some(value) => entries.set(key, value)?,
                None => entries.delete(&key),
            }
            Ok(true)
        })
    }

    pub(crate) fn delete(&self, key: &str) {
        self.with(|entries| entries.delete(key));
    }

    pub(crate) fn keys(&self, prefix: &str) -> Vec<String> {
        self.with(|entries| {
            let from_prefix = entries.map.range::<str, _>((Bound::Included(prefix), Bound::Unbounded));
            from_prefix.map(|(key, _)| key).take_while(|key| key.starts_with(prefix)).cloned().collect()
        })
    }

    fn with<T>(&self, access: impl FnOnce(&mut Entries) -> T) -> T {
        let mut entries = self.0.lock();
        entries.used = true;
        access(&mut entries)
    }
}

impl Entries {
    fn set(&mut self, key: String, value: Vec<u8>) -> Result<(), String> {
        let bytes = self.bytes_without(&key) + entry_bytes(&key, &value);
        if bytes > MAX_STATE_BYTES {
            return Err(format!("the plugin's state would grow past its limit of {} MiB", MAX_STATE_BYTES >> 20));
        }
        self.edit(&key, bytes).insert(key, value.into());
        Ok(())
    }

    fn delete(&mut self, key: &str) {
        self.edit(key, self.bytes_without(key)).remove(key);
    }

    fn bytes_without(&self, key: &str) -> usize {
        self.bytes - self.map.get(key).map_or(0, |value| entry_bytes(key, value))
    }

    /// Counts a write to `key` after which the store holds `bytes`, and returns the map to make it in.
    fn edit(&mut self, key: &str, bytes: usize) -> &mut StateEntries {
        self.bytes = bytes;
        self.writes += 1;
        if let Some(tracking) = &mut self.tracking {
            tracking.mark(key);
        }
        Arc::make_mut(&mut self.map)
    }

    fn replace(&mut self, map: Arc<StateEntries>) {
        if let Some(tracking) = &mut self.tracking {
            let differs = |key: &&String| self.map.get(*key) != map.get(*key);
            self.map.keys().chain(map.keys()).filter(differs).for_each(|key| tracking.mark(key));
        }
        self.bytes = map.iter().map(|(key, value)| entry_bytes(key, value)).sum();
        self.writes += 1;
        self.map = map;
    }
}

impl Tracking {
    fn mark(&mut self, key: &str) {
        if self.changed.is_empty() {
            (self.on_change)();
        }
        if !self.changed.contains(key) {
            self.changed.insert(key.to_owned());
        }
    }
}

fn entry_bytes(key: &str, value: &[u8]) -> usize {
    key.len() + value.len() + ENTRY_OVERHEAD
}
