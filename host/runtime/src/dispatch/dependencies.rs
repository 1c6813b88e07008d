//! Resyncs an object of a policy or a reconciler when something changes that it owns, or that its last call looked up.
//!
//! A child resyncs every object that its `ownerReferences` name. Such a resync, and one for a lookup, ends the backoff
//! of a failing object as an edit does.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use kubehook_capabilities::{Dependent, PluginState};
use kubehook_cluster::{Object, ObjectKey, Pointer, Resource};
use kubehook_informer::{CacheChange, Cause, ChangeListener, Informer, SubscriptionId, Supervisor};
use tokio_util::task::AbortOnDropHandle;

use crate::load::Route;
use crate::task::PluginQueue;

pub struct Dependencies {
    queue: PluginQueue,
    /// Holds the lookups, which the host functions record as a call makes them.
    plugin_state: Arc<PluginState>,
    supervisor: Supervisor,
    /// False in a run that ends, which follows no change.
    is_enabled: bool,
    watched: BTreeMap<SubscriptionId, WatchedRoute>,
}

struct WatchedRoute {
    route: Arc<Route>,
    reconcilers: Vec<Reconciler>,
    _listeners: Vec<ChangeListener>,
    _resync_when_synced: Option<AbortOnDropHandle<()>>,
}

/// A subscription with `reconcile`, as the changes in one cache concern it.
#[derive(Clone, PartialEq)]
struct Reconciler {
    id: SubscriptionId,
    resource: Arc<Resource>,
    /// Whether the cache is among the subscription's `owns`.
    is_owner: bool,
}

/// Turns the changes in one subscription's caches into resyncs.
struct Listener {
    queue: PluginQueue,
    plugin_state: Arc<PluginState>,
    route: Arc<Route>,
    reconcilers: Vec<Reconciler>,
}

impl Dependencies {
    pub fn new(queue: PluginQueue, plugin_state: Arc<PluginState>, supervisor: Supervisor, is_enabled: bool) -> Self {
        Self { queue, plugin_state, supervisor, is_enabled, watched: BTreeMap::new() }
    }

    /// Watches the caches of these subscriptions, if any can have dependents. Lookups in any that has changed or ended
    /// are invalidated.
    pub fn track(&mut self, routes: &BTreeMap<SubscriptionId, Arc<Route>>, is_policy: bool) {
        let reconciling: Vec<_> = routes.iter().filter(|(_, route)| route.spec().reconcile).collect();
        let mut earlier = std::mem::take(&mut self.watched);
        for (id, route) in routes.iter().filter(|_| is_policy || !reconciling.is_empty()) {
            let reconciler = |(id, owner): &(&SubscriptionId, &Arc<Route>)| Reconciler {
                id: **id,
                resource: Arc::clone(&owner.resource),
                is_owner: self.is_enabled && owner.spec().owns.contains(route.spec()),
            };
            let reconcilers: Vec<_> = reconciling.iter().map(reconciler).collect();
            let watched = match earlier.remove(id) {
                Some(watched) if Arc::ptr_eq(&watched.route, route) && watched.reconcilers == reconcilers => watched,
                // The replaced listeners are dropped after the new ones are in place, so no change is missed.
                _replaced => self.watch(route, reconcilers),
            };
            self.watched.insert(*id, watched);
        }
        for (id, ended) in earlier {
            self.plugin_state.lookups.forget_all(id);
            self.invalidate(&ended.route);
        }
    }

    /// Whether calls for this subscription's objects have their lookups recorded.
    pub fn follows_lookups(&self, route: &Route, is_policy: bool) -> bool {
        self.is_enabled && (is_policy || route.spec().reconcile)
    }

    /// Drops the lookups of an object that has gone, or whose next call is about to start.
    pub fn forget(&self, subscription: SubscriptionId, key: &ObjectKey) {
        self.plugin_state.lookups.forget(&(subscription, key.clone()));
    }

    /// Resyncs what looked for an object that was just admitted to a filtered subscription, or dismissed from it.
    pub fn invalidate_object(&self, subscription: SubscriptionId, key: &ObjectKey) {
        let Some(WatchedRoute { route, .. }) = self.watched.get(&subscription) else { return };
        let cached = route.view.informers.iter().find_map(|informer| informer.get(key.namespace(), key.name()));
        resync(&self.queue, &self.plugin_state.lookups.affected_by(&route.name, &route.view, cached.iter()));
    }

