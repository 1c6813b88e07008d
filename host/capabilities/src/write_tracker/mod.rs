//! Tracks one plugin's writes, in order to limit their rate, detect loops, and let the plugin read its own writes.

mod expected;
mod host_writes;
mod known;

use std::collections::HashMap;
use std::time::Duration;

use kubehook_cluster::{Kind, Object, ObjectKey, Write, is_older};
use kubehook_informer::{Event, Informer};
use tokio::time::Instant;

use self::expected::{EventMatch, ExpectedEvents};
pub use self::host_writes::HostWrites;
pub use self::known::Known;
use crate::CacheViews;

/// A chain of this many writes, each triggered by the one before, counts as a loop.
const MAX_CHAIN_DEPTH: u32 = 20;
const FIRST_LOOP_DELAY: Duration = Duration::from_millis(100);
const MAX_LOOP_DELAY: Duration = Duration::from_secs(30);
/// After an idle period, this many seconds' worth of writes are sent without waiting.
const BURST: Duration = Duration::from_secs(5);
/// A delete returns no version to compare with. A watch that is in contact this much later is assumed to have seen it.
const WATCH_LAG: Duration = Duration::from_secs(60);

/// Identifies an object in any version of its kind.
#[derive(Clone, PartialEq, Eq, Hash)]
struct ObjectId {
    group: String,
    kind: String,
    key: ObjectKey,
}

fn object_id(kind: &Kind, key: &ObjectKey) -> ObjectId {
    ObjectId { group: kind.group().to_owned(), kind: kind.name().to_owned(), key: key.clone() }
}

/// The plugin's latest write to one object.
struct LastWrite {
    kind: Kind,
    /// The version that the write produced. `None` after a delete, and while the result is unknown.
    version: Option<String>,
    /// That version itself, if a cache is to get it.
    object: Option<Object>,
    at: Instant,
    /// How many writes in a row led to this one, itself included.
    depth: u32,
}

impl LastWrite {
    fn is_cached_by(&self, informer: &Informer) -> bool {
        match &self.version {
            Some(version) => informer.version().is_some_and(|cached| !is_older(&cached, version)),
            None => informer.stats().last_contact.is_some_and(|contact| contact > self.at + WATCH_LAG),
        }
    }
}

/// A plugin's write, as the cause of an event.
#[derive(Clone, Copy)]
pub struct OwnWrite {
    /// How many writes in a row led to the event.
    pub depth: u32,
    written_at: Instant,
}

impl OwnWrite {
    /// How much longer a write that this one triggered must wait. `None` unless the chain is a loop.
    pub fn loop_delay(self, now: Instant) -> Option<Duration> {
        let factor = 2_u32.saturating_pow(self.depth.checked_sub(MAX_CHAIN_DEPTH)?);
        let due = self.written_at + FIRST_LOOP_DELAY.saturating_mul(factor).min(MAX_LOOP_DELAY);
        (due > now).then(|| due - now)
    }
}

#[derive(Default)]
pub struct WriteTracker {
    last_writes: HashMap<ObjectId, LastWrite>,
    kept_at_last_sweep: usize,
    expected_events: ExpectedEvents,
    /// The time at which all writes so far would have been sent, at exactly the rate limit.
    reserved_until: Option<Instant>,
}

impl WriteTracker {
    /// Whether the plugin has written something to `key` that this informer may not hold yet.
    pub fn is_ahead_of(&self, informer: &Informer, key: &ObjectKey) -> bool {
        !self.last_writes.is_empty()
            && self
                .last_writes
                .get(&object_id(&informer.query().resource.kind, key))
                .is_some_and(|last| !last.is_cached_by(informer))
    }

    /// The version that the plugin's last write to an object produced, if that is known and is kept.
    pub fn last_written(&self, kind: &Kind, key: &ObjectKey) -> Option<&Object> {
        self.last_writes.get(&object_id(kind, key))?.object.as_ref().filter(|object| object.kind() == kind)
    }

    /// Returns the plugin's write that caused `event`, if one did.
    pub fn own_write_behind(&self, event: &Event) -> Option<OwnWrite> {
        self.expected_events.write_behind(event)
    }

