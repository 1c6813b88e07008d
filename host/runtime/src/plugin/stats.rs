//! What is counted and timed for one plugin, beside what its queue counts.

use std::time::{Duration, SystemTime};

use tokio::time::Instant;

/// It outlives the plugin's versions.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct PluginStats {
    /// How long calls were due before they started.
    pub waited: Durations,
    /// How long they took.
    pub worked: Durations,
    /// When the running call started.
    pub busy_since: Option<Instant>,
    /// Calls that ended in a trap or a timeout.
    pub traps: u64,
    /// Versions that replaced another.
    pub reloads: u64,
    /// Versions that did not load.
    pub failed_loads: u64,
    /// The bytes of its instance, after the last call.
    pub memory: u64,
    /// The last call or load that failed, and when.
    pub last_error: Option<(SystemTime, String)>,
}

impl PluginStats {
    pub(crate) fn begin_call(&mut self, now: Instant, waited: Duration) {
        self.busy_since = Some(now);
        self.waited.add(waited);
    }

    pub(crate) fn end_call(&mut self, took: Duration, memory: u64) {
        (self.busy_since, self.memory) = (None, memory);
        self.worked.add(took);
    }
}

/// A histogram with the buckets of client-go's work queue.
#[derive(Clone, Copy, Debug, Default)]
pub struct Durations {
    counts: [u64; Self::BOUNDS.len()],
    sum: Duration,
}

impl Durations {
    const BOUNDS: [f64; 13] = [1e-8, 1e-7, 1e-6, 1e-5, 1e-4, 1e-3, 1e-2, 0.1, 1.0, 10.0, 100.0, 1000.0, f64::INFINITY];

    fn add(&mut self, duration: Duration) {
        let seconds = duration.as_secs_f64();
        self.counts[Self::BOUNDS.partition_point(|bound| *bound < seconds)] += 1;
        self.sum = self.sum.saturating_add(duration);
    }

    /// Each upper bound in seconds, with how many fell between it and the one before.
    pub fn buckets(&self) -> Vec<(f64, u64)> {
        Self::BOUNDS.into_iter().zip(self.counts).collect()
    }

    /// How many there were.
    pub fn count(&self) -> u64 {
        self.counts.iter().sum()
    }

    /// All of them together.
    pub fn sum(&self) -> Duration {
        self.sum
    }
}
