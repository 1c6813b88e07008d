//! Reconciles the cluster's reports with the findings: one report for each object that has any.

use std::sync::Arc;

use futures::future::BoxFuture;
use kubehook_cluster::{Action, Object, ObjectKey, Reason, SourceError, Write};
use kubehook_informer::{Outcome, WorkItem};
use tracing::{error, warn};

use super::report::{DIGEST_ANNOTATION, Report};
use super::reports::Reports;
use super::store::FindingsStore;
use crate::finalizer::HOST_MANAGER;

/// While an object has this finalizer, the garbage collector deletes all that the object owns.
const FOREGROUND_DELETION: &str = "foregroundDeletion";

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
        }
    }

    async fn reconcile_next(&self) {
        let queue = &self.reports.queue.uids;
        let write = match queue.next().await.item {
            WorkItem::Task(uid) => self.next_write(&uid),
            WorkItem::Event { .. } | WorkItem::Synced => None,
        };
        if let Some(write) = write
            && let Err(cause) = self.send(&write).await
        {
            match queue.finish(Outcome::Retry) {
                Some(delay) => warn!("cannot {write}, which is retried in {delay:.0?}: {cause}"),
                None => error!("cannot {write}: {cause}"),
            }
        } else {
            queue.finish(Outcome::Done);
        }
    }

    async fn send(&self, write: &Write) -> Result<(), SourceError> {
        match self.reports.informers.with_timeout(self.reports.cluster.write(write)).await {
            Err(error) if error.reason == Reason::NotFound && matches!(write.action, Action::Delete { .. }) => Ok(()),
            result => result.map(drop),
        }
    }

    /// The write that makes the report on one object current, if one is needed.
    ///
    /// The garbage collector deletes the report of an object that has gone or is going. Writing that report again
    /// would fight the collector for as long as the policy takes to get the delete.
    fn next_write(&self, uid: &str) -> Option<Write> {
        let set = &self.reports.queue.set;
        let name = format!("{set}-{uid}");
        let existing = self.reports.get(&name);
        let mut current = self.findings.cached_evaluations(uid);
        current.retain(|current| self.reports.accepts(&current.evaluation));
        if current.iter().any(|current| is_deleting_dependents(&current.cached)) {
            return None;
        }

        let evaluations: Vec<_> = current.into_iter().map(|current| current.evaluation).collect();
        let Some(object) = evaluations.iter().map(|evaluation| &evaluation.object).min_by_key(|object| object.kind())
        else {
            let stale = existing.filter(|report| !report.is_terminating())?;
            let delete = Action::Delete { orphan: false };
            return Some(Write::new(Arc::clone(stale.resource()), stale.key().clone(), delete, HOST_MANAGER));
        };
        let report = Report::new(object, &evaluations);
        if existing.is_some_and(|existing| existing.annotation(DIGEST_ANNOTATION).as_deref() == Some(&report.digest)) {
            return None;
        }
        let resource = Arc::clone(&self.reports.cache_for(object)?.query().resource);
        let key = ObjectKey::new(object.key().namespace(), &name);
        let body = report.into_body(set, self.reports.informers.clock().date());
        Some(Write::new(resource, key, Action::Apply { body, force: true }, HOST_MANAGER))
    }
}

fn is_deleting_dependents(object: &Object) -> bool {
    object.is_terminating() && object.finalizers().iter().any(|finalizer| finalizer == FOREGROUND_DELETION)
}
