//! Keeps the cluster's reports equal to the findings: one for each object that has any.
//!
//! Each UID whose findings or report have changed is one named task, so writes are merged, and retried apart.

use std::sync::Arc;
use std::time::Duration;

use kubehook_cluster::{
    Action, Kind, LabelSelector, Object, ObjectKey, Projection, Query, Reason, SourceError, Write, Writer,
};
use kubehook_informer::{Inbox, Informer, Informers, Mode, Outcome, Tap, Task};
use tokio_util::sync::CancellationToken;
use tracing::{error, warn};

use super::report::{DIGEST_ANNOTATION, Report, SET_LABEL};
use super::{Findings, Verdict};
use crate::plugin::SNAPSHOT_ATTEMPTS;
use crate::{HOST_MANAGER, RuntimeOptions};

const BY_NAME: &str = "name";
/// Several plugins judge a new object within a moment, which should be one write.
const GATHER: Duration = Duration::from_millis(100);

/// The reports that one host keeps. Clones are the same.
#[derive(Clone)]
pub struct Reports(Arc<Inner>);

struct Inner {
    set: String,
    /// Of the namespaced kind, and unless the host is confined to a namespace, of the cluster-scoped one.
    caches: Vec<Informer>,
    cluster: Arc<dyn Writer>,
    informers: Informers,
    inbox: Inbox,
    delay: Option<Duration>,
    _taps: Vec<Tap>,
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
        let (inbox, delay) = (Inbox::new(informers.clock().clone(), mode, 1), options.once.is_none().then_some(GATHER));
        let [version, kinds @ ..] = installed(informers).await?;
        let (mut caches, mut taps) = (Vec::new(), Vec::new());
        for kind in &kinds[..if options.namespace.is_some() { 1 } else { 2 }] {
            let resource = informers.resolve(&Kind::new(version, kind).map_err(invalid)?).await?;
            let (namespace, labels, projection) =
                (options.namespace.clone(), labels.clone(), Projection::metadata_only());
            let cache = informers.informer(Query { namespace, labels, projection, ..Query::all(resource) });
            cache.sync_or_error(None).await?;
            cache.add_index(BY_NAME, |report| vec![report.key().name().to_owned()]).ok();
            let (inbox, prefix) = (inbox.clone(), format!("{set}-"));
            let review = move |report: &Object| {
                report.key().name().strip_prefix(&prefix).into_iter().for_each(|uid| inbox.request(uid, delay));
            };
            let on_change = review.clone();
            taps.push(cache.tap(move |old, new| new.or(old).into_iter().for_each(&on_change)));
            cache.list().iter().for_each(review);
            caches.push(cache);
        }
        Ok(Self(Arc::new(Inner {
            set: set.to_owned(),
            caches,
            cluster,
            informers: informers.clone(),
            inbox,
            delay,
            _taps: taps,
        })))
    }

    /// The kind of the namespaced reports.
    pub fn kind(&self) -> &Kind {
        &self.0.caches[0].query().resource.kind
    }

    /// Waits until no report is to be written, and returns how many could not be.
    pub async fn written(&self) -> u64 {
        self.0.inbox.idle().await;
        self.0.inbox.stats().permanent_failures
    }

    pub(super) fn review(&self, uid: &str) {
        self.0.inbox.request(uid, self.0.delay);
    }

    /// A report on a report would be judged in turn, without end.
    pub(super) fn takes(&self, Verdict { object, is_dry_run, .. }: &Verdict) -> bool {
        !is_dry_run && self.cache_for(object).is_some() && object.label(SET_LABEL).is_none()
    }

    /// Waits until each plugin has had its say. Before that, a report that a restart left would look outdated.
    pub(crate) async fn keep(self, findings: Arc<Findings>, plugins: Vec<CancellationToken>) {
        futures::future::join_all(plugins.iter().map(CancellationToken::cancelled)).await;
        let Inner { inbox, informers, cluster, .. } = &*self.0;
        loop {
            let delivery = inbox.next().await;
            let write =
                if let Task::Named(uid) = &delivery.task { self.next_write(uid, findings.on(uid)) } else { None };
            let failure = match &write {
                Some(write) => informers.patiently(cluster.write(write)).await.err(),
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

    fn next_write(&self, uid: &str, mut verdicts: Vec<Verdict>) -> Option<Write> {
        let Inner { set, caches, informers, .. } = &*self.0;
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