    /// Resyncs what looked for, or owns, objects that a subscription has gained or lost with their namespace.
    pub fn invalidate_objects(&self, subscription: SubscriptionId, objects: &[Object]) {
        let Some(WatchedRoute { route, reconcilers, .. }) = self.watched.get(&subscription) else { return };
        for owner in reconcilers.iter().filter(|reconciler| reconciler.is_owner) {
            for key in BTreeSet::from_iter(objects.iter().flat_map(|object| owner.owners_of(object))) {
                self.queue.resync(owner.id, &key, Cause::Owned, None);
            }
        }
        resync(&self.queue, &self.plugin_state.lookups.affected_by(&route.name, &route.view, objects.iter()));
    }

    /// Resyncs every object whose last call used a cache lookup. Call it after the grants change.
    pub fn invalidate_all(&self) {
        for watched in self.watched.values() {
            self.invalidate(&watched.route);
        }
    }

    fn invalidate(&self, route: &Route) {
        resync(&self.queue, &self.plugin_state.lookups.dependents_of(&route.name));
    }

    fn watch(&self, route: &Arc<Route>, reconcilers: Vec<Reconciler>) -> WatchedRoute {
        let listener = Arc::new(Listener {
            queue: self.queue.clone(),
            plugin_state: Arc::clone(&self.plugin_state),
            route: Arc::clone(route),
            reconcilers: reconcilers.clone(),
        });
        let listen = |informer: &Informer| {
            let listener = Arc::clone(&listener);
            informer.on_change(move |change| listener.on_change(change))
        };
        let listeners = route.view.informers.iter().map(listen).collect();
        let resync_when_synced = (!route.view.has_synced()).then(|| self.resync_when_synced(route));
        self.invalidate(route);
        WatchedRoute {
            route: Arc::clone(route),
            reconcilers,
            _listeners: listeners,
            _resync_when_synced: resync_when_synced,
        }
    }

    /// Resyncs the route's dependents once it has synced, since their lookups failed until then.
    ///
    /// The listeners are not enough: the first list brings no change for an object that it lacks.
    fn resync_when_synced(&self, route: &Arc<Route>) -> AbortOnDropHandle<()> {
        let task = format!("the wait for the subscription `{}`", route.name);
        let queue = self.queue.clone();
        let plugin_state = Arc::clone(&self.plugin_state);
        let route = Arc::clone(route);
        AbortOnDropHandle::new(self.supervisor.spawn(task, async move {
            for informer in route.view.all_informers() {
                informer.wait_for_sync().await;
            }
            resync(&queue, &plugin_state.lookups.dependents_of(&route.name));
        }))
    }
}

impl Reconciler {
    /// The owners of `object` that are of this subscription's kind.
    fn owners_of(&self, object: &Object) -> Vec<ObjectKey> {
        let namespace = object.key().namespace().filter(|_| self.resource.namespaced);
        object.owner_names(&self.resource.kind).iter().map(|name| ObjectKey::new(namespace, name)).collect()
    }
}

impl Listener {
    fn on_change(&self, change: CacheChange<'_>) {
        let view = &self.route.view;
        if !change.versions().next().is_some_and(|object| (view.filter)(object.key())) {
            return;
        }
        for owner in self.reconcilers.iter().filter(|reconciler| reconciler.is_owner && self.concerns_owners(change)) {
            for key in BTreeSet::from_iter(change.versions().flat_map(|object| owner.owners_of(object))) {
                self.resync(owner.id, &key, Cause::Owned, change);
            }
        }
        for (id, key) in self.plugin_state.lookups.affected_by(&self.route.name, view, change.versions()) {
            self.resync(id, &key, Cause::Lookup, change);
        }
    }

    /// Whether a change passes the `changes` of an entry of `owns`. A change of the owners always does.
    fn concerns_owners(&self, change: CacheChange<'_>) -> bool {
        let fields = &self.route.spec().changes;
        let Some((old, new)) = change.old.zip(change.new).filter(|_| !fields.is_empty()) else { return true };
        let owners = Pointer::from_steps(["metadata", "ownerReferences"]);
        old.uid() != new.uid() || fields.iter().chain([&owners]).any(|field| field.differs(old.json(), new.json()))
    }

    fn resync(&self, id: SubscriptionId, key: &ObjectKey, cause: Cause, change: CacheChange<'_>) {
        let reconciler = self.reconcilers.iter().find(|reconciler| reconciler.id == id);
        if let Some(reconciler) = reconciler {
            self.plugin_state.note_resync_for(change, &reconciler.resource.kind, key);
        }
        self.queue.resync(id, key, cause, reconciler.and_then(|_| change.id()));
    }
}

fn resync(queue: &PluginQueue, dependents: &BTreeSet<Dependent>) {
    for (subscription, key) in dependents {
        queue.resync(*subscription, key, Cause::Lookup, None);
    }
}
