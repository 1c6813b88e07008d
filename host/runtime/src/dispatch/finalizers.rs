//! The events of a subscription that has a finalizer.
//!
//! - The finalizer is on an object before the plugin hears of the object.
//! - Once a deletion has begun, the plugin gets `on-finalize` and then the delete. An add, update or resync would
//!   have it build again what it is about to remove.
//! - The finalizer comes off only after `on-finalize` has succeeded, and that call is retried whatever its error.
//! - An object that goes without the finalizer is still finalized before its delete.
//! - A dry run makes the calls, and leaves the finalizers alone.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::Duration;

use kubehook_capabilities::{Failure, PluginLogger};
use kubehook_cluster::{Object, ObjectKey, Projection, SourceError, Writer};
use kubehook_informer::{Change, Event, Informer, Informers, SubscriptionId};
use tracing::{Level, warn};

use super::caller::Caller;
use super::error::WorkError;
use crate::finalizer::Finalizer;
use crate::load::Route;
use crate::pool::{Call, EventCall, Pool};
use crate::stats::StatsRecorder;

pub struct Finalizers {
    logger: PluginLogger,
    stats: StatsRecorder,
    cluster: Arc<dyn Writer>,
    informers: Informers,
    subscriptions: BTreeMap<SubscriptionId, Progress>,
}

/// How far one subscription's finalizing has got.
#[derive(Default)]
struct Progress {
    /// The objects that have been finalized and whose delete is still to come, by UID.
    finalized: HashMap<String, Finalized>,
    /// The objects that the last sweep could not finalize, each with the sweep's attempts.
    failing_sweeps: Vec<(ObjectKey, u32)>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
struct Finalized {
    /// A dry run releases nothing, so the object is finalized again when the dry run ends.
    in_dry_run: bool,
}

impl Finalizers {
    pub fn new(logger: PluginLogger, stats: StatsRecorder, cluster: Arc<dyn Writer>, informers: Informers) -> Self {
        Self { logger, stats, cluster, informers, subscriptions: BTreeMap::new() }
    }

    /// Forgets the subscriptions that no longer have a finalizer.
    pub fn retain(&mut self, has_finalizer: impl Fn(SubscriptionId) -> bool) {
        self.subscriptions.retain(|id, _| has_finalizer(*id));
        self.publish_failing_sweeps();
    }

    /// Handles one event. Unless it is `wanted`, the plugin gets at most `on-finalize` for it.
    pub async fn handle<P: Pool>(
        &mut self,
        caller: &mut Caller<'_, P>,
        route: &Route,
        call: EventCall,
        wanted: bool,
    ) -> Result<(), WorkError> {
        let subscription = call.subscription;
        let object = call.event.object.clone();
        if matches!(call.event.change, Change::Add { .. }) && !object.is_terminating() {
            self.progress(subscription).finalized.remove(object.uid());
        }

        if call.is_delete() {
            self.finalize_once(caller, route, &call).await?;
            let result = if wanted { caller.call(Call::Event(call)).await } else { Ok(()) };
            if !result.as_ref().is_err_and(WorkError::is_retried) {
                self.progress(subscription).finalized.remove(object.uid());
            }
            return result;
        }
        // A resync can show a version from before the deletion began.
        if object.is_terminating() || self.progress(subscription).finalized.contains_key(object.uid()) {
            return self.finalize_once(caller, route, &call).await;
        }
        if !caller.is_dry_run() {
            let added = self.informers.with_timeout(add_finalizer(&self.finalizer(route), &call.event)).await;
            let added =
                added.map_err(|error| request_failed(call.event.change.kind().as_str(), &object, "add", &error))?;
            if let Some(written) = added {
                caller.committer.subscriptions.record_own_write(&written);
            }
        }
        if wanted { caller.call(Call::Event(call)).await } else { Ok(()) }
    }

    /// Finalizes the objects that have the finalizer, and that left the subscription while the host was not watching.
    pub async fn sweep<P: Pool>(
        &mut self,
        caller: &mut Caller<'_, P>,
        subscription: SubscriptionId,
        route: &Route,
    ) -> Result<(), WorkError> {
        let finalizer = self.finalizer(route);
        let mut failing = Vec::new();
        let mut last_error = None;
        for informer in &route.view.informers {
            for holder in self.informers.with_timeout(holders(&finalizer, informer)).await.map_err(sweep_failed)? {
                let unselected = self.informers.with_timeout(self.unselected(route, informer, &holder)).await;
                let Some(object) = unselected.map_err(sweep_failed)? else { continue };
                let event = Event::new(Change::Delete { final_state_unknown: false }, object.clone());
                let call = EventCall { subscription, subscription_name: Arc::clone(&route.name), event };
                if let Err(error) = self.finalize(caller, route, call, Some(&object)).await {
                    failing.push((object.key().clone(), caller.attempt));
                    // The dispatcher reports the last error, and repeats the whole sweep.
                    if let Some(WorkError { subject, failure, .. }) = last_error.replace(error) {
                        let message = format!("finalize failed for {}: {failure}", subject.unwrap_or_default());
                        self.logger.log(Level::WARN, None, &message);
                    }
                }
            }
        }
        self.progress(subscription).failing_sweeps = failing;
        self.publish_failing_sweeps();
        last_error.map_or(Ok(()), Err)
    }

