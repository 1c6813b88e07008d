//! A resync of every object. It is enqueued in batches, so that changes do not wait behind all of it.

use std::collections::BTreeMap;
use std::ops::Bound::{Excluded, Unbounded};

use kubehook_cluster::ObjectKey;

use super::schedule::Sequence;
use crate::cause::{Cause, Causes};

#[derive(Default)]
pub struct ResyncRound {
    remaining: BTreeMap<ObjectKey, Causes>,
    /// A new round continues after this key. Otherwise one that keeps restarting would never reach its last objects.
    cursor: Option<ObjectKey>,
    /// The next batch waits until the queue has reached this sequence number.
    pub batch_end: Sequence,
    /// The sequence number of the last reload resync that was enqueued.
    pub last_reload: Sequence,
}

impl ResyncRound {
    /// Plans one resync for each of `keys`. A key that an earlier round has not reached keeps that round's causes too.
    pub fn start(&mut self, keys: impl Iterator<Item = ObjectKey>, cause: Cause) {
        if self.remaining.is_empty() {
            self.cursor = None;
        }
        let with_causes = |key: ObjectKey| {
            let earlier = self.remaining.get(&key).copied().unwrap_or_default();
            (key, earlier | cause.into())
        };
        self.remaining = keys.map(with_causes).collect();
    }

    pub fn remaining(&self) -> usize {
        self.remaining.len()
    }

    pub fn contains(&self, key: &ObjectKey) -> bool {
        self.remaining.contains_key(key)
    }

    /// Removes the next key of the round.
    pub fn pop(&mut self) -> Option<(ObjectKey, Causes)> {
        let after = self.cursor.take().map_or(Unbounded, Excluded);
        let (key, _) = self.remaining.range((after, Unbounded)).next().or(self.remaining.first_key_value())?;
        self.remaining.remove_entry(self.cursor.insert(key.clone()))
    }

    /// Removes one key, whose resync is enqueued ahead of the round.
    pub fn remove(&mut self, key: &ObjectKey) -> Causes {
        self.remaining.remove(key).unwrap_or_default()
    }

    /// Whether a reload resync comes after this sequence number.
    pub fn has_reload_after(&self, sequence: Sequence) -> bool {
        self.last_reload > sequence || self.remaining.values().any(|causes| causes.contains(Cause::Reload))
    }
}
