//! The calls of a subscription that has a finalizer.
//!
//! The finalizer is on an object before the plugin hears of it, and comes off only after `on-finalize`
//! has succeeded. An object that goes without it, because it went too soon or someone took it off, is still
//! finalized before its delete. A dry run makes the calls and leaves the finalizers alone.

use std::sync::Arc;

use kubehook_capabilities::Failure;
use kubehook_cluster::{Object, Projection, SourceError};
use kubehook_informer::{Change, Event, Informer};
use tracing::{Level, warn};

use super::Dispatcher;
use super::call::{Call, Failed};
use crate::Finalizer;
use crate::plugin::Links;
use crate::plugin::route::{Leaving, Route};

impl Dispatcher {
    pub(super) async fn guard(
        &mut self,
        route: &Route,
        event: &Event,
        is_wanted: bool,
        attempt: u32,
    ) -> Result<(), Failed> {
        let (object, call) = (&event.object, Call::Event(&route.name, event));
        if matches!(event.change, Change::Delete { .. }) {
            let finalized = self.finalize_once(route, event, attempt).await;
            if finalized.as_ref().is_err_and(Failed::is_retried) {
                return finalized;
            }
            let deleted = if is_wanted { self.call(call, attempt).await } else { Ok(()) };
            if !deleted.as_ref().is_err_and(Failed::is_retried) {
                route.leaving.lock().remove(object.uid());
            }
            return deleted.and(finalized);
        }
        if object.is_terminating() {
            // Every object starts with an add, but an add that fails must not hold up a deletion. Updates are
            // left out, since they would lead a plugin that has cleaned up to build again.
            let is_new = matches!(event.change, Change::Add { .. }) && !route.leaving.lock().contains_key(object.uid());
            if is_wanted && is_new {
                route.leaving.lock().insert(object.uid().to_owned(), Leaving::Added);
                self.call(call, attempt).await.unwrap_or_else(|failed| failed.report(&self.links, attempt, None));
            }
            return self.finalize_once(route, event, attempt).await;
        }
        if !self.is_dry_run() {
            let secured = self.links.shared.informers.with_timeout(secure(&self.finalizer(route), event)).await;
            secured.map_err(|error| stalled(call, "add", &error))?;
        }
        if is_wanted { self.call(call, attempt).await } else { Ok(()) }
    }

    /// Finalizes what has the finalizer and left the subscription while the host was not looking.
    pub(super) async fn sweep(&mut self, route: &Route, attempt: u32) -> Result<(), Failed> {
        let (finalizer, mut failures) = (self.finalizer(route), Vec::new());
        let unlisted = |error: SourceError| Failed { handler: "sweep", ..stalled(Call::Synced, "look for", &error) };
        for informer in &route.view.informers {
            for holder in
                self.links.shared.informers.with_timeout(holders(&finalizer, informer)).await.map_err(unlisted)?
            {
                let stray = self
                    .links
                    .shared
                    .informers
                    .with_timeout(stray(&self.links, &finalizer, route, informer, &holder))
                    .await;
                if let Some(stray) = stray.map_err(unlisted)? {
                    let event = Event::new(Change::Delete { final_state_unknown: false }, stray);
                    failures.extend(self.finalize(route, &event, Some(&event.object), attempt).await.err());
                }
            }
        }
        // One that is to be retried has the whole sweep repeated.
        failures.sort_by_key(Failed::is_retried);
        let deciding = failures.pop();
        for Failed { subject, failure, .. } in failures {
            let message = format!("finalize failed for {}: {failure}", subject.unwrap_or_default());
            self.links.logger.log(Level::WARN, None, &message);
        }
        deciding.map_or(Ok(()), Err)
    }

    async fn finalize_once(&mut self, route: &Route, event: &Event, attempt: u32) -> Result<(), Failed> {
        let (object, in_dry_run) = (&event.object, self.is_dry_run());
        if route.leaving.lock().get(object.uid()) == Some(&Leaving::Finalized { in_dry_run }) {
            return Ok(());
        }
        let newest = match event.change {
            // If it is still there, it has only left the subscription.
            Change::Delete { .. } => {
                self.links.shared.informers.with_timeout(self.finalizer(route).reread(object)).await
            }
            _ => Ok(Some(object.clone())),
        };
        let newest = newest.map_err(|error| stalled(Call::Finalize(&route.name, event), "look up", &error))?;
        self.finalize(route, event, newest.as_ref(), attempt).await?;
        let in_dry_run = in_dry_run || self.is_dry_run();
        route.leaving.lock().insert(object.uid().to_owned(), Leaving::Finalized { in_dry_run });
        Ok(())
    }

    async fn finalize(
        &mut self,
        route: &Route,
        event: &Event,
        newest: Option<&Object>,
        attempt: u32,
    ) -> Result<(), Failed> {
        let (finalizer, call, was_dry_run) =
            (self.finalizer(route), Call::Finalize(&route.name, event), self.is_dry_run());
        let mut result = self.call(call, attempt).await;
        let Some(holder) = newest.filter(|newest| finalizer.is_on(newest) && !was_dry_run && !self.is_dry_run()) else {
            return result;
        };
        if let Err(Failed { failure: Failure::Permanent(message), .. }) = &mut result {
            let plugin = &self.links.name;
            *message += &format!("\nits finalizer stays until a call succeeds, or you run: kubehook release {plugin}");
        }
        result?;
        self.links
            .shared
            .informers
            .with_timeout(finalizer.release(holder))
            .await
            .map_err(|error| stalled(call, "release", &error))
    }

    fn finalizer(&self, route: &Route) -> Finalizer {
        Finalizer::new(&self.links.name, Some(&route.name), Arc::clone(&self.links.shared.cluster))
    }

    pub(super) fn is_dry_run(&self) -> bool {
        self.current.as_ref().is_none_or(|current| current.prepared.authorizer().is_dry_run())
    }
}

/// With no selector, the cache has them all.
async fn holders(finalizer: &Finalizer, informer: &Informer) -> Result<Vec<Object>, SourceError> {
    let query = informer.query();
    if query.labels.is_empty() && query.fields.is_empty() {
        return Ok(informer.list().into_iter().filter(|object| finalizer.is_on(object)).collect());
    }
    finalizer.holders(&query.resource, query.namespace.as_deref()).await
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
    if !route.is_in_shard(key) {
        return Ok(None);
    }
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

fn stalled(call: Call<'_>, verb: &str, error: &SourceError) -> Failed {
    call.failed(Failure::Retry(format!("the host cannot {verb} its finalizer: {error}")))
}
