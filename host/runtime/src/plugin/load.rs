//! Getting one version of a plugin ready, beside the one that runs.

use std::ops::ControlFlow;
use std::sync::Arc;
use std::time::Duration;

use futures::future::try_join_all;
use kubehook_capabilities::{Effects, Failure, Instance, TraceEvent};
use kubehook_cluster::{Resource, Shard, SourceError};
use kubehook_informer::{Backoff, Informers, Mode, Outcome, WorkQueue};
use kubehook_sandbox::Module;
use tokio::sync::watch;
use tokio_util::sync::{CancellationToken, DropGuard};
use tracing::{error, warn};

use super::feeds::{Feeds, Inputs};
use super::route::{Opener, Route};
use super::{Links, LoadError, LoadState, LoadStep, PreparedPlugin, SNAPSHOT_ATTEMPTS};
use crate::{FetchError, PluginFiles, SubscriptionSpec};

/// What a load that has succeeded sends to the dispatcher.
pub enum Arrival {
    Version(Box<Version>),
    /// The plugin is that shard's to run.
    Elsewhere(Shard, Load),
}

/// A version that is compiled, initialised and synced.
pub struct Version {
    pub prepared: PreparedPlugin,
    pub feeds: Feeds,
    pub inputs: Inputs,
    /// An instance with a draft of the plugin's state, and the effects of its `init`. Without, the first call makes one.
    pub started: Option<(Instance, Effects)>,
    /// One for each subscription. An optional one may have an error instead, if its kind is not there yet.
    pub routes: Vec<Result<Route, SourceError>>,
    pub load: Load,
}

/// One attempt to load one set of files.
#[derive(Clone)]
pub struct Load {
    links: Links,
    state: watch::Sender<LoadState>,
    abandoned: CancellationToken,
}

impl Load {
    /// Loads on a task of its own, until the guard is dropped.
    pub(super) fn spawn(links: Links, files: PluginFiles) -> (watch::Receiver<LoadState>, DropGuard) {
        let state = watch::Sender::new(LoadState::Loading(LoadStep::Fetching));
        let load = Self { links, state, abandoned: CancellationToken::new() };
        let handles = (load.state.subscribe(), load.abandoned.clone().drop_guard());
        tokio::spawn(async move {
            match load.abandoned.run_until_cancelled(load.prepare(&files)).await {
                Some(Ok(arrival)) => drop(load.links.versions.send(arrival)),
                Some(Err(error)) => load.fail(&error),
                None => {}
            }
        });
        handles
    }

    /// Whether the files have changed again, or the plugin has been removed.
    pub fn is_abandoned(&self) -> bool {
        self.abandoned.is_cancelled()
    }

    pub fn reach(&self, state: LoadState) {
        self.state.send_replace(state);
    }

    pub fn fail(&self, error: &LoadError) {
        self.links.stats.lock().failed_loads += 1;
        self.tell(&error.0, true);
        error!(
            "plugin `{}` {}: {error}",
            self.links.name,
            self.choose("did not load", "is stale, since its new version did not load")
        );
        self.reach(LoadState::Failed(error.to_string()));
    }

    fn wait_unless_known(&self, reason: String) {
        if !matches!(&*self.state.borrow(), LoadState::Waiting(known) if *known == reason) {
            self.wait(reason);
        }
    }

    fn wait(&self, reason: String) {
        self.tell(&reason, false);
        warn!(
            "plugin `{}` {}: {reason}",
            self.links.name,
            self.choose("is waiting", "is stale, since its new version is waiting")
        );
        self.reach(LoadState::Waiting(reason));
    }

    fn tell(&self, message: &str, permanent: bool) {
        self.links.mark_heard();
        self.links.note_error(message);
        self.links.logger.trace(TraceEvent::Failed { handler: "load", subject: None, message, permanent });
    }

