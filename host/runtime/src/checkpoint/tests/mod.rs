//! Checkpoints whose checksums are valid and whose content is not.

mod fuzz;
mod limits;

use std::sync::Arc;

use super::error::CheckpointError;
use super::format::{Head, Segment};
use super::store::{CheckpointStore, HEAD, MemoryStore, Slot};
use super::{CheckpointAdmin, CheckpointSummary};

/// What a slot starts with.
const OWNER: [u8; 8] = [0; 8];

/// A head that lists `log` as its one segment.
fn head_of(log: &[u8]) -> Head {
    let segment = Segment { slot: 1, bytes: log.len(), crc: crc32fast::hash(&[&OWNER, log].concat()), merges: 0 };
    Head { segments: vec![segment], snapshot: 1, last_slot: 1, ..Head::default() }
}

/// Stores a head and a log, and reads them as `kubehook checkpoint show` does.
fn summarize(head: Vec<u8>, log: &[u8]) -> Result<Option<CheckpointSummary>, CheckpointError> {
    futures::executor::block_on(async {
        let store = MemoryStore::default();
        store.write(Slot { shard: 0, number: HEAD }, Some(head), "").await?;
        store.write(Slot { shard: 0, number: 1 }, Some([&OWNER, log].concat()), "").await?;
        CheckpointAdmin::new(Arc::new(store), 0).summary().await
    })
}
