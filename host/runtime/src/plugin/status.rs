//! One plugin, as other tasks see it.

use std::collections::BTreeMap;
use std::sync::Arc;

use kubehook_capabilities::grants::Permissions;
use kubehook_capabilities::{FindingResult, PluginState, Sample};
use kubehook_cluster::Shard;
use kubehook_informer::{PendingWork, QueueStats};
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use crate::admission::{AdmissionEndpoint, AdmissionStatus};
use crate::checkpoint::{PluginCheckpointStatus, PluginMonitor};
use crate::findings::{FindingsStore, InitialEvaluation};
use crate::history::History;
use crate::load::{LoadState, Version};
use crate::output::OutputBacklog;
use crate::shadow::{ShadowMonitor, ShadowStatus};
use crate::stats::{PluginStats, StatsRecorder};
use crate::task::PluginQueue;

/// After this many events in a row have failed, the plugin counts as failing, whatever it did before.
const FAILING_STREAK: u32 = 10;

/// One plugin at one moment.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct PluginStatus {
    /// The name of the plugin's file.
    pub name: Arc<str>,
    /// How far the newest version of its files has got.
    pub load: LoadState,
    /// Why a version that is loaded gets no calls: its settings or a Secret of its configuration cannot be read.
    pub pause: Option<String>,
    /// Whether the plugin gets no calls because nobody reads the host's stdout.
    pub is_blocked: bool,
    /// Whether the running version fails on every object, or on each of the last ten events.
    pub is_failing: bool,
    /// The digest of the module that gets the events, or will when this host leads.
    pub digest: Option<String>,
    /// What that module gives as its version.
    pub version: Option<String>,
    /// Whether that module can report findings.
    pub reports_findings: bool,
    /// How many calls of that module may run at once.
    pub concurrency: Option<usize>,
    /// The shard whose namespaces the plugin handles here, if it is split by namespace.
    pub shard: Option<Shard>,
    /// What the plugin's queue has done.
    pub queue: QueueStats,
    /// What is due, failing or given up on.
    pub pending: PendingWork,
    /// What else the host has counted.
    pub stats: PluginStats,
    /// The plugin's share of the checkpoint, if the host has one.
    pub checkpoint: Option<PluginCheckpointStatus>,
    /// How many current findings the plugin has, by result.
    pub findings: BTreeMap<FindingResult, usize>,
    /// The [scope](crate::Waiver::scope) of each waiver that covers no finding. It is empty until the plugin has synced.
    pub unused_waivers: Vec<String>,
    /// The plugin's part in admission, if its settings give it one.
    pub admission: Option<AdmissionStatus>,
    /// The plugin's shadow, if its settings give it one.
    pub shadow: Option<ShadowStatus>,
    /// How many of the plugin's calls are kept.
    pub records: usize,
    /// The memory that those calls count for.
    pub record_bytes: usize,
    /// The plugin's own counters and gauges.
    pub metrics: Vec<Sample>,
}

impl PluginStatus {
    /// Whether an older version runs, because the newest cannot.
    pub fn is_stale(&self) -> bool {
        self.digest.is_some() && matches!(self.load, LoadState::Waiting(_) | LoadState::Failed(_))
    }

    /// Whether the newest version does its work, stands by, or runs on another shard.
    pub fn is_healthy(&self) -> bool {
        let is_loaded = self.digest.is_some() || matches!(self.load, LoadState::Elsewhere(_));
        is_loaded && !self.is_stale() && self.pause.is_none() && !self.is_blocked && !self.is_failing
    }
}

/// A view of a plugin that does not keep the plugin running.
pub struct PluginHandle {
    pub name: Arc<str>,
    pub load: watch::Receiver<LoadState>,
    pub version: watch::Receiver<Option<Arc<Version>>>,
    pub permissions: watch::Receiver<Arc<Permissions>>,
    pub queue: PluginQueue,
    pub stats: StatsRecorder,
    pub checkpoint: Option<Arc<PluginMonitor>>,
    pub plugin_state: Arc<PluginState>,
    pub findings: Arc<FindingsStore>,
    pub initial_evaluation: InitialEvaluation,
    pub output_backlog: Arc<OutputBacklog>,
    pub admission: AdmissionEndpoint,
    pub history: Arc<History>,
    pub shadow: Option<ShadowMonitor>,
    pub stopped: CancellationToken,
}

impl PluginHandle {
    pub fn status(&self) -> PluginStatus {
        let load = self.load.borrow().clone();
        let version = self.version.borrow().clone();
        let pending = self.queue.pending();
        let stats = self.stats.snapshot();
        let (records, record_bytes) = self.history.size();
        PluginStatus {
            records,
            record_bytes,
            shadow: self.shadow.as_ref().map(ShadowMonitor::status),
            name: Arc::clone(&self.name),
            pause: version.as_ref().and_then(|version| self.pause(version, &load)),
            load,
            is_blocked: self.output_backlog.is_blocking(),
            is_failing: self.is_failing(&pending, &stats),
            digest: version.as_ref().map(|version| version.digest.clone()),
            version: version.as_ref().and_then(|version| version.module_version.clone()),
            reports_findings: version.as_ref().is_some_and(|version| version.is_policy),
            concurrency: version.as_ref().map(|version| version.concurrency),
            shard: version.as_ref().and_then(|version| version.authorizer.shard),
            queue: self.queue.stats(),
            unused_waivers: if stats.has_synced { self.findings.unused_waivers(&self.name) } else { Vec::new() },
            pending,
            stats,
            checkpoint: self.checkpoint.as_ref().map(|checkpoint| checkpoint.status()),
            findings: self.findings.counts(&self.name),
            admission: self.admission.status(version.and_then(|version| version.settings.admission)),
            metrics: self.plugin_state.metrics.samples(),
        }
    }

    /// Whether the plugin is loading or has not synced, so that its subscriptions may still change.
    pub fn is_starting(&self) -> bool {
        let is_loading = matches!(*self.load.borrow(), LoadState::Loading(_));
        is_loading || !self.stats.snapshot().has_synced
    }

    fn pause(&self, version: &Version, load: &LoadState) -> Option<String> {
        match load {
            _ if !self.permissions.borrow().is_paused => version.live_config.missing_secret(),
            LoadState::Waiting(why) | LoadState::Failed(why) => Some(why.clone()),
            _ => Some("its settings cannot be read".to_owned()),
        }
    }

    fn is_failing(&self, pending: &PendingWork, stats: &PluginStats) -> bool {
        let views = self.plugin_state.caches.all();
        let with_events = views.values().filter(|view| !view.spec.events.is_empty() || view.spec.finalizer);
        let objects: usize = with_events.flat_map(|view| &view.informers).map(|informer| informer.size().objects).sum();
        let failing = pending.failing + pending.given_up;
        stats.failure_streak >= FAILING_STREAK || failing > 0 && (failing >= objects || !stats.has_succeeded)
    }

    /// Waits until the plugin has evaluated all that existed at the start of this term, or will not do so soon.
    pub async fn evaluated(&self) {
        let is_loading = matches!(*self.load.borrow(), LoadState::Loading(_));
        if is_loading || self.version.borrow().is_some() {
            self.stopped.run_until_cancelled(self.initial_evaluation.wait()).await;
        }
    }
}
