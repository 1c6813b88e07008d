//! The stretches of history that a compaction may have hidden from a plugin.

use std::time::{Duration, SystemTime};

use crate::restarts::call::Call;
use crate::restarts::history::{History, Life};
use crate::restarts::timeline::{Compaction, Durability, Timeline};

/// The soak may hear of a write from etcd this much later than the host does.
const REPORTING_DELAY: Duration = Duration::from_millis(250);

/// The versions between the last position that the host had to save, and the list that it had to save next.
#[derive(Debug)]
pub struct Gap {
    after: u64,
    until: u64,
}

impl Gap {
    pub fn contains(&self, version: u64) -> bool {
        self.after < version && version <= self.until
    }

    /// Whether the object was both created and deleted in the gap.
    pub fn hides(&self, life: &Life) -> bool {
        self.contains(life.first_version()) && life.deletion.is_some_and(|deletion| self.contains(deletion.version))
    }
}

/// One gap for each compaction.
pub fn of_plugin(plugin: usize, history: &History, timeline: &Timeline, calls: &[Call]) -> Vec<Gap> {
    let is_saved =
        |call: &&Call| call.plugin == plugin && timeline.durability(call.process, call.time) == Durability::Saved;
    let gap = |compaction: &Compaction| {
        let (earlier, later) = calls.split_at(calls.partition_point(|call| call.time < compaction.began));
        let last_saved = earlier.iter().rfind(is_saved);
        let first_saved = later.iter().filter(|call| call.version > compaction.oldest_version).find(is_saved);
        Gap {
            after: last_saved.map_or(0, |call| watch_position(call.process, call.time, earlier)),
            until: first_saved.map_or(u64::MAX, |call| history.version_at(call.time + REPORTING_DELAY)),
        }
    };
    timeline.compactions.iter().map(gap).collect()
}

/// The plugins share a watch, so a version that one has had is at least in the queue of every other.
fn watch_position(process: usize, time: SystemTime, calls: &[Call]) -> u64 {
    let made = calls.iter().filter(|call| call.process == process && call.time <= time);
    made.map(|call| call.version).max().unwrap_or(0)
}
