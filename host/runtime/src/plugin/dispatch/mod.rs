//! The one task that calls a plugin.
//!
//! It owns the instance, so calls cannot overlap and no lock is held across one. Everything else
//! that it does, a swap included, happens between two calls.

mod answer;
mod call;
mod configure;
mod finalize;
mod judge;

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use kubehook_capabilities::{Effects, Happening, Instance};
use kubehook_informer::{Delivery, Outcome, QueueStats, Subscription, Task};
use kubehook_sandbox::Folder;
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;
use tracing::{info, warn};

use self::call::{Call, Failed};
use super::feeds::{Feeds, Inputs};
use super::load::Version;
use super::subscriptions::Subscriptions;
use super::timers::Timers;
use super::verdicts::Verdicts;
use super::{Blueprint, Links, LoadError, Running};
use crate::Door;
use crate::output::Port;

/// The version that gets the calls.
struct Current {
    blueprint: Blueprint,
    feeds: Feeds,
    /// The changes to `feeds`, which take their turn in the inbox.
    feed_subscriptions: Vec<Subscription>,
    /// The last that an instance accepted.
    inputs: Inputs,
    /// Those that its instances are started with.
    folders: Vec<Folder>,
}

pub struct Dispatcher {
    links: Links,
    subscriptions: Subscriptions,
    timers: Timers,
    verdicts: Verdicts,
    port: Port,
    current: Option<Current>,
    /// `None` after a fault, until the next call needs one.
    instance: Option<Instance>,
    /// Things dropped from the queue, as last logged.
    drops_reported: u64,
}

impl Dispatcher {
    pub(super) fn new(links: Links) -> Self {
        let (subscriptions, timers) = (Subscriptions::new(links.clone()), Timers::new(links.clone()));
        let (verdicts, port) = (Verdicts::new(links.clone()), links.shared.output.port());
        Self { links, subscriptions, timers, verdicts, port, current: None, instance: None, drops_reported: 0 }
    }

    pub async fn run(mut self, mut versions: mpsc::UnboundedReceiver<Version>, stop: CancellationToken) {
        let (mut stopped, mut terms) = (pin!(stop.cancelled()), self.links.newest_terms.clone());
        loop {
            let (port, inbox) = (&self.port, &self.links.inbox);
            let next_call = async {
                port.has_room().await;
                inbox.next().await
            };
            tokio::select! {
                biased;
                () = &mut stopped => return self.links.door.shut(),
                Ok(()) = terms.changed() => self.obey_new_terms(),
                Some(version) = versions.recv() => self.swap(version).await,
                Some(latecomer) = self.subscriptions.next_latecomer() => {
                    self.subscriptions.admit(latecomer);
                    self.follow_subscriptions();
                }
                delivery = next_call => self.deliver(&delivery).await,
            }
        }
    }

    /// Holds the running version to newer settings, whether or not those ever load.
    fn obey_new_terms(&mut self) {
        self.subscriptions.refilter();
        self.verdicts.doubt_all();
        self.verdicts.set_dry_run(self.is_dry_run());
        // A folder that an instance has opened cannot be taken back.
        if let Some(Current { blueprint, folders, .. }) = &mut self.current
            && std::mem::replace(folders, blueprint.authority().folders()) != *folders
        {
            self.instance = None;
        }
    }

