//! What a checkpoint needs of its store.

use async_trait::async_trait;

use super::names::SecretNames;
use crate::checkpoint::error::CheckpointError;

/// The number of the slot that holds the head. The slots of segments count from 1.
pub const HEAD: u32 = 0;

/// One place for bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Slot {
    /// The index of the shard whose checkpoint this is. A host with no shard is shard 0.
    pub shard: u32,
    /// The slot's number in that checkpoint.
    pub number: u32,
}

/// The content of a slot.
#[derive(Clone, Default)]
pub struct Stored {
    /// The bytes, unless the slot is empty.
    pub bytes: Option<Vec<u8>>,
    /// Changes with each write that changes the bytes.
    pub version: String,
}

/// Keeps the checkpoints of one group of hosts.
#[async_trait]
pub trait CheckpointStore: Send + Sync + 'static {
    /// Names a shard's checkpoint for a person.
    fn location(&self, shard: u32) -> String;

    /// How many slots each shard has for segments.
    fn segment_slots(&self) -> u32;

    /// The Secrets that the store uses, which plugins must not see.
    fn secrets(&self) -> Option<&SecretNames> {
        None
    }

    /// Values that identify the cluster. A checkpoint that has some, and none of these, belongs to another cluster.
    fn cluster_ids(&self, _shard: u32) -> Vec<String> {
        Vec::new()
    }

    /// Checks that this host may write a shard's checkpoint. A store that can lock it does so until it is dropped.
    async fn acquire(&self, shard: u32) -> Result<(), CheckpointError>;

    /// Reads a slot.
    async fn read(&self, slot: Slot) -> Result<Stored, CheckpointError>;

    /// Replaces a slot's content in one step, and returns its new version. `None` empties the slot.
    ///
    /// Unless the slot has `version`, this fails with [`CheckpointError::Conflict`].
    async fn write(&self, slot: Slot, bytes: Option<Vec<u8>>, version: &str) -> Result<String, CheckpointError>;
}
