//! How far a load has got, and how that reaches the status, the log and the trace.

use std::fmt;
use std::sync::Arc;

use kubehook_capabilities::{PluginLogger, TraceEvent};
use kubehook_cluster::Shard;
use tokio::sync::watch;
use tracing::{error, warn};

use super::error::LoadError;
use super::version::Version;
use crate::findings::InitialEvaluation;
use crate::stats::StatsRecorder;

/// How far the newest version of a plugin's files has got.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum LoadState {
    /// The load is at this step.
    Loading(LoadStep),
    /// The version cannot start yet, for this reason, and the load keeps trying.
    Waiting(String),
    /// The version will not start, for this reason.
    Failed(String),
    /// The version gets the events, or will when this host leads.
    Running,
    /// Another shard runs the plugin.
    Elsewhere(Shard),
}

/// What a load is doing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum LoadStep {
    /// Fetching the module.
    Fetching,
    /// Compiling the module, and reading its manifest.
    Compiling,
    /// Running the plugin's `init`.
    Starting,
    /// Filling the caches.
    Syncing,
}

impl fmt::Display for LoadStep {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Fetching => "its module is being fetched",
            Self::Compiling => "its module is being compiled",
            Self::Starting => "its init is running",
            Self::Syncing => "its caches are being filled",
        })
    }
}

/// Reports the progress of one load.
pub struct LoadProgress {
    pub state: watch::Sender<LoadState>,
    pub logger: PluginLogger,
    pub stats: StatsRecorder,
    pub initial_evaluation: InitialEvaluation,
    /// The version that runs meanwhile. With one, a load that does not succeed makes the plugin stale.
    pub running: watch::Receiver<Option<Arc<Version>>>,
}

impl LoadProgress {
    pub fn step(&self, step: LoadStep) {
        self.state.send_replace(LoadState::Loading(step));
    }

    /// Why the load waits, if it does.
    pub fn waiting_for(&self) -> Option<String> {
        match &*self.state.borrow() {
            LoadState::Waiting(reason) => Some(reason.clone()),
            _ => None,
        }
    }

    pub fn wait(&self, reason: String) {
        self.record(&reason, false);
        let status = if self.is_reload() { "is stale, since its new version is waiting" } else { "is waiting" };
        warn!("plugin `{}` {status}: {reason}", self.logger.plugin);
        self.state.send_replace(LoadState::Waiting(reason));
    }

    /// Like [`wait`](Self::wait), but a retry that fails in the same way is not reported again.
    pub fn keep_waiting(&self, reason: String) {
        if self.waiting_for().as_ref() != Some(&reason) {
            self.wait(reason);
        }
    }

    pub fn fail(&self, error: &LoadError) {
        self.stats.update(|stats| stats.failed_loads += 1);
        self.record(&error.0, true);
        let status = match self.running.borrow().as_ref() {
            Some(running) if running.authorizer.newest.borrow().is_paused => "is paused, and keeps its queue",
            Some(_) => "is stale, since its new version did not load",
            None => "did not load",
        };
        error!("plugin `{}` {status}: {error}", self.logger.plugin);
        self.state.send_replace(LoadState::Failed(error.to_string()));
    }

    fn record(&self, message: &str, permanent: bool) {
        self.initial_evaluation.give_up(self.is_reload());
        self.stats.record_error(message);
        self.logger.trace(TraceEvent::Failed { handler: "load", subject: None, message, permanent });
    }

    fn is_reload(&self) -> bool {
        self.running.borrow().is_some()
    }
}
