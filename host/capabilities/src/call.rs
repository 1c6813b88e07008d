//! What comes out of a call.

use std::time::Duration;

use kubehook_informer::Outcome;

/// What a call asks of its caller.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Effects {
    /// Whole lines for the host's stdout.
    pub output: Vec<u8>,
    /// Resync the call's object after this long.
    pub requeue_after: Option<Duration>,
}

/// Why a call did not succeed.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Failure {
    /// The plugin asked to be called again.
    #[error("{0}")]
    Retry(String),
    /// The plugin gave up.
    #[error("{0}")]
    Permanent(String),
    /// The call trapped or timed out, and its instance is unusable.
    #[error("{0}")]
    Fault(String),
}

impl Failure {
    /// What a queue should make of it.
    pub fn outcome(&self) -> Outcome {
        match self {
            Self::Retry(_) | Self::Fault(_) => Outcome::Retry,
            Self::Permanent(_) => Outcome::Permanent,
        }
    }
}

/// A call that has ended.
#[derive(Debug)]
#[must_use]
pub struct Finished {
    /// How it ended.
    pub result: Result<(), Failure>,
    /// To apply however it ended. A failed call has only its output.
    pub effects: Effects,
}
