//! Appends to a log, and replaces it with a snapshot. Any of the futures here may be dropped.

use std::collections::HashMap;
use std::time::SystemTime;

use futures::{StreamExt, TryStreamExt, stream};

use super::reader::{LogReader, PARALLEL_REQUESTS};
use crate::checkpoint::error::CheckpointError;
use crate::checkpoint::format::{Head, PartEntry, Segment, ShardCount};
use crate::checkpoint::store::HEAD;

/// The most of the log that one slot holds. A Secret holds 1 MiB.
pub(super) const SEGMENT_BYTES: usize = 960 << 10;
/// The most segments that follow a snapshot.
const MAX_DELTA_SEGMENTS: usize = 32;
/// Deltas of less than this are never replaced by a snapshot for their size.
const MIN_DELTA_BYTES: usize = 64 << 10;

/// What a head says beside its segments.
pub struct Listing {
    pub saved_at: SystemTime,
    pub shards: ShardCount,
    pub parts: Vec<PartEntry>,
}

/// Who wrote the head that the store has now.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ownership {
    /// This writer did, or the head is still the one that it started from.
    Own,
    /// The head has been removed.
    Nobody,
    /// Another host has written the head, which has this sequence number.
    Other(u64),
}

pub struct LogWriter {
    reader: LogReader,
    owner: u64,
    /// The last head that is known to have been committed.
    head: Head,
    /// The version of the head's slot. It is unknown at first, and after a save that did not end well.
    head_version: Option<String>,
    has_claimed: bool,
    /// Whether the log lacks what earlier saves wrote, so that a delta would be wrong.
    needs_snapshot: bool,
    /// The versions of the slots that this writer has written since its last claim.
    versions: HashMap<u32, String>,
}

impl LogWriter {
    /// A writer that goes on from `head`. `nonce` is a random number.
    pub fn new(reader: LogReader, head: Option<Head>, nonce: u64) -> Self {
        let needs_snapshot = head.is_none();
        let head = head.unwrap_or_default();
        Self {
            owner: nonce.wrapping_add(head.sequence),
            reader,
            head,
            head_version: None,
            has_claimed: false,
            needs_snapshot,
            versions: HashMap::new(),
        }
    }

    pub fn head(&self) -> &Head {
        &self.head
    }

    /// Whether this writer has ever written the head.
    pub fn has_claimed(&self) -> bool {
        self.has_claimed
    }

    /// The length of the largest snapshot. A third of the slots stay free for the next one.
    pub fn capacity(&self) -> usize {
        (self.slots() / 3).saturating_mul(SEGMENT_BYTES)
    }

    /// Whether the next save should be a snapshot, given `unsaved` bytes of deltas.
    pub fn is_snapshot_due(&self, unsaved: usize) -> bool {
        let deltas = total_bytes(self.head.deltas());
        self.needs_snapshot || deltas + unsaved >= MIN_DELTA_BYTES.max(self.head.bytes() - deltas)
    }

    pub async fn ownership(&self) -> Result<Ownership, CheckpointError> {
        Ok(self.owner_of(self.reader.head().await?.0.as_ref()))
    }

    /// Makes the head this writer's own, unless that is known. `may_take` decides about another host's head.
    pub async fn claim(&mut self, may_take: impl FnOnce(u64) -> bool) -> Result<(), CheckpointError> {
        if self.head_version.is_some() {
            return Ok(());
        }
        let (stored, version) = self.reader.head().await?;
        match (self.owner_of(stored.as_ref()), stored) {
            (Ownership::Other(sequence), _) if !may_take(sequence) => return Err(self.conflict()),
            // A head that was committed unnoticed is taken back. The segments of the head before it are untouched.
            (Ownership::Own, Some(stored)) => {
                self.head.sequence = stored.sequence;
                self.head.last_slot = stored.last_slot;
            }
            (_, Some(stored)) => {
                self.head = stored;
                self.needs_snapshot = true;
            }
            (_, None) => {
                self.head = Head { sequence: self.head.sequence, last_slot: self.head.last_slot, ..Head::default() };
                self.needs_snapshot = true;
            }
        }
        self.versions.clear();
        self.write_head(self.head.clone(), &version).await?;
        self.has_claimed = true;
        Ok(())
    }

