//! Keeps the cluster's reports equal to the findings: one for each object that has any.
//!
//! Each UID whose findings or report have changed is one named task, so writes are merged, and retried apart.

use std::sync::Arc;
use std::time::Duration;

use kubehook_cluster::{
    Action, Kind, LabelSelector, Object, ObjectKey, Projection, Query, Reason, SourceError, Write, Writer,
};
use kubehook_informer::{ChangeListener, Informer, Informers, Mode, Outcome, WorkItem, WorkQueue};
use tracing::{error, warn};

use super::report::{DIGEST_ANNOTATION, Report, SET_LABEL};
use super::{Evaluation, Findings};
use crate::plugin::SNAPSHOT_ATTEMPTS;
use crate::{HOST_MANAGER, Leadership, Monitor, RuntimeOptions};

const BY_NAME: &str = "name";
/// Several plugins judge a new object within a moment, which should be one write.
const GATHER: Duration = Duration::from_millis(100);

/// The reports that one host keeps. Clones are the same.
#[derive(Clone)]
pub struct Reports(Arc<Inner>);

struct Inner {
    /// Of the namespaced kind, and unless the host is confined to a namespace, of the cluster-scoped one.
    caches: Vec<Informer>,
    cluster: Arc<dyn Writer>,
    informers: Informers,
    agenda: Agenda,
    _taps: Vec<ChangeListener>,
}

/// The UIDs whose report is to be looked at. A standby keeps none.
#[derive(Clone)]
struct Agenda {
    set: String,
    inbox: WorkQueue<Arc<str>>,
    delay: Option<Duration>,
    leadership: Leadership,
}

impl Agenda {
    fn add(&self, uid: &str) {
        if self.leadership.is_held() {
            self.inbox.schedule(uid.into(), self.delay);
        }
    }

    fn add_subject_of(&self, report: &Object) {
        let uid = report.key().name().strip_prefix(&self.set).and_then(|rest| rest.strip_prefix('-'));
        uid.into_iter().for_each(|uid| self.add(uid));
    }
}

impl Reports {
    /// Each API that can hold reports, the preferred first: its version, namespaced kind and cluster-scoped kind.
    pub const APIS: [[&str; 3]; 2] = [
        ["openreports.io/v1alpha1", "Report", "ClusterReport"],
        ["wgpolicyk8s.io/v1alpha2", "PolicyReport", "ClusterPolicyReport"],
    ];

    /// Finds the API that is installed, and reads the reports that have the name `set` there.
    pub async fn open(
        set: &str,
        cluster: Arc<dyn Writer>,
        informers: &Informers,
        options: &RuntimeOptions,
    ) -> Result<Self, SourceError> {
        let labels: LabelSelector = format!("{SET_LABEL}={set}").parse().map_err(invalid)?;
        let mode = options.once.map_or(Mode::Follow, |_| Mode::Snapshot { attempts: SNAPSHOT_ATTEMPTS });
        let (inbox, delay) =
            (WorkQueue::new(informers.clock().clone(), mode, 1), options.once.is_none().then_some(GATHER));
        let agenda = Agenda { set: set.to_owned(), inbox, delay, leadership: options.leadership.clone() };
        let [version, kinds @ ..] = installed(informers).await?;
        let (mut caches, mut taps) = (Vec::new(), Vec::new());
        for kind in &kinds[..if options.namespace.is_some() { 1 } else { 2 }] {
            let resource = informers.resolve(&Kind::new(version, kind).map_err(invalid)?).await?;
            let (namespace, labels, projection) =
                (options.namespace.clone(), labels.clone(), Projection::metadata_only());
            let cache = informers.informer(Query { namespace, labels, projection, ..Query::all(resource) });
            cache.sync_or_error(None).await?;
            cache.add_index(BY_NAME, |report| vec![report.key().name().to_owned()]).ok();
            let agenda = agenda.clone();
            taps.push(
                cache.on_change(move |old, new| {
                    new.or(old).into_iter().for_each(|report| agenda.add_subject_of(report))
                }),
            );
            caches.push(cache);
        }
        let reports = Self(Arc::new(Inner { caches, cluster, informers: informers.clone(), agenda, _taps: taps }));
        reports.review_all();
        Ok(reports)
    }

    /// The kind of the namespaced reports.
    pub fn kind(&self) -> &Kind {
        &self.0.caches[0].query().resource.kind
    }

