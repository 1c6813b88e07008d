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
pub enum Audience {
    /// The log, at each change.
    #[default]
    Log,
    /// The cluster, as reports. The log gets those that cannot go there.
    Reports(Reports),
    /// Whoever asks for [`Runtime::verdicts`](crate::Runtime::verdicts), which then has those with no finding too.
    Caller,
}

/// What one plugin says of one object.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Verdict {
    /// The plugin's name.
    pub policy: Arc<str>,
    /// The object, as far as its subscription keeps it.
    pub object: Object,
    /// Sorted by rule.
    pub rulings: Vec<Ruling>,
    pub(crate) is_dry_run: bool,
}

/// A finding, after the waivers.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Ruling {
    /// As the plugin reported it.
    pub finding: Finding,
    /// What makes it a skip.
    pub waiver: Option<Arc<Waiver>>,
}

impl Ruling {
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
pub(crate) struct Docket {
    pub judge: u64,
    pub subscription: SubscriptionId,
}

type OnObject = Vec<(Docket, Verdict)>;

pub(crate) struct Findings {
    audience: Audience,
    judges: AtomicU64,
    /// By UID.
    verdicts: Mutex<BTreeMap<Box<str>, OnObject>>,
    /// By plugin. It is locked after `verdicts`.
    counts: Mutex<BTreeMap<Arc<str>, BTreeMap<FindingResult, usize>>>,
}

impl Findings {
    pub fn new(audience: Audience) -> Self {
        Self { audience, judges: AtomicU64::new(0), verdicts: Mutex::default(), counts: Mutex::default() }
    }

    pub fn new_judge(&self) -> u64 {
        self.judges.fetch_add(1, Relaxed)
    }

    /// Sorted by object, and then by plugin.
    pub fn all(&self) -> Vec<Verdict> {
        let mut all: Vec<_> = self.verdicts.lock().values().flatten().map(|(_, verdict)| verdict.clone()).collect();
        all.sort_by(|a, b| {
            let [a, b] = [a, b].map(|Verdict { object, policy, .. }| {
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
    pub fn amend(&self, docket: Docket, object: &Object, change: impl FnOnce(Option<&Verdict>) -> Option<Verdict>) {
        let mut verdicts = self.verdicts.lock();
        // Manifests that were copied from each other may share a UID.
        let is_this = |(own, verdict): &(Docket, Verdict)| *own == docket && verdict.object.key() == object.key();
        let (uid, mut on_object) =
            verdicts.remove_entry(object.uid()).unwrap_or_else(|| (object.uid().into(), Vec::new()));
        let old = on_object.iter().position(is_this).map(|index| on_object.swap_remove(index).1);
        let new = change(old.as_ref());
        self.announce(old.as_ref(), new.as_ref());
        old.iter().for_each(|old| self.count(old, -1));
        new.iter().for_each(|new| self.count(new, 1));
        let is_kept = |verdict: &Verdict| !verdict.rulings.is_empty() || matches!(self.audience, Audience::Caller);
        on_object.extend(new.filter(is_kept).map(|verdict| (docket, verdict)));
        if !on_object.is_empty() {
            verdicts.insert(uid, on_object);
        }
    }

    /// The objects that have a verdict from a docket that passes `pick`.
    pub fn objects(&self, pick: impl Fn(Docket) -> bool) -> Vec<(Docket, Object)> {
        let verdicts = self.verdicts.lock();
        let picked = verdicts.values().flatten().filter(|(docket, _)| pick(*docket));
        picked.map(|(docket, verdict)| (*docket, verdict.object.clone())).collect()
    }

    /// Drops verdicts with no line in the log, since nothing was mended: nobody judges them any more.
    pub fn withdraw(&self, pick: impl Fn(Docket) -> bool) {
        self.verdicts.lock().retain(|uid, on_object| {
            let withdrawn = on_object.extract_if(.., |(docket, _)| pick(*docket));
            if withdrawn.inspect(|(_, verdict)| self.count(verdict, -1)).count() > 0
                && let Audience::Reports(reports) = &self.audience
            {
                reports.review(uid);
            }
            !on_object.is_empty()
        });
    }

    fn count(&self, verdict: &Verdict, step: isize) {
        for ruling in &verdict.rulings {
            let mut counts = self.counts.lock();
            let count = counts.entry(Arc::clone(&verdict.policy)).or_default().entry(ruling.result()).or_default();
            *count = count.saturating_add_signed(step);
        }
    }

    fn uids(&self) -> Vec<Box<str>> {
        self.verdicts.lock().keys().cloned().collect()
    }

    fn on(&self, uid: &str) -> Vec<Verdict> {
        self.verdicts.lock().get(uid).into_iter().flatten().map(|(_, verdict)| verdict.clone()).collect()
    }

    fn announce(&self, old: Option<&Verdict>, new: Option<&Verdict>) {
        let [before, after] = [old, new].map(|verdict| verdict.map_or(&[][..], |verdict| &verdict.rulings));
        let has_moved = old.zip(new).is_some_and(|(old, new)| old.is_dry_run != new.is_dry_run);
        let Some(verdict) = new.or(old).filter(|_| before != after || has_moved) else { return };
        match &self.audience {
            Audience::Caller => return,
            Audience::Reports(reports) => {
                reports.review(verdict.object.uid());
                if reports.takes(verdict) {
                    return;
                }
            }
            Audience::Log => {}
        }
        log_changes(verdict, before, after);
    }
}

fn log_changes(verdict: &Verdict, before: &[Ruling], after: &[Ruling]) {
    let (plugin, object) = (&*verdict.policy, display(&verdict.object));
    let place =
        |ruling: &Ruling, among: &[Ruling]| among.binary_search_by(|other| other.finding.cmp(&ruling.finding)).ok();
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
