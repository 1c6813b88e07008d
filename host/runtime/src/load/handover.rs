//! What a load sends to the dispatcher, and how the dispatcher answers.

use std::sync::Arc;

use kubehook_capabilities::Failure;
use kubehook_cluster::Shard;
use tokio::sync::{oneshot, watch};
use tokio_util::sync::CancellationToken;

use super::config::ConfigValues;
use super::progress::LoadState;
use super::version::Version;
use crate::pool::CallRecord;

/// The result of a load that has succeeded.
pub enum Handover<P> {
    Version(Box<Candidate<P>>),
    /// This other shard runs the plugin.
    Elsewhere(Shard),
}

/// A version, with a pool whose instance has been initialised on a draft of the plugin's state.
pub struct Candidate<P> {
    pub version: Arc<Version>,
    pub pool: P,
    /// The live configuration that the instance was started with.
    pub config: ConfigValues,
    /// The record of `init`. It is committed only when the version takes over.
    pub init: Option<CallRecord>,
}

/// The dispatcher's answer to a [`Handover`].
pub struct Reply {
    state: watch::Sender<LoadState>,
    abandoned: CancellationToken,
    rejection: oneshot::Sender<Failure>,
}

impl Reply {
    /// The receiver gets the failure of a rejection, and closes after any other answer.
    pub fn new(state: watch::Sender<LoadState>, abandoned: CancellationToken) -> (Self, oneshot::Receiver<Failure>) {
        let (rejection, rejected) = oneshot::channel();
        (Self { state, abandoned, rejection }, rejected)
    }

    /// Whether the plugin's files have changed again, or the plugin has been removed.
    pub fn is_abandoned(&self) -> bool {
        self.abandoned.is_cancelled()
    }

    /// Ends the load in this state.
    pub fn accept(self, state: LoadState) {
        self.state.send_replace(state);
    }

    /// Reports that `init` had to run again at the swap, and failed. The load retries or fails as for a first `init`.
    pub fn reject(self, failure: Failure) {
        self.rejection.send(failure).ok();
    }
}
