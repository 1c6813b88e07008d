//! A plugin's live subscriptions, which carry over from one version to the next.

mod dynamic;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use futures::future::BoxFuture;
use futures::stream::{FuturesOrdered, FuturesUnordered};
use futures::{FutureExt, StreamExt};
use kubehook_capabilities::{PluginState, SubscriptionSpec};
use kubehook_cluster::{Object, ObjectKey, SourceError};
use kubehook_informer::{DEFAULT_QUEUE_LIMIT, Informers, Mode, SubscriptionId};
use tracing::{error, info};

use super::live_subscription::{LiveSubscription, Recovering};
use super::namespace_changes::{NamespaceChange, NamespaceChanges};
use crate::checkpoint::{OpenPart, Recovered};
use crate::load::{
    DeclaredSubscription, LoadError, Route, RouteOrigin, Version, log_missing_optional, resolve_with_backoff,
};
use crate::task::{PluginQueue, Task};

/// Something that a subscription has waited for.
pub enum Arrival {
    Kind(LateSubscription),
    Progress(SubscriptionId, Box<Recovered>),
    Namespace(NamespaceChange),
}

/// An optional subscription whose kind has appeared.
pub struct LateSubscription {
    name: String,
    route: Result<Arc<Route>, LoadError>,
}

pub struct Subscriptions {
    plugin: Arc<str>,
    queue: PluginQueue,
    informers: Informers,
    /// Holds the views through which the host functions read the subscriptions' caches.
    plugin_state: Arc<PluginState>,
    mode: Mode,
    /// Where the subscriptions' progress is saved.
    part: Option<OpenPart>,
    /// The active version.
    version: Option<Arc<Version>>,
    live: Vec<LiveSubscription>,
    /// The names of the optional subscriptions that have not joined.
    absent: BTreeSet<String>,
    late: FuturesUnordered<BoxFuture<'static, LateSubscription>>,
    /// The reads of saved progress that `on-synced` waits for. They end in the order of their subscriptions.
    required_recoveries: FuturesOrdered<Recovering>,
    other_recoveries: FuturesUnordered<Recovering>,
    namespace_changes: NamespaceChanges,
    /// Whether `on-synced` is to be queued when the required reads have ended.
    is_synced_pending: bool,
}

/// Reading the subscriptions.
impl Subscriptions {
    pub fn new(
        plugin: Arc<str>,
        queue: PluginQueue,
        informers: Informers,
        plugin_state: Arc<PluginState>,
        mode: Mode,
    ) -> Self {
        Self {
            plugin,
            queue,
            informers,
            plugin_state,
            mode,
            part: None,
            version: None,
            live: Vec::new(),
            absent: BTreeSet::new(),
            late: FuturesUnordered::new(),
            required_recoveries: FuturesOrdered::new(),
            other_recoveries: FuturesUnordered::new(),
            namespace_changes: NamespaceChanges::new(),
            is_synced_pending: false,
        }
    }

    pub fn route(&self, id: SubscriptionId) -> Option<&Arc<Route>> {
        self.get(id).map(|live| &live.route)
    }

    pub fn get(&self, id: SubscriptionId) -> Option<&LiveSubscription> {
        self.live.iter().find(|live| live.id() == id)
    }

    pub fn get_mut(&mut self, id: SubscriptionId) -> Option<&mut LiveSubscription> {
        self.live.iter_mut().find(|live| live.id() == id)
    }

    /// Whether a subscription that the plugin cannot start without is still reading its saved progress.
    pub fn is_recovering(&self) -> bool {
        self.is_synced_pending
    }

    pub fn is_policy(&self) -> bool {
        self.version.as_ref().is_some_and(|version| version.is_policy)
    }

    pub fn routes(&self) -> BTreeMap<SubscriptionId, Arc<Route>> {
        self.live.iter().map(|live| (live.id(), Arc::clone(&live.route))).collect()
    }

    pub fn resync(&self, name: &str, keys: &BTreeSet<ObjectKey>) {
        if let Some(live) = self.find(name) {
            for key in keys {
                live.subscription.resync(key);
            }
        }
    }

    /// Tells the queue that the plugin, or the host on its behalf, wrote this version of an object.
    pub fn record_own_write(&self, written: &Object) {
        for live in self.live.iter().filter(|live| live.route.spec().kind.same_objects(written.kind())) {
            live.subscription.record_own_write(written);
        }
    }

    fn find(&self, name: &str) -> Option<&LiveSubscription> {
        self.live.iter().find(|live| *live.route.name == *name)
    }
}

