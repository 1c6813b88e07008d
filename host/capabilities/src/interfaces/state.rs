use std::collections::BTreeMap;
use std::ops::Bound;
use std::sync::Arc;

use parking_lot::Mutex;
use wasmtime::Result;

use super::Host;
use crate::bindings::kubehook::plugin::state;

/// The most that one plugin's state may hold: its keys and values, plus 64 bytes for each entry.
pub const MAX_STATE_BYTES: usize = 16 << 20;
const ENTRY_OVERHEAD: usize = 64;

/// A plugin's keys and values. Clones are the same state.
#[derive(Clone, Default)]
pub struct KeyValueStore(Arc<Mutex<Entries>>);

#[derive(Clone, Default)]
struct Entries {
    /// Shared with a draft until one of the two writes.
    map: Arc<BTreeMap<String, Arc<[u8]>>>,
    bytes: usize,
    writes: u64,
    /// In a draft: how many writes the original had when it was copied.
    drafted_at: u64,
    used: bool,
}

impl KeyValueStore {
    /// A copy for a version that starts beside the running one, and may never replace it.
    pub fn draft(&self) -> Self {
        let entries = self.0.lock();
        Self(Arc::new(Mutex::new(Entries { drafted_at: entries.writes, used: false, ..entries.clone() })))
    }

    /// Takes over what was written to `draft`, and says whether the draft's user can go on.
    ///
    /// It cannot if it used the draft and this state has changed since: what it read is out of date.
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

    fn with<T>(&self, access: impl FnOnce(&mut Entries) -> T) -> T {
        let mut entries = self.0.lock();
        entries.used = true;
        access(&mut entries)
    }
}

impl Entries {
    fn bytes_without(&self, key: &str) -> usize {
        self.bytes - self.map.get(key).map_or(0, |value| weight(key, value))
    }

    fn edit(&mut self, bytes: usize) -> &mut BTreeMap<String, Arc<[u8]>> {
        (self.bytes, self.writes) = (bytes, self.writes + 1);
        Arc::make_mut(&mut self.map)
    }
}

fn weight(key: &str, value: &[u8]) -> usize {
    key.len() + value.len() + ENTRY_OVERHEAD
}

impl state::Host for Host {
    fn get(&mut self, key: String) -> Result<Option<Vec<u8>>> {
        Ok(self.context.state.with(|entries| entries.map.get(&key).map(|value| value.to_vec())))
    }

    fn set(&mut self, key: String, value: Vec<u8>) -> Result<Result<(), String>> {
        Ok(self.context.state.with(|entries| {
            let bytes = entries.bytes_without(&key) + weight(&key, &value);
            if bytes > MAX_STATE_BYTES {
                return Err(format!("the plugin's state would grow past its limit of {} MiB", MAX_STATE_BYTES >> 20));
            }
            entries.edit(bytes).insert(key, value.into());
            Ok(())
        }))
    }

    fn delete(&mut self, key: String) -> Result<()> {
        self.context.state.with(|entries| entries.edit(entries.bytes_without(&key)).remove(&key));
        Ok(())
    }

    fn keys(&mut self, prefix: String) -> Result<Vec<String>> {
        Ok(self.context.state.with(|entries| {
            let from_prefix = entries.map.range::<str, _>((Bound::Included(prefix.as_str()), Bound::Unbounded));
            from_prefix.map(|(key, _)| key).take_while(|key| key.starts_with(&prefix)).cloned().collect()
        }))
    }
}
