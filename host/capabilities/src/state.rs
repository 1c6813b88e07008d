//! A plugin's key-value store, which outlives its instances.

use std::collections::BTreeMap;
use std::ops::Bound;
use std::sync::Arc;

use parking_lot::Mutex;

/// The most that one plugin's state may hold: its keys and values, plus 64 bytes for each entry.
pub const MAX_STATE_BYTES: usize = 16 << 20;
const ENTRY_OVERHEAD: usize = 64;

/// A plugin's keys and values. Clones are the same state.
#[derive(Clone, Default)]
pub struct KeyValueStore(Arc<Mutex<Entries>>);

#[derive(Clone, Default)]
struct Entries {
    /// A store and its draft share the map until one of them writes.
    map: Arc<BTreeMap<String, Arc<[u8]>>>,
    bytes: usize,
    writes: u64,
    /// In a draft: how many writes the original had when it was copied.
    drafted_at: u64,
    /// In a draft: whether the plugin has read or written it.
    used: bool,
}

impl KeyValueStore {
    /// Returns a copy for a new version, which starts beside the running one and may never replace it.
    pub fn draft(&self) -> Self {
        let entries = self.0.lock();
        Self(Arc::new(Mutex::new(Entries { drafted_at: entries.writes, used: false, ..entries.clone() })))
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
        *current = draft;
        true
    }

    /// Removes every entry.
    pub fn clear(&self) {
        self.with(|entries| entries.edit(0).clear());
    }

    pub(crate) fn get(&self, key: &str) -> Option<Vec<u8>> {
        self.with(|entries| entries.map.get(key).map(|value| value.to_vec()))
    }

    pub(crate) fn set(&self, key: String, value: Vec<u8>) -> Result<(), String> {
        self.with(|entries| {
            let bytes = entries.bytes_without(&key) + entry_bytes(&key, &value);
            if bytes > MAX_STATE_BYTES {
                return Err(format!("the plugin's state would grow past its limit of {} MiB", MAX_STATE_BYTES >> 20));
            }
            entries.edit(bytes).insert(key, value.into());
            Ok(())
        })
    }

    pub(crate) fn delete(&self, key: &str) {
        self.with(|entries| entries.edit(entries.bytes_without(key)).remove(key));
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
    fn bytes_without(&self, key: &str) -> usize {
        self.bytes - self.map.get(key).map_or(0, |value| entry_bytes(key, value))
    }

    /// Counts a write after which the store holds `bytes`, and returns the map to make it in.
    fn edit(&mut self, bytes: usize) -> &mut BTreeMap<String, Arc<[u8]>> {
        self.bytes = bytes;
        self.writes += 1;
        Arc::make_mut(&mut self.map)
    }
}

fn entry_bytes(key: &str, value: &[u8]) -> usize {
    key.len() + value.len() + ENTRY_OVERHEAD
}
