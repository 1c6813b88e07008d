//! The undelivered changes of one object name, and the rules by which they merge.

use std::collections::VecDeque;

use kubehook_cluster::{Extent, Object};

use super::schedule::Sequence;
use crate::cause::Causes;
use crate::event::{DeleteCause, EventKind};
use crate::filter::EventFilter;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum DeltaKind {
    Add {
        initial: bool,
        origin: AddOrigin,
    },
    Update {
        /// The update passed the filter's `changes` when it arrived.
        is_relevant: bool,
    },
    Delete {
        final_state_unknown: bool,
        cause: DeleteCause,
    },
}

/// What the handler may know of an added object from an earlier run.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum AddOrigin {
    /// Nothing.
    Unseen,
    /// The add was not saved as finished, but its call may have been made.
    Unfinished,
    /// The handler had finished with the object.
    Handled,
}

/// One change that waits for its call.
#[derive(Clone)]
pub struct Delta {
    pub sequence: Sequence,
    pub kind: DeltaKind,
    pub object: Object,
    /// For an update that was missed while the host was down, the version that was handled before.
    pub old: Option<Object>,
    pub merged: bool,
}

impl Delta {
    pub fn is_add(&self) -> bool {
        matches!(self.kind, DeltaKind::Add { .. })
    }

    pub fn is_handled_add(&self) -> bool {
        matches!(self.kind, DeltaKind::Add { origin: AddOrigin::Handled, .. })
    }

    pub fn is_update(&self) -> bool {
        matches!(self.kind, DeltaKind::Update { .. })
    }

    pub fn is_delete(&self) -> bool {
        matches!(self.kind, DeltaKind::Delete { .. })
    }

    pub fn is_wanted(&self, filter: &EventFilter) -> bool {
        match self.kind {
            DeltaKind::Add { .. } => filter.wants(EventKind::Add),
            DeltaKind::Update { is_relevant } => is_relevant && filter.wants(EventKind::Update),
            DeltaKind::Delete { .. } => filter.wants(EventKind::Delete),
        }
    }

    /// How much the delta counts against the queue's limit.
    fn weight(&self) -> usize {
        usize::from(!matches!(self.kind, DeltaKind::Add { initial: true, .. }))
    }

    fn merge(&mut self, update: Self) {
        if self.is_update() && update.kind == (DeltaKind::Update { is_relevant: true }) {
            self.kind = update.kind;
        }
        self.object = update.object;
        self.merged = true;
    }
}

/// A resync that waits for its call.
#[derive(Clone, Copy)]
pub struct Resync {
    pub sequence: Sequence,
    pub causes: Causes,
    pub has_failed: bool,
}

/// The work behind one call.
pub enum Work {
    Delta(Delta),
    Resync(Resync),
}

impl Work {
    pub fn is_delete(&self) -> bool {
        matches!(self, Self::Delta(delta) if delta.is_delete())
    }
}

/// What became of a pushed delta.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Pushed {
    Queued,
    Merged,
    /// The delta was the delete of an object that the handler never saw, so it and the add were dropped.
    Cancelled,
}

/// The deltas follow `(add update* delete)*`, from wherever the handler has got to.
#[derive(Default)]
pub struct Backlog {
    deltas: VecDeque<Delta>,
    resync: Option<Resync>,
    /// How many deltas count against the queue's limit.
    weight: usize,
    /// The last call for this name failed, and the first work here is its retry.
    is_retrying: bool,
    /// The failed call was for the delete itself, and not for a change that has since merged into the delete.
    delete_failed: bool,
}

impl Backlog {
    pub fn weight(&self) -> usize {
        self.weight
    }

    /// The sequence number of the oldest work, or `None` if the backlog is empty.
    pub fn first_sequence(&self) -> Option<Sequence> {
        let first_delta = self.deltas.front().map(|delta| delta.sequence);
        first_delta.into_iter().chain(self.resync.map(|resync| resync.sequence)).min()
    }

    pub fn has_deltas(&self) -> bool {
        !self.deltas.is_empty()
    }

    pub fn deltas(&self) -> impl Iterator<Item = &Delta> {
        self.deltas.iter()
    }

    pub fn has_delete(&self) -> bool {
        self.deltas.iter().any(Delta::is_delete)
    }

    pub fn has_failed_resync(&self) -> bool {
        self.resync.is_some_and(|resync| resync.has_failed)
    }

    /// The sequence number of the delete that has failed, if one has.
    pub fn failing_delete(&self) -> Option<Sequence> {
        self.deltas.front().filter(|_| self.delete_failed).map(|delta| delta.sequence)
    }

    /// Like [`failing_delete`](Self::failing_delete), unless that delete has been shrunk.
    pub fn whole_failing_delete(&self) -> Option<Sequence> {
        self.failing_delete()
            .filter(|_| self.deltas.front().is_some_and(|delta| delta.object.extent() != Extent::Identity))
    }

    /// Reduces the object of the first delta to its identity, and returns that.
    pub fn shrink_first(&mut self) -> Option<Object> {
        let first = self.deltas.front_mut()?;
        first.object = first.object.to_identity();
        Some(first.object.clone())
    }

    /// Appends a delta, which merges with nothing.
    pub fn append(&mut self, delta: Delta) {
        self.push_back(delta);
    }

    /// Queues a resync, or merges it into the one that waits.
    pub fn push_resync(&mut self, resync: Resync) {
        let waiting = self.resync.get_or_insert(resync);
        waiting.causes = waiting.causes | resync.causes;
        waiting.has_failed |= resync.has_failed;
    }