    /// Appends `bytes` to a claimed log. Returns false, and writes nothing, if only a snapshot can make room.
    pub async fn append(&mut self, bytes: &[u8], listing: Listing) -> Result<bool, CheckpointError> {
        let Some(kept) = self.segments_to_keep(bytes.len()) else { return Ok(false) };
        let merged = self.head.segments[kept..].to_vec();
        let mut pieces = self.reader.pieces(merged.clone()).await?;
        let mut joined = Vec::new();
        for segment in &merged {
            let Some(piece) = pieces.remove(segment) else { return Ok(false) };
            joined.extend(piece);
        }
        let joined = if joined.is_empty() {
            bytes
        } else {
            joined.extend_from_slice(bytes);
            &joined
        };
        let merges = merged.first().map_or(0, |oldest| oldest.merges.saturating_add(1));
        self.commit(kept, joined, merges, listing).await.map(|()| true)
    }

    /// Replaces a claimed log with `bytes`, of at most its [`capacity`](Self::capacity).
    pub async fn replace(&mut self, bytes: &[u8], listing: Listing) -> Result<(), CheckpointError> {
        if bytes.len().div_ceil(SEGMENT_BYTES) + self.head.segments.len() > self.slots() {
            let location = self.reader.location();
            return Err(CheckpointError::TooLarge { location, needed: bytes.len(), capacity: self.capacity() });
        }
        self.needs_snapshot = true;
        self.commit(0, bytes, 0, listing).await?;
        self.needs_snapshot = false;
        Ok(())
    }

    /// Empties the slots that the head no longer lists.
    pub async fn empty_free_slots(&mut self) -> Result<(), CheckpointError> {
        let version = self.head_version.take().ok_or_else(|| self.conflict())?;
        let free = self.free_slots().take_while(|slot| *slot <= self.head.last_slot);
        self.write_slots(free.map(|slot| (slot, None)).collect(), &version).await?;
        self.head.last_slot = self.head.segments.iter().map(|segment| segment.slot).max().unwrap_or_default();
        self.head_version = Some(version);
        Ok(())
    }

    /// How many segments stay as they are when `bytes` are appended. The others merge with those bytes.
    ///
    /// Segments merge only when the slots run out, and then only the last ones, which have merged least often.
    fn segments_to_keep(&self, bytes: usize) -> Option<usize> {
        let count = self.head.segments.len();
        let limit = (self.slots() - self.slots() / 3).min(self.head.snapshot + MAX_DELTA_SEGMENTS);
        if count + bytes.div_ceil(SEGMENT_BYTES) <= limit {
            return Some(count);
        }
        let deltas = self.head.deltas();
        let fewest_merges = deltas.last()?.merges;
        let merged = deltas.iter().rev().take_while(|segment| segment.merges == fewest_merges).count();
        let kept = count - merged;
        let needed = (total_bytes(&self.head.segments[kept..]) + bytes).div_ceil(SEGMENT_BYTES);
        (kept + needed <= limit && count + needed <= self.slots()).then_some(kept)
    }

