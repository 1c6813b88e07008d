//! The steps of one load: fetch, compile, check, read the configuration, `init`, sync, and hand over.

use std::ops::ControlFlow;
use std::sync::Arc;

use futures::future::try_join_all;
use kubehook_capabilities::grants::Permissions;
use kubehook_capabilities::{Failure, KeyValueStore, PluginLogger, PluginState, Recording, SubscriptionSpec};
use kubehook_cluster::{Reason, SourceError};
use kubehook_informer::{Backoff, Mode, Outcome, WorkQueue};
use kubehook_sandbox::Module;
use tokio::sync::{mpsc, watch};
use tokio_util::sync::{CancellationToken, DropGuard};
use tracing::warn;

use super::config::{ConfigValues, LiveConfig};
use super::error::LoadError;
use super::handover::{Candidate, Handover, Reply};
use super::loader::Loader;
use super::opened::sync_opened;
use super::prepared::PreparedPlugin;
use super::progress::{LoadProgress, LoadState, LoadStep};
use super::resolve::{log_missing_optional, resolve_with_backoff};
use super::review_pool::{ReviewPool, Reviews};
use super::route::{Route, RouteOrigin};
use super::version::{DeclaredSubscription, Version};
use super::waivers::LiveWaiver;
use crate::findings::InitialEvaluation;
use crate::history::{CallRecorder, History};
use crate::options::ONCE_ATTEMPTS;
use crate::pool::{Call, CallRecord, Pool, WasmPool};
use crate::spec::{FetchError, PluginFiles};
use crate::stats::StatsRecorder;

/// Starts the loads of one plugin.
pub struct PluginLoader {
    pub loader: Arc<Loader>,
    pub logger: PluginLogger,
    pub state: KeyValueStore,
    pub plugin_state: Arc<PluginState>,
    /// The permissions of the newest readable settings.
    pub permissions: watch::Receiver<Arc<Permissions>>,
    pub stats: StatsRecorder,
    pub history: Arc<History>,
    pub initial_evaluation: InitialEvaluation,
    pub running: watch::Receiver<Option<Arc<Version>>>,
    /// Publishes what answers admission reviews. That does not wait for the dispatcher.
    pub reviews: watch::Sender<Reviews>,
    pub dispatcher: mpsc::UnboundedSender<(Handover<WasmPool>, Reply)>,
}

/// A load that runs. Dropping the handle abandons the load.
pub struct LoadHandle {
    pub state: watch::Receiver<LoadState>,
    _abandon: DropGuard,
}

impl PluginLoader {
    /// Loads `files` on a task of its own. `id` tells the load from the plugin's others.
    pub fn spawn(self: &Arc<Self>, files: PluginFiles, id: u64) -> LoadHandle {
        let (state, receiver) = watch::channel(LoadState::Loading(LoadStep::Fetching));
        let abandoned = CancellationToken::new();
        let handle = LoadHandle { state: receiver, _abandon: abandoned.clone().drop_guard() };
        let progress = LoadProgress {
            state,
            logger: self.logger.clone(),
            stats: self.stats.clone(),
            initial_evaluation: self.initial_evaluation.clone(),
            running: self.running.clone(),
        };
        let attempt = LoadAttempt { plugin: Arc::clone(self), id, progress, abandoned };
        self.loader.informers.supervisor().spawn(format!("the load of plugin `{}`", files.name), async move {
            if let Some(Err(error)) = attempt.abandoned.run_until_cancelled(attempt.run(&files)).await {
                attempt.progress.fail(&error);
            }
        });
        handle
    }
}

struct LoadAttempt {
    plugin: Arc<PluginLoader>,
    id: u64,
    progress: LoadProgress,
    abandoned: CancellationToken,
}

/// A pool whose instance has accepted this configuration.
struct Started {
    pool: WasmPool,
    config: ConfigValues,
    init: CallRecord,
}

