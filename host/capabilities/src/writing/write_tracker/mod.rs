//! What the host remembers of one plugin's writes: to pace them, to notice a loop, and to read them back.

use std::collections::{HashMap, VecDeque};
use std::time::Duration;

use kubehook_cluster::{Kind, Object, ObjectKey, Write, is_older};
use kubehook_informer::{Cause, Change, Event, Informer};
use tokio::time::Instant;

use super::notes::Notes;
use crate::CacheViews;

/// Past this many writes that each triggered the next, it is a loop.
const LONGEST_CHAIN: u32 = 20;
const FIRST_LOOP_DELAY: Duration = Duration::from_millis(100);
const LONGEST_LOOP_DELAY: Duration = Duration::from_secs(30);
const REMEMBERED_ECHOES: usize = 10_000;
/// After a rest, this many seconds' worth of writes go out without waiting.
const BURST: Duration = Duration::from_secs(5);
/// A delete returns no version. A watch that is still in contact this much later has passed it.
const WATCH_LAG: Duration = Duration::from_secs(60);

/// A kind's group and name, and an object of it.
type Address = (String, String, ObjectKey);

fn address(kind: &Kind, key: &ObjectKey) -> Address {
    (kind.group().to_owned(), kind.name().to_owned(), key.clone())
}

struct LastWrite {
    kind: Kind,
    version: Option<String>,
    at: Instant,
    /// That of its [`Echo`].
    depth: u32,
}

impl LastWrite {
    fn is_seen_by(&self, informer: &Informer) -> bool {
        match &self.version {
            Some(version) => informer.version().is_some_and(|reached| !is_older(&reached, version)),
            None => informer.stats().last_contact.is_some_and(|contact| contact > self.at + WATCH_LAG),
        }
    }
}

/// How an event of one object is recognised.
#[derive(Clone, PartialEq, Eq, Hash)]
enum Mark {
    Version(String),
    Deleted,
    Resynced,
}

/// An event that the plugin's own write caused.
#[derive(Clone, Copy)]
pub struct Echo {
    /// How many of its writes in a row led to it.
    pub depth: u32,
    written_at: Instant,
}

impl Echo {
    /// How much longer a write in answer to it must wait.
    pub fn wait(self, now: Instant) -> Option<Duration> {
        let factor = 2_u32.saturating_pow(self.depth.checked_sub(LONGEST_CHAIN)?);
        let due = self.written_at + FIRST_LOOP_DELAY.saturating_mul(factor).min(LONGEST_LOOP_DELAY);
        (due > now).then(|| due - now)
    }
}

#[derive(Default)]
pub struct WriteTracker {
    last_writes: HashMap<Address, LastWrite>,
    kept_at_last_sweep: usize,
    echoes: HashMap<(Address, Mark), Echo>,
    echo_order: VecDeque<(Address, Mark)>,
    /// When all writes so far would be over, had they gone out evenly.
    paid_until: Option<Instant>,
    pub(super) notes: Notes,
}

impl WriteTracker {
    /// Whether the plugin has written something to `key` that this informer may not hold yet.
    pub fn is_ahead_of(&self, informer: &Informer, key: &ObjectKey) -> bool {
        !self.last_writes.is_empty()
            && self
                .last_writes
                .get(&address(&informer.query().resource.kind, key))
                .is_some_and(|last| !last.is_seen_by(informer))
    }

    pub fn echo_of(&self, event: &Event) -> Option<Echo> {
        let mark = match event.change {
            Change::Resync { cause: Cause::Requested } => Mark::Resynced,
            Change::Resync { .. } => return None,
            Change::Delete { .. } => Mark::Deleted,
            Change::Add { .. } | Change::Update { .. } => Mark::Version(event.object.version().to_owned()),
        };
        self.echoes.get(&(address(event.object.kind(), event.object.key()), mark)).copied()
    }

    /// A loop can lead through a resync, as when a child wakes its owner. `echo` is that of the call that asks.
    pub fn resync_asked(&mut self, kind: &Kind, key: &ObjectKey, echo: Option<Echo>) {
        let event = (address(kind, key), Mark::Resynced);
        match echo {
            Some(echo) => self.remember(event, echo),
            None => drop(self.echoes.remove(&event)),
        }
    }

    /// How many of the plugin's writes lead to `write`, which answers `event`.
    ///
    /// A handler that writes its own object twice doubles its events with each turn, and so deepens them only
    /// slowly. Its writes count in a row instead.
    pub fn depth_of(&self, write: &Write, event: &Event, echo: Echo) -> u32 {
        let written = address(&write.resource.kind, &write.key);
        let is_own = written == address(event.object.kind(), event.object.key());
        self.last_writes.get(&written).filter(|_| is_own).map_or(0, |last| last.depth).max(echo.depth)
    }

    /// Books one write, and returns how long it must wait.
    pub fn take_turn(&mut self, now: Instant, per_second: usize) -> Duration {
        let cost = Duration::from_secs(1).div_f64(per_second as f64);
        let paid_until = self.paid_until.insert(self.paid_until.map_or(now, |until| until.max(now)) + cost);
        (*paid_until - now).saturating_sub(BURST)
    }

    pub fn sending(&mut self, write: &Write, now: Instant, caches: &CacheViews) {
        if self.last_writes.len() > 2 * self.kept_at_last_sweep + 100 {
            self.last_writes.retain(|(_, _, key), last| {
                let holders = caches.holding(&last.kind, key);
                holders.iter().any(|informer| !last.is_seen_by(informer))
                    || holders.is_empty() && now < last.at + WATCH_LAG
            });
            self.kept_at_last_sweep = self.last_writes.len();
        }
        let kind = write.resource.kind.clone();
        let address = address(&kind, &write.key);
        let depth = self.last_writes.get(&address).map_or(0, |last| last.depth);
        self.last_writes.insert(address, LastWrite { kind, version: None, at: now, depth });
    }

    /// `reached` has the versions that the plugin's caches had before the write.
    ///
    /// Returns whether the write changed the object.
    pub fn sent(
        &mut self,
        write: &Write,
        written: Option<&Object>,
        reached: &[String],
        depth: u32,
        now: Instant,
    ) -> bool {
        let (kind, version) = (write.resource.kind.clone(), written.map(Object::version));
        let address = address(&kind, written.map_or(&write.key, Object::key));
        let changed_nothing = version.is_some_and(|version| reached.iter().any(|seen| !is_older(seen, version)))
            || version
                .is_some_and(|version| self.echoes.contains_key(&(address.clone(), Mark::Version(version.into()))));
        let depth = depth.saturating_add((!changed_nothing).into());
        if !changed_nothing {
            let mark = version.map_or(Mark::Deleted, |version| Mark::Version(version.to_owned()));
            self.remember((address.clone(), mark), Echo { depth, written_at: now });
        }
        // The write that takes off the last finalizer is a delete, and returns the version before it.
        let has_gone = written.is_some_and(|object| object.is_terminating() && object.finalizers().is_empty());
        let version = version.filter(|_| !has_gone).map(str::to_owned);
        self.last_writes.insert(address, LastWrite { kind, version, at: now, depth });
        !changed_nothing
    }

    fn remember(&mut self, event: (Address, Mark), echo: Echo) {
        if self.echoes.insert(event.clone(), echo).is_none() {
            self.echo_order.push_back(event);
        }
        if self.echo_order.len() > REMEMBERED_ECHOES
            && let Some(oldest) = self.echo_order.pop_front()
        {
            self.echoes.remove(&oldest);
        }
    }
}

#[cfg(test)]
mod tests;
