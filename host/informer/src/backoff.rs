//! Exponential backoff with jitter.

use std::time::Duration;

use kubehook_cluster::{Clock, SourceError};

/// A delay that doubles with each failure, up to a ceiling.
#[derive(Clone, Copy, Debug)]
pub struct Backoff {
    first: Duration,
    ceiling: Duration,
}

impl Backoff {
    /// The backoff of a handler that failed.
    pub const HANDLER: Self = Self { first: Duration::from_millis(10), ceiling: Duration::from_secs(300) };
    /// The backoff of a request that failed.
    pub const REQUEST: Self = Self { first: Duration::from_millis(200), ceiling: Duration::from_secs(15) };

    /// The delay after this many failures in a row, with jitter.
    pub fn delay(self, failures: u32, clock: &Clock) -> Duration {
        let factor = 2_u32.saturating_pow(failures.saturating_sub(1));
        clock.jitter(self.first.saturating_mul(factor).min(self.ceiling))
    }

    /// The delay after this many requests to the cluster have failed in a row, the last with `error`.
    pub fn after_request(error: &SourceError, failures: u32, clock: &Clock) -> Duration {
        error.retry_after.unwrap_or_default().min(SourceError::MAX_RETRY_AFTER) + Self::REQUEST.delay(failures, clock)
    }
}
