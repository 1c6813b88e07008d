//! The head: a JSON document that lists the segments. Writing it commits a save.

use std::collections::HashSet;
use std::time::SystemTime;

use kubehook_cluster::Shard;
use serde::{Deserialize, Serialize};
use serde_json::value::{RawValue, to_raw_value};

use super::frame::PartKey;
use super::time::check_time;
use crate::checkpoint::error::{CheckpointError, Malformed};

/// The format that this version writes.
pub const FORMAT: u64 = 1;
/// The highest slot of any store.
const MAX_SLOT: u32 = u16::MAX as u32;

#[derive(Clone, Default, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Head {
    /// A random number that identifies the host that wrote the head.
    pub owner: u64,
    /// Counts the writes of the head.
    pub sequence: u64,
    pub saved_at: Option<SystemTime>,
    /// Values that identify the cluster whose objects the log has.
    pub cluster_ids: Vec<String>,
    /// The log is the content of these segments, in this order.
    pub segments: Vec<Segment>,
    /// How many of the first segments are the snapshot.
    pub snapshot: usize,
    /// The highest slot that may hold bytes.
    pub last_slot: u32,
    pub shards: ShardCount,
    /// The parts in the log, so that another shard reads the segments only if it needs them.
    pub parts: Vec<PartEntry>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, Deserialize, Serialize)]
pub struct Segment {
    pub slot: u32,
    /// The length of the segment's piece of the log.
    pub bytes: usize,
    /// The CRC-32 of the slot's content.
    pub crc: u32,
    /// How often the segment's oldest bytes have been merged into a new segment.
    pub merges: u32,
}

/// How many shards may have a checkpoint with recent progress.
#[derive(Clone, Copy, Default, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ShardCount {
    pub count: u32,
    /// When a host first ran with fewer shards.
    pub reduced_at: Option<SystemTime>,
}

#[derive(Clone, Deserialize, Serialize)]
pub struct PartEntry {
    #[serde(flatten)]
    pub key: PartKey,
    pub generation: u64,
}

/// The one field that every format has.
#[derive(Deserialize)]
struct Versioned {
    format: u64,
}

#[derive(Deserialize, Serialize)]
struct Envelope<'a> {
    format: u64,
    /// The CRC-32 of the text of `head`.
    crc: u32,
    #[serde(borrow)]
    head: &'a RawValue,
}

impl Head {
    pub fn parse(bytes: &[u8], location: &str) -> Result<Self, CheckpointError> {
        let damaged = |problem: &str| Malformed::new(problem).at(location.to_owned());
        let unreadable = |_| damaged("its head cannot be read");
        let Versioned { format } = serde_json::from_slice(bytes).map_err(unreadable)?;
        if format > FORMAT {
            return Err(CheckpointError::NewerFormat { location: location.to_owned(), format });
        }
        let Envelope { crc, head, .. } = serde_json::from_slice(bytes).map_err(unreadable)?;
        if format != FORMAT || crc != crc32fast::hash(head.get().as_bytes()) {
            return Err(damaged("its head does not match its checksum"));
        }
        let head: Self = serde_json::from_str(head.get()).map_err(unreadable)?;
        head.check().map_err(|problem| problem.at(location.to_owned()))?;
        Ok(head)
    }

    /// Refuses numbers that no writer produces. They decide how much is read, allocated and written.
    fn check(&self) -> Result<(), Malformed> {
        let mut slots = HashSet::new();
        let is_valid = |segment: &Segment| (1..=MAX_SLOT).contains(&segment.slot) && slots.insert(segment.slot);
        if !self.segments.iter().all(is_valid) || self.snapshot > self.segments.len() || self.last_slot > MAX_SLOT {
            return Err(Malformed::new("its head lists impossible segments"));
        }
        Shard::new(0, self.shards.count.max(1)).map_err(Malformed::new)?;
        check_time(self.saved_at)
    }

    pub fn encode(&self) -> Result<Vec<u8>, Malformed> {
        let head = to_raw_value(self).map_err(Malformed::new)?;
        let envelope = Envelope { format: FORMAT, crc: crc32fast::hash(head.get().as_bytes()), head: &head };
        serde_json::to_vec(&envelope).map_err(Malformed::new)
    }

    /// Whether the log may be that of a cluster with these ids. One of them may have changed since the save.
    ///
    /// The ids are the digest of the certificate authority, and the server's URL for a folder or the head's UID for
    /// Secrets. A cluster counts as another only if both have changed.
    pub fn is_for(&self, cluster_ids: &[String]) -> bool {
        self.cluster_ids.is_empty()
            || cluster_ids.is_empty()
            || cluster_ids.iter().any(|id| self.cluster_ids.contains(id))
    }

    /// The length of the log.
    pub fn bytes(&self) -> usize {
        self.segments.iter().map(|segment| segment.bytes).sum()
    }

    /// The segments that follow the snapshot.
    pub fn deltas(&self) -> &[Segment] {
        self.segments.get(self.snapshot..).unwrap_or_default()
    }
}
