//! A plugin's loop: it takes the next item of the queue, a new version, new permissions or a change of leadership.

use std::pin::pin;
use std::sync::Arc;

use futures::future::join_all;
use kubehook_capabilities::grants::Permissions;
use kubehook_capabilities::{Failure, KeyValueStore, PluginLogger, PluginState};
use kubehook_cluster::{Shard, Writer};
use kubehook_informer::{Delivery, Informer, Informers, Mode, Outcome, QueueStats, Subscription, WorkItem};
use tokio::sync::{mpsc, watch};
use tokio_util::sync::CancellationToken;
use tracing::{Level, info, warn};

use super::caller::{ActiveVersion, Caller};
use super::commit::Committer;
use super::configure::take_new_secrets;
use super::dependencies::Dependencies;
use super::evaluations::Evaluations;
use super::finalizers::Finalizers;
use super::plugin_checkpoint::PluginCheckpoint;
use super::secret_watch::SecretWatch;
use super::subscriptions::Subscriptions;
use super::timers::Timers;
use super::unhandled::Unhandled;
use super::work;
use crate::checkpoint::Checkpoints;
use crate::findings::{FindingsStore, InitialEvaluation};
use crate::inbound::InboundEndpoint;
use crate::leadership::{Leadership, Term};
use crate::load::{Candidate, Handover, LoadState, Reply, Route, Version};
use crate::options::RuntimeOptions;
use crate::output::OutputWriter;
use crate::pool::{Call, Pool};
use crate::stats::StatsRecorder;
use crate::task::{PluginQueue, Task};

/// The arguments of [`Dispatcher::new`], which gives each part of the dispatcher only those that it needs.
pub struct DispatcherParts<'a> {
    pub options: &'a RuntimeOptions,
    pub informers: &'a Informers,
    pub cluster: Arc<dyn Writer>,
    pub findings: Arc<FindingsStore>,
    pub output: OutputWriter,
    pub checkpoints: Option<Checkpoints>,
    pub logger: PluginLogger,
    pub queue: PluginQueue,
    pub endpoint: InboundEndpoint,
    pub stats: StatsRecorder,
    pub state: KeyValueStore,
    pub plugin_state: Arc<PluginState>,
    pub initial_evaluation: InitialEvaluation,
}

pub struct Dispatcher<P> {
    leadership: Leadership,
    /// The current term, or `None` while the host stands by.
    term: Option<Term>,
    role: Role<P>,
    /// The active version's term has ended. Its queue fills, until it is known whether another host has led since.
    has_lost_term: bool,
    /// The active version has had no call yet, and its first waits until the saved progress has been read.
    is_starting: bool,
    stop: CancellationToken,
    /// Publishes the version that is active or stands by.
    published: watch::Sender<Option<Arc<Version>>>,
    committer: Committer,
    finalizers: Finalizers,
    unhandled: Unhandled,
    checkpoint: PluginCheckpoint,
    endpoint: InboundEndpoint,
    state: KeyValueStore,
    initial_evaluation: InitialEvaluation,
    /// The subscriptions to the active version's live configuration.
    config_subscriptions: Vec<Subscription>,
    secrets: SecretWatch,
    /// How many events the queue had dropped when that was last logged.
    logged_drops: u64,
}

/// What the dispatcher does with the last version that it accepted.
enum Role<P> {
    /// No version has loaded, or another shard runs the plugin.
    None,
    /// The host does not lead. The version's caches stay synced, and nothing is queued.
    Standby {
        candidate: Box<Candidate<P>>,
        /// The routes of the last term, which include the optional subscriptions that joined late.
        routes: Vec<Arc<Route>>,
    },
    Active(ActiveVersion<P>),
}

