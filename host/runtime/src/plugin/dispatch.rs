//! The one task that calls a plugin.
//!
//! It owns the instance, so calls cannot overlap and no lock is held across one. Everything else
//! that it does, a swap included, happens between two calls.

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use kubehook_capabilities::grants::Grants;
use kubehook_capabilities::{Effects, Failure, Finished, Instance};
use kubehook_informer::{Delivery, Outcome, QueueStats, Task};
use tokio::sync::{mpsc, watch};
use tokio_util::sync::CancellationToken;
use tracing::field::display;
use tracing::{error, info, warn};

use super::load::Version;
use super::subscriptions::Subscriptions;
use super::{Blueprint, Links, LoadError};
use crate::output::Port;

pub struct Dispatcher {
    links: Links,
    ceiling: watch::Receiver<Arc<Grants>>,
    subscriptions: Subscriptions,
    port: Port,
    blueprint: Option<Blueprint>,
    /// `None` after a fault, until the next call needs one.
    instance: Option<Instance>,
    /// Things dropped from the queue, as last logged.
    drops_reported: u64,
}

impl Dispatcher {
    pub(super) fn new(links: Links, ceiling: watch::Receiver<Arc<Grants>>) -> Self {
        let (subscriptions, port) = (Subscriptions::new(links.clone()), links.shared.output.port());
        Self { links, ceiling, subscriptions, port, blueprint: None, instance: None, drops_reported: 0 }
    }

    pub async fn run(mut self, mut versions: mpsc::UnboundedReceiver<Version>, stop: CancellationToken) {
        let mut stopped = pin!(stop.cancelled());
        loop {
            let (port, inbox) = (&self.port, &self.links.inbox);
            let next_call = async {
                port.has_room().await;
                inbox.next().await
            };
            tokio::select! {
                biased;
                () = &mut stopped => return,
                Ok(()) = self.ceiling.changed() => self.subscriptions.restrict(self.ceiling.borrow_and_update().clone()),
                Some(version) = versions.recv() => self.swap(version).await,
                Some(latecomer) = self.subscriptions.next_latecomer() => self.subscriptions.admit(latecomer),
                delivery = next_call => self.deliver(&delivery).await,
            }
        }
    }

    async fn swap(&mut self, version: Version) {
        let Version { blueprint, mut instance, mut init_effects, routes, load } = version;
        if load.is_abandoned() {
            return;
        }
        let state = &self.links.state;
        if !state.adopt(instance.replace_state(state.clone())) {
            // Its `init` read state that the old version has since changed. Now nothing else can.
            (instance, init_effects) = match blueprint.start(state.draft()).await {
                (Ok(instance), effects) => (instance, effects),
                (Err(failure), _) => return load.fail(&LoadError::in_init(&failure)),
            };
            state.adopt(instance.replace_state(state.clone()));
        }
        self.apply(init_effects);

        self.links.inbox.set_limit(blueprint.settings.limits.queue);
        let ceiling = self.ceiling.borrow_and_update().clone();
        self.subscriptions.switch(&blueprint, routes, ceiling).await;
        self.links.inbox.announce_synced();

        let verb = if self.blueprint.is_some() { "reloaded" } else { "started" };
        info!("plugin `{}` {verb}: {}", self.links.name, blueprint.label());
        if blueprint.subscriptions.is_empty() {
            warn!("plugin `{}` has no subscriptions, so it gets no events", self.links.name);
        }
        self.links.running.send_replace(Some(blueprint.digest.clone()));
        (self.blueprint, self.instance) = (Some(blueprint), Some(instance));
        load.succeed();
    }

    async fn deliver(&mut self, delivery: &Delivery) {
        let result = self.call(delivery).await;
        let retry_in = self.links.inbox.finish(result.as_ref().map_or_else(Failure::outcome, |()| Outcome::Done));
        if let Err(failure) = result {
            self.report_failure(delivery, &failure, retry_in);
        }
        self.report_drops();
    }

    async fn call(&mut self, delivery: &Delivery) -> Result<(), Failure> {
        let mut instance = match self.instance.take() {
            Some(instance) => instance,
            None => self.fresh_instance().await?,
        };
        let Finished { result, effects } = match &delivery.task {
            Task::Event(id, event) => instance.on_event(&self.subscriptions.name(*id), event, delivery.attempt).await,
            Task::Synced => instance.on_synced().await,
        };
        self.apply(effects);
        if !matches!(result, Err(Failure::Fault(_))) {
            self.instance = Some(instance);
        }
        result
    }

    async fn fresh_instance(&mut self) -> Result<Instance, Failure> {
        let blueprint = self.blueprint.as_ref().ok_or_else(|| Failure::Retry("no version has loaded".to_owned()))?;
        let (instance, effects) = blueprint.start(self.links.state.clone()).await;
        self.apply(effects);
        // Whatever `init` said, the object itself has not been tried.
        instance.map_err(|failure| Failure::Retry(LoadError::in_init(&failure).to_string()))
    }

    fn apply(&self, effects: Effects) {
        self.port.write(effects.output);
        if let Some(delay) = effects.requeue_after {
            self.links.inbox.requeue_after(delay);
        }
    }

    fn report_failure(&self, delivery: &Delivery, failure: &Failure, retry_in: Option<Duration>) {
        let (handler, object) = match &delivery.task {
            Task::Event(_, event) => (event.change.kind().as_str(), Some(display(&event.object))),
            Task::Synced => ("synced", None),
        };
        let (plugin, attempt) = (&*self.links.name, delivery.attempt);
        match retry_in {
            Some(delay) => warn!(plugin, object, attempt, "{handler} failed, and is retried in {delay:.0?}: {failure}"),
            None => error!(plugin, object, attempt, "{handler} failed for good: {failure}"),
        }
    }

    /// Logs at the first drop, and then each time that the total has doubled.
    fn report_drops(&mut self) {
        let QueueStats { dropped_unseen, dropped_deletes, .. } = self.links.inbox.stats();
        if dropped_unseen + dropped_deletes > 2 * self.drops_reported {
            self.drops_reported = dropped_unseen + dropped_deletes;
            warn!(
                "plugin `{}` is behind by more than limits.queue: so far {dropped_unseen} objects came and went unseen, \
                 and {dropped_deletes} failing deletes were dropped",
                self.links.name
            );
        }
    }
}
