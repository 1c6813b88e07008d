//! Reconciles the cluster's reports with the findings: one report for each object that has any.
//!
//! A report is written only when its content changes, also across a restart. A report that someone deletes is written
//! again, and a report is deleted with its last finding.

use std::collections::BTreeMap;
use std::sync::Arc;

use futures::future::BoxFuture;
use kubehook_cluster::{Action, FieldSelector, Object, ObjectKey, PageRequest, Query, Reason, SourceError, Write};
use kubehook_informer::{Delivery, Outcome, WorkItem};
use tracing::{error, warn};

use super::evaluation::Evaluation;
use super::ownership::Ownership;
use super::report::{Report, Section};
use super::reports::Reports;
use super::store::FindingsStore;
use crate::finalizer::HOST_MANAGER;

/// While an object has this finalizer, the garbage collector deletes all that the object owns.
const FOREGROUND_DELETION: &str = "foregroundDeletion";
/// How often a write is repeated at once, when another host has written the report first.
const MAX_CONFLICTS: u32 = 5;

pub struct ReportWriter {
    pub reports: Reports,
    pub findings: Arc<FindingsStore>,
}

impl ReportWriter {
    /// Writes reports during each term.
    ///
    /// A term's first write waits for `all_evaluated`. Before that, a report that another process left would look
    /// outdated.
    pub async fn run(self, all_evaluated: impl Fn() -> BoxFuture<'static, ()> + Sync) {
        let queue = &self.reports.queue;
        loop {
            queue.leadership.next_term(None).await;
            let term = async {
                self.reports.enqueue_existing();
                for uid in self.findings.uids() {
                    self.reports.enqueue(&uid);
                }
                all_evaluated().await;
                loop {
                    self.reconcile_next().await;
                }
            };
            queue.leadership.during_term::<()>(term).await;
            queue.uids.clear();
            self.reports.changed_here.lock().clear();
        }
    }

    async fn reconcile_next(&self) {
        let queue = &self.reports.queue.uids;
        let Delivery { call, item, .. } = queue.next().await;
        let WorkItem::Task(uid) = item else {
            queue.finish(call, Outcome::Done);
            return;
        };
        let takes_over = self.reports.changed_here.lock().remove(&uid);
        let Err(problem) = self.reconcile(&uid, takes_over).await else {
            queue.finish(call, Outcome::Done);
            return;
        };
        self.reports.changed_here.lock().extend(takes_over.then_some(uid));
        match queue.finish(call, Outcome::Retry) {
            Some(delay) => warn!("{problem}\nit is retried in {delay:.0?}"),
            None => error!("{problem}"),
        }
    }

    async fn reconcile(&self, uid: &str, takes_over: bool) -> Result<(), String> {
        let mut conflicts = 0;
        loop {
            let write = self.next_write(uid, takes_over).await;
            let Some(write) = write.map_err(|cause| format!("cannot read the report on {uid}: {cause}"))? else {
                return Ok(());
            };
            match self.reports.informers.with_timeout(self.reports.cluster.write(&write)).await {
                // The report has gone. Its delete has the object reconciled again.
                Err(error) if error.reason == Reason::NotFound && write.uid.is_some() => return Ok(()),
                Err(error) if error.reason == Reason::Conflict && conflicts < MAX_CONFLICTS => conflicts += 1,
                result => return result.map(drop).map_err(|cause| format!("cannot {write}: {cause}")),
            }
        }
    }

    /// The write that makes this host's part of the report on one object current, if one is needed.
    ///
    /// The garbage collector deletes the report of an object that has gone or is going. Writing that report again
    /// would fight the collector for as long as the policy takes to get the delete.
    async fn next_write(&self, uid: &str, takes_over: bool) -> Result<Option<Write>, SourceError> {
        let set = &self.reports.queue.set;
        let name = format!("{set}-{uid}");
        let mut current = self.findings.cached_evaluations(uid);
        current.retain(|current| self.reports.accepts(&current.evaluation));
        if current.iter().any(|current| is_deleting_dependents(&current.cached)) {
            return Ok(None);
        }
        let evaluations: Vec<_> = current.into_iter().map(|current| current.evaluation).collect();
        let ownership = self.ownership(&evaluations, takes_over);
        let is_current = |report: &Object| {
            report.is_terminating() || Report::stamps(report).is_some_and(|stamps| ownership.agrees_with(&stamps))
        };
        let stored = match self.reports.get(&name) {
            Some(cached) if is_current(&cached) => return Ok(None),
            Some(cached) => self.read_whole(&cached).await?,
            None => None,
        };

        let object = evaluations.iter().map(|evaluation| &evaluation.object).min_by_key(|object| object.kind());
        let (mut report, resource, key) =
            match (&stored, object.zip(object.and_then(|own| self.reports.cache_for(own)))) {
                (Some(stored), _) if is_current(stored) => return Ok(None),
                (Some(stored), _) => (Report::read(stored, ownership.host), stored.resource(), stored.key().clone()),
                (None, Some((object, cache))) => {
                    (Report::on(object), &cache.query().resource, ObjectKey::new(object.key().namespace(), &name))
                }
                (None, None) => return Ok(None),
            };
        ownership.apply_to(&mut report, self.reports.informers.clock().date());
        let action = if report.sections.is_empty() {
            Action::DELETE
        } else {
            Action::Apply { body: report.into_body(set), force: true }
        };
        let mut write = Write::new(Arc::clone(resource), key, action, HOST_MANAGER);
        write.uid = stored.as_ref().map(|stored| stored.uid().to_owned());
        write.version = stored.as_ref().map(|stored| stored.version().to_owned());
        Ok(Some(write))
    }

    fn ownership(&self, evaluations: &[Evaluation], takes_over: bool) -> Ownership<'_> {
        let host = &*self.reports.host;
        let now = self.reports.informers.clock().date();
        let mut results = BTreeMap::<&str, Vec<_>>::new();
        for evaluation in evaluations {
            results.entry(&evaluation.policy).or_default().extend(&evaluation.results);
        }
        let section = |(policy, results): (&str, _)| (policy.to_owned(), Section::new(host, policy, results, now));
        Ownership {
            host,
            term: self.reports.queue.leadership.term(),
            policies: self.reports.policies.lock().clone(),
            sections: results.into_iter().map(section).collect(),
            takes_over,
        }
    }

    /// The cache has only metadata. This is a list, since the roles for reports have no `get`.
    async fn read_whole(&self, cached: &Object) -> Result<Option<Object>, SourceError> {
        let query = Query {
            namespace: cached.key().namespace().map(str::to_owned),
            fields: FieldSelector::name(cached.key().name()),
            ..Query::all(Arc::clone(cached.resource()))
        };
        let list = self.reports.cluster.list(&query, PageRequest { limit: 1, after: None });
        Ok(self.reports.informers.with_timeout(list).await?.objects.pop())
    }
}

fn is_deleting_dependents(object: &Object) -> bool {
    object.is_terminating() && object.finalizers().iter().any(|finalizer| finalizer == FOREGROUND_DELETION)
}