/// The loop.
impl<P: Pool> Dispatcher<P> {
    pub fn new(parts: DispatcherParts<'_>) -> Self {
        let DispatcherParts { options, informers, logger, queue, stats, plugin_state, .. } = parts;
        let name = &logger.plugin;
        let clock = informers.clock();
        let follows_changes = options.queue_mode() == Mode::Follow;
        let finalizers = Finalizers::new(Arc::clone(name), Arc::clone(&parts.cluster), informers.clone());
        let unhandled =
            Unhandled::new(Arc::clone(name), parts.cluster, informers.clone(), queue.clone(), stats.clone());
        let checkpoint = PluginCheckpoint::new(Arc::clone(name), parts.checkpoints);
        let committer = Committer {
            subscriptions: Subscriptions::new(
                Arc::clone(name),
                queue.clone(),
                informers.clone(),
                Arc::clone(&plugin_state),
                options.queue_mode(),
            ),
            timers: Timers::new(queue.clone(), clock.clone(), Arc::clone(&plugin_state)),
            evaluations: Evaluations::new(Arc::clone(name), parts.findings, queue.clone(), clock.clone()),
            dependencies: Dependencies::new(queue.clone(), plugin_state, follows_changes),
            output: parts.output,
            queue,
            logger,
            stats,
        };
        Self {
            leadership: options.leadership.clone(),
            term: options.leadership.term(),
            role: Role::None,
            has_lost_term: false,
            is_starting: false,
            stop: CancellationToken::new(),
            published: watch::Sender::default(),
            committer,
            finalizers,
            unhandled,
            checkpoint,
            endpoint: parts.endpoint,
            state: parts.state,
            initial_evaluation: parts.initial_evaluation,
            config_subscriptions: Vec::new(),
            secrets: SecretWatch::default(),
            logged_drops: 0,
        }
    }

    /// The version that gets the events, or will when this host leads.
    pub fn version(&self) -> watch::Receiver<Option<Arc<Version>>> {
        self.published.subscribe()
    }

    /// Runs until `stop`. A call that has started is finished first.
    pub async fn run(
        mut self,
        mut handovers: mpsc::UnboundedReceiver<(Handover<P>, Reply)>,
        mut permissions: watch::Receiver<Arc<Permissions>>,
        stop: CancellationToken,
    ) {
        self.stop = stop.clone();
        let mut stopped = pin!(stop.cancelled());
        loop {
            let Committer { output, queue, subscriptions, .. } = &mut self.committer;
            self.is_starting &= subscriptions.is_recovering();
            let is_paused = permissions.borrow().is_paused || self.secrets.is_missing;
            let takes_items = !self.has_lost_term && !self.is_starting && !is_paused;
            let next_item = async {
                output.wait_for_room().await;
                queue.next().await
            };
            tokio::select! {
                biased;
                () = &mut stopped => break,
                Ok(()) = permissions.changed() => Box::pin(self.apply_permissions()).await,
                () = self.secrets.changed(), if self.secrets.is_watching() => Box::pin(self.check_secrets()).await,
                term = self.leadership.next_term(self.term) => Box::pin(self.change_term(term)).await,
                is_own = self.checkpoint.is_still_own(self.term), if self.has_lost_term => {
                    Box::pin(self.end_lost_term(is_own)).await;
                }
                Some((handover, reply)) = handovers.recv() => Box::pin(self.receive(handover, reply)).await,
                Some(arrival) = subscriptions.next_arrival() => {
                    self.committer.subscriptions.receive(arrival);
                    self.committer.track_subscriptions();
                }
                // A process that was frozen may be past its term, and not have been told.
                delivery = next_item, if takes_items => match self.leadership.term() {
                    term if term == self.term => self.dispatch(delivery).await,
                    term => Box::pin(self.change_term(term)).await,
                },
            }
        }
        // This is not left to `Drop`: after a panic, removing the findings would delete their reports.
        self.endpoint.close();
        self.checkpoint.close();
        self.committer.subscriptions.close();
        self.committer.track_subscriptions();
    }

