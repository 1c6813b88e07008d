//! What the subscriptions and tasks of one queue share.

use std::time::Duration;

use super::schedule::Schedule;
use super::stats::QueueStats;
use crate::event::Outcome;

/// Whether a queue goes on for ever, or ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    /// Follow the cache, and retry without end.
    Follow,
    /// Deliver the cache as it is on subscribing. Later changes, periodic resyncs and requeues are ignored.
    Snapshot {
        /// After this many failures, an object counts as a permanent failure.
        attempts: u32,
    },
}

/// How long a failed call waits before it is repeated.
#[derive(Clone, Copy)]
pub struct RetryDelay {
    /// The delay while the object stays the same. It is never below `minimum`.
    pub backoff: Duration,
    /// The part of the delay that a change of the object does not shorten.
    pub minimum: Duration,
}

pub struct QueueContext {
    pub mode: Mode,
    /// The number of queued changes at which they start to merge.
    pub limit: usize,
    /// A random number, from which the nonces of resyncs count up.
    pub nonce: u64,
    pub schedule: Schedule,
    pub stats: QueueStats,
}

impl QueueContext {
    pub fn is_full(&self) -> bool {
        self.stats.queued >= self.limit
    }

    pub fn is_last_attempt(&self, attempt: u32) -> bool {
        matches!(self.mode, Mode::Snapshot { attempts } if attempt >= attempts)
    }

    /// Counts the outcome of this attempt, and returns whether the call is to be repeated.
    pub fn record_outcome(&mut self, outcome: Outcome, attempt: u32) -> bool {
        let is_retried = outcome == Outcome::Retry && !self.is_last_attempt(attempt);
        self.stats.retries += u64::from(is_retried);
        self.stats.permanent_failures += u64::from(!is_retried && outcome != Outcome::Done);
        is_retried
    }
}
