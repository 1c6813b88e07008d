//! Starts a plugin's dispatcher, and a load for each change to its files.

use std::sync::Arc;

use kubehook_capabilities::grants::Permissions;
use kubehook_capabilities::{HostWrites, KeyValueStore, PluginLogger, PluginState};
use kubehook_informer::DEFAULT_QUEUE_LIMIT;
use tokio::sync::{mpsc, watch};
use tokio_util::sync::{CancellationToken, DropGuard};
use tokio_util::task::TaskTracker;

use super::status::PluginHandle;
use crate::admission::{AdmissionEndpoint, ReviewRecorder};
use crate::checkpoint::{Checkpoints, PluginMonitor};
use crate::dispatch::{Dispatcher, DispatcherParts};
use crate::findings::{FindingsStore, InitialEvaluation};
use crate::inbound::InboundEndpoint;
use crate::load::{LoadHandle, LoadState, Loader, PluginLoader, Reviews};
use crate::output::{Output, OutputBacklog};
use crate::shadow::Shadow;
use crate::spec::PluginFiles;
use crate::stats::StatsRecorder;
use crate::task::PluginQueue;

/// A running plugin. Dropping it stops the plugin once its running calls have ended.
pub struct Plugin {
    /// The files of the current load.
    files: PluginFiles,
    loader: Arc<PluginLoader>,
    load: LoadHandle,
    /// Counts the plugin's loads.
    load_id: u64,
    shadow: Option<Shadow>,
    /// The permissions of the newest readable settings. They restrict an older version too.
    permissions: watch::Sender<Arc<Permissions>>,
    queue: PluginQueue,
    endpoint: InboundEndpoint,
    review_recorder: ReviewRecorder,
    findings: Arc<FindingsStore>,
    checkpoint: Option<Arc<PluginMonitor>>,
    output_backlog: Arc<OutputBacklog>,
    stop: DropGuard,
}

impl Plugin {
    pub fn start(
        files: PluginFiles,
        loader: &Arc<Loader>,
        findings: &Arc<FindingsStore>,
        host_writes: &HostWrites,
        output: &Output,
        checkpoints: Option<&Checkpoints>,
        dispatchers: &TaskTracker,
    ) -> Self {
        let Loader { informers, options, cluster, .. } = &**loader;
        let clock = informers.clock();
        let logger = PluginLogger::new(Arc::clone(&files.name), options.observer.clone());
        let queue = PluginQueue::new(clock.clone(), options.queue_mode(), DEFAULT_QUEUE_LIMIT);
        let stats = StatsRecorder::new(clock.clone());
        let state = KeyValueStore::default();
        let plugin_state = Arc::new(PluginState::new(host_writes.clone()));
        let initial_evaluation =
            InitialEvaluation::new(Arc::clone(&files.name), options.findings_sink.clone(), options.leadership.clone());
        let permissions = watch::Sender::new(Arc::new(files.permissions(&Permissions::default())));
        let endpoint = InboundEndpoint::new(queue.clone(), clock.clone());
        endpoint.set_newest(files.settings.as_ref().ok().and_then(|settings| settings.inbound.clone()));

        let output = output.writer();
        let output_backlog = output.backlog();
        let dispatcher = Dispatcher::new(DispatcherParts {
            options,
            informers,
            cluster: Arc::clone(cluster),
            findings: Arc::clone(findings),
            output,
            checkpoints: checkpoints.cloned(),
            logger: logger.clone(),
            queue: queue.clone(),
            endpoint: endpoint.clone(),
            stats: stats.clone(),
            state: state.clone(),
            plugin_state: Arc::clone(&plugin_state),
            initial_evaluation: initial_evaluation.clone(),
        });
        let (to_dispatcher, handovers) = mpsc::unbounded_channel();
        let plugin_loader = Arc::new(PluginLoader {
            loader: Arc::clone(loader),
            logger,
            state,
            plugin_state,
            permissions: permissions.subscribe(),
            stats,
            history: Arc::default(),
            initial_evaluation,
            running: dispatcher.version(),
            reviews: watch::Sender::new(Reviews::NotLoaded),
            dispatcher: to_dispatcher,
        });

        let stop = CancellationToken::new();
        let run = dispatcher.run(handovers, permissions.subscribe(), stop.clone());
        informers
            .supervisor()
            .spawn(format!("the dispatcher of plugin `{}`", files.name), dispatchers.track_future(run));
        Self {
            shadow: start_shadow(&files, &plugin_loader, 0),
            load: plugin_loader.spawn(files.clone(), 0),
            load_id: 0,
            loader: plugin_loader,
            checkpoint: checkpoints.map(|checkpoints| checkpoints.plugin(&files.name)),
            files,
            permissions,
            queue,
            endpoint,
            review_recorder: ReviewRecorder::default(),
            findings: Arc::clone(findings),
            output_backlog,
            stop: stop.drop_guard(),
        }
    }

