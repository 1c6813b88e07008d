//! Which version is active, across reloads and changes of leadership. No call is running during any of this.

use std::sync::Arc;

use futures::future::join_all;
use kubehook_capabilities::Failure;
use kubehook_cluster::Shard;
use kubehook_informer::Informer;
use tracing::{info, warn};

use super::state::{Dispatcher, Role};
use crate::dispatch::caller::ActiveVersion;
use crate::dispatch::secret_watch::SecretWatch;
use crate::leadership::Term;
use crate::load::{Candidate, Handover, LoadState, Reply, Route, Version};
use crate::pool::{Call, Pool, PoolSize};

impl<P: Pool> Dispatcher<P> {
    pub(super) async fn receive(&mut self, handover: Handover<P>, reply: Reply) {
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
    pub(super) async fn change_term(&mut self, term: Option<Term>) {
        self.term = term;
        if self.checkpoint.progress().is_none() {
            return self.restart().await;
        }
        self.has_lost_term = true;
        self.endpoint.close();
    }

    pub(super) async fn end_lost_term(&mut self, is_own: bool) {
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
    pub(super) async fn restart(&mut self) {
        self.deactivate();
        if self.term.is_some()
            && let Role::Standby { candidate, routes } = std::mem::replace(&mut self.role, Role::None)
        {
            let _busy = self.queue.expect_events();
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
        let of_waivers = version.waivers.iter().find_map(|waiver| Some(waiver.namespaces.as_ref()?.informer()));
        let informers = routes.flat_map(|route| route.view.all_informers()).chain(configuration).chain(of_waivers);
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
        self.stats.set_pool_size(candidate.pool.size());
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
        let _busy = self.queue.expect_events();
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
                candidate.pool.discard_instances(0);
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

        let committer = self.committer.get_mut();
        committer.queue.set_limit(version.settings.limits.queue);
        committer.queue.set_concurrency(version.concurrency);
        // The configuration is subscribed to first, so that a change since the load is delivered before any event.
        committer.config_subscriptions = version.live_config.follow(|| committer.queue.subscribe());
        self.secrets = SecretWatch::new(&version.live_config);
        self.checkpoint.progress().into_iter().for_each(|part| committer.subscriptions.track(part));
        committer.subscriptions.switch(&version, routes).await;
        committer.track_subscriptions();
        let has_finalizer = |id| committer.subscriptions.route(id).is_some_and(|route| route.spec().finalizer);
        self.finalizers.retain(has_finalizer);
        self.unhandled.retain(has_finalizer);
        committer.evaluations.set_dry_run(version.authorizer.is_dry_run());
        committer.evaluations.configure(&version.settings.overrides, &version.waivers);
        committer
            .timers
            .cancel_from_setup(|name| init.as_ref().is_some_and(|init| init.effects.timers.contains_key(name)));
        if let Some(init) = init {
            // A candidate's `init` has succeeded.
            committer.commit(init, None).await.ok();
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
        self.role = Role::Active(ActiveVersion { version, pool, config: config.into() });
    }

    /// Stops saving. The checkpoint keeps the plugin's progress and state as they are now.
    pub(super) fn release_checkpoint(&mut self) {
        self.committer.get_mut().subscriptions.stop_tracking();
        self.checkpoint.release();
    }

    /// Forgets all but the counts and the checkpoint, and tells the plugin nothing. The version then stands by.
    fn deactivate(&mut self) {
        self.release_checkpoint();
        self.end_active_version();
    }

    fn end_active_version(&mut self) {
        self.has_lost_term = false;
        let ActiveVersion { version, pool, config } = match std::mem::replace(&mut self.role, Role::None) {
            Role::Active(active) => active,
            other => return self.role = other,
        };
        self.endpoint.close();
        self.committer.get_mut().config_subscriptions.clear();
        self.secrets = SecretWatch::default();
        self.finalizers.retain(|_| false);
        self.unhandled.retain(|_| false);
        let routes = self.committer.get_mut().subscriptions.close();
        self.committer.get_mut().track_subscriptions();
        self.committer.get_mut().timers.cancel_all();
        self.queue.clear();
        self.stats.set_pool_size(PoolSize::default());
        self.stats.update(|stats| {
            stats.has_synced = false;
            stats.failure_streak = 0;
        });
        self.state.clear();
        pool.discard_instances(0);
        self.role = Role::Standby {
            candidate: Box::new(Candidate { version, pool, config: config.into_inner(), init: None }),
            routes,
        };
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
