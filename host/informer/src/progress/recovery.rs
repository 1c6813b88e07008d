//! Brings saved records up to date with the changes that were made since.

use std::collections::HashMap;
use std::sync::Arc;

use futures::future::join_all;
use kubehook_cluster::{Object, ObjectKey, Reason, SourceError, WatchEvent, is_older};
use parking_lot::Mutex;
use tracing::debug;

use super::history::read_history;
use super::position::Position;
use super::record::{Deletion, Lifetime, NextChange, Record, Selectors, Stage};
use crate::cache::ChangeLog;
use crate::event::Origin;
use crate::queue::Mode;
use crate::request::current_version;
use crate::{Backoff, Informer, Informers};

/// What an earlier run left of one subscription.
pub struct SavedProgress {
    /// One record for each name.
    pub records: Vec<Record>,
    /// The first position that spans a name is that name's.
    pub positions: Vec<Position>,
    /// The selectors at that time.
    pub selectors: Selectors,
    /// Whether the subscription would have covered this object at that time.
    pub covered: Box<dyn Fn(&Object) -> bool + Send + Sync>,
}

/// Saved progress, with the changes since.
pub struct Recovery {
    pub(crate) records: HashMap<ObjectKey, Record, foldhash::fast::RandomState>,
    pub(crate) selectors: Arc<Selectors>,
    positions: Vec<Position>,
    covered: Box<dyn Fn(&Object) -> bool + Send + Sync>,
    /// How many more unknown objects are kept whole. Later ones are reduced to their identity.
    room: usize,
    /// What each informer has received since its history was read.
    pub(crate) change_logs: Vec<(Informer, ChangeLog)>,
    /// The informers that had no list when the subscription resumed.
    pub(crate) unsynced: Vec<Informer>,
    gap: Option<SourceError>,
}

impl Recovery {
    /// Waits until these informers have synced, or have failed in a way that waiting does not fix.
    pub async fn wait_for_caches(informers: &[Informer], mode: Mode) {
        for informer in informers {
            let mut known = None;
            while let Err(error) = informer.sync_or_error(known.as_ref()).await {
                if mode != Mode::Follow || !is_transient(&error) {
                    break;
                }
                known = Some(error);
            }
        }
    }

    /// Reads what `followed` have missed since `saved`. `limit` is the limit of the queue.
    ///
    /// A server that cannot answer is asked until it does, except for a snapshot.
    pub async fn catch_up(
        saved: SavedProgress,
        informers: &Informers,
        followed: &[Informer],
        mode: Mode,
        limit: usize,
    ) -> Self {
        let recovery = Mutex::new(Self {
            records: saved.records.into_iter().map(|record| (record.key.clone(), record)).collect(),
            selectors: Arc::new(saved.selectors),
            positions: saved.positions,
            covered: saved.covered,
            room: limit,
            change_logs: followed.iter().map(|informer| (informer.clone(), informer.log_changes())).collect(),
            unsynced: Vec::new(),
            gap: None,
        });
        let results = join_all(followed.iter().map(|informer| read_with_retries(&recovery, informers, informer, mode)));
        let results = results.await;
        let mut recovery = recovery.into_inner();
        for (informer, error) in
            followed.iter().zip(results).filter_map(|(informer, read)| Some((informer, read.err()?)))
        {
            let spanned = recovery.records.values_mut().filter(|record| informer.query().spans(&record.key));
            spanned.for_each(Record::lose_history);
            recovery.gap = Some(error);
        }
        recovery
    }

    /// The last state of each object that `informer` has lost after the oldest of `positions`, oldest first.
    ///
    /// The positions may be those of another kind. The result ends where the history cannot be read.
    pub async fn deleted_since(positions: &[Position], informers: &Informers, informer: &Informer) -> Vec<Object> {
        let oldest = positions.iter().map(|saved| &saved.version).reduce(|a, b| if is_older(b, a) { b } else { a });
        let mut deleted = Vec::new();
        let Some((oldest, cached)) = oldest.zip(informer.position()) else { return deleted };
        let note = |event| {
            if let WatchEvent::Deleted(object) = event {
                deleted.push(object);
            }
        };
        if let Err(error) = read_history(informers, informer.query(), oldest, &cached.last_change, note).await {
            debug!("the past changes of {} cannot be read: {error}", informer.query());
        }
        deleted
    }

    /// Why some of the history could not be read. Objects that came and went in that time are unknown.
    pub fn gap(&self) -> Option<&SourceError> {
        self.gap.as_ref()
    }

    /// Whether an object that has no record has appeared since the save, and not just come into view.
    pub(crate) fn is_new(&self, object: &Object) -> bool {
        self.position_of(object.key()).is_some() && (self.covered)(object)
    }

    /// Adds the changes that `informer` has received since its history was read.
    pub(crate) fn apply_logged(&mut self, informer: &Informer) {
        let log = self.change_logs.iter().find(|(logged, _)| logged == informer);
        let events = log.map(|(_, log)| std::mem::take(&mut *log.lock())).unwrap_or_default();
        let selectors = Selectors::of(informer.query());
        events.into_iter().for_each(|(event, origin)| self.apply(event, origin, &selectors));
    }