    /// Starts to load `files`, unless they are those of the current load. A new shadow leaves the live version alone.
    pub fn update(&mut self, files: PluginFiles) {
        if files == self.files {
            return;
        }
        let is_live_unchanged = files.has_same_live_version(&self.files);
        self.load_id += u64::from(!is_live_unchanged);
        self.shadow = start_shadow(&files, &self.loader, self.load_id);
        if is_live_unchanged {
            return self.files = files;
        }
        self.permissions.send_if_modified(|newest| {
            let permissions = Arc::new(files.permissions(newest));
            std::mem::replace(newest, permissions) != *newest
        });
        if let Ok(settings) = &files.settings {
            self.endpoint.set_newest(settings.inbound.clone());
        }
        self.load = self.loader.spawn(files.clone(), self.load_id);
        self.files = files;
    }

    pub fn has_files(&self, files: &PluginFiles) -> bool {
        files.name == self.files.name && *files == self.files
    }

    pub fn handle(&self) -> PluginHandle {
        PluginHandle {
            name: Arc::clone(&self.files.name),
            load: self.load.state.clone(),
            version: self.loader.running.clone(),
            permissions: self.permissions.subscribe(),
            queue: self.queue.clone(),
            stats: self.loader.stats.clone(),
            checkpoint: self.checkpoint.clone(),
            plugin_state: Arc::clone(&self.loader.plugin_state),
            findings: Arc::clone(&self.findings),
            initial_evaluation: self.loader.initial_evaluation.clone(),
            output_backlog: Arc::clone(&self.output_backlog),
            admission: self.admission(),
            history: Arc::clone(&self.loader.history),
            shadow: self.shadow.as_ref().map(|shadow| shadow.monitor.clone()),
            stopped: self.stop.token().clone(),
        }
    }

    pub fn endpoint(&self) -> InboundEndpoint {
        self.endpoint.clone()
    }

    pub fn admission(&self) -> AdmissionEndpoint {
        AdmissionEndpoint {
            name: Arc::clone(&self.files.name),
            reviews: self.loader.reviews.subscribe(),
            load: self.load.state.clone(),
            may_be_wanted: self.files.settings.as_ref().ok().is_none_or(|settings| settings.admission.is_some()),
            recorder: self.review_recorder.clone(),
            stats: self.loader.stats.clone(),
        }
    }

    pub fn queue(&self) -> &PluginQueue {
        &self.queue
    }

    /// Stops a plugin whose files have gone. Unlike at a shutdown, its results leave the reports.
    pub fn remove(self) {
        self.loader.initial_evaluation.remove();
    }

    /// Whether the load has ended or waits, and no call runs or is due.
    pub fn is_settled(&self) -> bool {
        self.is_load_settled(&self.load.state.borrow()) && self.queue.is_idle()
    }

    pub async fn settled(&self) {
        self.load.state.clone().wait_for(|state| self.is_load_settled(state)).await.ok();
        self.queue.idle().await;
    }

    fn is_load_settled(&self, state: &LoadState) -> bool {
        match state {
            LoadState::Loading(_) => false,
            // In a run that ends, a load waits only until its timeout, so its end can be awaited.
            LoadState::Waiting(_) => self.loader.loader.options.once.is_none(),
            LoadState::Failed(_) | LoadState::Running | LoadState::Elsewhere(_) => true,
        }
    }
}

/// A run that ends has no shadows, since it keeps no records.
fn start_shadow(files: &PluginFiles, plugin: &Arc<PluginLoader>, load: u64) -> Option<Shadow> {
    plugin.history.set_feed(None);
    let shadow = files.shadow.as_deref().filter(|_| plugin.loader.options.once.is_none())?;
    Some(Shadow::start(shadow.clone(), plugin, load))
}
