//! The policy reports of one host: a cache of those in the cluster, and a queue of those to reconcile.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use kubehook_cluster::{Invalid, Kind, LabelSelector, Object, Projection, Query, Reason, SourceError, Writer};
use kubehook_informer::{CacheChange, ChangeListener, Informer, Informers, Mode, WorkQueue};
use parking_lot::Mutex;

use super::evaluation::Evaluation;
use super::policy_state::PolicyState;
use super::report::{Report, SET_LABEL};
use crate::leadership::Leadership;

const NAME_INDEX: &str = "name";
/// Several plugins evaluate a new object within a moment. Waiting this long makes that one write.
const DEBOUNCE: Duration = Duration::from_millis(100);

/// An API group that can hold reports.
#[derive(Clone, Copy)]
pub struct ReportApi {
    pub api_version: &'static str,
    namespaced_kind: &'static str,
    cluster_kind: &'static str,
}

impl ReportApi {
    /// The preferred API comes first.
    pub const ALL: [Self; 2] = [
        Self { api_version: "openreports.io/v1alpha1", namespaced_kind: "Report", cluster_kind: "ClusterReport" },
        Self {
            api_version: "wgpolicyk8s.io/v1alpha2",
            namespaced_kind: "PolicyReport",
            cluster_kind: "ClusterPolicyReport",
        },
    ];

    /// The kinds that a host writes, the namespaced one first. A host in one namespace writes only that one.
    pub fn kinds(self, is_confined: bool) -> Vec<Kind> {
        let names = [Some(self.namespaced_kind), (!is_confined).then_some(self.cluster_kind)];
        names.into_iter().flatten().flat_map(|name| Kind::new(self.api_version, name)).collect()
    }

    async fn find_installed(informers: &Informers) -> Result<Self, SourceError> {
        for api in Self::ALL {
            match informers.resolve(&Kind::new(api.api_version, api.namespaced_kind).map_err(invalid)?).await {
                Err(error) if error.reason == Reason::NotFound => {}
                resolved => return resolved.map(|_| api),
            }
        }
        let [newer, older] = Self::ALL.map(|api| api.api_version);
        let message =
            format!("the cluster has neither {newer} nor {older}\ninstall the CustomResourceDefinitions of one");
        Err(SourceError::new(Reason::NotFound, message))
    }
}

/// Which reports a host keeps, and when. [`RuntimeOptions::report_options`](crate::RuntimeOptions::report_options)
/// makes them.
pub struct ReportOptions {
    pub(crate) name: String,
    pub(crate) host: String,
    pub(crate) namespace: Option<String>,
    pub(crate) mode: Mode,
    pub(crate) leadership: Leadership,
}

/// The reports that one host keeps. Clones are the same reports.
#[derive(Clone)]
pub struct Reports {
    /// One informer for each kind of report, the namespaced one first.
    caches: Arc<[Informer]>,
    pub(super) cluster: Arc<dyn Writer>,
    pub(super) informers: Informers,
    pub(super) queue: ReportQueue,
    /// Tells this host's results from those of others.
    pub(super) host: Arc<str>,
    pub(super) policies: Arc<Mutex<BTreeMap<Arc<str>, PolicyState>>>,
    /// The queued UIDs that this host's own start or findings put there, and not only a change to their report.
    pub(super) changed_here: Arc<Mutex<HashSet<Box<str>>>>,
    _listeners: Arc<[ChangeListener]>,
}

/// The UIDs of the objects whose report may be out of date. Each is one task, so its writes merge and retry alone.
#[derive(Clone)]
pub struct ReportQueue {
    /// The value of the reports' label, and the prefix of their names.
    pub set: Arc<str>,
    pub uids: WorkQueue<Box<str>>,
    pub leadership: Leadership,
    delay: Option<Duration>,
}

impl ReportQueue {
    /// A standby queues nothing. It reconciles every report when it comes to lead.
    fn push(&self, uid: &str) {
        if self.leadership.is_held() {
            self.uids.schedule(uid.into(), self.delay);
        }
    }

    fn subject_of<'a>(&self, report: &'a Object) -> Option<&'a str> {
        report.key().name().strip_prefix(&*self.set)?.strip_prefix('-')
    }
}

