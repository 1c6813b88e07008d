//! A store in memory that fails when a test tells it to.

use std::sync::Arc;

use async_trait::async_trait;
use parking_lot::Mutex;
use tokio::sync::watch;

use super::interface::{CheckpointStore, Slot, Stored};
use super::memory::MemoryStore;
use crate::checkpoint::error::CheckpointError;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Fault {
    #[default]
    None,
    /// Writes fail, after this many more have succeeded.
    FullAfter(u32),
    /// Writes take effect and report a failure, after this many more have succeeded.
    RepliesLostAfter(u32),
    /// Writes wait until the fault ends.
    Slow,
    /// Reads and writes fail.
    Down,
}

/// Clones are the same store.
#[derive(Clone, Default)]
pub struct FaultyStore {
    pub memory: MemoryStore,
    fault: watch::Sender<Fault>,
    written_bytes: Arc<Mutex<usize>>,
}

impl FaultyStore {
    pub fn set_fault(&self, fault: Fault) {
        self.fault.send_replace(fault);
    }

    pub fn fault(&self) -> Fault {
        *self.fault.borrow()
    }

    /// The length of all that has been written.
    pub fn written_bytes(&self) -> usize {
        *self.written_bytes.lock()
    }

    /// Changes a slot's content, whatever the fault.
    pub async fn edit(&self, slot: Slot, edit: impl FnOnce(&mut Option<Vec<u8>>)) {
        let Stored { mut bytes, version } = self.memory.read(slot).await.unwrap();
        edit(&mut bytes);
        self.memory.write(slot, bytes, &version).await.unwrap();
    }
}

fn unavailable() -> CheckpointError {
    CheckpointError::Unavailable("the test's store has failed".to_owned())
}

#[async_trait]
impl CheckpointStore for FaultyStore {
    fn location(&self, shard: u32) -> String {
        self.memory.location(shard)
    }

    fn segment_slots(&self) -> u32 {
        self.memory.segment_slots()
    }

    async fn acquire(&self, shard: u32) -> Result<(), CheckpointError> {
        self.memory.acquire(shard).await
    }

    async fn read(&self, slot: Slot) -> Result<Stored, CheckpointError> {
        if self.fault() == Fault::Down { Err(unavailable()) } else { self.memory.read(slot).await }
    }

    async fn write(&self, slot: Slot, bytes: Option<Vec<u8>>, version: &str) -> Result<String, CheckpointError> {
        self.fault.subscribe().wait_for(|fault| *fault != Fault::Slow).await.unwrap();
        let fault = self.fault();
        match fault {
            Fault::FullAfter(0) | Fault::Down => return Err(unavailable()),
            Fault::FullAfter(writes) => self.set_fault(Fault::FullAfter(writes - 1)),
            Fault::RepliesLostAfter(writes) => self.set_fault(Fault::RepliesLostAfter(writes.saturating_sub(1))),
            Fault::None | Fault::Slow => {}
        }
        *self.written_bytes.lock() += bytes.as_ref().map_or(0, Vec::len);
        let version = self.memory.write(slot, bytes, version).await?;
        if fault == Fault::RepliesLostAfter(0) { Err(unavailable()) } else { Ok(version) }
    }
}