    /// Replaces all but the first `kept` segments with `bytes`. With none kept, those are a snapshot.
    async fn commit(
        &mut self,
        kept: usize,
        bytes: &[u8],
        merges: u32,
        listing: Listing,
    ) -> Result<(), CheckpointError> {
        let version = self.head_version.take().ok_or_else(|| self.conflict())?;
        let mut segments = self.head.segments[..kept].to_vec();
        let mut writes = Vec::new();
        for (piece, slot) in bytes.chunks(SEGMENT_BYTES).zip(self.free_slots()) {
            segments.push(Segment { slot, bytes: piece.len(), crc: crc32fast::hash(&self.content_of(piece)), merges });
            writes.push((slot, Some(piece)));
        }
        self.head.last_slot = segments.iter().map(|segment| segment.slot).fold(self.head.last_slot, u32::max);
        self.write_slots(writes, &version).await?;

        let snapshot = if kept == 0 { segments.len() } else { self.head.snapshot };
        let Listing { saved_at, shards, parts } = listing;
        let head = Head { saved_at: Some(saved_at), segments, snapshot, shards, parts, ..self.head.clone() };
        self.write_head(head, &version).await
    }

    /// What a slot holds for a piece of the log. It is made for each write, so that the log is not in memory twice.
    fn content_of(&self, piece: &[u8]) -> Vec<u8> {
        [&self.owner.to_le_bytes(), piece].concat()
    }

    async fn write_slots(
        &mut self,
        writes: Vec<(u32, Option<&[u8]>)>,
        head_version: &str,
    ) -> Result<(), CheckpointError> {
        let writes =
            Vec::from_iter(writes.into_iter().map(|(number, piece)| self.write_slot(number, piece, head_version)));
        let written: Vec<_> = stream::iter(writes).buffered(PARALLEL_REQUESTS).try_collect().await?;
        self.versions.extend(written);
        Ok(())
    }

    /// A slot's version is used only if the head was this writer's after it was read. So a write fails if a later
    /// owner has used the slot.
    async fn write_slot(
        &self,
        number: u32,
        piece: Option<&[u8]>,
        head_version: &str,
    ) -> Result<(u32, String), CheckpointError> {
        let LogReader { store, .. } = &self.reader;
        let slot = self.reader.slot(number);
        let version = match self.versions.get(&number) {
            Some(version) => version.clone(),
            None => {
                let stored = store.read(slot).await?;
                if self.reader.head().await?.1 != head_version {
                    return Err(self.conflict());
                }
                if stored.bytes.is_none() && piece.is_none() {
                    return Ok((number, stored.version));
                }
                stored.version
            }
        };
        let content = piece.map(|piece| self.content_of(piece));
        Ok((number, store.write(slot, content, &version).await?))
    }

    async fn write_head(&mut self, head: Head, version: &str) -> Result<(), CheckpointError> {
        let mut head = Head { owner: self.owner, sequence: head.sequence.wrapping_add(1), ..head };
        let cluster_ids = self.reader.store.cluster_ids(self.reader.shard);
        if !cluster_ids.is_empty() {
            head.cluster_ids = cluster_ids;
        }
        let bytes = head.encode().map_err(|problem| problem.at(self.reader.location()))?;
        self.head_version = Some(self.reader.store.write(self.reader.slot(HEAD), Some(bytes), version).await?);
        self.head = head;
        Ok(())
    }

    fn owner_of(&self, stored: Option<&Head>) -> Ownership {
        let is_unchanged = |stored: &Head| stored.owner == self.head.owner && stored.sequence == self.head.sequence;
        match stored {
            Some(stored) if stored.owner == self.owner || is_unchanged(stored) => Ownership::Own,
            Some(stored) => Ownership::Other(stored.sequence),
            None => Ownership::Nobody,
        }
    }

    fn free_slots(&self) -> impl Iterator<Item = u32> + use<> {
        let used: Vec<u32> = self.head.segments.iter().map(|segment| segment.slot).collect();
        (1..).filter(move |slot| !used.contains(slot))
    }

    fn slots(&self) -> usize {
        self.reader.store.segment_slots() as usize
    }

    fn conflict(&self) -> CheckpointError {
        CheckpointError::Conflict(self.reader.location())
    }
}

fn total_bytes(segments: &[Segment]) -> usize {
    segments.iter().map(|segment| segment.bytes).sum()
}
