//! The set of running plugins.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use kubehook_capabilities::Observer;
use kubehook_capabilities::http::Transport;
use kubehook_cluster::{Shard, Writer};
use kubehook_informer::{Cause, Informers};
use kubehook_sandbox::Sandbox;
use tokio_util::task::{AbortOnDropHandle, TaskTracker};
use tracing::{info, warn};

use crate::findings::Findings;
use crate::plugin::Plugin;
use crate::{
    Evaluation, FindingsSink, InboundEndpoints, Leadership, LoadError, Loader, Monitor, Output, PluginFiles,
    PluginStatus, Registry,
};

/// How a [`Runtime`] runs its plugins.
#[derive(Clone, Default)]
#[non_exhaustive]
pub struct RuntimeOptions {
    /// Confines all that plugins do with namespaced kinds to this namespace.
    pub namespace: Option<String>,
    /// Handles what exists, and no later change.
    pub once: Option<Once>,
    /// Makes every plugin a dry run.
    pub dry_run: bool,
    /// Who learns of findings.
    pub findings_sink: FindingsSink,
    /// Hears what the plugins do.
    pub observer: Option<Observer>,
    /// Answers HTTP requests in place of the network.
    pub transport: Option<Arc<dyn Transport>>,
    /// What `configFrom` reads in place of the process's environment.
    pub environment: Option<BTreeMap<String, String>>,
    /// When this host may act.
    pub leadership: Leadership,
    /// Runs only this share of the plugins and namespaces.
    pub shard: Option<Shard>,
    /// Where modules that are not files come from.
    pub registry: Option<Arc<dyn Registry>>,
}

impl RuntimeOptions {
    pub(crate) fn variable(&self, name: &str) -> Option<String> {
        self.environment.as_ref().map_or_else(|| std::env::var(name).ok(), |environment| environment.get(name).cloned())
    }
}

/// A run that ends: timers are ignored, and each object is tried three times.
#[derive(Clone, Copy, Debug)]
pub struct Once {
    /// A plugin whose subscriptions take longer than this to sync does not load.
    pub sync_timeout: Duration,
    /// Whether a sync that failed is tried again until then, which is pointless if the cluster cannot change.
    pub retry_sync: bool,
}

/// What all plugins have in common.
pub(crate) struct Shared {
    pub loader: Loader,
    pub informers: Informers,
    pub cluster: Arc<dyn Writer>,
    pub findings: Arc<Findings>,
    pub output: Output,
    pub options: RuntimeOptions,
}

/// Runs plugins on the events of one cluster.
pub struct Runtime {
    shared: Arc<Shared>,
    plugins: BTreeMap<Arc<str>, Plugin>,
    dispatchers: TaskTracker,
    endpoints: InboundEndpoints,
    monitor: Monitor,
    reporter: Option<AbortOnDropHandle<()>>,
}

impl Runtime {
    /// A runtime with no plugins yet. It takes its clock from `informers`, which must read `cluster`.
    pub fn new(
        sandbox: Sandbox,
        cluster: Arc<dyn Writer>,
        informers: Informers,
        output: Output,
        options: RuntimeOptions,
    ) -> Result<Self, LoadError> {
        let cluster = options.leadership.fence_cluster(cluster);
        let loader = Loader::new(sandbox, Arc::clone(&cluster), informers.clone(), options.clone())?;
        let findings = Arc::new(Findings::new(options.findings_sink.clone()));
        let shared = Arc::new(Shared { loader, informers, cluster, findings, output, options });
        Ok(Self {
            shared,
            plugins: BTreeMap::new(),
            dispatchers: TaskTracker::new(),
            endpoints: InboundEndpoints::default(),
            monitor: Monitor::default(),
            reporter: None,
        })
    }

    /// Starts, reloads and stops plugins until they are these. It returns at once.
    pub fn set_plugins(&mut self, plugins: Vec<PluginFiles>) {
        let mut earlier = std::mem::take(&mut self.plugins);
        for files in plugins {
            let name = Arc::clone(&files.name);
            let plugin = match earlier.remove(&name) {
                Some(mut plugin) => {
                    plugin.update(files);
                    plugin
                }
                None => Plugin::start(files, Arc::clone(&self.shared), &self.dispatchers),
            };
            self.plugins.insert(name, plugin);
        }
        self.endpoints.replace(self.plugins.iter().map(|(name, plugin)| (Arc::clone(name), plugin.door())).collect());
        self.monitor.replace(self.plugins.values().map(Plugin::window).collect());
        if let (FindingsSink::Reports(reports), None) = (&self.shared.options.findings_sink, &self.reporter) {
            let keep = reports.clone().keep(Arc::clone(&self.shared.findings), self.monitor());
            self.reporter = Some(AbortOnDropHandle::new(tokio::spawn(keep)));
        }
        for (name, plugin) in earlier {
            info!("plugin `{name}` stopped: it was removed");
            if plugin.has_finalizers() {
                warn!(
                    "the finalizers of plugin `{name}` stay on their objects\nto take them off, run: kubehook release {name}"
                );
            }
        }
    }

    /// Resyncs every object now, as a subscription's `resync` period would.
    pub fn resync(&self) {
        self.plugins.values().for_each(|plugin| plugin.inbox().resync_all(Cause::Periodic));
    }

    /// Every plugin, sorted by name.
    pub fn status(&self) -> Vec<PluginStatus> {
        self.monitor.status()
    }

    /// The same for other tasks.
    pub fn monitor(&self) -> Monitor {
        self.monitor.clone()
    }

    /// Where HTTP requests for the plugins go in.
    pub fn endpoints(&self) -> InboundEndpoints {
        self.endpoints.clone()
    }

    /// What the plugins say of the objects now, sorted by object.
    pub fn evaluations(&self) -> Vec<Evaluation> {
        self.shared.findings.all()
    }

    /// Waits until nothing more can happen without time passing, or a change from outside.
    ///
    /// Every load has then ended or is waiting, and no call runs or is due. With the in-memory
    /// cluster, every change to it has been handled too.
    pub async fn settled(&self) {
        let informers = &self.shared.informers;
        loop {
            for plugin in self.plugins.values() {
                plugin.settled().await;
            }
            let (version, calls) = (informers.source().newest_version(), self.calls());
            // Nothing else waits for a subscription that a plugin opened at run time.
            for informer in informers.running() {
                informer.sync_or_error(None).await.ok();
            }
            informers.caught_up().await;
            // A load that waits for a ConfigMap needs a turn to notice it.
            tokio::task::yield_now().await;
            let is_still = (version, calls) == (informers.source().newest_version(), self.calls());
            if is_still && self.plugins.values().all(Plugin::is_settled) {
                return;
            }
        }
    }

    fn calls(&self) -> u64 {
        self.plugins.values().map(|plugin| plugin.inbox().stats().calls).sum()
    }

    /// Stops every plugin, and waits for the calls that are running.
    pub async fn shut_down(mut self) {
        // It would take the end of each plugin for the end of its findings, and delete their reports.
        if let Some(reporter) = self.reporter.take() {
            reporter.abort();
            reporter.await.ok();
        }
        self.plugins.clear();
        self.dispatchers.close();
        self.dispatchers.wait().await;
    }
}
