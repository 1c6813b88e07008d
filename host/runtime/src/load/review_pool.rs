//! The instances that answer admission reviews for one version. They have no queue, and need no leader.

use std::collections::BTreeSet;
use std::sync::{Arc, OnceLock, Weak};

use futures::future::join_all;
use kubehook_capabilities::{
    Effects, Failure, InstanceContext, KeyValueStore, LinkedComponent, ReviewArguments, SubscriptionSpec,
};
use kubehook_cluster::SourceError;
use kubehook_informer::{ChangeId, Informers};
use parking_lot::RwLock;
use tokio::sync::{Mutex, Semaphore};
use tokio_util::task::AbortOnDropHandle;
use tracing::warn;

use super::config::ConfigValues;
use super::error::{LoadError, NOTHING_TO_REVIEW};
use super::prepared::PreparedPlugin;
use super::resolve::resolve_with_backoff;
use super::route::{Route, RouteOrigin};
use super::version::Version;
use crate::history::{Input, Outcome, Subject};
use crate::options::ReviewOptions;
use crate::pool::{Call, CallRecord, InitArguments, Pool, WasmPool};
use crate::spec::AdmissionSettings;

/// A review never waits for I/O, so a few instances keep the cores busy. The others stand in while one spins.
const MIN_INSTANCES: usize = 4;

/// Whether a plugin answers reviews. Its loads publish this on a watch channel.
#[derive(Clone)]
pub enum Reviews {
    /// No version has loaded yet.
    NotLoaded,
    Answered(Arc<ReviewPool>),
    /// The version has no `admission`.
    Off,
}

pub struct ReviewPool {
    pub version: Arc<Version>,
    pub settings: AdmissionSettings,
    pub options: ReviewOptions,
    /// Has a `PluginState` of its own, since a standby's dispatcher publishes no caches.
    pub context: InstanceContext,
    component: LinkedComponent,
    routes: RwLock<Arc<[Arc<Route>]>>,
    instances: RwLock<Arc<Instances>>,
    /// The versions of the live configuration that were last tried.
    tried_config: Mutex<Vec<ChangeId>>,
    permits: Semaphore,
    late_subscriptions: OnceLock<AbortOnDropHandle<()>>,
}

/// The instances that were started on one configuration.
struct Instances {
    pool: WasmPool,
    config: ConfigValues,
    arguments: InitArguments,
}

impl Instances {
    fn new(component: &LinkedComponent, context: &InstanceContext, version: &Version, config: ConfigValues) -> Self {
        let mut pool = WasmPool::new(component.clone(), context.clone(), KeyValueStore::default(), MIN_INSTANCES);
        pool.adopt_state();
        Self { pool, arguments: config.init_arguments(&version.settings), config }
    }

    async fn add_one(&self, version: &Version) -> CallRecord {
        self.pool.call(Call::Init(self.config.init_arguments(&version.settings)), 1).await
    }
}

impl ReviewPool {
    /// A pool with no instance and no subscription yet. Call [`init`](Self::init), and then [`open`](Self::open).
    pub(super) fn new(
        prepared: &PreparedPlugin,
        version: Arc<Version>,
        config: ConfigValues,
        (settings, options): (AdmissionSettings, ReviewOptions),
    ) -> Self {
        let plugin_state = Arc::new(prepared.context.plugin_state.beside(Arc::default()));
        let context = InstanceContext { is_for_admission: true, plugin_state, ..prepared.context.clone() };
        Self {
            instances: RwLock::new(Arc::new(Instances::new(&prepared.component, &context, &version, config))),
            permits: Semaphore::new(version.concurrency.max(MIN_INSTANCES)),
            component: prepared.component.clone(),
            routes: RwLock::default(),
            tried_config: Mutex::default(),
            late_subscriptions: OnceLock::new(),
            version,
            settings,
            options,
            context,
        }
    }

    /// Starts an instance, so that the first review need not.
    pub(super) async fn init(&self) -> CallRecord {
        self.current().add_one(&self.version).await
    }

    /// Refuses an `init` that opened more than a cache, since no webhook would cover those objects.
    pub(super) fn check_opened(&self, init: &CallRecord) -> Result<(), LoadError> {
        let opened = init.effects.subscriptions.values().filter_map(|change| change.opened.as_ref());
        let unreviewed = opened.filter(|request| request.filtered || !request.spec.operations.is_empty());
        let entry = |spec: &SubscriptionSpec| {
            format!(
                "\n  - {{name: {:?}, apiVersion: {}, kind: {}}}",
                spec.name,
                spec.kind.api_version(),
                spec.kind.name()
            )
        };
        let missing: String = unreviewed.map(|request| entry(&request.spec)).collect();
        if missing.is_empty() && self.version.subscriptions.is_empty() {
            return Err(LoadError::idle_admission(&self.version.authorizer.settings_path, NOTHING_TO_REVIEW));
        }
        if missing.is_empty() {
            return Ok(());
        }
        let declared: String = self.version.subscriptions.iter().map(|declared| entry(&declared.spec)).collect();
        Err(LoadError(format!(
            "it subscribes at run time, and `admission` reviews only the subscriptions of its manifest or settings\n\
             list them all in {}:\nsubscriptions:{declared}{missing}",
            self.version.authorizer.settings_path.display()
        )))
    }

