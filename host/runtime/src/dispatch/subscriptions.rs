//! A plugin's live subscriptions, which carry over from one version to the next.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use futures::future::BoxFuture;
use futures::stream::FuturesUnordered;
use futures::{FutureExt, StreamExt};
use kubehook_capabilities::{PluginState, SubscriptionChange, SubscriptionRequest, SubscriptionSpec};
use kubehook_cluster::{Object, ObjectKey, Resource, SourceError};
use kubehook_informer::{Informers, Subscription, SubscriptionId};
use tokio_util::task::AbortOnDropHandle;
use tracing::{error, info, warn};

use crate::load::{
    DeclaredSubscription, LoadError, Route, RouteOrigin, Version, log_missing_optional, resolve_with_backoff,
};
use crate::task::{PluginQueue, Task};

struct LiveSubscription {
    route: Arc<Route>,
    subscription: Subscription,
    /// Logs why a dynamic subscription has not synced, since no load waits for it.
    _sync_logger: Option<AbortOnDropHandle<()>>,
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
    /// False in a run that ends, which does not wait for a missing kind.
    waits_for_kinds: bool,
    /// The active version.
    version: Option<Arc<Version>>,
    live: Vec<LiveSubscription>,
    /// The names of the optional subscriptions that have not joined.
    absent: BTreeSet<String>,
    late: FuturesUnordered<BoxFuture<'static, LateSubscription>>,
}

/// Reading the subscriptions.
impl Subscriptions {
    pub fn new(
        plugin: Arc<str>,
        queue: PluginQueue,
        informers: Informers,
        plugin_state: Arc<PluginState>,
        waits_for_kinds: bool,
    ) -> Self {
        Self {
            plugin,
            queue,
            informers,
            plugin_state,
            waits_for_kinds,
            version: None,
            live: Vec::new(),
            absent: BTreeSet::new(),
            late: FuturesUnordered::new(),
        }
    }

    pub fn route(&self, id: SubscriptionId) -> Option<&Arc<Route>> {
        self.live.iter().find(|live| live.subscription.id() == id).map(|live| &live.route)
    }

    pub fn is_policy(&self) -> bool {
        self.version.as_ref().is_some_and(|version| version.is_policy)
    }

    /// Every subscription of a policy, and none of any other plugin.
    pub fn policy_routes(&self) -> BTreeMap<SubscriptionId, Arc<Route>> {
        let of_policy = self.live.iter().filter(|_| self.is_policy());
        of_policy.map(|live| (live.subscription.id(), Arc::clone(&live.route))).collect()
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
        for removed in earlier {
            self.warn_of_finalizers(&removed.route);
        }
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
        let routes = self.live.drain(..).map(|live| live.route).filter(|route| !route.view.is_dynamic).collect();
        self.version = None;
        self.late.clear();
        self.absent.clear();
        self.publish();
        routes
    }

    /// Asks every key filter again. Call it after the grants change.
    pub fn refilter(&mut self) {
        let is_policy = self.is_policy();
        for LiveSubscription { route, subscription, .. } in &mut self.live {
            subscription.follow(route.view.informers.clone(), route.event_filter(is_policy));
        }
    }

    /// Waits until the kind of an optional subscription appears. Dropping the future loses nothing.
    pub async fn next_late(&mut self) -> Option<LateSubscription> {
        self.late.next().await
    }

    pub fn add_late(&mut self, LateSubscription { name, route }: LateSubscription) {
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
        if !self.waits_for_kinds {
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
            for informer in route.iter().flat_map(|route| &route.view.informers) {
                informer.sync_or_error(None).await.inspect_err(log).ok();
            }
            LateSubscription { name: spec.name, route }
        };
        self.late.push(late.boxed());
    }
}

/// The subscriptions that the plugin opens at run time.
impl Subscriptions {
    /// Opens, changes and ends subscriptions as a call has asked.
    ///
    /// Returns the objects that a filtered subscription has gained or lost.
    pub async fn apply(&mut self, changes: BTreeMap<String, SubscriptionChange>) -> Vec<(SubscriptionId, ObjectKey)> {
        let mut has_changed = false;
        let mut refiltered = Vec::new();
        for (name, SubscriptionChange { closed, opened, keys }) in changes {
            // An `init` runs before its version's own subscriptions are known, so it may have named one.
            if self.absent.contains(&name) || self.find(&name).is_some_and(|live| !live.route.view.is_dynamic) {
                warn!("plugin `{}` cannot change its subscription `{name}` at run time", self.plugin);
                continue;
            }
            has_changed |= closed || opened.is_some();
            if closed {
                self.take(&name);
            }
            if let Some(request) = opened {
                self.open(request).await;
            }
            refiltered.extend(self.set_admitted(&name, keys));
        }
        if has_changed {
            self.publish();
        }
        refiltered
    }

