//! Tells the changes that a reconciler's call has made from those of anyone else.
//!
//! A write's event can arrive before the call reports the write. So what arrives during a call is held, and compared
//! when the call ends. In any doubt a change counts as someone else's, which costs a call and loses nothing.

use crate::cause::{Cause, Causes};
use crate::change_id::ChangeId;

/// How many changes of each sort are kept for one object. Any more count as someone else's.
const MAX_CHANGES: usize = 1000;

/// The changes of one object's last call.
#[derive(Default)]
pub struct OwnChanges {
    written: Vec<ChangeId>,
    /// Set while a call runs.
    held: Option<Box<Held>>,
}

#[derive(Default)]
struct Held {
    /// The updates of the object itself. They are queued, and are taken out again if all are the call's own.
    updates: Vec<ChangeId>,
    has_other_update: bool,
    /// The changes of other objects that ask for a resync. They are not queued.
    resyncs: Vec<(ChangeId, Cause)>,
}

/// What the changes during a call amount to.
#[derive(Default)]
pub struct HeldChanges {
    /// Whether updates were queued, and the call has made them all.
    pub has_only_own_updates: bool,
    /// The resyncs that other people's changes ask for.
    pub resyncs: Causes,
}

impl OwnChanges {
    /// `has_queued_changes` says that the object has changes that this call does not show.
    pub fn start_call(&mut self, is_wanted: bool, has_queued_changes: bool) {
        // The new call may read a cache that lacks these writes, so their events are news to it.
        if is_wanted {
            self.forget();
        }
        self.held = Some(Box::new(Held { has_other_update: has_queued_changes, ..Held::default() }));
    }

    pub fn forget(&mut self) {
        self.written.clear();
    }

    pub fn record(&mut self, changes: &[ChangeId]) {
        self.written.extend(changes.iter().take(MAX_CHANGES - self.written.len()));
    }

    pub fn contains(&self, change: ChangeId) -> bool {
        self.written.contains(&change)
    }

    pub fn is_empty(&self) -> bool {
        self.written.is_empty()
    }

    /// Notes a queued update. One that a relist found has no id.
    pub fn hold_update(&mut self, change: Option<ChangeId>) {
        let Some(held) = &mut self.held else { return };
        match change.filter(|_| held.updates.len() < MAX_CHANGES) {
            Some(change) => held.updates.push(change),
            None => held.has_other_update = true,
        }
    }

    /// Keeps a resync until the running call ends, and returns whether it did.
    pub fn hold_resync(&mut self, change: ChangeId, cause: Cause) -> bool {
        let held = self.held.as_mut().filter(|held| held.resyncs.len() < MAX_CHANGES);
        held.map(|held| held.resyncs.push((change, cause))).is_some()
    }

    pub fn end_call(&mut self) -> HeldChanges {
        let Some(held) = self.held.take() else { return HeldChanges::default() };
        let are_updates_own = !held.has_other_update && held.updates.iter().all(|change| self.contains(*change));
        let others = held.resyncs.iter().filter(|(change, _)| !self.contains(*change));
        HeldChanges {
            has_only_own_updates: are_updates_own && !held.updates.is_empty(),
            resyncs: others.fold(Causes::default(), |causes, (_, cause)| causes | (*cause).into()),
        }
    }
}