    async fn dispatch(&mut self, Delivery { item, attempt, waited, .. }: Delivery<Task>) {
        let Role::Active(active) = &mut self.role else {
            // An inbound request can be queued just as the last version ends.
            self.endpoint.close();
            self.committer.queue.finish(Outcome::Done);
            return;
        };
        self.committer.stats.start_work(waited);
        let tick = match &item {
            WorkItem::Task(Task::Timer(name)) => self.committer.timers.due(name).map(|due| (name.clone(), due)),
            _ => None,
        };
        let is_synced = matches!(item, WorkItem::Synced);
        if is_synced {
            self.initial_evaluation.finish();
        }

        let is_plugin_event = matches!(&item, WorkItem::Event { subscription, wanted: true, .. }
            if self.committer.subscriptions.get(*subscription).is_some());

        let mut caller = Caller { active, committer: &mut self.committer, attempt };
        let result = work::perform(item, &mut caller, &mut self.finalizers, &mut self.unhandled, &self.endpoint).await;

        let Committer { queue, logger, stats, timers, .. } = &mut self.committer;
        stats.finish_work(active.pool.memory());
        if is_synced {
            stats.update(|stats| stats.has_synced = true);
        }
        if is_plugin_event {
            stats.record_event(result.is_ok(), attempt);
        }
        // A call that outlasts its term may have had its writes refused, whatever it answers.
        let was_interrupted = self.checkpoint.progress().is_some() && self.leadership.term() != self.term;
        let retry_in = match &result {
            _ if was_interrupted => queue.finish(Outcome::Retry),
            Ok(()) => queue.finish(Outcome::Done),
            Err(error) => queue.finish_with_min_delay(error.failure.outcome(), error.min_delay),
        };
        if let Some((name, due)) = tick.filter(|_| retry_in.is_none()) {
            timers.finish_tick(&name, due);
        }
        if let Err(error) = result {
            error.report(logger, stats, attempt, retry_in);
        }
        self.log_drops();
    }

    /// Restricts the active version to newer settings, whether or not those ever load.
    async fn apply_permissions(&mut self) {
        let Role::Active(active) = &self.role else { return };
        self.update_endpoint(&active.version);
        let is_dry_run = active.version.authorizer.is_dry_run();
        if !self.checkpoint.fits(&active.version) {
            if !is_dry_run {
                return self.restart().await;
            }
            self.release_checkpoint();
        }
        self.committer.subscriptions.refilter();
        self.committer.dependencies.invalidate_all();
        self.committer.evaluations.set_dry_run(is_dry_run);
    }

    /// Pauses the plugin while a value of `configFrom` is missing. Deleting a Secret is how its value is revoked.
    async fn check_secrets(&mut self) {
        let Role::Active(active) = &mut self.role else { return };
        let version = Arc::clone(&active.version);
        let missing = version.live_config.missing_secret();
        let was_missing = std::mem::replace(&mut self.secrets.is_missing, missing.is_some());
        let logger = self.committer.logger.clone();
        match (missing, was_missing) {
            (Some(missing), false) => {
                logger.log(Level::WARN, None, &format!("{missing}, so the plugin is paused, and keeps its queue"));
            }
            (None, true) => {
                let _busy = self.committer.queue.expect_events();
                // The queued events come before that of the Secret, and must not be handled with its deleted value.
                take_new_secrets(&mut Caller { active, committer: &mut self.committer, attempt: 1 }).await;
                info!("plugin `{}` goes on, since its Secret is back", logger.plugin);
            }
            _ => return,
        }
        self.update_endpoint(&version);
    }

    /// Takes requests for the active version, unless that gets no calls.
    fn update_endpoint(&self, active: &Version) {
        if self.has_lost_term || self.secrets.is_missing || active.authorizer.newest.borrow().is_paused {
            self.endpoint.close();
        } else {
            self.endpoint.set_running(active.live_config.request_policy());
        }
    }

    /// Logs the first drop, and then each time that the total has doubled.
    fn log_drops(&mut self) {
        let QueueStats { dropped_unseen, shrunk_deletes, .. } = self.committer.queue.stats();
        if dropped_unseen + shrunk_deletes > 2 * self.logged_drops {
            self.logged_drops = dropped_unseen + shrunk_deletes;
            warn!(
                "plugin `{}` is behind by more than limits.queue: so far {dropped_unseen} objects came and went unseen, \
                 and {shrunk_deletes} failing deletes were reduced to their object's identity",
                self.name()
            );
        }
    }

    fn name(&self) -> &str {
        &self.committer.logger.plugin
    }
}

/// Which version is active.
impl<P: Pool> Dispatcher<P> {
    async fn receive(&mut self, handover: Handover<P>, reply: Reply) {
        match handover {
            _ if reply.is_abandoned() => {}
            Handover::Elsewhere(owner) => {
                self.leave_to(owner);
                reply.accept(LoadState::Elsewhere(owner));
            }
            Handover::Version(candidate) if self.term.is_none() && !self.has_lost_term => {
                self.stand_by(candidate);
                reply.accept(LoadState::Running);
            }
            Handover::Version(candidate) => match self.swap(*candidate).await {
                Ok(()) => reply.accept(LoadState::Running),
                Err(failure) => reply.reject(failure),
            },
        }
    }