impl LoadAttempt {
    async fn run(&self, files: &PluginFiles) -> Result<(), LoadError> {
        let Loader { informers, options, .. } = &*self.plugin.loader;
        // The manifest and the settings decide the shard. So every shard compiles the plugin, and one whose files
        // cannot be read fails on every shard.
        let prepared = self.prepare(files).await?;
        if let Some(owner) = options.shard.and_then(|shard| prepared.other_owner(&files.name, shard)) {
            self.hand_over(Handover::Elsewhere(owner)).await;
            return Ok(());
        }
        prepared.check_grants(files)?;

        let live_config = LiveConfig::open(&prepared.settings, informers, options)?;
        self.progress.step(LoadStep::Syncing);
        self.with_sync_timeout(self.sync_config(&live_config)).await?;
        let mut started = self.start(&prepared, &live_config).await?;

        self.progress.step(LoadStep::Syncing);
        let subscriptions = prepared.subscriptions.iter().map(|spec| self.sync_subscription(spec, &prepared));
        let version = Arc::new(Version {
            label: prepared.label(),
            digest: prepared.digest.clone(),
            module_version: prepared.manifest.version.clone(),
            settings: Arc::clone(&prepared.settings),
            authorizer: prepared.authorizer().clone(),
            subscriptions: self.with_sync_timeout(try_join_all(subscriptions)).await?,
            waivers: self.with_sync_timeout(self.sync_waivers(&prepared)).await?,
            live_config,
            is_policy: prepared.reports_findings(),
            has_durable_state: prepared.manifest.durable_state,
            concurrency: prepared.concurrency(),
            writer: Arc::clone(&prepared.context.writer),
            is_idle: prepared.is_idle(),
            recorder: self.recorder(&prepared, &started.init),
            program: Some(prepared.program()),
        });

        let review_pool = self.start_review_pool(&prepared, &version, &started.config).await?;
        let mut review_pool = Some(review_pool);

        let mut rejections = 0_u32;
        loop {
            let Started { pool, config, init } = started;
            let opened = sync_opened(&init, &prepared, |spec, error| self.report_sync_error(spec, error));
            let _synced = self.with_sync_timeout(opened).await?;
            if let Some(review_pool) = review_pool.take() {
                self.publish(review_pool);
            }
            let candidate = Candidate { version: Arc::clone(&version), pool, config, init: Some(init) };
            let Some(failure) = self.hand_over(Handover::Version(Box::new(candidate))).await else { return Ok(()) };
            rejections = rejections.saturating_add(1);
            self.back_off_init(&failure, rejections).await?;
            started = self.start(&prepared, &version.live_config).await?;
        }
    }

    fn recorder(&self, prepared: &PreparedPlugin, init: &CallRecord) -> Option<CallRecorder> {
        let PluginLoader { history, plugin_state, logger, loader, .. } = &*self.plugin;
        history.set_budget(usize::try_from(prepared.settings.limits.records).unwrap_or(usize::MAX));
        matches!(prepared.context.recording, Recording::On).then(|| CallRecorder {
            history: Arc::clone(history),
            load: self.id,
            module: prepared.label().into(),
            is_dry_run: prepared.authorizer().own.dry_run,
            init: init.effects.transcript.as_deref().cloned().unwrap_or_default(),
            masker: plugin_state.masker(logger.clone()),
            clock: loader.informers.clock().clone(),
        })
    }

    async fn prepare(&self, files: &PluginFiles) -> Result<PreparedPlugin, LoadError> {
        let PluginLoader { logger, plugin_state, permissions, .. } = &*self.plugin;
        let module = self.fetch(files).await?;
        self.progress.step(LoadStep::Compiling);
        self.plugin.loader.prepare(files, &module, logger.clone(), Arc::clone(plugin_state), permissions.clone()).await
    }

    /// A registry that cannot answer is asked until it does, except in a run that ends.
    async fn fetch(&self, files: &PluginFiles) -> Result<Module, LoadError> {
        let mut failures = 0_u32;
        loop {
            match self.plugin.loader.fetch_module(files).await {
                Err(FetchError::Unavailable(reason)) if !self.is_once() => self.progress.keep_waiting(reason),
                result => return Ok(result?),
            }
            failures = failures.saturating_add(1);
            self.sleep(Backoff::REQUEST, failures).await;
        }
    }

    async fn sync_config(&self, live_config: &LiveConfig) -> Result<(), LoadError> {
        for (object, informer) in live_config.informers() {
            let mut reported = None;
            while let Err(error) = informer.sync_or_error(reported.as_ref()).await {
                self.progress.wait(format!("its configuration in {object} cannot be read: {error}"));
                reported = Some(error);
            }
        }
        Ok(())
    }