    /// Takes the version's subscriptions and the caches that `init` opened. An optional kind joins when it appears.
    pub(super) fn open(self, opened: Vec<Arc<Route>>) -> Arc<Self> {
        let declared = self.version.subscriptions.iter();
        self.add_routes(declared.clone().flat_map(|declared| declared.route.clone()).chain(opened));
        let absent = declared.filter_map(|declared| Some((declared.spec.clone(), declared.route.clone().err()?)));
        let absent: Vec<_> = absent.collect();
        let pool = Arc::new(self);
        if !absent.is_empty() {
            let informers = &pool.context.informers;
            let join = |(spec, error)| join_late(Arc::downgrade(&pool), informers.clone(), spec, error);
            let joins = join_all(absent.into_iter().map(join));
            let task = informers.supervisor().spawn("the wait for a reviewed kind", async { drop(joins.await) });
            pool.late_subscriptions.get_or_init(|| AbortOnDropHandle::new(task));
        }
        pool
    }

    /// The subscriptions, with those that are only caches.
    pub fn routes(&self) -> Arc<[Arc<Route>]> {
        Arc::clone(&self.routes.read())
    }

    /// Makes one call. It waits while every instance is busy, and can be dropped at any time.
    pub async fn call(&self, arguments: ReviewArguments<'_>) -> Result<Effects, Failure> {
        self.check_not_paused().map_err(Failure::Retry)?;
        self.follow_config().await;
        let _permit = self.permits.acquire().await;
        let instances = self.current();
        let recording = self.version.recorder.as_ref().map(|recorder| {
            let subject = Subject { subscription: Arc::clone(arguments.subscription), event: arguments.event.clone() };
            (recorder, Input::Review(subject, arguments.phase, arguments.request.clone()))
        });
        let mut returned = instances.pool.review(arguments, &instances.arguments).await;
        if let Some((recorder, input)) = recording {
            recorder.record_review(input, Outcome::of(&returned.result, &mut returned.effects));
        }
        returned.result.map(|()| returned.effects)
    }

    /// The administrator may have meant to revoke a grant or a Secret. A plugin that has neither goes on.
    fn check_not_paused(&self) -> Result<(), String> {
        let authorizer = &self.version.authorizer;
        if authorizer.newest.borrow().is_paused && !authorizer.own.grants.is_empty() {
            return Err("it is paused, since its settings cannot be read".to_owned());
        }
        self.version.live_config.missing_secret().map_or(Ok(()), |why| Err(format!("it is paused, since {why}")))
    }

    /// Moves to new instances if the live configuration has changed. After a failure the last good one stays.
    async fn follow_config(&self) {
        let live_config = &self.version.live_config;
        if live_config.informers().next().is_none() {
            return;
        }
        let mut tried = self.tried_config.lock().await;
        let versions = live_config.versions();
        if *tried == versions {
            return;
        }
        let last = &self.current().config.clone();
        if let Some(config) = live_config.read(last, &self.context.logger).ok().filter(|config| config != last) {
            let instances = Instances::new(&self.component, &self.context, &self.version, config);
            match Box::pin(instances.add_one(&self.version)).await.result {
                Ok(()) => *self.instances.write() = Arc::new(instances),
                Err(failure) => {
                    let plugin = &self.context.logger.plugin;
                    warn!("plugin `{plugin}` keeps its last good configuration at admission: {failure}");
                }
            }
        }
        *tried = versions;
    }

    fn current(&self) -> Arc<Instances> {
        Arc::clone(&self.instances.read())
    }

    fn add_routes(&self, added: impl IntoIterator<Item = Arc<Route>>) {
        let mut routes = self.routes.write();
        *routes = routes.iter().cloned().chain(added).collect();
        let views = routes.iter().map(|route| (Arc::clone(&route.name), Arc::clone(&route.view)));
        let declared = self.version.subscriptions.iter().map(|declared| &declared.spec.name);
        let absent = declared.filter(|name| routes.iter().all(|route| route.spec().name != **name));
        self.context.plugin_state.caches.publish(views.collect(), BTreeSet::from_iter(absent.cloned()));
    }
}

async fn join_late(pool: Weak<ReviewPool>, informers: Informers, spec: SubscriptionSpec, error: SourceError) {
    // The dispatcher logs the errors of the same wait.
    let resource = resolve_with_backoff(&informers, &spec.kind, error, |_| ()).await;
    if let Some(pool) = pool.upgrade() {
        pool.add_routes(Route::open(&spec, &resource, RouteOrigin::Declared, &pool.version.authorizer, &informers));
    }
}