    async fn finalize_once<P: Pool>(
        &mut self,
        caller: &mut Caller<'_, P>,
        route: &Route,
        call: &EventCall,
    ) -> Result<(), WorkError> {
        let object = &call.event.object;
        let was_dry_run = caller.is_dry_run();
        if self.progress(call.subscription).finalized.get(object.uid()) == Some(&Finalized { in_dry_run: was_dry_run })
        {
            return Ok(());
        }
        let current = if call.is_delete() {
            // An object that is still there has only left the subscription, and must be released.
            let live = self.informers.with_timeout(self.finalizer(route).reread(object)).await;
            live.map_err(|error| request_failed("finalize", object, "look up", &error))?
        } else {
            Some(object.clone())
        };
        self.finalize(caller, route, call.clone(), current.as_ref()).await?;
        let finalized = Finalized { in_dry_run: was_dry_run || caller.is_dry_run() };
        self.progress(call.subscription).finalized.insert(object.uid().to_owned(), finalized);
        Ok(())
    }

    /// Calls `on-finalize`, and then releases `current`, which is the object as the cluster has it.
    async fn finalize<P: Pool>(
        &self,
        caller: &mut Caller<'_, P>,
        route: &Route,
        call: EventCall,
        current: Option<&Object>,
    ) -> Result<(), WorkError> {
        let finalizer = self.finalizer(route);
        let was_dry_run = caller.is_dry_run();
        let result = caller.call(Call::Finalize(call)).await;
        let is_dry_run = was_dry_run || caller.is_dry_run();
        let holder = current.filter(|current| finalizer.is_on(current) && !is_dry_run);

        if let Err(mut error) = result {
            // Giving up would leave the object terminating, or its resources behind, with nothing to try again.
            if let Failure::Permanent(mut message) = error.failure {
                if holder.is_some() {
                    let plugin = &self.logger.plugin;
                    message +=
                        &format!("\nits finalizer stays until a call succeeds, or you run: kubehook release {plugin}");
                }
                error.failure = Failure::Retry(message);
            }
            return Err(error);
        }
        let Some(holder) = holder else { return Ok(()) };
        let released = self.informers.with_timeout(finalizer.release(holder)).await;
        released.map_err(|error| request_failed("finalize", holder, "release", &error))
    }

    /// The holder as the plugin would see it, if it is outside the selectors and so gets no event.
    async fn unselected(
        &self,
        route: &Route,
        informer: &Informer,
        holder: &Object,
    ) -> Result<Option<Object>, SourceError> {
        let key = holder.key();
        if !route.is_in_shard(key) {
            return Ok(None);
        }
        if !(route.view.filter)(key) {
            warn!(
                "{holder} has the finalizer of plugin `{}`, and is outside its namespaces or grant; see `kubehook release`",
                self.logger.plugin
            );
            return Ok(None);
        }
        if informer.get(key.namespace(), key.name()).is_some() {
            return Ok(None);
        }
        let query = informer.query();
        let whole = Projection { keep: None, ..query.projection };
        let live = self.cluster.get(&route.resource, key, &whole).await?;
        let unselected = live.filter(|live| !query.selects(live) && self.finalizer(route).is_on(live));
        Ok(unselected.and_then(|object| query.decoder().decode(object.json()).ok()))
    }

    fn finalizer(&self, route: &Route) -> Finalizer {
        Finalizer::new(&self.logger.plugin, Some(&route.name), Arc::clone(&self.cluster))
    }

    fn progress(&mut self, subscription: SubscriptionId) -> &mut Progress {
        self.subscriptions.entry(subscription).or_default()
    }

    fn publish_failing_sweeps(&self) {
        let failing = self.subscriptions.values().flat_map(|progress| progress.failing_sweeps.clone()).collect();
        self.stats.update(|stats| stats.failing_sweeps = failing);
    }
}

/// The objects that have the finalizer. A cache with no selector has them all.
async fn holders(finalizer: &Finalizer, informer: &Informer) -> Result<Vec<Object>, SourceError> {
    let query = informer.query();
    if query.labels.is_empty() && query.fields.is_empty() {
        return Ok(informer.list().into_iter().filter(|object| finalizer.is_on(object)).collect());
    }
    finalizer.holders(&query.resource, query.namespace.as_deref()).await
}

/// Makes sure that the event's object has the finalizer, and returns the new version if that took a write.
async fn add_finalizer(finalizer: &Finalizer, event: &Event) -> Result<Option<Object>, SourceError> {
    // An object that arrives with the finalizer has left and come back, and may have been released in between.
    if matches!(event.change, Change::Add { initial: false }) && finalizer.is_on(&event.object) {
        let Some(live) = finalizer.reread(&event.object).await? else { return Ok(None) };
        return finalizer.add(&live).await;
    }
    finalizer.add(&event.object).await
}

fn request_failed(handler: &'static str, object: &Object, verb: &str, error: &SourceError) -> WorkError {
    let failure = Failure::Retry(format!("the host cannot {verb} its finalizer: {error}"));
    WorkError { handler, subject: Some(object.to_string()), failure, min_delay: Duration::ZERO }
}

fn sweep_failed(error: SourceError) -> WorkError {
    let failure = Failure::Retry(format!("the host cannot look for its finalizer: {error}"));
    WorkError { handler: "sweep", subject: None, failure, min_delay: Duration::ZERO }
}
