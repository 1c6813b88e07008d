//! A resync of every object, dealt into the line a batch at a time so that changes do not wait behind all of it.

use std::collections::BTreeMap;
use std::ops::Bound::{Excluded, Unbounded};

use kubehook_cluster::ObjectKey;

use super::schedule::Ticket;
use crate::Cause;

#[derive(Default)]
pub struct Round {
    owed: BTreeMap<ObjectKey, Cause>,
    /// A new round goes on from here, or one that keeps being started again would never reach its last names.
    last_dealt: Option<ObjectKey>,
    /// The next batch waits until the line has passed this.
    pub batch_end: Ticket,
    /// That of the last resync for a reload that joined the line.
    pub last_reload: Ticket,
}

impl Round {
    /// Owes each of `keys` one resync, with the stronger cause if it is owed one already.
    pub fn start(&mut self, keys: impl Iterator<Item = ObjectKey>, cause: Cause) {
        if self.owed.is_empty() {
            self.last_dealt = None;
        }
        let stronger = |key: &ObjectKey| self.owed.get(key).map_or(cause, |earlier| cause.max(*earlier));
        self.owed = keys.map(|key| (stronger(&key), key)).map(|(cause, key)| (key, cause)).collect();
    }

    pub fn owed(&self) -> usize {
        self.owed.len()
    }

    pub fn is_over(&self) -> bool {
        self.owed.is_empty()
    }

    pub fn deal(&mut self) -> Option<(ObjectKey, Cause)> {
        let after = self.last_dealt.take().map_or(Unbounded, Excluded);
        let (key, _) = self.owed.range((after, Unbounded)).next().or(self.owed.first_key_value())?;
        self.owed.remove_entry(self.last_dealt.insert(key.clone()))
    }

    /// Takes a name out of turn.
    pub fn take(&mut self, key: &ObjectKey) -> Option<Cause> {
        self.owed.remove(key)
    }

    /// Whether a resync for a reload comes after this place in line.
    pub fn has_reload_after(&self, ticket: Ticket) -> bool {
        self.last_reload > ticket || self.owed.values().any(|cause| *cause == Cause::Reload)
    }
}
