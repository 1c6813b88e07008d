//! One policy's findings: recording them, applying its overrides and waivers, and removing them again.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use kubehook_capabilities::Finding;
use kubehook_cluster::{Clock, Object, Shard};
use kubehook_informer::SubscriptionId;
use parking_lot::Mutex;
use tracing::warn;

use crate::findings::{Evaluation, FindingOwner, FindingsStore, PolicyId, PolicyResult};
use crate::load::{LiveWaiver, Route};
use crate::spec::Override;
use crate::task::{PluginQueue, Task};

pub struct Evaluations {
    plugin: Arc<str>,
    policy: PolicyId,
    store: Arc<FindingsStore>,
    queue: PluginQueue,
    clock: Clock,
    overrides: Vec<Override>,
    /// The waivers that have not expired.
    waivers: Vec<LiveWaiver>,
    /// The namespaces that have entered or left a waiver's selector since the waivers were last applied there.
    changed_namespaces: Arc<Mutex<BTreeSet<String>>>,
    is_dry_run: bool,
    /// The subscriptions that may have findings. A plugin that is not a policy has none.
    subscriptions: BTreeSet<SubscriptionId>,
}

impl Evaluations {
    pub fn new(plugin: Arc<str>, store: Arc<FindingsStore>, queue: PluginQueue, clock: Clock) -> Self {
        Self {
            plugin,
            policy: store.new_policy(),
            store,
            queue,
            clock,
            overrides: Vec::new(),
            waivers: Vec::new(),
            changed_namespaces: Arc::default(),
            is_dry_run: false,
            subscriptions: BTreeSet::new(),
        }
    }

    /// Keeps findings for these subscriptions, and removes those of any other.
    pub fn track(&mut self, routes: &BTreeMap<SubscriptionId, Arc<Route>>) {
        for ended in self.subscriptions.iter().filter(|id| !routes.contains_key(id)) {
            self.store.remove_owner(self.owner(*ended));
        }
        for (id, route) in routes {
            self.store.set_view(self.owner(*id), Arc::clone(&route.view));
        }
        self.subscriptions = routes.keys().copied().collect();
    }

    /// Takes a new version's overrides and waivers. They apply at once to the current findings.
    pub fn configure(&mut self, overrides: &[Override], waivers: &[LiveWaiver]) {
        for namespaces in waivers.iter().filter_map(|waiver| waiver.namespaces.as_ref()) {
            let changed = Arc::clone(&self.changed_namespaces);
            let queue = self.queue.clone();
            namespaces.on_change(move |namespace| {
                changed.lock().insert(namespace.to_owned());
                queue.schedule(Task::ReapplyWaivers, None);
            });
        }
        self.overrides = overrides.to_vec();
        self.waivers = waivers.to_vec();
        self.expire_waivers();
    }

    /// Applies the waivers again in the namespaces that have entered or left their selectors.
    pub fn reapply_waivers(&self) {
        let changed = std::mem::take(&mut *self.changed_namespaces.lock());
        for (subscription, object) in self.store.objects_of(self.policy) {
            if object.key().namespace().is_some_and(|namespace| changed.contains(namespace)) {
                self.refresh(subscription, &object);
            }
        }
    }

    /// Logs each waiver that covers no finding. `shard` is set if the plugin sees only that shard's namespaces.
    pub fn log_unused_waivers(&self, shard: Option<Shard>) {
        if self.store.is_for_caller() {
            return;
        }
        let place = shard.map(|shard| format!(" in the namespaces of shard {shard}")).unwrap_or_default();
        for scope in self.store.unused_waivers(&self.plugin) {
            warn!("a waiver of plugin `{}` covers no finding{place}: {scope}", self.plugin);
        }
    }

    /// A dry run's findings go to the log, and never into reports.
    pub fn set_dry_run(&mut self, is_dry_run: bool) {
        if self.is_dry_run != is_dry_run {
            self.is_dry_run = is_dry_run;
            self.refresh_all();
        }
    }

    /// Drops the waivers that have expired, and schedules [`Task::ExpireWaivers`] for the next one.
    pub fn expire_waivers(&mut self) {
        let now = self.clock.date();
        for expired in self.waivers.extract_if(.., |live| live.waiver.expires().is_some_and(|end| end <= now)) {
            warn!("a waiver of plugin `{}` has expired ({})", self.plugin, expired.waiver);
        }
        self.store.set_waivers(&self.plugin, self.waivers.iter().map(|live| Arc::clone(&live.waiver)).collect());
        match self.waivers.iter().filter_map(|live| live.waiver.expires()?.duration_since(now).ok()).min() {
            Some(delay) => self.queue.schedule(Task::ExpireWaivers, Some(delay)),
            None => self.queue.cancel(Task::ExpireWaivers),
        }
        self.refresh_all();
    }

    /// Replaces the object's findings with those of a call that succeeded.
    pub fn record(&self, subscription: SubscriptionId, object: &Object, findings: Vec<Finding>) {
        self.store.update(self.owner(subscription), object, |_| Some(self.evaluation(object, findings)));
    }

    /// Keeps the object's findings, and adds an error that says that they may be outdated.
    pub fn record_failure(&self, subscription: SubscriptionId, object: &Object, message: &str) {
        let failure = Finding::plugin_failed(message);
        self.store.update(self.owner(subscription), object, |old| {
            let mut findings = old.map(findings_of).unwrap_or_default();
            findings.retain(|finding| finding.rule != failure.rule);
            findings.push(failure);
            Some(self.evaluation(object, findings))
        });
    }

    /// Applies the overrides and waivers again, to this version of the object.
    pub fn refresh(&self, subscription: SubscriptionId, object: &Object) {
        self.store.update(self.owner(subscription), object, |old| Some(self.evaluation(object, findings_of(old?))));
    }

    /// Removes the findings of an object that has gone.
    pub fn clear(&self, subscription: SubscriptionId, object: &Object) {
        self.store.update(self.owner(subscription), object, |_| None);
    }

    fn refresh_all(&self) {
        if !self.subscriptions.is_empty() {
            for (subscription, object) in self.store.objects_of(self.policy) {
                self.refresh(subscription, &object);
            }
        }
    }

    fn evaluation(&self, object: &Object, mut findings: Vec<Finding>) -> Evaluation {
        findings.sort();
        findings.dedup();
        let result = |finding| {
            let mut result = PolicyResult::overridden(finding, &self.overrides);
            let covering = self.waivers.iter().find(|live| live.covers(&result.finding, object));
            result.waiver = covering.map(|live| Arc::clone(&live.waiver));
            result
        };
        Evaluation {
            policy: Arc::clone(&self.plugin),
            object: object.clone(),
            results: findings.into_iter().map(result).collect(),
            is_dry_run: self.is_dry_run,
        }
    }

    fn owner(&self, subscription: SubscriptionId) -> FindingOwner {
        FindingOwner { policy: self.policy, subscription }
    }
}

fn findings_of(evaluation: &Evaluation) -> Vec<Finding> {
    evaluation.results.iter().map(|result| result.reported().clone()).collect()
}
