//! What all plugins say of all objects now.

mod report;
mod reporter;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use kubehook_capabilities::{Finding, FindingResult};
use kubehook_cluster::Object;
use kubehook_informer::SubscriptionId;
use parking_lot::Mutex;
use tracing::{debug, field::display, info, warn};

pub use self::reporter::Reports;
use crate::Waiver;

/// Who learns of findings.
#[derive(Clone, Default)]
#[non_exhaustive]
pub enum FindingsSink {
    /// The log, at each change.
    #[default]
    Log,
    /// The cluster, as reports. The log gets those that cannot go there.
    Reports(Reports),
    /// Whoever asks for [`Runtime::evaluations`](crate::Runtime::evaluations), which then has those with no finding too.
    Caller,
}

/// What one plugin says of one object.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Evaluation {
    /// The plugin's name.
    pub policy: Arc<str>,
    /// The object, as far as its subscription keeps it.
    pub object: Object,
    /// Sorted by rule.
    pub results: Vec<PolicyResult>,
    pub(crate) is_dry_run: bool,
}

/// A finding, after the waivers.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct PolicyResult {
    /// As the plugin reported it.
    pub finding: Finding,
    /// What makes it a skip.
    pub waiver: Option<Arc<Waiver>>,
}

impl PolicyResult {
    /// One that no waiver covers.
    pub fn of(finding: Finding) -> Self {
        Self { finding, waiver: None }
    }

    /// The result that counts.
    pub fn result(&self) -> FindingResult {
        if self.waiver.is_some() { FindingResult::Skip } else { self.finding.result }
    }

    /// The message, with the waiver if there is one.
    pub fn explanation(&self) -> String {
        let message = &self.finding.message;
        self.waiver.as_ref().map_or_else(|| message.clone(), |waiver| format!("{message} ({waiver})"))
    }
}

/// One subscription of one run of one plugin. A plugin that is removed and added again has others.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct FindingOwner {
    pub judge: u64,
    pub subscription: SubscriptionId,
}

type OnObject = Vec<(FindingOwner, Evaluation)>;

pub(crate) struct Findings {
    findings_sink: FindingsSink,
    judges: AtomicU64,
    /// By UID.
    verdicts: Mutex<BTreeMap<Box<str>, OnObject>>,
    /// By plugin. It is locked after `verdicts`.
    counts: Mutex<BTreeMap<Arc<str>, BTreeMap<FindingResult, usize>>>,
}

impl Findings {
    pub fn new(findings_sink: FindingsSink) -> Self {
        Self { findings_sink, judges: AtomicU64::new(0), verdicts: Mutex::default(), counts: Mutex::default() }
    }

    pub fn new_judge(&self) -> u64 {
        self.judges.fetch_add(1, Relaxed)
    }

    /// Sorted by object, and then by plugin.
    pub fn all(&self) -> Vec<Evaluation> {
        let mut all: Vec<_> = self.verdicts.lock().values().flatten().map(|(_, verdict)| verdict.clone()).collect();
        all.sort_by(|a, b| {
            let [a, b] = [a, b].map(|Evaluation { object, policy, .. }| {
                (object.key().namespace(), object.kind().name(), object.key(), policy)
            });
            a.cmp(&b)
        });
        all
    }

    /// How many findings of one plugin stand, by result.
    pub fn counts(&self, plugin: &str) -> BTreeMap<FindingResult, usize> {
        self.counts.lock().get(plugin).cloned().unwrap_or_default()
    }

    /// Puts what `change` makes of the verdict on `object` in its place.
    pub fn amend(
        &self,
        owner: FindingOwner,
        object: &Object,
        change: impl FnOnce(Option<&Evaluation>) -> Option<Evaluation>,
    ) {
        let mut verdicts = self.verdicts.lock();
        // Manifests that were copied from each other may share a UID.
        let is_this =
            |(own, verdict): &(FindingOwner, Evaluation)| *own == owner && verdict.object.key() == object.key();
        let (uid, mut on_object) =
            verdicts.remove_entry(object.uid()).unwrap_or_else(|| (object.uid().into(), Vec::new()));
        let old = on_object.iter().position(is_this).map(|index| on_object.swap_remove(index).1);
        let new = change(old.as_ref());
        self.announce(old.as_ref(), new.as_ref());
        old.iter().for_each(|old| self.count(old, -1));
        new.iter().for_each(|new| self.count(new, 1));
        let is_kept =
            |verdict: &Evaluation| !verdict.results.is_empty() || matches!(self.findings_sink, FindingsSink::Caller);
        on_object.extend(new.filter(is_kept).map(|verdict| (owner, verdict)));
        if !on_object.is_empty() {
            verdicts.insert(uid, on_object);
        }
    }

