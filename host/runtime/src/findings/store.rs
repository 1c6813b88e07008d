//! Keeps the current evaluations, and announces each change to the log or the reports.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use kubehook_capabilities::{CacheView, Finding, FindingResult};
use kubehook_cluster::Object;
use kubehook_informer::SubscriptionId;
use parking_lot::Mutex;
use tracing::{debug, field::display, info, warn};

use super::evaluation::{Evaluation, PolicyResult};
use super::reports::Reports;
use super::waiver_use::WaiverUse;
use crate::spec::Waiver;

/// Where findings go.
#[derive(Clone, Default)]
#[non_exhaustive]
pub enum FindingsSink {
    /// To the log, at each change.
    #[default]
    Log,
    /// To the cluster, as reports. The log gets the findings that cannot go there.
    Reports(Box<Reports>),
    /// To whoever calls [`Runtime::evaluations`](crate::Runtime::evaluations), which then lists clean objects too.
    Caller,
}

/// One run of one plugin. A plugin that is removed and added again gets another id.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct PolicyId(u64);

/// The subscription whose events led to an evaluation.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct FindingOwner {
    pub policy: PolicyId,
    pub subscription: SubscriptionId,
}

#[derive(Clone)]
struct Owned {
    owner: FindingOwner,
    evaluation: Evaluation,
}

/// An evaluation whose object is still in its subscription's cache.
pub struct CachedEvaluation {
    pub evaluation: Evaluation,
    /// The object's newest version, which may be ahead of the one that was evaluated.
    pub cached: Object,
}

pub struct FindingsStore {
    sink: FindingsSink,
    last_policy: AtomicU64,
    by_uid: Mutex<BTreeMap<Box<str>, Vec<Owned>>>,
    /// The number of results, by plugin and result. This lock is taken after `by_uid`.
    counts: Mutex<BTreeMap<Arc<str>, BTreeMap<FindingResult, usize>>>,
    /// The use of each plugin's waivers. This lock is taken after `by_uid`.
    waivers: Mutex<BTreeMap<Arc<str>, WaiverUse>>,
    /// The caches that each owner's objects come from.
    views: Mutex<BTreeMap<FindingOwner, Arc<CacheView>>>,
}

impl FindingsStore {
    pub fn new(sink: FindingsSink) -> Self {
        Self {
            sink,
            last_policy: AtomicU64::new(0),
            by_uid: Mutex::default(),
            counts: Mutex::default(),
            waivers: Mutex::default(),
            views: Mutex::default(),
        }
    }

    pub fn new_policy(&self) -> PolicyId {
        PolicyId(self.last_policy.fetch_add(1, Relaxed))
    }

    /// Registers an owner, or gives it another view.
    pub fn set_view(&self, owner: FindingOwner, view: Arc<CacheView>) {
        self.views.lock().insert(owner, view);
    }

    /// Every evaluation, sorted by object and then by plugin.
    pub fn all(&self) -> Vec<Evaluation> {
        let by_uid = self.by_uid.lock();
        let mut all: Vec<_> = by_uid.values().flatten().map(|owned| &owned.evaluation).collect();
        all.sort_by_cached_key(|evaluation| sort_key(evaluation));
        all.into_iter().cloned().collect()
    }

    /// How many current findings one plugin has, by result.
    pub fn counts(&self, plugin: &str) -> BTreeMap<FindingResult, usize> {
        self.counts.lock().get(plugin).cloned().unwrap_or_default()
    }

    /// Whether the findings go to the caller, and not to the log or the cluster.
    pub fn is_for_caller(&self) -> bool {
        matches!(self.sink, FindingsSink::Caller)
    }

    /// Sets the waivers of one plugin that are in force. Call it before they are applied.
    pub fn set_waivers(&self, plugin: &Arc<str>, waivers: Vec<Arc<Waiver>>) {
        self.waivers.lock().entry(Arc::clone(plugin)).or_default().set(waivers);
    }

    /// The scope of each waiver of one plugin that is in force, and covers no finding.
    pub fn unused_waivers(&self, plugin: &str) -> Vec<String> {
        self.waivers.lock().get(plugin).map(WaiverUse::unused).unwrap_or_default()
    }

    /// Replaces the owner's evaluation of `object` with what `change` makes of it. `None` removes it.
    pub fn update(
        &self,
        owner: FindingOwner,
        object: &Object,
        change: impl FnOnce(Option<&Evaluation>) -> Option<Evaluation>,
    ) {
        let mut by_uid = self.by_uid.lock();
        let (uid, mut entries) = by_uid.remove_entry(object.uid()).unwrap_or_else(|| (object.uid().into(), Vec::new()));
        // Manifests that were copied from each other may share a UID.
        let is_this = |owned: &Owned| owned.owner == owner && owned.evaluation.object.key() == object.key();
        let old = entries.iter().position(is_this).map(|index| entries.swap_remove(index).evaluation);
        let new = change(old.as_ref());

        self.announce(old.as_ref(), new.as_ref());
        if let Some(old) = &old {
            self.count(old, -1);
        }
        if let Some(evaluation) = new {
            self.count(&evaluation, 1);
            if !evaluation.results.is_empty() || self.is_for_caller() {
                entries.push(Owned { owner, evaluation });
            }
        }
        if !entries.is_empty() {
            by_uid.insert(uid, entries);
        }
    }

