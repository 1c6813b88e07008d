//! A plugin's loop: it makes calls until a new version, new permissions or a change of leadership interrupts them.

mod calls;
mod versions;

use std::sync::Arc;

use kubehook_capabilities::grants::Permissions;
use kubehook_capabilities::{FailureEvents, KeyValueStore, PluginLogger, PluginState};
use kubehook_cluster::Writer;
use kubehook_informer::{Informers, Mode};
use tokio::sync::{mpsc, watch};
use tokio_util::sync::CancellationToken;
use tracing::{Level, info};

use self::calls::Calls;
use super::caller::{ActiveVersion, Caller};
use super::commit::{Committer, SharedCommitter};
use super::configure::take_new_secrets;
use super::dependencies::Dependencies;
use super::evaluations::Evaluations;
use super::finalizers::Finalizers;
use super::plugin_checkpoint::PluginCheckpoint;
use super::secret_watch::SecretWatch;
use super::subscriptions::Subscriptions;
use super::timers::Timers;
use super::unhandled::Unhandled;
use crate::checkpoint::Checkpoints;
use crate::finalizer::HOST_MANAGER;
use crate::findings::{FindingsStore, InitialEvaluation};
use crate::inbound::InboundEndpoint;
use crate::leadership::{Leadership, Term};
use crate::load::{Candidate, Handover, Reply, Route, Version};
use crate::options::RuntimeOptions;
use crate::output::OutputWriter;
use crate::pool::Pool;
use crate::stats::StatsRecorder;
use crate::task::PluginQueue;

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
    committer: SharedCommitter,
    queue: PluginQueue,
    stats: StatsRecorder,
    logger: PluginLogger,
    output: OutputWriter,
    failure_events: FailureEvents,
    finalizers: Finalizers,
    unhandled: Unhandled,
    checkpoint: PluginCheckpoint,
    endpoint: InboundEndpoint,
    state: KeyValueStore,
    initial_evaluation: InitialEvaluation,
    secrets: SecretWatch,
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

/// What makes the dispatcher start no more calls. It acts on that when the running ones have ended.
enum Interruption<P> {
    Stop,
    Permissions,
    Secrets,
    Term(Option<Term>),
    LostTermEnded { is_own: bool },
    Handover(Handover<P>, Reply),
}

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
            config_subscriptions: Vec::new(),
            output: parts.output.clone(),
            queue: queue.clone(),
            logger: logger.clone(),
            stats: stats.clone(),
            logged_drops: 0,
        };
        Self {
            leadership: options.leadership.clone(),
            term: options.leadership.term(),
            role: Role::None,
            has_lost_term: false,
            is_starting: false,
            stop: CancellationToken::new(),
            published: watch::Sender::default(),
            committer: SharedCommitter::new(committer),
            failure_events: FailureEvents::start(Arc::clone(name), HOST_MANAGER, informers),
            output: parts.output,
            queue,
            stats,
            logger,
            finalizers,
            unhandled,
            checkpoint,
            endpoint: parts.endpoint,
            state: parts.state,
            initial_evaluation: parts.initial_evaluation,
            secrets: SecretWatch::default(),
        }
    }

    /// The version that gets the events, or will when this host leads.
    pub fn version(&self) -> watch::Receiver<Option<Arc<Version>>> {
        self.published.subscribe()
    }

    /// Runs until `stop`. The calls that have started are finished first.
    pub async fn run(
        mut self,
        mut handovers: mpsc::UnboundedReceiver<(Handover<P>, Reply)>,
        mut permissions: watch::Receiver<Arc<Permissions>>,
        stop: CancellationToken,
    ) {
        self.stop = stop.clone();
        loop {
            let is_paused = permissions.borrow().is_paused || self.secrets.is_missing;
            let interruption = async {
                tokio::select! {
                    biased;
                    () = stop.cancelled() => Interruption::Stop,
                    Ok(()) = permissions.changed() => Interruption::Permissions,
                    () = self.secrets.changed(), if self.secrets.is_watching() => Interruption::Secrets,
                    term = self.leadership.next_term(self.term) => Interruption::Term(term),
                    is_own = self.checkpoint.is_still_own(self.term), if self.has_lost_term => Interruption::LostTermEnded { is_own },
                    Some((handover, reply)) = handovers.recv() => Interruption::Handover(handover, reply),
                }
            };
            let calls = Calls {
                active: match &self.role {
                    Role::Active(active) => Some(active),
                    _ => None,
                },
                committer: &self.committer,
                finalizers: &self.finalizers,
                unhandled: &self.unhandled,
                endpoint: &self.endpoint,
                failure_events: &self.failure_events,
                initial_evaluation: &self.initial_evaluation,
                leadership: &self.leadership,
                term: self.term,
                saves_progress: self.checkpoint.progress().is_some(),
                queue: &self.queue,
                stats: &self.stats,
                output: &self.output,
            };
            let takes_items = !self.has_lost_term && !is_paused;
            match calls.run_until(interruption, takes_items, &mut self.is_starting).await {
                Interruption::Stop => break,
                Interruption::Permissions => self.apply_permissions().await,
                Interruption::Secrets => self.check_secrets().await,
                Interruption::Term(term) => self.change_term(term).await,
                Interruption::LostTermEnded { is_own } => self.end_lost_term(is_own).await,
                Interruption::Handover(handover, reply) => self.receive(handover, reply).await,
            }
        }
        // This is not left to `Drop`: after a panic, removing the findings would delete their reports.
        self.endpoint.close();
        self.checkpoint.close();
        self.committer.get_mut().subscriptions.close();
        self.committer.get_mut().track_subscriptions();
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
        let committer = self.committer.get_mut();
        committer.subscriptions.refilter();
        committer.dependencies.invalidate_all();
        committer.evaluations.set_dry_run(is_dry_run);
    }

    /// Pauses the plugin while a value of `configFrom` is missing. Deleting a Secret is how its value is revoked.
    async fn check_secrets(&mut self) {
        let Role::Active(active) = &self.role else { return };
        let version = Arc::clone(&active.version);
        let missing = version.live_config.missing_secret();
        let was_missing = std::mem::replace(&mut self.secrets.is_missing, missing.is_some());
        let logger = &self.logger;
        match (missing, was_missing) {
            (Some(missing), false) => {
                logger.log(Level::WARN, None, &format!("{missing}, so the plugin is paused, and keeps its queue"));
            }
            (None, true) => {
                let _busy = self.queue.expect_events();
                // The queued events come before that of the Secret, and must not be handled with its deleted value.
                take_new_secrets(&Caller { active, committer: &self.committer, item: None, attempt: 1 }).await;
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

    fn name(&self) -> &str {
        &self.logger.plugin
    }
}