    /// Starts an instance on the live configuration. If that is missing or rejected, each change is another try.
    async fn start(&self, prepared: &PreparedPlugin, live_config: &LiveConfig) -> Result<Started, LoadError> {
        let changes: WorkQueue = WorkQueue::new(self.plugin.loader.informers.clock().clone(), Mode::Follow, 1);
        let subscriptions = live_config.follow(|| changes.subscribe());
        let read = || {
            live_config.token().map_err(LoadError)?;
            live_config.read(&ConfigValues::default(), &self.plugin.logger).map_err(LoadError)
        };
        loop {
            self.progress.step(LoadStep::Starting);
            let config = read();
            let attempt = async {
                match async { self.init(prepared, config.clone()?).await }.await {
                    Err(error) if !subscriptions.is_empty() && !self.is_once() => {
                        let message = format!("{error}\nit is tried again as soon as its configuration changes");
                        self.progress.fail(&LoadError(message));
                        std::future::pending().await
                    }
                    result => result,
                }
            };
            let config_changed = async {
                loop {
                    changes.finish(changes.next().await.call, Outcome::Done);
                    if read() != config {
                        break;
                    }
                }
            };
            tokio::select! {
                biased;
                started = attempt => return started,
                () = config_changed => {}
            }
        }
    }

    async fn init(&self, prepared: &PreparedPlugin, config: ConfigValues) -> Result<Started, LoadError> {
        let pool = prepared.new_pool(self.plugin.state.clone());
        let mut attempt = 1;
        loop {
            let init = pool.call(Call::Init(config.init_arguments(&prepared.settings)), attempt).await;
            match init.result {
                Ok(()) => return Ok(Started { pool, config, init }),
                Err(failure) => self.back_off_init(&failure, attempt).await?,
            }
            attempt = attempt.saturating_add(1);
        }
    }

    /// The instances for admission, if both the host and the settings ask for it.
    ///
    /// Any other host starts one too and drops it, so that a check finds the settings that could not be enforced.
    async fn start_review_pool(
        &self,
        prepared: &PreparedPlugin,
        version: &Arc<Version>,
        config: &ConfigValues,
    ) -> Result<Option<Arc<ReviewPool>>, LoadError> {
        let Some(settings) = prepared.settings.admission else { return Ok(None) };
        let options = self.plugin.loader.options.admission.clone();
        let is_answered = options.is_some();
        let admission = (settings, options.unwrap_or_default());
        let pool = ReviewPool::new(prepared, Arc::clone(version), config.clone(), admission);
        let mut init = pool.init().await;
        let mut failures = 0_u32;
        while let Err(failure) = &init.result {
            failures = failures.saturating_add(1);
            self.back_off_init(failure, failures).await?;
            init = pool.init().await;
        }
        pool.check_opened(&init)?;
        if !is_answered {
            return Ok(None);
        }
        let opened = sync_opened(&init, prepared, |spec, error| self.report_sync_error(spec, error));
        Ok(Some(pool.open(self.with_sync_timeout(opened).await?)))
    }

    fn publish(&self, review_pool: Option<Arc<ReviewPool>>) {
        self.plugin.reviews.send_modify(|reviews| {
            // The load that has replaced this one may have published already.
            if !self.abandoned.is_cancelled() {
                *reviews = review_pool.map_or(Reviews::Off, Reviews::Answered);
            }
        });
    }

    /// Waits before the next `init`, or fails if there is to be none.
    async fn back_off_init(&self, failure: &Failure, failures: u32) -> Result<(), LoadError> {
        let error = LoadError::in_init(failure);
        let is_last_attempt = self.is_once() && failures >= ONCE_ATTEMPTS;
        if !matches!(failure, Failure::Retry(_)) || is_last_attempt {
            return Err(error);
        }
        self.progress.keep_waiting(error.to_string());
        self.sleep(Backoff::HANDLER, failures).await;
        Ok(())
    }