    /// The objects that one policy has an evaluation of.
    pub fn objects_of(&self, policy: PolicyId) -> Vec<(SubscriptionId, Object)> {
        let by_uid = self.by_uid.lock();
        let own = by_uid.values().flatten().filter(|owned| owned.owner.policy == policy);
        own.map(|owned| (owned.owner.subscription, owned.evaluation.object.clone())).collect()
    }

    /// Removes an owner and its evaluations. The log does not call them cleared, since nothing was fixed.
    pub fn remove_owner(&self, owner: FindingOwner) {
        self.by_uid.lock().retain(|uid, entries| {
            for removed in entries.extract_if(.., |owned| owned.owner == owner) {
                self.count(&removed.evaluation, -1);
                if let FindingsSink::Reports(reports) = &self.sink {
                    reports.enqueue(uid);
                }
            }
            !entries.is_empty()
        });
        self.views.lock().remove(&owner);
    }

    pub(super) fn uids(&self) -> Vec<Box<str>> {
        self.by_uid.lock().keys().cloned().collect()
    }

    /// The evaluations of the object with this UID, less those whose policy has yet to hear that the object has left.
    pub(super) fn cached_evaluations(&self, uid: &str) -> Vec<CachedEvaluation> {
        let entries = self.by_uid.lock().get(uid).cloned().unwrap_or_default();
        let with_cached = |Owned { owner, evaluation }: Owned| {
            let view = Arc::clone(self.views.lock().get(&owner)?);
            let key = evaluation.object.key();
            let cached = view.informers.iter().find_map(|informer| informer.get(key.namespace(), key.name()))?;
            (cached.uid() == uid).then_some(CachedEvaluation { evaluation, cached })
        };
        entries.into_iter().filter_map(with_cached).collect()
    }

    fn count(&self, evaluation: &Evaluation, step: isize) {
        for result in &evaluation.results {
            if let Some(waiver) = &result.waiver
                && let Some(waivers) = self.waivers.lock().get_mut(&evaluation.policy)
            {
                waivers.count(waiver, step);
            }
            let mut counts = self.counts.lock();
            let count = counts.entry(Arc::clone(&evaluation.policy)).or_default().entry(result.result()).or_default();
            *count = count.saturating_add_signed(step);
        }
    }

    fn announce(&self, old: Option<&Evaluation>, new: Option<&Evaluation>) {
        let before = old.map_or(&[][..], |evaluation| &evaluation.results);
        let after = new.map_or(&[][..], |evaluation| &evaluation.results);
        let changes_sink = old.zip(new).is_some_and(|(old, new)| old.is_dry_run != new.is_dry_run);
        let Some(evaluation) = new.or(old).filter(|_| before != after || changes_sink) else { return };
        let is_logged = match &self.sink {
            FindingsSink::Log => true,
            FindingsSink::Caller => false,
            FindingsSink::Reports(reports) => {
                reports.enqueue(evaluation.object.uid());
                !reports.accepts(evaluation)
            }
        };
        if is_logged {
            log_changes(evaluation, before, after);
        }
    }
}

fn sort_key(Evaluation { object, policy, .. }: &Evaluation) -> impl Ord {
    (object.key().namespace(), object.kind().name(), object.key(), policy)
}

fn log_changes(evaluation: &Evaluation, before: &[PolicyResult], after: &[PolicyResult]) {
    let plugin = &*evaluation.policy;
    let object = display(&evaluation.object);
    for old in before.iter().filter(|old| old.result() != FindingResult::Pass && find(after, old.reported()).is_none())
    {
        info!(plugin, object, "finding cleared: {}: {}", old.finding.rule, old.finding.message);
    }
    for new in after.iter().filter(|new| find(before, new.reported()) != Some(new)) {
        let Finding { rule, severity, .. } = &new.finding;
        let line = format!("finding: {} {rule} ({severity}): {}", new.result(), new.explanation());
        match new.result() {
            FindingResult::Pass => debug!(plugin, object, "{line}"),
            FindingResult::Skip => info!(plugin, object, "{line}"),
            _ => warn!(plugin, object, "{line}"),
        }
    }
}

fn find<'a>(sorted: &'a [PolicyResult], finding: &Finding) -> Option<&'a PolicyResult> {
    sorted.get(sorted.binary_search_by(|other| other.reported().cmp(finding)).ok()?)
}
