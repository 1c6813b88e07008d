//! Reads a log, which its owner may be writing.

use std::collections::HashMap;
use std::sync::Arc;

use futures::{StreamExt, TryStreamExt, stream};

use crate::checkpoint::error::{CheckpointError, Malformed};
use crate::checkpoint::format::{Head, Segment};
use crate::checkpoint::store::{CheckpointStore, HEAD, Slot};

/// A slot starts with its writer's number. So no two hosts write the same bytes, which would keep the slot's version.
pub(super) const OWNER_BYTES: usize = size_of::<u64>();
/// How many slots are read or written at once.
pub(super) const PARALLEL_REQUESTS: usize = 4;
/// How often a read starts again because the owner has written meanwhile.
const MAX_READS: u32 = 10;

#[derive(Clone)]
pub struct LogReader {
    pub store: Arc<dyn CheckpointStore>,
    pub shard: u32,
}

#[derive(Default)]
pub struct ReadLog {
    /// `None` if there is no checkpoint.
    pub head: Option<Head>,
    pub bytes: Vec<u8>,
}

impl LogReader {
    pub fn location(&self) -> String {
        self.store.location(self.shard)
    }

    pub fn slot(&self, number: u32) -> Slot {
        Slot { shard: self.shard, number }
    }

    /// The head, if there is one, and the version of its slot.
    pub async fn head(&self) -> Result<(Option<Head>, String), CheckpointError> {
        let stored = self.store.read(self.slot(HEAD)).await?;
        let head = stored.bytes.map(|bytes| Head::parse(&bytes, &self.location())).transpose()?;
        if head.as_ref().is_some_and(|head| !head.is_for(&self.store.cluster_ids(self.shard))) {
            return Err(CheckpointError::OtherCluster(self.location()));
        }
        Ok((head, stored.version))
    }

    pub async fn read(&self) -> Result<ReadLog, CheckpointError> {
        let mut pieces = HashMap::new();
        let mut head = self.head().await?.0;
        for _ in 0..MAX_READS {
            let Some(current) = head else { return Ok(ReadLog::default()) };
            let unread = current.segments.iter().filter(|segment| !pieces.contains_key(*segment));
            pieces.extend(self.pieces(unread.copied().collect()).await?);
            let Some(missing) = current.segments.iter().find(|segment| !pieces.contains_key(*segment)) else {
                let in_order = current.segments.iter().filter_map(|segment| pieces.get(segment)).map(Vec::as_slice);
                return Ok(ReadLog { bytes: in_order.collect::<Vec<_>>().concat(), head: Some(current) });
            };
            head = self.head().await?.0;
            if head.as_ref().is_some_and(|newer| newer.sequence == current.sequence) {
                let problem = format!("its segment {} is missing, or does not match its checksum", missing.slot);
                return Err(Malformed(problem).at(self.location()));
            }
        }
        Err(CheckpointError::Conflict(self.location()))
    }

    /// The pieces of the log in those of `segments` that match their checksum.
    pub(super) async fn pieces(&self, segments: Vec<Segment>) -> Result<HashMap<Segment, Vec<u8>>, CheckpointError> {
        let read = |segment: Segment| async move {
            let bytes = self.store.read(self.slot(segment.slot)).await?.bytes;
            let intact = bytes.filter(|bytes| bytes.len().checked_sub(OWNER_BYTES) == Some(segment.bytes));
            let intact = intact.filter(|bytes| crc32fast::hash(bytes) == segment.crc);
            Ok(intact.and_then(|bytes| Some((segment, bytes.get(OWNER_BYTES..)?.to_vec()))))
        };
        let pieces: Vec<_> = stream::iter(segments).map(read).buffered(PARALLEL_REQUESTS).try_collect().await?;
        Ok(pieces.into_iter().flatten().collect())
    }
}