    /// Waits for a subscription's caches. An optional subscription gets one try, and can join later.
    async fn sync_subscription(
        &self,
        spec: &SubscriptionSpec,
        prepared: &PreparedPlugin,
    ) -> Result<DeclaredSubscription, LoadError> {
        let informers = &self.plugin.loader.informers;
        let resource = match informers.resolve(&spec.kind).await {
            Ok(resource) => resource,
            Err(error) => {
                if self.report_sync_error(spec, &error)?.is_break() {
                    return Ok(DeclaredSubscription { spec: spec.clone(), route: Err(error) });
                }
                resolve_with_backoff(informers, &spec.kind, error, |error| drop(self.report_sync_error(spec, error)))
                    .await
            }
        };
        let route = Route::open(spec, &resource, RouteOrigin::Declared, prepared.authorizer(), informers)?;
        if spec.is_cached && route.view.informers.is_empty() && prepared.authorizer().shard.is_none() {
            let plugin = &self.plugin.logger.plugin;
            warn!(
                "plugin `{plugin}` gets nothing from its subscription `{}`: all its namespaces are ruled out",
                spec.name
            );
        }
        for informer in route.view.all_informers() {
            let mut reported = None;
            while let Err(error) = informer.sync_or_error(reported.as_ref()).await {
                if self.report_sync_error(spec, &error)?.is_break() {
                    break;
                }
                reported = Some(error);
            }
        }
        Ok(DeclaredSubscription { spec: spec.clone(), route: Ok(route) })
    }

    /// Waits for the cache of the Namespaces, if a waiver selects by their labels.
    async fn sync_waivers(&self, prepared: &PreparedPlugin) -> Result<Vec<LiveWaiver>, LoadError> {
        let confined_to = prepared.authorizer().namespace.as_deref();
        let waivers = LiveWaiver::open_all(&prepared.settings.waivers, &self.plugin.loader.informers, confined_to)
            .map_err(|error| LoadError(error.to_string()))?;
        if let Some(namespaces) = waivers.iter().find_map(|waiver| waiver.namespaces.as_ref()) {
            let mut reported = None;
            while let Err(error) = namespaces.informer().sync_or_error(reported.as_ref()).await {
                self.wait_or_fail(format!("the `namespaceSelector` of a waiver cannot sync: {error}"))?;
                reported = Some(error);
            }
        }
        Ok(waivers)
    }

    /// Reports why a subscription has not synced, and decides whether to go on waiting for it.
    fn report_sync_error(&self, spec: &SubscriptionSpec, error: &SourceError) -> Result<ControlFlow<()>, LoadError> {
        if spec.optional {
            log_missing_optional(&self.plugin.logger.plugin, spec, error);
            return Ok(ControlFlow::Break(()));
        }
        let mut reason = format!("subscription `{}` cannot sync: {error}", spec.name);
        if error.reason == Reason::Denied {
            reason.push_str("\n`kubehook rbac PLUGINS` prints the roles that the host needs");
        }
        self.wait_or_fail(reason).map(ControlFlow::Continue)
    }

    /// Reports what the load waits for, or fails if waiting cannot help.
    fn wait_or_fail(&self, reason: String) -> Result<(), LoadError> {
        if self.plugin.loader.options.once.is_some_and(|once| !once.retry_sync) {
            return Err(LoadError(reason));
        }
        self.progress.wait(reason);
        Ok(())
    }

    /// A run that ends gives up on a sync after its timeout.
    async fn with_sync_timeout<T>(&self, sync: impl Future<Output = Result<T, LoadError>>) -> Result<T, LoadError> {
        let Some(timeout) = self.plugin.loader.options.once.map(|once| once.sync_timeout) else { return sync.await };
        tokio::time::timeout(timeout, sync).await.map_err(|_| {
            LoadError(match self.progress.waiting_for() {
                Some(reason) => format!("after {timeout:?}, {reason}"),
                None => {
                    format!(
                        "its subscriptions did not sync within {timeout:?}; a large cluster may need a longer timeout"
                    )
                }
            })
        })?
    }

    /// Sends the result to the dispatcher, and returns the failure if the dispatcher rejects it.
    async fn hand_over(&self, handover: Handover<WasmPool>) -> Option<Failure> {
        let (reply, rejected) = Reply::new(self.progress.state.clone(), self.abandoned.clone());
        self.plugin.dispatcher.send((handover, reply)).ok()?;
        rejected.await.ok()
    }

    async fn sleep(&self, backoff: Backoff, failures: u32) {
        let clock = self.plugin.loader.informers.clock();
        clock.sleep(backoff.delay(failures, clock)).await;
    }

    fn is_once(&self) -> bool {
        self.plugin.loader.options.once.is_some()
    }
}