    /// Another host may have acted since the last term. Only a checkpoint can show that none has.
    async fn change_term(&mut self, term: Option<Term>) {
        self.term = term;
        if self.checkpoint.progress().is_none() {
            return self.restart().await;
        }
        self.has_lost_term = true;
        self.endpoint.close();
        // A call may have started just as the term ended.
        self.committer.queue.finish(Outcome::Retry);
    }

    async fn end_lost_term(&mut self, is_own: bool) {
        match &self.role {
            Role::Active(active) if is_own => {
                info!("plugin `{}` goes on where it stopped", self.name());
                self.has_lost_term = false;
                self.update_endpoint(&active.version);
                self.initial_evaluation.finish();
            }
            _ => self.restart().await,
        }
    }

    /// Goes on as after a restart of the host: from the checkpoint if the host leads, and as a standby otherwise.
    async fn restart(&mut self) {
        self.deactivate();
        if self.term.is_some()
            && let Role::Standby { candidate, routes } = std::mem::replace(&mut self.role, Role::None)
        {
            let _busy = self.committer.queue.expect_events();
            if self.catch_up(&candidate.version, &routes).await {
                self.take_over(*candidate, routes).await;
            } else {
                self.role = Role::Standby { candidate, routes };
            }
        }
    }

    /// A standby's caches may be behind what the last leader handled. Returns false if the term or the plugin ends first.
    async fn catch_up(&mut self, version: &Version, joined: &[Arc<Route>]) -> bool {
        let routes = version.subscriptions.iter().flat_map(|declared| &declared.route).chain(joined);
        let configuration = version.live_config.informers().map(|(_, informer)| informer);
        let informers = routes.flat_map(|route| &route.view.informers).chain(configuration);
        tokio::select! {
            biased;
            _ = join_all(informers.map(Informer::catch_up)) => true,
            () = self.stop.cancelled() => false,
            _ = self.leadership.next_term(self.term) => false,
        }
    }

    fn leave_to(&mut self, owner: Shard) {
        info!("plugin `{}` is left to shard {owner}", self.name());
        self.deactivate();
        self.checkpoint.leave();
        self.role = Role::None;
        self.published.send_replace(None);
        self.initial_evaluation.finish();
    }

    fn stand_by(&mut self, candidate: Box<Candidate<P>>) {
        info!("plugin `{}` stands by: {}", self.name(), candidate.version.label);
        self.committer.stats.update(|stats| stats.memory = candidate.pool.memory());
        self.published.send_replace(Some(Arc::clone(&candidate.version)));
        self.role = Role::Standby { candidate, routes: Vec::new() };
    }

    /// Replaces the active version, if there is one. After a failure that version stays.
    async fn swap(&mut self, mut candidate: Candidate<P>) -> Result<(), Failure> {
        if let Role::Active(active) = &self.role {
            if active.version.authorizer.shard != candidate.version.authorizer.shard {
                // Objects that go to another shard have not been deleted, and a reload would say that they have.
                self.deactivate();
            } else if !candidate.pool.adopt_state() {
                // The new `init` read state that the active version has changed since. Now nothing else can change it.
                let arguments = candidate.config.init_arguments(&candidate.version.settings);
                let init = candidate.pool.call(Call::Init(arguments), 1).await;
                init.result.clone()?;
                candidate.init = Some(init);
            }
        }
        self.take_over(candidate, Vec::new()).await;
        Ok(())
    }

    /// Activates a version with the part of the checkpoint that it needs. If the term ends first, it stands by.
    async fn take_over(&mut self, mut candidate: Candidate<P>, routes: Vec<Arc<Route>>) {
        let _busy = self.committer.queue.expect_events();
        // The permissions can change while the part is being opened.
        while !self.checkpoint.fits(&candidate.version) {
            self.release_checkpoint();
            let has_content = tokio::select! {
                biased;
                has_content = self.checkpoint.open(&candidate.version, self.term), if self.term.is_some() => Some(has_content),
                () = self.stop.cancelled() => None,
                _ = self.leadership.next_term(self.term) => None,
                () = std::future::ready(()), if self.term.is_none() => None,
            };
            if has_content != Some(false) && matches!(self.role, Role::Active(_)) {
                // What the active version has done was not saved, so the saved progress is the one to go on from.
                self.end_active_version();
                candidate.pool.discard_instances();
                candidate.init = None;
            }
            if has_content.is_none() {
                self.published.send_replace(Some(Arc::clone(&candidate.version)));
                self.role = Role::Standby { candidate: Box::new(candidate), routes };
                return;
            }
        }
        self.checkpoint.configure(&candidate.version, &self.state);
        self.activate(candidate, &routes).await;
    }

