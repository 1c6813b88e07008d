//! One plugin's verdicts: entering them, applying its waivers, and having an object judged again when
//! something that its verdict looked up has changed.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use kubehook_capabilities::{CacheView, Dependent, Finding};
use kubehook_cluster::{Object, ObjectKey};
use kubehook_informer::{Cause, ChangeListener, Informer, SubscriptionId, WorkQueue};
use tracing::warn;

use super::Links;
use super::route::Route;
use crate::findings::FindingOwner;
use crate::{Evaluation, PolicyResult, Settings, Waiver};

const EXPIRY_TASK: &str = "waivers";

/// Dropping it withdraws them all.
pub struct Verdicts {
    links: Links,
    judge: u64,
    /// Those that have not expired.
    waivers: Vec<Arc<Waiver>>,
    is_dry_run: bool,
    subscriptions: BTreeMap<SubscriptionId, Tapped>,
}

struct Tapped {
    name: Arc<str>,
    view: Arc<CacheView>,
    _taps: Vec<ChangeListener>,
}

impl Verdicts {
    pub(super) fn new(links: Links) -> Self {
        let judge = links.shared.findings.new_judge();
        Self { links, judge, waivers: Vec::new(), is_dry_run: false, subscriptions: BTreeMap::new() }
    }

    /// From now on these are the subscriptions that are judged, and looked up in.
    pub fn follow<'a>(&mut self, routes: impl Iterator<Item = (SubscriptionId, &'a Route)>) {
        let mut earlier = std::mem::take(&mut self.subscriptions);
        for (id, Route { name, view, .. }) in routes {
            let kept = earlier.remove(&id).filter(|tapped| Arc::ptr_eq(&tapped.view, view));
            let tapped = kept.unwrap_or_else(|| self.tap(name, view));
            self.subscriptions.insert(id, tapped);
        }
        for (subscription, Tapped { name, .. }) in earlier {
            self.links.shared.findings.withdraw(|owner| owner == self.owner(subscription));
            self.links.plugin_state.lookups.forget_all(subscription);
            self.doubt(&name);
        }
    }

    /// An object has been admitted to a filtered subscription, or dismissed from it.
    pub fn refiltered(&self, subscription: &str, key: &ObjectKey) {
        for Tapped { name, view, .. } in self.subscriptions.values().filter(|tapped| *tapped.name == *subscription) {
            let cached = view.informers.iter().find_map(|informer| informer.get(key.namespace(), key.name()));
            judge_again(&self.links.inbox, self.links.plugin_state.lookups.touched_by(name, view, cached.iter()));
        }
    }

    /// What any subscription holds may differ now.
    pub fn doubt_all(&self) {
        self.subscriptions.values().for_each(|tapped| self.doubt(&tapped.name));
    }

    /// Takes a new version's waivers, which hold at once for the verdicts that stand.
    pub fn take_waivers(&mut self, settings: &Settings) {
        self.waivers = settings.waivers.iter().cloned().map(Arc::new).collect();
        self.expire_waivers();
    }

    pub fn set_dry_run(&mut self, is_dry_run: bool) {
        if std::mem::replace(&mut self.is_dry_run, is_dry_run) != is_dry_run {
            self.review_all();
        }
    }

    /// Whether a named task asks for [`expire_waivers`](Self::expire_waivers).
    pub fn is_expiry(task: &str) -> bool {
        task == EXPIRY_TASK
    }

    pub fn expire_waivers(&mut self) {
        let (now, plugin) = (self.links.shared.informers.clock().date(), &self.links.name);
        for waiver in self.waivers.extract_if(.., |waiver| waiver.expires().is_some_and(|end| end <= now)) {
            warn!("a waiver of plugin `{plugin}` has expired ({waiver})");
        }
        match self.waivers.iter().filter_map(|waiver| waiver.expires()?.duration_since(now).ok()).min() {
            Some(delay) => self.links.inbox.schedule(EXPIRY_TASK.into(), Some(delay)),
            None => self.links.inbox.cancel(EXPIRY_TASK.into()),
        }
        self.review_all();
    }

    /// From here to [`close`](Self::close), the plugin's lookups are for this object.
    pub fn open(&self, subscription: SubscriptionId, object: &Object) {
        if self.links.shared.options.once.is_none() {
            self.links.plugin_state.lookups.begin((subscription, object.key().clone()));
        }
    }

    pub fn close(&self) {
        self.links.plugin_state.lookups.end();
    }

    pub fn enter(&self, subscription: SubscriptionId, object: &Object, findings: Vec<Finding>) {
        self.links.shared.findings.amend(self.owner(subscription), object, |_| Some(self.verdict(object, findings)));
    }

    /// The earlier findings stay, and an error beside them says that they may be outdated.
    pub fn enter_failure(&self, subscription: SubscriptionId, object: &Object, message: &str) {
        let failure = Finding::plugin_failed(message);
        self.links.shared.findings.amend(self.owner(subscription), object, |old| {
            let mut findings: Vec<_> =
                old.into_iter().flat_map(findings).filter(|old| old.rule != failure.rule).collect();
            findings.push(failure);
            Some(self.verdict(object, findings))
        });
    }

    /// Applies the waivers anew, to this version of the object.
    pub fn review(&self, subscription: SubscriptionId, object: &Object) {
        self.links
            .shared
            .findings
            .amend(self.owner(subscription), object, |old| Some(self.verdict(object, findings(old?).collect())));
    }

    pub fn strike(&self, subscription: SubscriptionId, object: &Object) {
        self.links.plugin_state.lookups.forget(&(subscription, object.key().clone()));
        self.links.shared.findings.amend(self.owner(subscription), object, |_| None);
    }

    fn doubt(&self, subscription: &str) {
        judge_again(&self.links.inbox, self.links.plugin_state.lookups.readers_of(subscription));
    }

    fn review_all(&self) {
        if !self.subscriptions.is_empty() {
            let judged = self.links.shared.findings.objects(|owner| owner.judge == self.judge);
            judged.iter().for_each(|(owner, object)| self.review(owner.subscription, object));
        }
    }

    fn verdict(&self, object: &Object, mut findings: Vec<Finding>) -> Evaluation {
        findings.sort();
        findings.dedup();
        let rule = |finding| PolicyResult {
            waiver: self.waivers.iter().find(|waiver| waiver.covers(&finding, object)).cloned(),
            finding,
        };
        let results = findings.into_iter().map(rule).collect();
        Evaluation {
            policy: Arc::clone(&self.links.name),
            object: object.clone(),
            results,
            is_dry_run: self.is_dry_run,
        }
    }

    fn tap(&self, name: &Arc<str>, view: &Arc<CacheView>) -> Tapped {
        let tap = |informer: &Informer| {
            let (name, view) = (Arc::clone(name), Arc::clone(view));
            let (inbox, plugin_state) = (self.links.inbox.clone(), Arc::clone(&self.links.plugin_state));
            informer.on_change(move |old, new| {
                let versions = old.into_iter().chain(new).filter(|object| (view.filter)(object.key()));
                judge_again(&inbox, plugin_state.lookups.touched_by(&name, &view, versions));
            })
        };
        let _taps = view.informers.iter().map(tap).collect();
        self.doubt(name);
        Tapped { name: Arc::clone(name), view: Arc::clone(view), _taps }
    }

    fn owner(&self, subscription: SubscriptionId) -> FindingOwner {
        FindingOwner { judge: self.judge, subscription }
    }
}

impl Drop for Verdicts {
    fn drop(&mut self) {
        self.links.shared.findings.withdraw(|owner| owner.judge == self.judge);
    }
}

fn findings(verdict: &Evaluation) -> impl Iterator<Item = Finding> {
    verdict.results.iter().map(|ruling| ruling.finding.clone())
}

fn judge_again(inbox: &WorkQueue<Arc<str>>, readers: BTreeSet<Dependent>) {
    readers.iter().for_each(|(subscription, key)| inbox.resync(*subscription, key, Cause::Lookup));
}
