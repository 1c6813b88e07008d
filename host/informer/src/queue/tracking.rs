//! The part of a subscription's queue that exists only while its progress is saved.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use foldhash::fast::RandomState;
use kubehook_cluster::{Object, ObjectKey};

use super::backlog::{Delta, DeltaKind};
use crate::event::DeleteCause;
use crate::progress::{Dormant, Record, Selectors, Stage};

/// How many changed names are listed, beyond twice the number of records, before the list is given up.
const SPARE_CHANGES: usize = 100_000;

/// Called when a record changes, and no other change is waiting to be read. It runs while the queue is locked.
pub type OnChange = Box<dyn Fn() + Send>;

pub struct Tracking {
    on_change: OnChange,
    /// The names whose record has changed since the last read. `None` if there were too many.
    changed: Option<HashSet<ObjectKey, RandomState>>,
    /// The records of names that the subscription does not cover. Each takes the place of its name's queue entries.
    pub dormant: HashMap<ObjectKey, Record, RandomState>,
}

impl Tracking {
    pub fn new(on_change: OnChange) -> Self {
        Self { on_change, changed: Some(HashSet::default()), dormant: HashMap::default() }
    }

    /// Notes that a name's record has changed. `objects` is the number of names in the queue.
    pub fn mark(&mut self, key: &ObjectKey, objects: usize) {
        let Some(changed) = &mut self.changed else { return };
        if changed.is_empty() {
            (self.on_change)();
        }
        if !changed.contains(key) {
            changed.insert(key.clone());
        }
        if changed.len() > 2 * (objects + self.dormant.len()) + SPARE_CHANGES {
            self.changed = None;
        }
    }

    /// The names that have changed since the last call, or `None` if they are not known.
    pub fn take_changed(&mut self) -> Option<HashSet<ObjectKey, RandomState>> {
        self.changed.replace(HashSet::default())
    }

    /// Keeps the record of a name that has left the subscription, and that last matched `selectors`.
    pub fn set_aside(&mut self, mut record: Record, selectors: &Arc<Selectors>) {
        record.lose_history();
        record.dormant.get_or_insert_with(|| Dormant { selectors: Arc::clone(selectors), since: None });
        if !record.lifetimes.is_empty() {
            self.dormant.entry(record.key.clone()).or_insert(record);
        }
    }

    /// Keeps a dormant record current while the handler works off what was queued before its name left.
    pub fn finish(&mut self, delta: &Delta) {
        let key = delta.object.key();
        let Some(record) = self.dormant.get_mut(key) else { return };
        let is_same_object = |object: &Object| object.uid() == delta.object.uid();
        match delta.kind {
            DeltaKind::Delete { cause: DeleteCause::Unsubscribed, .. } => {}
            DeltaKind::Delete { .. } => record.lifetimes.retain(|lifetime| !is_same_object(&lifetime.object)),
            DeltaKind::Add { .. } | DeltaKind::Update { .. } => {
                for lifetime in record.lifetimes.iter_mut().filter(|lifetime| is_same_object(&lifetime.object)) {
                    lifetime.object = delta.object.clone();
                    lifetime.stage = Stage::InitialAdd;
                }
            }
        }
        if record.lifetimes.is_empty() {
            self.dormant.remove(key);
        }
    }

    /// Dates the new dormant records, and drops those older than `lifetime`. Returns how many were dropped.
    pub fn expire(&mut self, now: SystemTime, lifetime: Duration, objects: usize) -> usize {
        let mut changed = Vec::new();
        let before = self.dormant.len();
        self.dormant.retain(|key, record| {
            let Some(dormant) = &mut record.dormant else { return true };
            let is_expired =
                dormant.since.is_some_and(|since| now.duration_since(since).is_ok_and(|age| age >= lifetime));
            if is_expired || dormant.since.is_none() {
                dormant.since = Some(now);
                changed.push(key.clone());
            }
            !is_expired
        });
        changed.iter().for_each(|key| self.mark(key, objects + before));
        before - self.dormant.len()
    }
}
