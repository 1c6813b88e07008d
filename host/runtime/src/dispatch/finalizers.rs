//! The events of a subscription that has a finalizer.
//!
//! - The finalizer is on an object before the plugin hears of the object.
//! - Once a deletion has begun, the plugin gets `on-finalize` and then the delete. An add, update or resync would
//!   have it build again what it is about to remove.
//! - The finalizer comes off only after `on-finalize` has succeeded, and that call is retried whatever its error.
//! - An object that goes without the finalizer is still finalized before its delete.
//! - An object that a change of the subscription leaves out is not finalized, and keeps the finalizer.
//! - A dry run makes the calls, and leaves the finalizers alone.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::Duration;

use kubehook_capabilities::{Failure, WRITE_TARGET};
use kubehook_cluster::{Object, SourceError, Writer};
use kubehook_informer::{Change, DeleteCause, Event, Informers, SubscriptionId};
use parking_lot::{MappedMutexGuard, Mutex, MutexGuard};
use tracing::info;

use super::caller::Caller;
use super::error::WorkError;
use crate::finalizer::Finalizer;
use crate::load::Route;
use crate::pool::{Call, EventCall, Pool};

pub struct Finalizers {
    plugin: Arc<str>,
    cluster: Arc<dyn Writer>,
    informers: Informers,
    /// For each subscription, the objects that have been finalized and whose delete is still to come, by UID.
    finalized: Mutex<BTreeMap<SubscriptionId, HashMap<String, Finalized>>>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
struct Finalized {
    /// A dry run releases nothing, so the object is finalized again when the dry run ends.
    in_dry_run: bool,
}

impl Finalizers {
    pub fn new(plugin: Arc<str>, cluster: Arc<dyn Writer>, informers: Informers) -> Self {
        Self { plugin, cluster, informers, finalized: Mutex::default() }
    }

    /// Forgets the subscriptions that no longer have a finalizer.
    pub fn retain(&mut self, has_finalizer: impl Fn(SubscriptionId) -> bool) {
        self.finalized.get_mut().retain(|id, _| has_finalizer(*id));
    }

    /// Handles one event. Unless it is `wanted`, the plugin gets at most `on-finalize` for it.
    pub async fn handle<P: Pool>(
        &self,
        caller: &Caller<'_, P>,
        route: &Route,
        mut call: EventCall,
        wanted: bool,
    ) -> Result<(), WorkError> {
        let subscription = call.subscription;
        let object = call.event.object.clone();
        if matches!(call.event.change, Change::Add { .. }) && !object.is_terminating() {
            self.finalized(subscription).remove(object.uid());
        }

        if call.is_delete() {
            let finalized = match call.event.delete_cause {
                Some(DeleteCause::Unsubscribed) => Ok(()),
                _ => self.finalize_once(caller, route, &call).await,
            };
            if finalized.as_ref().is_err_and(WorkError::is_retried) {
                return finalized;
            }
            let result = if wanted { caller.call(Call::Event(call)).await } else { Ok(()) };
            if !result.as_ref().is_err_and(WorkError::is_retried) {
                self.finalized(subscription).remove(object.uid());
            }
            return result.and(finalized);
        }
        // A resync can show a version from before the deletion began.
        if object.is_terminating() || self.finalized(subscription).contains_key(object.uid()) {
            return self.finalize_once(caller, route, &call).await;
        }
        if !caller.is_dry_run() {
            let added = self.informers.with_timeout(add_finalizer(&self.finalizer(route), &call.event)).await;
            let handler = call.event.change.kind().as_str();
            let failed = |error| caller.record_host_failure(&call, request_failed(handler, &object, "add", &error));
            if let Some(written) = added.map_err(failed)? {
                self.log_write(handler, &object, "add");
                let committer = caller.committer.lock().await;
                committer.subscriptions.record_own_write(&written);
                if wanted {
                    caller.show_to_reconciler(&committer, route, &written, &mut call);
                }
            }
        }
        if wanted { caller.call(Call::Event(call)).await } else { Ok(()) }
    }

