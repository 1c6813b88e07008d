//! What is counted and timed for one plugin, beside what its queue counts.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use kubehook_cluster::text::shortened;
use kubehook_cluster::{Clock, ObjectKey};
use parking_lot::Mutex;
use tokio::time::Instant;

use crate::pool::PoolSize;

const MAX_ERROR_BYTES: usize = 1024;
const BUCKETS: usize = 13;

/// One plugin's counters. They outlive its versions.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct PluginStats {
    /// How long calls were due before they started.
    pub waited: Durations,
    /// How long calls took.
    pub worked: Durations,
    /// When each running call started, oldest first.
    pub running_since: Vec<Instant>,
    /// How many instances the plugin has.
    pub instances: usize,
    /// Calls that ended in a trap or a timeout.
    pub traps: u64,
    /// Versions that replaced another.
    pub reloads: u64,
    /// Versions that did not load.
    pub failed_loads: u64,
    /// The memory of the plugin's instances after their last calls, in bytes.
    pub memory: u64,
    /// When the last call or load failed, and why.
    pub last_error: Option<(SystemTime, String)>,
    /// How many objects have a finalizer of the plugin, and are outside its subscriptions.
    pub unhandled: usize,
    /// The first ten of those objects.
    pub first_unhandled: Vec<ObjectKey>,
    /// Whether the plugin runs on this host, and has had its `on-synced`.
    pub has_synced: bool,
    /// Whether the running version has handled an event.
    pub has_succeeded: bool,
    /// How many events have failed at their first attempt since one last succeeded.
    pub failure_streak: u32,
}

/// Updates one plugin's [`PluginStats`]. Clones update the same ones.
#[derive(Clone)]
pub struct StatsRecorder {
    stats: Arc<Mutex<PluginStats>>,
    clock: Clock,
}

impl StatsRecorder {
    pub fn new(clock: Clock) -> Self {
        Self { stats: Arc::default(), clock }
    }

    pub fn snapshot(&self) -> PluginStats {
        self.stats.lock().clone()
    }

    pub fn update(&self, change: impl FnOnce(&mut PluginStats)) {
        change(&mut self.stats.lock());
    }

    /// Returns the time to pass to [`finish_work`](Self::finish_work).
    pub fn start_work(&self, waited: Duration) -> Instant {
        let now = self.clock.now();
        self.update(|stats| {
            stats.running_since.push(now);
            stats.waited.add(waited);
        });
        now
    }

    pub fn finish_work(&self, started: Instant) {
        let now = self.clock.now();
        self.update(|stats| {
            if let Some(index) = stats.running_since.iter().position(|since| *since == started) {
                stats.running_since.remove(index);
            }
            stats.worked.add(now - started);
        });
    }

    pub fn set_pool_size(&self, size: PoolSize) {
        self.update(|stats| {
            stats.instances = size.instances;
            stats.memory = size.memory;
        });
    }

    /// Counts an event that the plugin was called for. An object that keeps failing counts once.
    pub fn record_event(&self, is_success: bool, attempt: u32) {
        self.update(|stats| {
            stats.has_succeeded |= is_success;
            let streak = stats.failure_streak.saturating_add((attempt == 1).into());
            stats.failure_streak = if is_success { 0 } else { streak };
        });
    }

    pub fn record_error(&self, message: &str) {
        let error = (self.clock.date(), shortened(message, MAX_ERROR_BYTES));
        self.update(|stats| stats.last_error = Some(error));
    }
}

/// A histogram. The default has the buckets of client-go's work queue.
#[derive(Clone, Copy, Debug)]
pub struct Durations {
    /// The upper bound of each bucket, in seconds. The last is infinite.
    bounds: &'static [f64; BUCKETS],
    counts: [u64; BUCKETS],
    sum: Duration,
}

impl Default for Durations {
    fn default() -> Self {
        Self::with_bounds(&[1e-8, 1e-7, 1e-6, 1e-5, 1e-4, 1e-3, 1e-2, 0.1, 1.0, 10.0, 100.0, 1000.0, f64::INFINITY])
    }
}

impl Durations {
    pub(crate) fn with_bounds(bounds: &'static [f64; BUCKETS]) -> Self {
        Self { bounds, counts: [0; BUCKETS], sum: Duration::ZERO }
    }

    pub(crate) fn add(&mut self, duration: Duration) {
        let seconds = duration.as_secs_f64();
        self.counts[self.bounds.partition_point(|bound| *bound < seconds)] += 1;
        self.sum = self.sum.saturating_add(duration);
    }

    /// Each upper bound in seconds, with how many durations fell between it and the one before.
    pub fn buckets(&self) -> Vec<(f64, u64)> {
        self.bounds.iter().copied().zip(self.counts).collect()
    }

    /// How many durations were added.
    pub fn count(&self) -> u64 {
        self.counts.iter().sum()
    }

    /// The total of all durations.
    pub fn sum(&self) -> Duration {
        self.sum
    }
}
