//! Which version gets the calls: swapping one in, and setting it aside while the host stands by.

use kubehook_capabilities::{Effects, Failure, Instance};
use tracing::{info, warn};

use super::{Current, Dispatcher};
use crate::leadership::Term;
use crate::plugin::load::{Arrival, Version};
use crate::plugin::subscriptions::Subscriptions;
use crate::plugin::verdicts::Verdicts;
use crate::plugin::{LoadError, LoadState, PreparedPlugin, Running};

impl Dispatcher {
    pub(super) async fn receive(&mut self, arrival: Arrival) {
        match arrival {
            Arrival::Version(version) if version.load.is_abandoned() => {}
            Arrival::Elsewhere(_, load) if load.is_abandoned() => {}
            Arrival::Elsewhere(owner, load) => {
                info!("plugin `{}` is left to shard {owner}", self.links.name);
                self.retire();
                self.links.running.send_replace(None);
                self.links.mark_heard();
                load.reach(LoadState::Elsewhere(owner));
            }
            Arrival::Version(version) if self.term.is_none() => {
                info!("plugin `{}` stands by: {}", self.links.name, version.prepared.label());
                self.links.stats.lock().memory = version.started.as_ref().map_or(0, |(instance, _)| instance.memory());
                self.publish(&version.prepared);
                version.load.reach(LoadState::Running);
                self.aside = Some(*version);
            }
            Arrival::Version(version) => {
                // Objects that go to another shard have not been deleted, and a swap would say so.
                let shard = version.prepared.authorizer().shard;
                if self.current.as_ref().is_some_and(|current| current.prepared.authorizer().shard != shard) {
                    self.retire();
                }
                self.swap(*version).await;
            }
        }
    }

    /// Another host may have acted since the last term, so each starts as after a restart.
    pub(super) async fn enter(&mut self, term: Option<Term>) {
        self.term = term;
        match self.retire() {
            Some(version) if term.is_some() => self.swap(version).await,
            version => self.aside = version,
        }
    }

    /// Forgets all but the counts, and tells the plugin nothing. Returns the version that there was.
    fn retire(&mut self) -> Option<Version> {
        let Some(Current { prepared, feeds, inputs, load, .. }) = self.current.take() else {
            return self.aside.take();
        };
        self.links.door.shut();
        self.verdicts.follow(std::iter::empty());
        self.verdicts = Verdicts::new(self.links.clone());
        let subscriptions = std::mem::replace(&mut self.subscriptions, Subscriptions::new(self.links.clone()));
        let routes = subscriptions.close(&prepared);
        self.timers.cancel_all();
        self.links.inbox.clear();
        self.links.state.clear();
        self.instance = None;
        self.links.stats.lock().memory = 0;
        Some(Version { prepared, feeds, inputs, started: None, routes, load })
    }

    async fn swap(&mut self, mut version: Version) {
        let (instance, init_effects) = match self.take_instance(&mut version).await {
            Ok(Some((instance, effects))) => (Some(instance), effects),
            Ok(None) => (None, Effects::default()),
            Err(failure) => return version.load.fail(&LoadError::in_init(&failure)),
        };
        let Version { prepared, feeds, inputs, routes, load, .. } = version;
        self.links.inbox.set_limit(prepared.settings.limits.queue);
        // First in line, so that a change since the load is handed over before any event.
        let feed_subscriptions = feeds.follow(&self.links.inbox);
        self.subscriptions.switch(&prepared, routes).await;
        self.follow_subscriptions();
        self.verdicts.set_dry_run(prepared.authorizer().is_dry_run());
        self.verdicts.take_waivers(&prepared.settings);
        self.timers.keep_from_setup(&init_effects.timers);
        self.apply(init_effects, true).await;
        self.links.inbox.announce_synced();
        self.links.door.set_running(feeds.lock());

        let verb = if self.current.is_some() { "reloaded" } else { "started" };
        let mode = if prepared.authorizer().is_dry_run() { ", as a dry run" } else { "" };
        self.publish(&prepared);
        self.links.stats.lock().reloads += u64::from(self.current.is_some());
        info!("plugin `{}` {verb}: {}{mode}", self.links.name, prepared.label());
        if prepared.is_idle() {
            warn!("plugin `{}` has no subscriptions, so it gets no events", self.links.name);
        }
        if !prepared.reports_findings() {
            self.links.mark_heard();
        }
        let folders = prepared.authorizer().folders();
        self.current = Some(Current { prepared, feeds, feed_subscriptions, inputs, folders, load: load.clone() });
        self.instance = instance;
        load.reach(LoadState::Running);
    }

    /// The version's instance, with the plugin's state in place of its draft. `None` leaves it to the first call.
    async fn take_instance(&mut self, version: &mut Version) -> Result<Option<(Instance, Effects)>, Failure> {
        let state = &self.links.state;
        let adopt = |instance: &mut Instance| state.adopt(instance.replace_state(state.clone()));
        let Some((mut instance, effects)) = version.started.take() else { return Ok(None) };
        if adopt(&mut instance) {
            return Ok(Some((instance, effects)));
        }
        if self.current.is_none() {
            return Ok(None);
        }
        // Its `init` read state that the old version has since changed. Now nothing else can.
        let (instance, effects) = version.prepared.start(state.draft(), &version.inputs).await;
        let mut instance = instance?;
        adopt(&mut instance);
        Ok(Some((instance, effects)))
    }

    fn publish(&self, prepared: &PreparedPlugin) {
        self.links.running.send_replace(Some(Running {
            digest: prepared.digest.clone(),
            version: prepared.manifest.version.clone(),
            reports_findings: prepared.reports_findings(),
            shard: prepared.authorizer().shard,
        }));
    }
}