    /// Passes the `trigger` of the requesting call on to a resync. A loop can lead through a resync, as when a child
    /// object wakes its owner.
    pub fn record_resync_request(&mut self, kind: &Kind, key: &ObjectKey, trigger: Option<OwnWrite>) {
        let event = (object_id(kind, key), EventMatch::Resynced);
        match trigger {
            Some(trigger) => self.expected_events.insert(event, trigger),
            None => self.expected_events.remove(&event),
        }
    }

    /// How many of the plugin's writes led to `write`, which is made in the call for `event`.
    ///
    /// A handler that writes its own object twice doubles its events in each round, so their depth grows only slowly.
    /// Therefore each write to the call's own object continues from the depth of the previous write to it.
    pub fn depth_of(&self, write: &Write, event: &Event, trigger: OwnWrite) -> u32 {
        let written = object_id(&write.resource.kind, &write.key);
        let is_own = written == object_id(event.object.kind(), event.object.key());
        self.last_writes.get(&written).filter(|_| is_own).map_or(0, |last| last.depth).max(trigger.depth)
    }

    /// Reserves one write under the rate limit, and returns how long that write must wait.
    pub fn reserve_write(&mut self, now: Instant, per_second: usize) -> Duration {
        let cost = Duration::from_secs(1).div_f64(per_second as f64);
        let reserved_until = self.reserved_until.insert(self.reserved_until.map_or(now, |until| until.max(now)) + cost);
        (*reserved_until - now).saturating_sub(BURST)
    }

    /// Marks the object as written, with an unknown result. Also forgets old writes that every cache has seen.
    pub fn before_write(&mut self, write: &Write, now: Instant, caches: &CacheViews) {
        if self.last_writes.len() > 2 * self.kept_at_last_sweep + 100 {
            self.last_writes.retain(|ObjectId { key, .. }, last| {
                let informers = caches.informers_for(&last.kind, key);
                informers.iter().any(|informer| !last.is_cached_by(informer))
                    || informers.is_empty() && now < last.at + WATCH_LAG
            });
            self.kept_at_last_sweep = self.last_writes.len();
        }
        let kind = write.resource.kind.clone();
        let object_id = object_id(&kind, &write.key);
        let depth = self.last_writes.get(&object_id).map_or(0, |last| last.depth);
        self.last_writes.insert(object_id, LastWrite { kind, version: None, object: None, at: now, depth });
    }

    /// Records a write's result. `cache_versions` has the versions that the plugin's caches had before the write.
    ///
    /// Returns whether the write changed the object.
    pub fn after_write(
        &mut self,
        write: &Write,
        written: Option<&Object>,
        cache_versions: &[String],
        depth: u32,
        now: Instant,
    ) -> bool {
        let kind = write.resource.kind.clone();
        let version = written.map(Object::version);
        let object_id = object_id(&kind, written.map_or(&write.key, Object::key));
        let changed_nothing = version.is_some_and(|version| cache_versions.iter().any(|seen| !is_older(seen, version)))
            || version.is_some_and(|version| {
                self.expected_events.contains(&(object_id.clone(), EventMatch::Version(version.into())))
            });
        let depth = depth.saturating_add((!changed_nothing).into());
        if !changed_nothing {
            self.expected_events
                .insert((object_id.clone(), EventMatch::of(written)), OwnWrite { depth, written_at: now });
        }
        // The write that takes off the last finalizer is a delete, and returns the version before it.
        let has_gone = written.is_some_and(|object| object.is_terminating() && object.finalizers().is_empty());
        let version = version.filter(|_| !has_gone).map(str::to_owned);
        let object = written.filter(|object| !has_gone && !cache_versions.is_empty() && !object.is_partial()).cloned();
        // Two calls can write one object at once, and their answers can come in any order.
        let recorded = self.last_writes.get(&object_id).and_then(|last| last.version.as_ref());
        if !version.as_ref().zip(recorded).is_some_and(|(version, recorded)| is_older(version, recorded)) {
            self.last_writes.insert(object_id, LastWrite { kind, version, object, at: now, depth });
        }
        !changed_nothing
    }
}

#[cfg(test)]
mod tests;
