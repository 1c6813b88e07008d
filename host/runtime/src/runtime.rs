//! The set of running plugins.

use std::collections::BTreeMap;
use std::sync::Arc;

use futures::FutureExt;
use kubehook_capabilities::HostWrites;
use kubehook_cluster::Writer;
use kubehook_informer::{Cause, Informers};
use kubehook_sandbox::Sandbox;
use tokio_util::task::{AbortOnDropHandle, TaskTracker};
use tracing::info;

use crate::admission::AdmissionEndpoints;
use crate::checkpoint::Checkpoints;
use crate::findings::{Evaluation, FindingsSink, FindingsStore, ReportWriter, Reports};
use crate::inbound::InboundEndpoints;
use crate::load::{LoadError, Loader};
use crate::options::RuntimeOptions;
use crate::output::Output;
use crate::plugin::{LeftFinalizers, Monitor, Plugin, PluginStatus};
use crate::spec::PluginFiles;

/// Runs plugins on the events of one cluster.
///
/// The runtime's tasks run on the informers' [`Supervisor`](kubehook_informer::Supervisor). The runtime's owner must
/// stop it when a task panics.
pub struct Runtime {
    loader: Arc<Loader>,
    findings: Arc<FindingsStore>,
    output: Output,
    checkpoints: Option<Checkpoints>,
    plugins: BTreeMap<Arc<str>, Plugin>,
    dispatchers: TaskTracker,
    endpoints: InboundEndpoints,
    admission: AdmissionEndpoints,
    monitor: Monitor,
    host_writes: HostWrites,
    left_finalizers: LeftFinalizers,
    _finalizer_search: Option<AbortOnDropHandle<()>>,
    report_writer: Option<AbortOnDropHandle<()>>,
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
        let open = |store| Checkpoints::new(store, options.shard, informers.clone(), options.leadership.clone());
        let checkpoints = options.checkpoint.clone().map(open);
        let monitor = Monitor::default();
        let left_finalizers = LeftFinalizers::new(monitor.clone());
        let finalizer_search = (options.once.is_none() && !options.dry_run).then(|| {
            let search = left_finalizers.clone().run(Arc::clone(&cluster), informers.clone(), checkpoints.clone());
            AbortOnDropHandle::new(informers.supervisor().spawn("the search for left finalizers", search))
        });
        Ok(Self {
            checkpoints,
            findings: Arc::new(FindingsStore::new(options.findings_sink.clone())),
            loader: Arc::new(Loader::new(sandbox, cluster, informers, options)?),
            output,
            plugins: BTreeMap::new(),
            dispatchers: TaskTracker::new(),
            endpoints: InboundEndpoints::default(),
            admission: AdmissionEndpoints::default(),
            monitor,
            host_writes: HostWrites::default(),
            left_finalizers,
            _finalizer_search: finalizer_search,
            report_writer: None,
        })
    }

    /// Starts, reloads and stops plugins until they are these. It returns at once.
    pub fn set_plugins(&mut self, plugins: Vec<PluginFiles>) {
        let is_unchanged = |(files, plugin): (&PluginFiles, &Plugin)| plugin.has_files(files);
        if plugins.len() != self.plugins.len() || !plugins.iter().zip(self.plugins.values()).all(is_unchanged) {
            self.left_finalizers.before_change();
        }
        let mut removed = std::mem::take(&mut self.plugins);
        for files in plugins {
            let name = Arc::clone(&files.name);
            let plugin = match removed.remove(&name) {
                Some(mut plugin) => {
                    plugin.update(files);
                    plugin
                }
                None => Plugin::start(
                    files,
                    &self.loader,
                    &self.findings,
                    &self.host_writes,
                    &self.output,
                    self.checkpoints(),
                    &self.dispatchers,
                ),
            };
            self.plugins.insert(name, plugin);
        }
        self.endpoints
            .replace(self.plugins.iter().map(|(name, plugin)| (Arc::clone(name), plugin.endpoint())).collect());
        self.admission.replace(self.plugins.values().map(Plugin::admission));
        self.monitor.replace(self.plugins.values().map(Plugin::handle).collect());
        self.start_report_writer();

        for (name, plugin) in removed {
            info!("plugin `{name}` stopped: it was removed");
            plugin.remove();
        }
    }

    /// Resyncs every object now, as a subscription's `resync` period would.
    pub fn resync(&self) {
        for plugin in self.plugins.values() {
            plugin.queue().resync_all(Cause::Periodic);
        }
    }

    /// Every plugin, sorted by name.
    pub fn status(&self) -> Vec<PluginStatus> {
        self.monitor.status()
    }

    /// Gives other tasks the [`status`](Self::status).
    pub fn monitor(&self) -> Monitor {
        self.monitor.clone()
    }

    /// The finalizers that removed plugins and subscriptions have left on objects.
    pub fn left_finalizers(&self) -> LeftFinalizers {
        self.left_finalizers.clone()
    }

    /// The host's checkpoint. No plugin that needs it gets an event before the runtime's owner has started it.
    pub fn checkpoints(&self) -> Option<&Checkpoints> {
        self.checkpoints.as_ref()
    }

    /// The endpoints that take HTTP requests for the plugins.
    pub fn endpoints(&self) -> InboundEndpoints {
        self.endpoints.clone()
    }

    /// The endpoints that take admission reviews for the plugins.
    pub fn admission(&self) -> AdmissionEndpoints {
        self.admission.clone()
    }

    /// The policies' current results, sorted by object.
    pub fn evaluations(&self) -> Vec<Evaluation> {
        self.findings.all()
    }

    /// Waits until nothing more can happen without time passing, or a change from outside.
    ///
    /// Every load has then ended or is waiting, and no call runs or is due. With the in-memory
    /// cluster, every change to it has been handled too.
    pub async fn settled(&self) {
        let informers = &self.loader.informers;
        loop {
            for plugin in self.plugins.values() {
                plugin.settled().await;
            }
            let version = informers.source().newest_version();
            let calls = self.calls();
            // Nothing else waits for a subscription that a plugin opened at run time.
            for informer in informers.running() {
                informer.sync_or_error(None).await.ok();
            }
            informers.caught_up().await;
            // A load that waits for a ConfigMap must be polled to notice it.
            tokio::task::yield_now().await;
            let is_unchanged = version == informers.source().newest_version() && calls == self.calls();
            if is_unchanged && self.plugins.values().all(Plugin::is_settled) {
                return;
            }
        }
    }

    /// Stops every plugin, and waits for the calls that are running.
    pub async fn shut_down(mut self) {
        // The writer stops first. It would take the end of each plugin for the end of its findings, and delete reports.
        if let Some(writer) = self.report_writer.take() {
            writer.abort();
            writer.await.ok();
        }
        self.checkpoints.iter().for_each(Checkpoints::announce_stop);
        self.plugins.clear();
        self.dispatchers.close();
        self.dispatchers.wait().await;
    }

    /// The writer starts with the first plugins, since it would delete every report while there are none.
    fn start_report_writer(&mut self) {
        if let (FindingsSink::Reports(reports), None) = (&self.loader.options.findings_sink, &self.report_writer) {
            let writer = ReportWriter { reports: Reports::clone(reports), findings: Arc::clone(&self.findings) };
            let monitor = self.monitor();
            let run = writer.run(move || monitor.clone().all_evaluated().boxed());
            let task = self.loader.informers.supervisor().spawn("the writer of reports", run);
            self.report_writer = Some(AbortOnDropHandle::new(task));
        }
    }

    fn calls(&self) -> u64 {
        self.plugins.values().map(|plugin| plugin.queue().stats().calls).sum()
    }
}