    async fn open(&mut self, SubscriptionRequest { spec, resource, filtered }: SubscriptionRequest) {
        let earlier = self.take(&spec.name).filter(|live| live.route.spec().kind.same_objects(&spec.kind));
        let earlier_keys = earlier.as_ref().and_then(|live| live.route.view.admitted.clone());
        if earlier.as_ref().is_some_and(|live| *live.route.spec() == spec) && earlier_keys.is_some() == filtered {
            return self.live.extend(earlier);
        }
        let origin = RouteOrigin::Dynamic { admitted: filtered.then(|| earlier_keys.unwrap_or_default()) };
        match (self.open_route(&spec, &resource, origin), earlier) {
            (Some(route), Some(live)) => self.reroute(live, route).await,
            (Some(route), None) => self.add(route),
            (None, _) => {}
        }
    }

    /// Moves a dynamic subscription to the grants of the active version.
    async fn carry_over(&mut self, live: LiveSubscription, has_same_filters: bool) {
        let origin = RouteOrigin::Dynamic { admitted: live.route.view.admitted.clone() };
        let route =
            if has_same_filters { None } else { self.open_route(live.route.spec(), &live.route.resource, origin) };
        match route {
            Some(route) => self.reroute(live, route).await,
            None => self.live.push(live),
        }
    }

    fn open_route(&self, spec: &SubscriptionSpec, resource: &Arc<Resource>, origin: RouteOrigin) -> Option<Arc<Route>> {
        Route::open(spec, resource, origin, &self.version.as_ref()?.authorizer, &self.informers).ok()
    }

    /// Admits the keys that are true, dismisses the others, and returns those for which that is a change.
    fn set_admitted(&self, name: &str, keys: BTreeMap<ObjectKey, bool>) -> Vec<(SubscriptionId, ObjectKey)> {
        let mut changed = Vec::new();
        if let Some(LiveSubscription { route, subscription, .. }) = self.find(name)
            && let Some(admitted) = &route.view.admitted
        {
            for (key, admit) in keys {
                let has_changed =
                    if admit { admitted.write().insert(key.clone()) } else { admitted.write().remove(&key) };
                if has_changed {
                    subscription.refilter(&key);
                    changed.push((subscription.id(), key));
                }
            }
        }
        changed
    }

    fn take(&mut self, name: &str) -> Option<LiveSubscription> {
        let index = self.live.iter().position(|live| *live.route.name == *name)?;
        Some(self.live.remove(index))
    }
}

/// Connecting a route to the queue.
impl Subscriptions {
    fn add(&mut self, route: Arc<Route>) {
        let mut subscription = self.queue.subscribe();
        subscription.follow(route.view.informers.clone(), route.event_filter(self.is_policy()));
        self.insert(route, subscription);
    }

    async fn reroute(&mut self, earlier: LiveSubscription, route: Arc<Route>) {
        if !route.spec().finalizer {
            self.warn_of_finalizers(&earlier.route);
        }
        let mut subscription = earlier.subscription;
        subscription.hand_over(route.view.informers.clone(), route.event_filter(self.is_policy())).await;
        self.insert(route, subscription);
    }

    fn insert(&mut self, route: Arc<Route>, subscription: Subscription) {
        if route.spec().finalizer {
            self.queue.schedule(Task::Sweep(subscription.id()), None);
        }
        let sync_logger = route.view.is_dynamic.then(|| {
            let task = format!("the subscription `{}` of plugin `{}`", route.name, self.plugin);
            let log = log_sync_errors(Arc::clone(&self.plugin), Arc::clone(&route));
            AbortOnDropHandle::new(self.informers.supervisor().spawn(task, log))
        });
        self.live.push(LiveSubscription { route, subscription, _sync_logger: sync_logger });
    }

    fn publish(&self) {
        let views = self.live.iter().map(|live| (Arc::clone(&live.route.name), Arc::clone(&live.route.view)));
        self.plugin_state.caches.publish(views.collect(), self.absent.clone());
    }

    fn warn_of_finalizers(&self, route: &Route) {
        if route.spec().finalizer {
            warn!(
                "plugin `{plugin}` no longer finalizes `{name}`, and its finalizer stays on those objects\n\
                 to take it off, run: kubehook release {plugin} --subscription {name}",
                plugin = self.plugin,
                name = route.name
            );
        }
    }
}

async fn log_sync_errors(plugin: Arc<str>, route: Arc<Route>) {
    for informer in &route.view.informers {
        let mut reported = None;
        while let Err(error) = informer.sync_or_error(reported.as_ref()).await {
            warn!("plugin `{plugin}` waits for its subscription `{}`: {error}", route.spec().name);
            reported = Some(error);
        }
    }
}