    fn choose(&self, first_load: &'static str, reload: &'static str) -> &'static str {
        if self.links.running.borrow().is_some() { reload } else { first_load }
    }

    async fn prepare(&self, files: &PluginFiles) -> Result<Arrival, LoadError> {
        let Links { shared, logger, plugin_state, newest_terms, .. } = &self.links;
        let module = self.fetch(files).await?;
        self.reach(LoadState::Loading(LoadStep::Compiling));
        let prepared = shared
            .loader
            .prepare(files, &module, logger.clone(), Arc::clone(plugin_state), newest_terms.clone())
            .await?;
        if let Some(owner) = shared.options.shard.and_then(|shard| prepared.other_owner(&files.name, shard)) {
            return Ok(Arrival::Elsewhere(owner, self.clone()));
        }
        prepared.check_grants(files)?;
        let feeds = Feeds::open(&prepared.settings, &shared.informers, &shared.options)?;
        self.reach(LoadState::Loading(LoadStep::Syncing));
        self.in_time(self.sync(&feeds)).await?;
        let (inputs, instance, init_effects) = self.configure(&prepared, &feeds).await?;
        self.reach(LoadState::Loading(LoadStep::Syncing));
        let routes =
            self.in_time(try_join_all(prepared.subscriptions.iter().map(|spec| self.connect(spec, &prepared)))).await?;
        let started = Some((instance, init_effects));
        Ok(Arrival::Version(Box::new(Version { prepared, feeds, inputs, started, routes, load: self.clone() })))
    }

    /// A registry that cannot answer is asked until it does, except by a snapshot.
    async fn fetch(&self, files: &PluginFiles) -> Result<Module, LoadError> {
        let (shared, mut failures) = (&self.links.shared, 0_u32);
        loop {
            match shared.loader.module(files).await {
                Err(FetchError::Unavailable(why)) if shared.options.once.is_none() => self.wait_unless_known(why),
                ended => return Ok(ended?),
            }
            failures = failures.saturating_add(1);
            shared.informers.clock().sleep(Backoff::REQUEST.delay(failures, shared.informers.clock())).await;
        }
    }

    /// A snapshot does not wait for ever.
    async fn in_time<T>(&self, sync: impl Future<Output = Result<T, LoadError>>) -> Result<T, LoadError> {
        let Some(once) = self.links.shared.options.once else { return sync.await };
        tokio::select! {
            biased;
            synced = sync => synced,
            () = self.links.shared.informers.clock().sleep(once.sync_timeout) => Err(self.too_late(once.sync_timeout)),
        }
    }

    async fn sync(&self, feeds: &Feeds) -> Result<(), LoadError> {
        for (object, informer) in feeds.informers() {
            let mut reported = None;
            while let Err(error) = informer.sync_or_error(reported.as_ref()).await {
                self.wait(format!("its configuration in {object} cannot be read: {}", reported.insert(error)));
            }
        }
        Ok(())
    }

    /// Starts an instance on the live configuration. If that is missing or rejected, each change is another try.
    async fn configure(
        &self,
        prepared: &PreparedPlugin,
        feeds: &Feeds,
    ) -> Result<(Inputs, Instance, Effects), LoadError> {
        let changes = WorkQueue::new(self.links.shared.informers.clock().clone(), Mode::Follow, 1);
        let following = feeds.follow(&changes);
        let read = || feeds.token().and_then(|_| feeds.read(&Inputs::default(), &self.links.logger)).map_err(LoadError);
        loop {
            self.reach(LoadState::Loading(LoadStep::Starting));
            let inputs = read();
            let attempt = async {
                let error = match inputs.clone() {
                    Ok(inputs) => match self.init(prepared, &inputs).await {
                        Ok((instance, effects)) => return Ok((inputs, instance, effects)),
                        Err(error) => error,
                    },
                    Err(missing) => missing,
                };
                if following.is_empty() || self.links.shared.options.once.is_some() {
                    return Err(error);
                }
                self.fail(&LoadError(format!("{error}\nit is tried again as soon as its configuration changes")));
                std::future::pending().await
            };
            let has_changed = async {
                loop {
                    changes.next().await;
                    changes.finish(Outcome::Done);
                    if read() != inputs {
                        break;
                    }
                }
            };
            tokio::select! {
                biased;
                started = attempt => return started,
                () = has_changed => {}
            }
        }
    }

    async fn init(&self, prepared: &PreparedPlugin, inputs: &Inputs) -> Result<(Instance, Effects), LoadError> {
        let (clock, mut failures) = (self.links.shared.informers.clock(), 0);
        loop {
            let failure = match prepared.start(self.links.state.draft(), inputs).await {
                (Ok(instance), effects) => return Ok((instance, effects)),
                (Err(failure), _) => failure,
            };
            failures += 1;
            let error = LoadError::in_init(&failure);
            if !matches!(failure, Failure::Retry(_))
                || self.links.shared.options.once.is_some() && failures == SNAPSHOT_ATTEMPTS
            {
                return Err(error);
            }
            self.wait_unless_known(error.to_string());
            clock.sleep(Backoff::HANDLER.delay(failures, clock)).await;
        }
    }

    /// Waits for a subscription's caches. An optional one gets one try, and can join later.
    async fn connect(
        &self,
        spec: &SubscriptionSpec,
        prepared: &PreparedPlugin,
    ) -> Result<Result<Route, SourceError>, LoadError> {
        let shared = &self.links.shared;
        let resource = match shared.informers.resolve(&spec.kind).await {
            Ok(resource) => resource,
            Err(error) => {
                if self.cannot_sync(spec, &error)?.is_break() {
                    return Ok(Err(error));
                }
                resolve_again(&shared.informers, spec, error, |error| drop(self.cannot_sync(spec, error))).await
            }
        };
        let route = Route::open(spec, &resource, Opener::Declaration, prepared.authorizer(), &shared.informers)?;
        if route.view.informers.is_empty() && prepared.authorizer().shard.is_none() {
            let (plugin, name) = (&self.links.name, &spec.name);
            warn!("plugin `{plugin}` gets nothing from its subscription `{name}`: all its namespaces are ruled out");
        }
        for informer in &route.view.informers {
            let mut reported = None;
            while let Err(error) = informer.sync_or_error(reported.as_ref()).await
                && self.cannot_sync(spec, reported.insert(error))?.is_continue()
            {}
        }
        Ok(Ok(route))
    }

    /// Reports why a subscription has not synced, and decides whether to go on waiting for it.
    fn cannot_sync(&self, spec: &SubscriptionSpec, error: &SourceError) -> Result<ControlFlow<()>, LoadError> {
        if spec.optional {
            report_missing(&self.links.name, spec, error);
            return Ok(ControlFlow::Break(()));
        }
        let reason = format!("subscription `{}` cannot sync: {error}", spec.name);
        if self.links.shared.options.once.is_some_and(|once| !once.retry_sync) {
            return Err(LoadError(reason));
        }
        self.wait(reason);
        Ok(ControlFlow::Continue(()))
    }

    fn too_late(&self, timeout: Duration) -> LoadError {
        LoadError(match &*self.state.borrow() {
            LoadState::Waiting(reason) => format!("after {timeout:?}, {reason}"),
            _ => {
                format!("its subscriptions did not sync within {timeout:?}; a large cluster may need a longer timeout")
            }
        })
    }
}

pub fn report_missing(plugin: &str, optional: &SubscriptionSpec, error: &SourceError) {
    warn!("plugin `{plugin}` goes on without its optional subscription `{}` for now: {error}", optional.name);
}

/// After `error`, asks for a subscription's kind until the cluster has it, and reports each new reason why not.
pub async fn resolve_again(
    informers: &Informers,
    spec: &SubscriptionSpec,
    mut error: SourceError,
    report: impl Fn(&SourceError),
) -> Arc<Resource> {
    let mut failures = 0_u32;
    loop {
        failures = failures.saturating_add(1);
        informers.clock().sleep(Backoff::after_request(&error, failures, informers.clock())).await;
        match informers.resolve(&spec.kind).await {
            Ok(resource) => return resource,
            Err(same) if same == error => {}
            Err(new) => {
                report(&new);
                error = new;
            }
        }
    }
}
