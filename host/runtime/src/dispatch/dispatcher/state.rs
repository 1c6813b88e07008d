//! What a dispatcher holds.

use std::sync::Arc;

use kubehook_capabilities::{FailureEvents, KeyValueStore, PluginLogger, PluginState};
use kubehook_cluster::Writer;
use kubehook_informer::{Informers, Mode};
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use crate::checkpoint::Checkpoints;
use crate::dispatch::caller::ActiveVersion;
use crate::dispatch::commit::{Committer, SharedCommitter};
use crate::dispatch::dependencies::Dependencies;
use crate::dispatch::evaluations::Evaluations;
use crate::dispatch::finalizers::Finalizers;
use crate::dispatch::plugin_checkpoint::PluginCheckpoint;
use crate::dispatch::secret_watch::SecretWatch;
use crate::dispatch::subscriptions::Subscriptions;
use crate::dispatch::timers::Timers;
use crate::dispatch::unhandled::Unhandled;
use crate::finalizer::HOST_MANAGER;
use crate::findings::{FindingsStore, InitialEvaluation};
use crate::inbound::InboundEndpoint;
use crate::leadership::{Leadership, Term};
use crate::load::{Candidate, Route, Version};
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
    pub(super) leadership: Leadership,
    /// The current term, or `None` while the host stands by.
    pub(super) term: Option<Term>,
    pub(super) role: Role<P>,
    /// The active version's term has ended. Its queue fills, until it is known whether another host has led since.
    pub(super) has_lost_term: bool,
    /// The active version has had no call yet, and its first waits until the saved progress has been read.
    pub(super) is_starting: bool,
    pub(super) stop: CancellationToken,
    /// Publishes the version that is active or stands by.
    pub(super) published: watch::Sender<Option<Arc<Version>>>,
    pub(super) committer: SharedCommitter,
    pub(super) queue: PluginQueue,
    pub(super) stats: StatsRecorder,
    pub(super) logger: PluginLogger,
    pub(super) output: OutputWriter,
    pub(super) failure_events: FailureEvents,
    pub(super) finalizers: Finalizers,
    pub(super) unhandled: Unhandled,
    pub(super) checkpoint: PluginCheckpoint,
    pub(super) endpoint: InboundEndpoint,
    pub(super) state: KeyValueStore,
    pub(super) initial_evaluation: InitialEvaluation,
    pub(super) secrets: SecretWatch,
}

/// What the dispatcher does with the last version that it accepted.
pub(super) enum Role<P> {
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
            dependencies: Dependencies::new(
                queue.clone(),
                Arc::clone(&plugin_state),
                informers.supervisor().clone(),
                follows_changes,
            ),
            plugin_state,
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

    /// Takes requests for the active version, unless that gets no calls.
    pub(super) fn update_endpoint(&self, active: &Version) {
        if self.has_lost_term || self.secrets.is_missing || active.authorizer.newest.borrow().is_paused {
            self.endpoint.close();
        } else {
            self.endpoint.set_running(active.live_config.request_policy());
        }
    }

    pub(super) fn name(&self) -> &str {
        &self.logger.plugin
    }
}
