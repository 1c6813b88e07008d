//! The result of a call into a plugin, and the effects that it requests.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use kubehook_cluster::{Object, ObjectKey, Resource};
use kubehook_informer::{ChangeId, Outcome};

use crate::transcript::Transcript;
use crate::{Finding, SubscriptionSpec, Timer};

/// The effects that a call requests. The caller applies them after the call has ended.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Effects {
    /// Whole lines for the host's stdout.
    pub output: Vec<u8>,
    /// The response to the call's HTTP request.
    pub response: Option<Box<http::Response<bytes::Bytes>>>,
    /// The JSON patch that `on-mutate` returned.
    pub patch: Option<Box<str>>,
    /// The findings that the call reported about its object.
    pub findings: Vec<Finding>,
    /// Each version of an object that the call's writes produced.
    pub written: Vec<Object>,
    /// The changes that a reconciler's writes are known to have made.
    pub own_changes: Vec<ChangeId>,
    /// Whether the call has recorded a Warning on its own object.
    pub has_warned: bool,
    /// Resync the call's object after this long.
    pub requeue_after: Option<Duration>,
    /// The shortest delay before the call may be retried.
    pub retry_after: Duration,
    /// The objects to resync, by subscription.
    pub resyncs: BTreeMap<String, BTreeSet<ObjectKey>>,
    /// The timers to set, or with `None` to cancel.
    pub timers: BTreeMap<String, Option<Timer>>,
    /// The run-time subscriptions to change.
    pub subscriptions: BTreeMap<String, SubscriptionChange>,
    /// What the call asked and was told, if it is recorded and there was anything. It may hold secrets.
    pub transcript: Option<Box<Transcript>>,
}

impl Effects {
    /// Makes a retry of the call wait for at least `delay`.
    pub(crate) fn delay_retry(&mut self, delay: Duration) {
        self.retry_after = self.retry_after.max(delay);
    }
}

/// The changes to one run-time subscription. They are applied in the order of the fields.
#[derive(Debug, Default)]
pub struct SubscriptionChange {
    /// Whether to close the subscription.
    pub closed: bool,
    /// The subscription to open, or to replace the open one with.
    pub opened: Option<SubscriptionRequest>,
    /// The keys to admit (`true`) or to dismiss (`false`).
    pub keys: BTreeMap<ObjectKey, bool>,
}

/// A run-time subscription that has passed its checks.
#[derive(Debug)]
pub struct SubscriptionRequest {
    /// The subscription that the plugin requested.
    pub spec: SubscriptionSpec,
    /// The resource that serves the subscription's kind.
    pub resource: Arc<Resource>,
    /// Whether the subscription holds only the objects that the plugin admits.
    pub filtered: bool,
    /// Keeps the synced cache of the Namespaces alive, if the subscription has a `namespaceSelector`.
    pub namespaces: Option<kubehook_informer::Informer>,
}

/// Why a call did not succeed.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Failure {
    /// The plugin asked to be called again.
    #[error("{0}")]
    Retry(String),
    /// The call failed permanently, and is not retried.
    #[error("{0}")]
    Permanent(String),
    /// The call trapped or timed out, and its instance is unusable.
    #[error("{0}")]
    Fault(String),
}

impl Failure {
    /// Why the call failed.
    pub fn message(&self) -> &str {
        let (Self::Retry(message) | Self::Permanent(message) | Self::Fault(message)) = self;
        message
    }

    /// The outcome to report to the work queue.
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
    /// Whether the call succeeded.
    pub result: Result<(), Failure>,
    /// The effects to apply, even after a failure. A failed call has only output, writes, a delay and a transcript.
    pub effects: Effects,
}
