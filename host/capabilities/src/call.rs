//! What comes out of a call.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use kubehook_cluster::{Object, ObjectKey, Resource};
use kubehook_informer::Outcome;

use crate::{Finding, SubscriptionSpec, Timer};

/// What a call asks of its caller.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Effects {
    /// Whole lines for the host's stdout.
    pub output: Vec<u8>,
    /// The answer to the call's HTTP request.
    pub response: Option<Box<http::Response<bytes::Bytes>>>,
    /// What the call says of its object.
    pub findings: Vec<Finding>,
    /// Each version of an object that the call's writes produced.
    pub written: Vec<Object>,
    /// Resync the call's object after this long.
    pub requeue_after: Option<Duration>,
    /// If the call is repeated, not before this long.
    pub retry_after: Duration,
    /// The objects to resync, by subscription.
    pub resyncs: BTreeMap<String, BTreeSet<ObjectKey>>,
    /// The timers to set, or with `None` to cancel.
    pub timers: BTreeMap<String, Option<Timer>>,
    /// The run-time subscriptions to change.
    pub subscriptions: BTreeMap<String, SubscriptionChange>,
}

/// What to do to one run-time subscription, in the order of the fields.
#[derive(Debug, Default)]
pub struct SubscriptionChange {
    /// End it.
    pub closed: bool,
    /// Open or change it.
    pub opened: Option<SubscriptionRequest>,
    /// Admit these objects, or with `false` dismiss them.
    pub keys: BTreeMap<ObjectKey, bool>,
}

/// A run-time subscription that has passed its checks.
#[derive(Debug)]
pub struct SubscriptionRequest {
    /// What was asked for.
    pub spec: SubscriptionSpec,
    /// Its kind, as the cluster serves it.
    pub resource: Arc<Resource>,
    /// Whether it holds only the objects that are admitted.
    pub filtered: bool,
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
pub struct CallResult {
    /// How it ended.
    pub result: Result<(), Failure>,
    /// To apply however it ended. A failed call has only `output`, `written` and `retry_after`.
    pub effects: Effects,
}
