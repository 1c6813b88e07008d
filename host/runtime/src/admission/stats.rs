//! Counts and times one plugin's reviews.

use std::sync::Arc;
use std::time::Duration;

use kubehook_capabilities::Phase;
use parking_lot::Mutex;
use tokio::time::Instant;

use super::decision::ReviewOutcome;
use crate::spec::AdmissionSettings;
use crate::stats::Durations;

/// A plugin that fails on every request logs that this often.
const ERROR_LOG_INTERVAL: Duration = Duration::from_secs(10);

/// One plugin's part in admission.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct AdmissionStatus {
    /// The settings of the version that answers. The mode of a dry run is `warn`.
    pub settings: AdmissionSettings,
    /// Whether the host answers reviews for the plugin. It does not without a listener.
    pub is_answered: bool,
    /// The phases in which the plugin has a webhook, or has had a review.
    pub phases: Vec<(Phase, PhaseStats)>,
}

/// The reviews of one phase. The counts outlive the plugin's versions.
#[derive(Clone, Copy, Debug)]
pub struct PhaseStats {
    counts: [u64; ReviewOutcome::ALL.len()],
    /// How long the reviews took.
    pub durations: Durations,
}

impl Default for PhaseStats {
    fn default() -> Self {
        let bounds = &[5e-5, 1e-4, 2.5e-4, 5e-4, 1e-3, 2.5e-3, 5e-3, 0.01, 0.025, 0.1, 1.0, 10.0, f64::INFINITY];
        Self { counts: Default::default(), durations: Durations::with_bounds(bounds) }
    }
}

impl PhaseStats {
    /// How many reviews have had this outcome.
    pub fn count(&self, outcome: ReviewOutcome) -> u64 {
        self.counts[outcome as usize]
    }
}

/// Updates one plugin's [`PhaseStats`]. Clones update the same ones.
#[derive(Clone, Default)]
pub struct ReviewRecorder(Arc<Mutex<Recorded>>);

#[derive(Default)]
struct Recorded {
    phases: [PhaseStats; Phase::ALL.len()],
    error_logged_at: Option<Instant>,
}

impl ReviewRecorder {
    pub(super) fn record(&self, phase: Phase, outcome: ReviewOutcome, duration: Duration) {
        let stats = &mut self.0.lock().phases[phase as usize];
        stats.counts[outcome as usize] += 1;
        stats.durations.add(duration);
    }

    pub(super) fn of(&self, phase: Phase) -> PhaseStats {
        self.0.lock().phases[phase as usize]
    }

    /// Whether it is time to log an error again.
    pub(super) fn may_log_error(&self, now: Instant) -> bool {
        let logged_at = &mut self.0.lock().error_logged_at;
        let is_due = logged_at.is_none_or(|then| now >= then + ERROR_LOG_INTERVAL);
        if is_due {
            *logged_at = Some(now);
        }
        is_due
    }
}
