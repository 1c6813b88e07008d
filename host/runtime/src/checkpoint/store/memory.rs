//! A store for tests, which outlives a host and not its process.

use std::collections::BTreeMap;
use std::sync::Arc;

use async_trait::async_trait;
use parking_lot::Mutex;

use super::interface::{CheckpointStore, Slot, Stored};
use super::names::SECRET_SEGMENTS;
use crate::checkpoint::error::CheckpointError;

/// Keeps checkpoints in memory, with as much room as Secrets have. Clones are the same store.
#[derive(Clone, Default)]
pub struct MemoryStore(Arc<Mutex<Slots>>);

#[derive(Default)]
struct Slots {
    content: BTreeMap<Slot, Stored>,
    writes: u64,
}

#[async_trait]
impl CheckpointStore for MemoryStore {
    fn location(&self, _: u32) -> String {
        "memory".to_owned()
    }

    fn segment_slots(&self) -> u32 {
        SECRET_SEGMENTS
    }

    async fn acquire(&self, _: u32) -> Result<(), CheckpointError> {
        Ok(())
    }

    async fn read(&self, slot: Slot) -> Result<Stored, CheckpointError> {
        Ok(self.0.lock().content.get(&slot).cloned().unwrap_or_default())
    }

    async fn write(&self, slot: Slot, bytes: Option<Vec<u8>>, version: &str) -> Result<String, CheckpointError> {
        let Slots { content, writes } = &mut *self.0.lock();
        let stored = content.entry(slot).or_default();
        if stored.version != version {
            return Err(CheckpointError::Conflict(self.location(slot.shard)));
        }
        *writes += 1;
        *stored = Stored { bytes, version: writes.to_string() };
        Ok(stored.version.clone())
    }
}