    /// The objects that have a verdict from a owner that passes `pick`.
    pub fn objects(&self, pick: impl Fn(FindingOwner) -> bool) -> Vec<(FindingOwner, Object)> {
        let verdicts = self.verdicts.lock();
        let picked = verdicts.values().flatten().filter(|(owner, _)| pick(*owner));
        picked.map(|(owner, verdict)| (*owner, verdict.object.clone())).collect()
    }

    /// Drops verdicts with no line in the log, since nothing was mended: nobody judges them any more.
    pub fn withdraw(&self, pick: impl Fn(FindingOwner) -> bool) {
        self.verdicts.lock().retain(|uid, on_object| {
            let withdrawn = on_object.extract_if(.., |(owner, _)| pick(*owner));
            if withdrawn.inspect(|(_, verdict)| self.count(verdict, -1)).count() > 0
                && let FindingsSink::Reports(reports) = &self.findings_sink
            {
                reports.review(uid);
            }
            !on_object.is_empty()
        });
    }

    fn count(&self, verdict: &Evaluation, step: isize) {
        for ruling in &verdict.results {
            let mut counts = self.counts.lock();
            let count = counts.entry(Arc::clone(&verdict.policy)).or_default().entry(ruling.result()).or_default();
            *count = count.saturating_add_signed(step);
        }
    }

    fn uids(&self) -> Vec<Box<str>> {
        self.verdicts.lock().keys().cloned().collect()
    }

    fn on(&self, uid: &str) -> Vec<Evaluation> {
        self.verdicts.lock().get(uid).into_iter().flatten().map(|(_, verdict)| verdict.clone()).collect()
    }

    fn announce(&self, old: Option<&Evaluation>, new: Option<&Evaluation>) {
        let [before, after] = [old, new].map(|verdict| verdict.map_or(&[][..], |verdict| &verdict.results));
        let has_moved = old.zip(new).is_some_and(|(old, new)| old.is_dry_run != new.is_dry_run);
        let Some(verdict) = new.or(old).filter(|_| before != after || has_moved) else { return };
        match &self.findings_sink {
            FindingsSink::Caller => return,
            FindingsSink::Reports(reports) => {
                reports.review(verdict.object.uid());
                if reports.takes(verdict) {
                    return;
                }
            }
            FindingsSink::Log => {}
        }
        log_changes(verdict, before, after);
    }
}

fn log_changes(verdict: &Evaluation, before: &[PolicyResult], after: &[PolicyResult]) {
    let (plugin, object) = (&*verdict.policy, display(&verdict.object));
    let place = |ruling: &PolicyResult, among: &[PolicyResult]| {
        among.binary_search_by(|other| other.finding.cmp(&ruling.finding)).ok()
    };
    for ruling in
        before.iter().filter(|ruling| ruling.result() != FindingResult::Pass && place(ruling, after).is_none())
    {
        info!(plugin, object, "finding cleared: {}: {}", ruling.finding.rule, ruling.finding.message);
    }
    for ruling in after.iter().filter(|ruling| place(ruling, before).is_none_or(|index| before[index] != **ruling)) {
        let Finding { rule, severity, .. } = &ruling.finding;
        let line = format!("finding: {} {rule} ({severity}): {}", ruling.result(), ruling.explanation());
        match ruling.result() {
            FindingResult::Pass => debug!(plugin, object, "{line}"),
            FindingResult::Skip => info!(plugin, object, "{line}"),
            _ => warn!(plugin, object, "{line}"),
        }
    }
}