    /// Adds `causes` to the resync that waits, and returns whether there is one.
    pub fn extend_resync(&mut self, causes: Causes) -> bool {
        let Some(waiting) = &mut self.resync else { return false };
        waiting.causes = waiting.causes | causes;
        true
    }

    pub fn drop_resync(&mut self) {
        self.resync = None;
    }

    /// Drops the deltas, if all are updates.
    pub fn drop_updates(&mut self) {
        if self.deltas.iter().all(Delta::is_update) {
            self.deltas.clear();
            self.weight = 0;
        }
    }

    /// Appends a delta. It merges if the queue is full, if its object is being retried, and for a reconciler.
    pub fn push(&mut self, delta: Delta, is_full: bool, filter: &EventFilter) -> Pushed {
        if delta.is_delete() {
            self.resync = None;
        }
        let joins_retry = self.is_retrying && !self.deltas.front().is_some_and(Delta::is_delete);
        // An object that leaves with finalizers may have one that only its delete would take off.
        let skips_to_delete = || filter.reconcile && delta.object.finalizers().is_empty();
        match delta.kind {
            DeltaKind::Update { .. } if is_full || joins_retry || filter.reconcile => self.merge_update(delta, filter),
            DeltaKind::Delete { .. } if is_full || joins_retry || skips_to_delete() => self.merge_delete(delta, filter),
            _ => self.push_back(delta),
        }
    }

    /// Removes the next work. A change goes before a resync that has failed, since the change may fix the failure.
    /// For a reconciler it goes before any resync.
    pub fn pop(&mut self, filter: &EventFilter) -> Option<Work> {
        let was_retrying = std::mem::take(&mut self.is_retrying);
        self.delete_failed = false;
        let prefers_changes = was_retrying || filter.reconcile;
        let goes_first = |resync: &mut Resync| {
            self.deltas.front().is_none_or(|delta| !prefers_changes && resync.sequence < delta.sequence)
        };
        if let Some(resync) = self.resync.take_if(goes_first) {
            return Some(Work::Resync(resync));
        }
        let delta = self.deltas.pop_front()?;
        self.weight -= delta.weight();
        Some(Work::Delta(delta))
    }

    /// Puts back work that failed, and merges the later changes into it. Returns how many merged.
    pub fn put_back(&mut self, failed: Work, filter: &EventFilter) -> u64 {
        let later =
            std::mem::replace(self, Self { is_retrying: true, delete_failed: failed.is_delete(), ..Self::default() });
        match failed {
            Work::Delta(delta) => drop(self.push_back(delta)),
            Work::Resync(resync) => self.push_resync(Resync { has_failed: true, ..resync }),
        }
        let mut merged = 0;
        for delta in later.deltas {
            merged += u64::from(self.push(delta, false, filter) == Pushed::Merged);
        }
        if let Some(resync) = later.resync {
            self.push_resync(resync);
        }
        merged
    }

    fn merge_update(&mut self, update: Delta, filter: &EventFilter) -> Pushed {
        // A wanted update would be lost inside an add that the handler does not get.
        let would_hide = |last: &Delta| last.is_add() && !last.is_wanted(filter) && update.is_wanted(filter);
        // A handler may ignore an initial add, which it has had before the restart.
        let is_repeat =
            |last: &Delta| matches!(last.kind, DeltaKind::Add { initial: true, origin } if origin != AddOrigin::Unseen);
        let stays_apart = |last: &Delta| would_hide(last) || is_repeat(last) || update.old.is_some();
        match self.deltas.back_mut().filter(|last| !stays_apart(last)) {
            Some(last) => {
                last.merge(update);
                Pushed::Merged
            }
            None => self.push_back(update),
        }
    }

    fn merge_delete(&mut self, delete: Delta, filter: &EventFilter) -> Pushed {
        if self.deltas.is_empty() || self.delete_would_hide_update(filter) {
            return self.push_back(delete);
        }
        while self.deltas.back().is_some_and(Delta::is_update) {
            self.pop_back();
        }
        match self.deltas.back().map(|last| last.kind) {
            Some(DeltaKind::Add { .. }) if self.is_retrying && self.deltas.len() == 1 => self.pop_back(),
            Some(DeltaKind::Add { origin: AddOrigin::Unseen, .. }) => {
                self.pop_back();
                return Pushed::Cancelled;
            }
            _ => {}
        }
        self.push_back(Delta { merged: true, ..delete });
        Pushed::Merged
    }

    /// Whether the last state of a seen object would be lost inside a delete that the handler does not get.
    ///
    /// A delete still ends a retry, which could otherwise go on for ever for an object that has gone.
    fn delete_would_hide_update(&self, filter: &EventFilter) -> bool {
        !self.is_retrying
            && !filter.wants(EventKind::Delete)
            && self.deltas.iter().all(Delta::is_update)
            && self.deltas.iter().any(|update| update.is_wanted(filter))
    }

    fn push_back(&mut self, delta: Delta) -> Pushed {
        self.weight += delta.weight();
        // Most names only ever have one delta.
        self.deltas.reserve_exact(usize::from(self.deltas.is_empty()));
        self.deltas.push_back(delta);
        Pushed::Queued
    }

    fn pop_back(&mut self) {
        self.weight -= self.deltas.pop_back().map_or(0, |delta| delta.weight());
    }
}