/// The subscriptions that the manifest and the settings declare.
impl Subscriptions {
    /// Moves to a version's subscriptions. One that keeps its name and kind keeps its queue.
    ///
    /// `joined` has the routes that [`close`](Self::close) returned for this version.
    pub async fn switch(&mut self, version: &Arc<Version>, joined: &[Arc<Route>]) {
        let has_same_filters = self
            .version
            .replace(Arc::clone(version))
            .is_some_and(|old| old.authorizer.own == version.authorizer.own && old.is_policy == version.is_policy);
        self.late.clear();
        self.absent.clear();
        let (dynamic, mut earlier): (Vec<_>, Vec<_>) = self.live.drain(..).partition(|live| live.route.view.is_dynamic);

        let mut added = Vec::new();
        for DeclaredSubscription { spec, route } in &version.subscriptions {
            let is_same = |route: &Route| route.spec().name == spec.name && route.spec().kind.same_objects(&spec.kind);
            let kept = earlier.iter().position(|live| is_same(&live.route)).map(|index| earlier.swap_remove(index));
            let route = route.as_ref().or_else(|error| joined.iter().find(|route| is_same(route)).ok_or(error));
            match (route, kept) {
                (Err(error), _) => self.wait_for_kind(spec, error, version),
                (Ok(route), None) => added.push(Arc::clone(route)),
                (Ok(_), Some(live)) if live.route.spec() == spec && has_same_filters => self.live.push(live),
                (Ok(route), Some(live)) => self.reroute(live, Arc::clone(route)).await,
            }
        }
        drop(earlier);
        for live in dynamic {
            if !version.subscriptions.iter().any(|declared| *declared.spec.name == *live.route.name) {
                self.carry_over(live, has_same_filters).await;
            }
        }

        // The objects of a new subscription need no resync on top of their add.
        self.queue.announce_reload();
        for route in added {
            self.add(route);
        }
        self.publish();
    }

    /// Ends every subscription, with no events. Returns the declared routes, so that their caches can stay warm.
    pub fn close(&mut self) -> Vec<Arc<Route>> {
        let routes = self.live.drain(..).map(|live| Arc::clone(&live.route));
        let routes = routes.filter(|route| !route.view.is_dynamic).collect();
        self.version = None;
        self.stop_tracking();
        self.late.clear();
        self.absent.clear();
        self.publish();
        routes
    }

    /// Asks every key filter again. Call it after the grants change.
    pub fn refilter(&mut self) {
        let is_policy = self.is_policy();
        for live in self.live.iter_mut().filter(|live| !live.is_recovering()) {
            live.follow(is_policy, None);
            schedule_sweep(&self.queue, live);
        }
    }

    /// Queues `on-synced` behind the initial adds of every subscription that the plugin cannot start without.
    pub fn announce_synced(&mut self) {
        self.is_synced_pending = self.live.iter().any(|live| live.is_recovering() && live.route.is_required());
        if !self.is_synced_pending {
            self.queue.announce_synced();
        }
    }

    /// Waits until a missing kind appears, saved progress has been read, or a namespace has entered or left a
    /// subscription. Dropping the future loses nothing.
    pub async fn next_arrival(&mut self) -> Option<Arrival> {
        loop {
            let recovered = tokio::select! {
                biased;
                Some(recovered) = self.required_recoveries.next() => recovered,
                Some(recovered) = self.other_recoveries.next() => recovered,
                Some(late) = self.late.next() => return Some(Arrival::Kind(late)),
                Some(change) = self.namespace_changes.next() => return Some(Arrival::Namespace(change)),
                else => return None,
            };
            if let Some((id, recovered)) = recovered {
                return Some(Arrival::Progress(id, Box::new(recovered)));
            }
        }
    }

    /// Returns the objects that a subscription has gained or lost with their namespace.
    pub fn receive(&mut self, arrival: Arrival) -> Option<(SubscriptionId, Vec<Object>)> {
        match arrival {
            Arrival::Kind(late) => self.add_late(late),
            Arrival::Progress(id, recovered) => self.resume(id, Some(*recovered)),
            Arrival::Namespace(change) => {
                let live = self.get(change.subscription)?;
                let objects = live.refilter_namespace(&change.namespace);
                if !objects.is_empty() {
                    schedule_sweep(&self.queue, live);
                }
                return Some((live.id(), objects));
            }
        }
        None
    }

    fn add_late(&mut self, LateSubscription { name, route }: LateSubscription) {
        match route {
            Ok(route) => {
                info!("plugin `{}` now has its optional subscription `{name}`", self.plugin);
                self.absent.remove(&name);
                self.add(route);
                self.publish();
            }
            Err(error) => error!("plugin `{}` goes on without an optional subscription: {error}", self.plugin),
        }
    }