    async fn finalize_once<P: Pool>(
        &self,
        caller: &Caller<'_, P>,
        route: &Route,
        call: &EventCall,
    ) -> Result<(), WorkError> {
        let object = &call.event.object;
        let was_dry_run = caller.is_dry_run();
        if self.finalized(call.subscription).get(object.uid()) == Some(&Finalized { in_dry_run: was_dry_run }) {
            return Ok(());
        }
        let current = if call.is_delete() {
            // An object that is still there has only left the subscription, and must be released.
            let live = self.informers.with_timeout(self.reread(route, object)).await;
            live.map_err(|error| {
                caller.record_host_failure(call, request_failed("finalize", object, "look up", &error))
            })?
        } else {
            Some(object.clone())
        };
        let mut finalize = call.clone();
        if let Some(whole) = current.as_ref().filter(|_| object.is_partial()) {
            finalize.event.object = whole.clone();
        }
        self.finalize(caller, route, finalize, current.as_ref()).await?;
        let finalized = Finalized { in_dry_run: was_dry_run || caller.is_dry_run() };
        self.finalized(call.subscription).insert(object.uid().to_owned(), finalized);
        Ok(())
    }

    /// Calls `on-finalize`, and then releases `current`, which is the object as the cluster has it.
    async fn finalize<P: Pool>(
        &self,
        caller: &Caller<'_, P>,
        route: &Route,
        call: EventCall,
        current: Option<&Object>,
    ) -> Result<(), WorkError> {
        let finalizer = self.finalizer(route);
        let was_dry_run = caller.is_dry_run();
        // No retry can bring back the missing part of an object that has gone.
        let is_worth_retrying = !call.event.object.is_partial();
        let result = caller.call(Call::Finalize(call.clone())).await;
        let is_dry_run = was_dry_run || caller.is_dry_run();
        let holder = current.filter(|current| finalizer.is_on(current) && !is_dry_run);

        if let Err(mut error) = result {
            // Giving up would leave the object terminating, or its resources behind, with nothing to try again.
            if let (Failure::Permanent(message), true) = (&mut error.failure, is_worth_retrying) {
                let mut message = std::mem::take(message);
                if holder.is_some() {
                    let plugin = &self.plugin;
                    message +=
                        &format!("\nits finalizer stays until a call succeeds, or you run: kubehook release {plugin}");
                }
                error.failure = Failure::Retry(message);
            }
            return Err(error);
        }
        let Some(holder) = holder else { return Ok(()) };
        let released = self.informers.with_timeout(finalizer.release(holder)).await;
        released.map_err(|error| {
            caller.record_host_failure(&call, request_failed("finalize", holder, "release", &error))
        })?;
        self.log_write("finalize", holder, "release");
        Ok(())
    }

    fn log_write(&self, event: &str, object: &Object, verb: &str) {
        info!(target: WRITE_TARGET, plugin = &*self.plugin, event, %object, "patch {object}, to {verb} its finalizer");
    }

    /// The object as it is now, unless it has gone. It is read whole only to replace a partial one.
    async fn reread(&self, route: &Route, object: &Object) -> Result<Option<Object>, SourceError> {
        if !object.is_partial() {
            return self.finalizer(route).reread(object).await;
        }
        let live = self.cluster.get(&route.resource, object.key(), &route.spec().projection).await?;
        Ok(live.filter(|live| live.uid() == object.uid()))
    }

    fn finalizer(&self, route: &Route) -> Finalizer {
        Finalizer::new(&self.plugin, Some(&route.name), Arc::clone(&self.cluster))
    }

    fn finalized(&self, subscription: SubscriptionId) -> MappedMutexGuard<'_, HashMap<String, Finalized>> {
        MutexGuard::map(self.finalized.lock(), |finalized| finalized.entry(subscription).or_default())
    }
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
    WorkError { handler, subject: Some(object.to_string()), failure, min_delay: Duration::ZERO, has_warned: false }
}