    /// Waits until no report is to be written, and returns how many could not be.
    pub async fn written(&self) -> u64 {
        self.0.agenda.inbox.idle().await;
        self.0.agenda.inbox.stats().permanent_failures
    }

    pub(super) fn review(&self, uid: &str) {
        self.0.agenda.add(uid);
    }

    fn review_all(&self) {
        self.0.caches.iter().flat_map(Informer::list).for_each(|report| self.0.agenda.add_subject_of(&report));
    }

    /// A report on a report would be judged in turn, without end.
    pub(super) fn takes(&self, Evaluation { object, is_dry_run, .. }: &Evaluation) -> bool {
        !is_dry_run && self.cache_for(object).is_some() && object.label(SET_LABEL).is_none()
    }

    pub(crate) async fn keep(self, findings: Arc<Findings>, plugins: Monitor) {
        let Agenda { leadership, inbox, .. } = &self.0.agenda;
        loop {
            leadership.next_term(None).await;
            leadership.during_term(self.keep_for_term(&findings, &plugins)).await;
            inbox.clear();
        }
    }

    /// Waits until each plugin has had its say. Before that, a report that another process left would look outdated.
    async fn keep_for_term(&self, findings: &Findings, plugins: &Monitor) {
        self.review_all();
        findings.uids().iter().for_each(|uid| self.review(uid));
        plugins.heard().await;
        let Inner { agenda: Agenda { inbox, .. }, informers, cluster, .. } = &*self.0;
        loop {
            let delivery = inbox.next().await;
            let write =
                if let WorkItem::Task(uid) = &delivery.item { self.next_write(uid, findings.on(uid)) } else { None };
            let failure = match &write {
                Some(write) => informers.with_timeout(cluster.write(write)).await.err(),
                None => None,
            };
            let failure = write.zip(failure).filter(|(write, error)| {
                error.reason != Reason::NotFound || !matches!(write.action, Action::Delete { .. })
            });
            match (inbox.finish(if failure.is_some() { Outcome::Retry } else { Outcome::Done }), failure) {
                (_, None) => {}
                (Some(delay), Some((write, cause))) => {
                    warn!("cannot {write}, which is retried in {delay:.0?}: {cause}")
                }
                (None, Some((write, cause))) => error!("cannot {write}: {cause}"),
            }
        }
    }

    fn next_write(&self, uid: &str, mut verdicts: Vec<Evaluation>) -> Option<Write> {
        let Inner { agenda: Agenda { set, .. }, caches, informers, .. } = &*self.0;
        let name = format!("{set}-{uid}");
        let existing = caches.iter().find_map(|cache| cache.by_index(BY_NAME, &name).ok()?.pop());
        verdicts.retain(|verdict| self.takes(verdict));
        let Some(object) = verdicts.iter().map(|verdict| &verdict.object).min_by_key(|object| object.kind()) else {
            let stale = existing.filter(|report| !report.is_terminating())?;
            return Some(Write::new(
                Arc::clone(stale.resource()),
                stale.key().clone(),
                Action::Delete { orphan: false },
                HOST_MANAGER,
            ));
        };
        let report = Report::on(object, &verdicts);
        if existing.is_some_and(|existing| existing.annotation(DIGEST_ANNOTATION).as_deref() == Some(&report.digest)) {
            return None;
        }
        let (resource, key) =
            (&self.cache_for(object)?.query().resource, ObjectKey::new(object.key().namespace(), &name));
        let action = Action::Apply { body: report.into_body(set, informers.clock().date()), force: true };
        Some(Write::new(Arc::clone(resource), key, action, HOST_MANAGER))
    }

    fn cache_for(&self, object: &Object) -> Option<&Informer> {
        self.0.caches.iter().find(|cache| cache.query().resource.namespaced == object.resource().namespaced)
    }
}

async fn installed(informers: &Informers) -> Result<[&'static str; 3], SourceError> {
    for api @ [version, kind, _] in Reports::APIS {
        match informers.resolve(&Kind::new(version, kind).map_err(invalid)?).await {
            Err(error) if error.reason == Reason::NotFound => {}
            resolved => return resolved.map(|_| api),
        }
    }
    let [[newer, ..], [older, ..]] = Reports::APIS;
    let message = format!("the cluster has neither {newer} nor {older}\ninstall the CustomResourceDefinitions of one");
    Err(SourceError::new(Reason::NotFound, message))
}

fn invalid(error: kubehook_cluster::Invalid) -> SourceError {
    SourceError::new(Reason::Invalid, error.to_string())
}