impl Reports {
    /// Finds the report API that is installed, and caches the metadata of this host's reports.
    pub async fn open(
        cluster: Arc<dyn Writer>,
        informers: &Informers,
        options: ReportOptions,
    ) -> Result<Self, SourceError> {
        let ReportOptions { name, host, namespace, mode, leadership } = options;
        let labels: LabelSelector = format!("{SET_LABEL}={name}").parse().map_err(invalid)?;
        let queue = ReportQueue {
            set: name.into(),
            uids: WorkQueue::new(informers.clock().clone(), mode, 1),
            leadership,
            delay: (mode == Mode::Follow).then_some(DEBOUNCE),
        };

        let mut caches = Vec::new();
        for kind in ReportApi::find_installed(informers).await?.kinds(namespace.is_some()) {
            let cache = informers.informer(Query {
                namespace: namespace.clone(),
                labels: labels.clone(),
                projection: Projection::metadata_only(),
                ..Query::all(informers.resolve(&kind).await?)
            });
            cache.sync_or_error(None).await?;
            cache.add_index(NAME_INDEX, |report| vec![report.key().name().to_owned()]).ok();
            caches.push(cache);
        }
        let listeners = caches.iter().map(|cache| listen(cache, queue.clone())).collect();
        let reports = Self {
            caches: caches.into(),
            cluster,
            informers: informers.clone(),
            queue,
            host: host.into(),
            policies: Arc::default(),
            changed_here: Arc::default(),
            _listeners: listeners,
        };
        reports.enqueue_existing();
        Ok(reports)
    }

    /// The kind of the namespaced reports.
    pub fn kind(&self) -> &Kind {
        &self.caches[0].query().resource.kind
    }

    /// Waits until no report is to be written, and returns how many could not be.
    pub async fn written(&self) -> u64 {
        self.queue.uids.idle().await;
        self.queue.uids.stats().permanent_failures
    }

    /// Has the report on the object with this UID reconciled.
    pub(super) fn enqueue(&self, uid: &str) {
        if self.queue.leadership.is_held() {
            self.changed_here.lock().insert(uid.into());
            self.queue.push(uid);
        }
    }

    pub(super) fn set_policy_state(&self, plugin: &Arc<str>, state: PolicyState) {
        let earlier = self.policies.lock().insert(Arc::clone(plugin), state);
        if earlier != Some(state) && state != PolicyState::Pending {
            self.enqueue_reports(|report| Report::stamps(report).is_none_or(|stamps| stamps.contains_key(&**plugin)));
        }
    }

    /// Has every report in the cluster reconciled.
    pub(super) fn enqueue_existing(&self) {
        self.enqueue_reports(|_| true);
    }

    fn enqueue_reports(&self, is_wanted: impl Fn(&Object) -> bool) {
        for report in self.caches.iter().flat_map(Informer::list).filter(is_wanted) {
            self.queue.subject_of(&report).into_iter().for_each(|uid| self.enqueue(uid));
        }
    }

    /// Whether an evaluation belongs in a report. A report on a report would be evaluated in turn, without end.
    pub(super) fn accepts(&self, Evaluation { object, is_dry_run, .. }: &Evaluation) -> bool {
        // The store keeps the evaluation, which must not hold the object's plain text.
        let object = &object.as_cached().open();
        // The API server refuses a core Event as an owner, and a report is owned by its object.
        let is_event = (object.kind().group(), object.kind().name()) == ("", "Event");
        !is_dry_run && !is_event && self.cache_for(object).is_some() && object.label(SET_LABEL).is_none()
    }

    /// The cached report with this name.
    pub(super) fn get(&self, name: &str) -> Option<Object> {
        self.caches.iter().find_map(|cache| cache.by_index(NAME_INDEX, name).ok()?.pop())
    }

    /// The cache of the kind of report that `object` gets.
    pub(super) fn cache_for(&self, object: &Object) -> Option<&Informer> {
        self.caches.iter().find(|cache| cache.query().resource.namespaced == object.resource().namespaced)
    }
}

fn listen(cache: &Informer, queue: ReportQueue) -> ChangeListener {
    cache.on_change(move |CacheChange { old, new, .. }| {
        if let Some(uid) = new.or(old).and_then(|report| queue.subject_of(report)) {
            queue.push(uid);
        }
    })
}

fn invalid(error: Invalid) -> SourceError {
    SourceError::new(Reason::Invalid, error.to_string())
}
