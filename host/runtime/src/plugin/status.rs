//! One plugin, as seen from outside.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use kubehook_capabilities::{FindingResult, Sample};
use kubehook_cluster::Shard;
use kubehook_informer::{PendingWork, QueueStats};
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use super::{Links, PluginStats};

/// How far the newest version of a plugin's files has got.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum LoadState {
    /// It is at this step.
    Loading(LoadStep),
    /// It cannot start yet, for this reason, and keeps trying.
    Waiting(String),
    /// It will not start, for this reason.
    Failed(String),
    /// It gets the events, or will when this host leads.
    Running,
    /// It is that shard's to run.
    Elsewhere(Shard),
}

/// What a load is doing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum LoadStep {
    /// Getting its module.
    Fetching,
    /// Compiling it, and reading its manifest.
    Compiling,
    /// Running its `init`.
    Starting,
    /// Filling its caches.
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

/// One plugin at one moment.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct PluginStatus {
    /// The name of its file.
    pub name: Arc<str>,
    /// The newest version of its files.
    pub load: LoadState,
    /// The digest of the module that gets the events, or will when this host leads.
    pub running: Option<String>,
    /// What that module gives as its version.
    pub version: Option<String>,
    /// Whether that module can report findings.
    pub reports_findings: bool,
    /// The shard whose namespaces it handles here, if it is spread by namespace.
    pub shard: Option<Shard>,
    /// What its queue has done.
    pub queue: QueueStats,
    /// What its queue has yet to do.
    pub pending: PendingWork,
    /// What else the host has counted.
    pub stats: PluginStats,
    /// How many of its findings stand, by result.
    pub findings: BTreeMap<FindingResult, usize>,
    /// Its own counters and gauges.
    pub metrics: Vec<Sample>,
}

impl PluginStatus {
    /// Whether an older version runs, because the newest cannot.
    pub fn is_stale(&self) -> bool {
        self.running.is_some() && matches!(self.load, LoadState::Waiting(_) | LoadState::Failed(_))
    }
}

/// The version that gets the events, or will when this host leads.
#[derive(Clone)]
pub(super) struct Running {
    pub digest: String,
    pub version: Option<String>,
    pub reports_findings: bool,
    pub shard: Option<Shard>,
}

/// A view of a plugin that does not keep it running.
#[derive(Clone)]
pub(crate) struct PluginHandle {
    pub(super) links: Links,
    pub(super) load: watch::Receiver<LoadState>,
    pub(super) stopped: CancellationToken,
}

impl PluginHandle {
    pub fn status(&self) -> PluginStatus {
        let Links { name, inbox, shared, stats, plugin_state, running, .. } = &self.links;
        let (load, running) = (self.load.borrow().clone(), running.borrow().clone());
        let stats = stats.lock().clone();
        PluginStatus {
            name: Arc::clone(name),
            load,
            version: running.as_ref().and_then(|running| running.version.clone()),
            reports_findings: running.as_ref().is_some_and(|running| running.reports_findings),
            shard: running.as_ref().and_then(|running| running.shard),
            running: running.map(|running| running.digest),
            queue: inbox.stats(),
            pending: inbox.pending(),
            stats,
            findings: shared.findings.counts(name),
            metrics: plugin_state.metrics.samples(),
        }
    }

    /// Waits until it has judged all that existed at the start of this term, or will not do so soon.
    pub async fn heard(&self) {
        let is_loading = matches!(*self.load.borrow(), LoadState::Loading(_));
        if is_loading || self.links.running.borrow().is_some() {
            let (term, mut heard) = (self.links.shared.options.leadership.term(), self.links.heard.subscribe());
            self.stopped.run_until_cancelled(heard.wait_for(|heard| *heard == term)).await;
        }
    }
}
