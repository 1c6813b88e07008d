//! The calls of a subscription that has a finalizer.
//!
//! The finalizer is on an object before the plugin hears of it, and comes off only after `on-finalize`
//! has succeeded. A dry run makes the calls and leaves the finalizers alone.

use std::sync::Arc;

use kubehook_capabilities::Failure;
use kubehook_cluster::{Object, Projection, Reason, SourceError};
use kubehook_informer::{Cause, Change, Event, Informer};
use tracing::warn;

use super::Dispatcher;
use super::call::{Call, Failed};
use crate::plugin::Links;
use crate::plugin::route::Route;
use crate::{Finalizer, SubscriptionSpec};

impl Dispatcher {
    pub(super) async fn guard(&mut self, route: &Route, event: &Event, attempt: u32) -> Result<(), Failed> {
        let (finalizer, object, call) = (self.finalizer(route), &event.object, Call::Event(&route.name, event));
        let mut is_wanted = is_wanted(&route.view.spec, event);
        match event.change {
            Change::Delete { .. } => {
                // If it is still there, it has only left the subscription.
                let live =
                    self.patiently(finalizer.reread(object)).await.map_err(|error| stalled(call, "look up", &error))?;
                if let Some(live) = live.filter(|live| finalizer.is_on(live)) {
                    self.finalize(route, event, &live, attempt).await?;
                }
            }
            _ if object.is_terminating() && finalizer.is_on(object) => {
                // Every object starts with an add, but an add that fails must not hold up a deletion.
                if is_wanted && attempt == 1 && matches!(event.change, Change::Add { .. }) {
                    self.call(call, attempt)
                        .await
                        .unwrap_or_else(|failed| failed.report(&self.links.voice, attempt, None));
                }
                return self.finalize(route, event, object, attempt).await;
            }
            // After it has cleaned up, a plugin must not be led to build again.
            Change::Update { .. } | Change::Resync { .. } if object.is_terminating() => is_wanted = false,
            _ if self.is_dry_run() => {}
            _ => self.patiently(secure(&finalizer, event)).await.map_err(|error| stalled(call, "add", &error))?,
        }
        if is_wanted { self.call(call, attempt).await } else { Ok(()) }
    }

    /// Finalizes what has the finalizer and left the subscription while the host was not looking.
    pub(super) async fn sweep(&mut self, route: &Route, attempt: u32) -> Result<(), Failed> {
        let (finalizer, mut first_failure) = (self.finalizer(route), None);
        let unlisted = |error: SourceError| Failed { handler: "sweep", ..stalled(Call::Synced, "look for", &error) };
        for informer in &route.view.informers {
            let holders = finalizer.holders(&route.resource, informer.query().namespace.as_deref());
            for holder in self.patiently(holders).await.map_err(unlisted)? {
                let Some(stray) =
                    self.patiently(stray(&self.links, &finalizer, route, informer, &holder)).await.map_err(unlisted)?
                else {
                    continue;
                };
                let event = Event::new(Change::Delete { final_state_unknown: false }, stray);
                if let Err(failed) = self.finalize(route, &event, &event.object, attempt).await {
                    // One that will be retried has the whole sweep repeated, and goes first.
                    match (&first_failure, &failed.failure) {
                        (None, Failure::Retry(_) | Failure::Fault(_)) => first_failure = Some(failed),
                        _ => failed.report(&self.links.voice, attempt, None),
                    }
                }
            }
        }
        first_failure.map_or(Ok(()), Err)
    }

    async fn finalize(&mut self, route: &Route, event: &Event, newest: &Object, attempt: u32) -> Result<(), Failed> {
        let call = Call::Finalize(&route.name, event);
        self.call(call, attempt).await?;
        if self.is_dry_run() {
            return Ok(());
        }
        self.patiently(self.finalizer(route).release(newest)).await.map_err(|error| stalled(call, "release", &error))
    }

    fn finalizer(&self, route: &Route) -> Finalizer {
        Finalizer::new(&self.links.name, Some(&route.name), Arc::clone(&self.links.shared.cluster))
    }

    fn is_dry_run(&self) -> bool {
        self.current.as_ref().is_none_or(|current| current.blueprint.authority().is_dry_run())
    }

    /// No call's timeout covers the host's own requests.
    fn patiently<T, Work: Future<Output = Result<T, SourceError>>>(
        &self,
        work: Work,
    ) -> impl Future<Output = Result<T, SourceError>> + use<T, Work> {
        let patience = self.links.shared.informers.silence();
        async move {
            let silent =
                |_| SourceError::new(Reason::Silent, format!("the API server did not answer within {patience:?}"));
            tokio::time::timeout(patience, work).await.map_err(silent)?
        }
    }
}

/// The holder as the plugin would see it, if no event is going to bring it.
async fn stray(
    links: &Links,
    finalizer: &Finalizer,
    route: &Route,
    informer: &Informer,
    holder: &Object,
) -> Result<Option<Object>, SourceError> {
    let (key, query) = (holder.key(), informer.query());
    if !(route.view.filter)(key) {
        let plugin = &links.name;
        warn!(
            "{holder} has the finalizer of plugin `{plugin}`, and is outside its namespaces or grant; see `kubehook release`"
        );
        return Ok(None);
    }
    if informer.get(key.namespace(), key.name()).is_some() {
        return Ok(None);
    }
    let whole = Projection { keep: None, ..query.projection };
    let live = links.shared.cluster.get(&route.resource, key, &whole).await?;
    let stray = live.filter(|live| !query.selects(live) && finalizer.is_on(live));
    Ok(stray.and_then(|stray| query.decoder().decode(stray.json()).ok()))
}

async fn secure(finalizer: &Finalizer, event: &Event) -> Result<(), SourceError> {
    // An object that has it on arrival has left and come back, and may have been released in between.
    if matches!(event.change, Change::Add { initial: false }) && finalizer.is_on(&event.object) {
        return match finalizer.reread(&event.object).await? {
            Some(live) => finalizer.add(&live).await,
            None => Ok(()),
        };
    }
    finalizer.add(&event.object).await
}

/// Whether the plugin asked for this event, which the queue lets through for the finalizer's sake anyway.
fn is_wanted(spec: &SubscriptionSpec, event: &Event) -> bool {
    let differs = |old: &Object| spec.changes.iter().any(|pointer| pointer.differs(old.json(), event.object.json()));
    match &event.change {
        Change::Resync { cause: Cause::Requeue | Cause::Requested } => true,
        Change::Update { old } if !spec.changes.is_empty() && !differs(old) => false,
        change => spec.events.contains(&change.kind()),
    }
}

fn stalled(call: Call<'_>, verb: &str, error: &SourceError) -> Failed {
    call.failed(Failure::Retry(format!("the host cannot {verb} its finalizer: {error}")))
}
