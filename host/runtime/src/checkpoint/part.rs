//! One plugin's progress in memory, and the frames that bring the log up to date with it.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, SystemTime};

use super::budget::Budget;
use super::error::Malformed;
use super::format::{Frame, PartHeader, SavedPart, SubscriptionKey};
use super::state::DurableState;
use super::subscription::{Records, SubscriptionProgress};

/// How long progress is kept that nothing uses, so that undoing a mistake in the settings loses nothing.
pub const UNUSED_LIFETIME: Duration = Duration::from_secs(24 * 60 * 60);

pub struct Part {
    pub header: PartHeader,
    /// The header that the log has. `None` if the log's frames for the part are not the ones to build on.
    written: Option<PartHeader>,
    pub subscriptions: BTreeMap<SubscriptionKey, SubscriptionProgress>,
    /// The subscriptions that run, or are about to.
    pub in_use: BTreeSet<SubscriptionKey>,
    /// The subscriptions that the log has, and the part no longer.
    removed: Vec<SubscriptionKey>,
    pub state: DurableState,
    pub budget: Budget,
    /// How much of the log is the part's.
    pub bytes: usize,
}

impl Part {
    /// A part as the log has it.
    pub fn saved(SavedPart { header, subscriptions, state, bytes }: SavedPart) -> Self {
        Self {
            written: Some(header.clone()),
            header,
            subscriptions: subscriptions
                .into_iter()
                .map(|(key, saved)| (key, SubscriptionProgress::saved(saved)))
                .collect(),
            in_use: BTreeSet::new(),
            removed: Vec::new(),
            state: DurableState::saved(state),
            budget: Budget::default(),
            bytes,
        }
    }

    /// A part that replaces whatever the log has under its key.
    pub fn unsaved(part: SavedPart) -> Self {
        Self { written: None, ..Self::saved(part) }
    }

    /// A copy of the part, without the subscriptions that run.
    pub fn to_saved(&self) -> SavedPart {
        let stored = self.subscriptions.iter().filter_map(|(key, progress)| Some((key.clone(), progress.to_saved()?)));
        SavedPart {
            subscriptions: stored.collect(),
            state: self.state.entries(),
            ..SavedPart::new(self.header.clone())
        }
    }

    pub fn set_limit(&mut self, limit: u64) {
        if std::mem::replace(&mut self.budget.limit, limit) != limit {
            let live = self.subscriptions.values_mut().filter(|progress| matches!(progress.records, Records::Live(_)));
            live.for_each(SubscriptionProgress::require_rewrite);
        }
    }

    pub fn remove(&mut self, key: &SubscriptionKey) {
        if let Some(progress) = self.subscriptions.remove(key) {
            if let Records::Live(mut live) = progress.records {
                live.release(&mut self.budget);
            }
            self.removed.push(key.clone());
        }
    }

    /// Drops the records and the subscriptions that have been unused for a day. Returns the number of records.
    pub fn expire(&mut self, now: SystemTime) -> usize {
        let mut records = 0;
        let mut expired = Vec::new();
        for (key, progress) in &mut self.subscriptions {
            if let Records::Live(live) = &progress.records {
                records += live.tracker.expire(now, UNUSED_LIFETIME);
            } else if has_expired(&mut progress.header.unused_since, self.in_use.contains(key), now) {
                records += progress.to_saved().and_then(|saved| saved.count().ok()).unwrap_or_default().records;
                expired.push(key.clone());
            }
        }
        expired.iter().for_each(|key| self.remove(key));
        records
    }

    /// Appends the frames for what has changed since the last call. A snapshot gets those for everything.
    pub fn encode(&mut self, is_snapshot: bool, log: &mut Vec<u8>) -> Result<(), Malformed> {
        let rewrite = is_snapshot || self.written.is_none();
        let budget = &mut self.budget;
        let mut collected: Vec<_> = self
            .subscriptions
            .values_mut()
            .filter_map(|progress| progress.collect(rewrite, budget).map(|collected| (progress, collected)))
            .collect();
        let state = self.state.frames(rewrite)?;
        let is_unchanged = self.written.as_ref() == Some(&self.header) && self.removed.is_empty();
        if !rewrite && is_unchanged && collected.is_empty() && state.is_empty() {
            return Ok(());
        }

        let start = log.len();
        if rewrite {
            budget.restart_measuring();
            self.bytes = 0;
            Frame::RemovePart(self.header.key.clone()).append_to(log)?;
        }
        Frame::Part(self.header.clone()).append_to(log)?;
        self.removed.drain(..).try_for_each(|key| Frame::RemoveSubscription(key).append_to(log))?;
        // Small subscriptions go first, so that a large one cannot take all the budget.
        collected.sort_by_key(|(_, collected)| collected.len());
        collected.into_iter().try_for_each(|(progress, collected)| progress.encode(collected, budget, log))?;
        state.iter().try_for_each(|frame| frame.append_to(log))?;
        self.written = Some(self.header.clone());
        self.bytes += log.len() - start;
        Ok(())
    }
}

/// Notes since when something has been unused, and returns whether that is for a day.
pub fn has_expired(unused_since: &mut Option<SystemTime>, is_used: bool, now: SystemTime) -> bool {
    *unused_since = if is_used { None } else { unused_since.or(Some(now)) };
    unused_since.is_some_and(|since| now.duration_since(since).is_ok_and(|age| age >= UNUSED_LIFETIME))
}