    async fn swap(&mut self, version: Version) {
        let Version { blueprint, feeds, inputs, mut instance, mut init_effects, routes, load } = version;
        if load.is_abandoned() {
            return;
        }
        let state = &self.links.state;
        if !state.adopt(instance.replace_state(state.clone())) {
            // Its `init` read state that the old version has since changed. Now nothing else can.
            (instance, init_effects) = match blueprint.start(state.draft(), &inputs).await {
                (Ok(instance), effects) => (instance, effects),
                (Err(failure), _) => return load.fail(&LoadError::in_init(&failure)),
            };
            state.adopt(instance.replace_state(state.clone()));
        }
        self.links.inbox.set_limit(blueprint.settings.limits.queue);
        // First in line, so that a change since the load is handed over before any event.
        let feed_subscriptions = feeds.follow(&self.links.inbox);
        self.subscriptions.switch(&blueprint, routes).await;
        self.follow_subscriptions();
        self.verdicts.set_dry_run(blueprint.authority().is_dry_run());
        self.verdicts.take_waivers(&blueprint.settings);
        self.timers.keep_from_setup(&init_effects.timers);
        self.apply(init_effects, true).await;
        self.links.inbox.announce_synced();
        self.links.door.set_running(feeds.lock());

        let verb = if self.current.is_some() { "reloaded" } else { "started" };
        let mode = if blueprint.authority().is_dry_run() { ", as a dry run" } else { "" };
        info!("plugin `{}` {verb}: {}{mode}", self.links.name, blueprint.label());
        if blueprint.is_idle() {
            warn!("plugin `{}` has no subscriptions, so it gets no events", self.links.name);
        }
        let reports_findings = self.subscriptions.are_judged();
        if !reports_findings {
            self.links.heard.cancel();
        }
        self.links.running.send_replace(Some(Running { digest: blueprint.digest.clone(), reports_findings }));
        let folders = blueprint.authority().folders();
        self.current = Some(Current { blueprint, feeds, feed_subscriptions, inputs, folders });
        self.instance = Some(instance);
        load.succeed();
    }

    async fn deliver(&mut self, Delivery { task, attempt, .. }: &Delivery) {
        let timer = if let Task::Named(task) = task { Timers::name_in(task) } else { None };
        let armed_for = timer.and_then(|name| self.timers.due(name));
        let result = match (task, timer) {
            (_, Some(name)) => self.call(Call::Timer(name), *attempt).await,
            (Task::Synced, _) => {
                self.links.heard.cancel();
                self.call(Call::Synced, *attempt).await
            }
            (Task::Named(task), _) if Door::is_turn(task) => self.answer(task).await,
            (Task::Named(task), _) if Verdicts::is_expiry(task) => {
                self.verdicts.expire_waivers();
                Ok(())
            }
            (Task::Named(task), _) => match self.subscriptions.to_sweep(task).cloned() {
                Some(route) => self.sweep(&route, *attempt).await,
                None => Ok(()),
            },
            (Task::Event(id, event), _) => match self.subscriptions.route(*id) {
                Some(route) if self.subscriptions.are_judged() => {
                    self.judge(*id, &route.clone(), event, *attempt).await
                }
                Some(route) if route.view.spec.finalizer => self.guard(&route.clone(), event, *attempt).await,
                Some(route) => self.call(Call::Event(&Arc::clone(&route.name), event), *attempt).await,
                None => self.reconfigure(*id, event, *attempt).await,
            },
        };
        let (outcome, wait) = match &result {
            Ok(()) => (Outcome::Done, Duration::ZERO),
            Err(Failed { failure, retry_after, .. }) => (failure.outcome(), *retry_after),
        };
        let retry_in = self.links.inbox.finish_and_wait(outcome, wait);
        if let Some(name) = timer.filter(|_| retry_in.is_none()) {
            self.timers.ticked(name, armed_for);
        }
        if let Err(failed) = result {
            failed.report(&self.links.voice, *attempt, retry_in);
        }
        self.report_drops();
    }

    async fn apply(&mut self, effects: Effects, is_from_setup: bool) {
        if !effects.output.is_empty() {
            self.links.voice.tell(Happening::Printed(&effects.output));
            self.port.write(effects.output);
        }
        if let Some(delay) = effects.requeue_after {
            self.links.inbox.requeue_after(delay);
        }
        self.timers.apply(effects.timers, is_from_setup);
        if !effects.subscriptions.is_empty() {
            let refiltered = Box::pin(self.subscriptions.alter(effects.subscriptions)).await;
            self.follow_subscriptions();
            refiltered.iter().for_each(|(subscription, key)| self.verdicts.refiltered(subscription, key));
        }
        for (subscription, keys) in &effects.resyncs {
            self.subscriptions.resync(subscription, keys);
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