    /// Adds one change to its name's record, unless the record has it already.
    fn apply(&mut self, event: WatchEvent, origin: Origin, selectors: &Selectors) {
        let (WatchEvent::Applied(object) | WatchEvent::Deleted(object)) = &event else { return };
        if !self.is_unknown(object) {
            return;
        }
        let is_delete = matches!(event, WatchEvent::Deleted(_));
        let is_listed = origin != Origin::Watch;
        let cause = selectors.delete_cause();
        let object = object.clone();
        let record = self.records.entry(object.key().clone()).or_insert_with_key(|key| Record::empty(key.clone()));
        match record.alive() {
            Some(alive) if alive.object.uid() != object.uid() => alive.infer_deletion(cause),
            Some(alive) if is_delete => {
                let object =
                    if self.room == 0 && alive.stage != Stage::Handled { object.to_identity() } else { object };
                alive.deletion = Some(Deletion { object, final_state_unknown: false, cause });
                return;
            }
            Some(alive) if alive.next == NextChange::None => {
                alive.next = if is_listed { NextChange::Unknown } else { NextChange::At(object.version().into()) };
                return;
            }
            Some(_) => return,
            None => {}
        }
        // The delete of an object that no record has was finished before the save.
        if !is_delete {
            let object = if self.room == 0 { object.to_identity() } else { object };
            self.room = self.room.saturating_sub(1);
            record.lifetimes.push(Lifetime::new(object, Stage::Add { merged: is_listed || self.gap.is_some() }));
        }
    }

    /// Whether this version is later than both its name's position and its record.
    fn is_unknown(&self, object: &Object) -> bool {
        let is_later = |version: &str| is_older(version, object.version());
        if !self.position_of(object.key()).is_some_and(|position| is_later(&position.version)) {
            return false;
        }
        match self.records.get(object.key()).and_then(|record| record.lifetimes.last()) {
            Some(Lifetime { deletion: Some(deletion), .. }) => is_later(deletion.object.version()),
            Some(alive) => is_later(alive.object.version()),
            None => (self.covered)(object),
        }
    }

    fn position_of(&self, key: &ObjectKey) -> Option<&Position> {
        self.positions.iter().find(|position| position.spans(key))
    }
}

async fn read_with_retries(
    recovery: &Mutex<Recovery>,
    informers: &Informers,
    informer: &Informer,
    mode: Mode,
) -> Result<(), SourceError> {
    let mut failures = 0_u32;
    loop {
        let Err(error) = read_missed(recovery, informers, informer).await else { return Ok(()) };
        failures = failures.saturating_add(1);
        if !is_transient(&error) || matches!(mode, Mode::Snapshot { attempts } if failures >= attempts) {
            return Err(error);
        }
        debug!("the past changes of {} cannot be read yet: {error}", informer.query());
        informers.clock().sleep(Backoff::after_request(&error, failures, informers.clock())).await;
    }
}

async fn read_missed(
    recovery: &Mutex<Recovery>,
    informers: &Informers,
    informer: &Informer,
) -> Result<(), SourceError> {
    let query = informer.query();
    let overlaps = |position: &&Position| {
        position.namespace.is_none() || query.namespace.is_none() || position.namespace == query.namespace
    };
    let positions: Vec<Position> = recovery.lock().positions.iter().filter(overlaps).cloned().collect();
    let oldest = positions.iter().map(|saved| &saved.version).reduce(|a, b| if is_older(b, a) { b } else { a });
    let newest = positions.iter().map(|saved| &saved.last_change).reduce(|a, b| if is_older(a, b) { b } else { a });
    let (Some(oldest), Some(newest)) = (oldest, newest) else { return Ok(()) };
    let Some(cached) = informer.position() else {
        return Err(informer
            .last_error()
            .unwrap_or_else(|| SourceError::new(Reason::Unavailable, "it has no list yet")));
    };

    wait_for_cache(informers, informer, &cached.version, newest).await?;
    let selectors = Selectors::of(query);
    let apply = |event| recovery.lock().apply(event, Origin::Watch, &selectors);
    read_history(informers, query, oldest, &cached.last_change, apply).await
}

/// Waits until a cache that is at `cached` has every change up to `saved`. An older cache would undo handled changes.
async fn wait_for_cache(
    informers: &Informers,
    informer: &Informer,
    cached: &str,
    saved: &str,
) -> Result<(), SourceError> {
    if !is_older(cached, saved) {
        return Ok(());
    }
    let current = informers.with_timeout(current_version(&**informers.source(), informer.query())).await?;
    if is_older(&current, saved) {
        return Err(SourceError::new(
            Reason::Expired,
            format!("the cluster went back from version {saved} to {current}"),
        ));
    }
    // The cache does not advance while nothing changes, so it can only be expected to reach the last change.
    let mut last_change = cached.to_owned();
    let note = |event: WatchEvent| event.version().clone_into(&mut last_change);
    match read_history(informers, informer.query(), cached, saved, note).await {
        Err(error) if error.reason == Reason::Expired => saved.clone_into(&mut last_change),
        read => read?,
    }
    informer.reached(&last_change).await;
    if informer.version().is_some_and(|version| is_older(&version, &last_change)) {
        return Err(SourceError::new(Reason::Unavailable, "its cache is behind the saved position"));
    }
    Ok(())
}

fn is_transient(error: &SourceError) -> bool {
    matches!(error.reason, Reason::Unreachable | Reason::Unavailable | Reason::Silent | Reason::Unauthenticated)
}
