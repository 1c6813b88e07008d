//! One policy's findings: recording them, applying its waivers, and removing them with their object or subscription.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use kubehook_capabilities::Finding;
use kubehook_cluster::{Clock, Object};
use kubehook_informer::SubscriptionId;
use tracing::warn;

use crate::findings::{Evaluation, FindingOwner, FindingsStore, PolicyId, PolicyResult};
use crate::load::Route;
use crate::spec::Waiver;
use crate::task::{PluginQueue, Task};

pub struct Evaluations {
    plugin: Arc<str>,
    policy: PolicyId,
    store: Arc<FindingsStore>,
    queue: PluginQueue,
    clock: Clock,
    /// The waivers that have not expired.
    waivers: Vec<Arc<Waiver>>,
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
            waivers: Vec::new(),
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

    /// Takes a new version's waivers. They apply at once to the current findings.
    pub fn set_waivers(&mut self, waivers: &[Waiver]) {
        self.waivers = waivers.iter().cloned().map(Arc::new).collect();
        self.expire_waivers();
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
        for waiver in self.waivers.extract_if(.., |waiver| waiver.expires().is_some_and(|end| end <= now)) {
            warn!("a waiver of plugin `{}` has expired ({waiver})", self.plugin);
        }
        match self.waivers.iter().filter_map(|waiver| waiver.expires()?.duration_since(now).ok()).min() {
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

    /// Applies the waivers again, to this version of the object.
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
        let with_waiver = |finding| PolicyResult {
            waiver: self.waivers.iter().find(|waiver| waiver.covers(&finding, object)).cloned(),
            finding,
        };
        Evaluation {
            policy: Arc::clone(&self.plugin),
            object: object.clone(),
            results: findings.into_iter().map(with_waiver).collect(),
            is_dry_run: self.is_dry_run,
        }
    }

    fn owner(&self, subscription: SubscriptionId) -> FindingOwner {
        FindingOwner { policy: self.policy, subscription }
    }
}

fn findings_of(evaluation: &Evaluation) -> Vec<Finding> {
    evaluation.results.iter().map(|result| result.finding.clone()).collect()
}