    fn wait_for_kind(&mut self, spec: &SubscriptionSpec, error: &SourceError, version: &Version) {
        self.absent.insert(spec.name.clone());
        if self.mode != Mode::Follow {
            return;
        }
        let plugin = Arc::clone(&self.plugin);
        let informers = self.informers.clone();
        let authorizer = version.authorizer.clone();
        let spec = spec.clone();
        let error = error.clone();
        let late = async move {
            let log = |error: &SourceError| log_missing_optional(&plugin, &spec, error);
            let resource = resolve_with_backoff(&informers, &spec.kind, error, log).await;
            let route = Route::open(&spec, &resource, RouteOrigin::Declared, &authorizer, &informers);
            for informer in route.iter().flat_map(|route| route.view.all_informers()) {
                informer.sync_or_error(None).await.inspect_err(log).ok();
            }
            LateSubscription { name: spec.name, route }
        };
        self.late.push(late.boxed());
    }
}

/// Connecting a route to the queue.
impl Subscriptions {
    fn add(&mut self, route: Arc<Route>) {
        let mut live = LiveSubscription::new(route, &self.queue);
        self.follow_namespaces(live.id(), &live.route);
        if let Some(part) = &self.part {
            live.track(part, self.mode);
        }
        let limit = self.version.as_ref().map_or(DEFAULT_QUEUE_LIMIT, |version| version.settings.limits.queue);
        match live.recover(&self.queue, &self.informers, limit) {
            Some(recovering) if live.route.is_required() => self.required_recoveries.push_back(recovering),
            Some(recovering) => self.other_recoveries.push(recovering),
            None => live.follow(self.is_policy(), None),
        }
        self.insert(live);
    }

    async fn reroute(&mut self, mut live: LiveSubscription, route: Arc<Route>) {
        // Such a subscription has no events yet, and starts from what is saved for its new route.
        if live.is_recovering() || self.part.is_some() && route.has_events() && !live.is_tracked() {
            drop(live);
            return self.add(route);
        }
        self.follow_namespaces(live.id(), &route);
        live.reroute(route, self.is_policy()).await;
        self.insert(live);
    }

    fn follow_namespaces(&self, id: SubscriptionId, route: &Route) {
        if self.mode == Mode::Follow {
            self.namespace_changes.follow(id, route, &self.queue);
        }
    }

    fn insert(&mut self, mut live: LiveSubscription) {
        schedule_sweep(&self.queue, &live);
        live.log_sync_errors(&self.plugin, &self.informers);
        self.live.push(live);
    }

    fn publish(&self) {
        let views = self.live.iter().map(|live| (Arc::clone(&live.route.name), Arc::clone(&live.route.view)));
        self.plugin_state.caches.publish(views.collect(), self.absent.clone());
    }
}

/// Saving progress.
impl Subscriptions {
    /// Saves the progress of every subscription in `part`, which has none yet for those that run.
    pub fn track(&mut self, part: &OpenPart) {
        if self.part.is_none() {
            self.part = Some(part.clone());
            for live in &mut self.live {
                live.track(part, self.mode);
                live.follow(false, None);
            }
        }
    }

    /// Leaves the progress as it is now in the checkpoint. The subscriptions go on without it.
    pub fn stop_tracking(&mut self) {
        let recovering: Vec<_> =
            self.live.iter().filter(|live| live.is_recovering()).map(LiveSubscription::id).collect();
        self.live.iter_mut().for_each(LiveSubscription::stop_tracking);
        self.part = None;
        self.required_recoveries.clear();
        self.other_recoveries.clear();
        recovering.into_iter().for_each(|id| self.resume(id, None));
        self.is_synced_pending = false;
    }

    fn resume(&mut self, id: SubscriptionId, recovered: Option<Recovered>) {
        // The queue must not look idle before `on-synced` is in it.
        let _busy = self.queue.expect_events();
        let is_policy = self.is_policy();
        if let Some(live) = self.live.iter_mut().find(|live| live.id() == id) {
            live.follow(is_policy, recovered);
            schedule_sweep(&self.queue, live);
        }
        if self.is_synced_pending {
            self.announce_synced();
        }
    }
}

fn schedule_sweep(queue: &PluginQueue, live: &LiveSubscription) {
    if live.route.spec().finalizer && !live.is_recovering() {
        queue.schedule(Task::Sweep(live.id()), None);
    }
}