    async fn activate(&mut self, candidate: Candidate<P>, routes: &[Arc<Route>]) {
        let Candidate { version, mut pool, config, mut init } = candidate;
        let is_reload = matches!(self.role, Role::Active(_));
        if !pool.adopt_state() {
            // The stale instance has been discarded, so adopting succeeds now. The first call starts a new instance.
            pool.adopt_state();
            init = None;
        }

        let committer = &mut self.committer;
        committer.queue.set_limit(version.settings.limits.queue);
        // The configuration is subscribed to first, so that a change since the load is delivered before any event.
        self.config_subscriptions = version.live_config.follow(|| committer.queue.subscribe());
        self.secrets = SecretWatch::new(&version.live_config);
        self.checkpoint.progress().into_iter().for_each(|part| committer.subscriptions.track(part));
        committer.subscriptions.switch(&version, routes).await;
        committer.track_subscriptions();
        let has_finalizer = |id| committer.subscriptions.route(id).is_some_and(|route| route.spec().finalizer);
        self.finalizers.retain(has_finalizer);
        self.unhandled.retain(has_finalizer);
        committer.evaluations.set_dry_run(version.authorizer.is_dry_run());
        committer.evaluations.set_waivers(&version.settings.waivers);
        committer
            .timers
            .cancel_from_setup(|name| init.as_ref().is_some_and(|init| init.effects.timers.contains_key(name)));
        if let Some(init) = init {
            // A candidate's `init` has succeeded.
            committer.commit(init).await.ok();
        }
        committer.subscriptions.announce_synced();
        self.is_starting |= !is_reload;
        committer.stats.update(|stats| {
            stats.reloads += u64::from(is_reload);
            stats.has_succeeded = false;
        });

        self.update_endpoint(&version);
        self.published.send_replace(Some(Arc::clone(&version)));
        if !version.is_policy {
            self.initial_evaluation.finish();
        }
        self.log_activation(&version, is_reload);
        self.role = Role::Active(ActiveVersion { version, pool, config });
    }

    /// Stops saving. The checkpoint keeps the plugin's progress and state as they are now.
    fn release_checkpoint(&mut self) {
        self.committer.subscriptions.stop_tracking();
        self.checkpoint.release();
    }

    /// Forgets all but the counts and the checkpoint, and tells the plugin nothing. The version then stands by.
    fn deactivate(&mut self) {
        self.release_checkpoint();
        self.end_active_version();
    }

    fn end_active_version(&mut self) {
        self.has_lost_term = false;
        let ActiveVersion { version, mut pool, config } = match std::mem::replace(&mut self.role, Role::None) {
            Role::Active(active) => active,
            other => return self.role = other,
        };
        self.endpoint.close();
        self.config_subscriptions.clear();
        self.secrets = SecretWatch::default();
        self.finalizers.retain(|_| false);
        self.unhandled.retain(|_| false);
        let routes = self.committer.subscriptions.close();
        self.committer.track_subscriptions();
        self.committer.timers.cancel_all();
        self.committer.queue.clear();
        self.committer.stats.update(|stats| {
            stats.memory = 0;
            stats.has_synced = false;
            stats.failure_streak = 0;
        });
        self.state.clear();
        pool.discard_instances();
        self.role = Role::Standby { candidate: Box::new(Candidate { version, pool, config, init: None }), routes };
    }

    fn log_activation(&self, version: &Version, is_reload: bool) {
        let verb = if is_reload { "reloaded" } else { "started" };
        let mode = if version.authorizer.is_dry_run() { ", as a dry run" } else { "" };
        info!("plugin `{}` {verb}: {}{mode}", self.name(), version.label);
        if version.is_idle {
            warn!("plugin `{}` has no subscriptions, so it gets no events", self.name());
        }
    }
}
