//! Has a policy evaluate an object again when something changes that its last evaluation looked up in a cache.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use kubehook_capabilities::{Dependent, PluginState};
use kubehook_cluster::ObjectKey;
use kubehook_informer::{Cause, ChangeListener, Informer, SubscriptionId};

use crate::load::Route;
use crate::task::PluginQueue;

pub struct Dependencies {
    queue: PluginQueue,
    /// Holds the lookups, which the host functions record as a call makes them.
    plugin_state: Arc<PluginState>,
    /// False in a run that ends, which follows no change.
    is_enabled: bool,
    watched: BTreeMap<SubscriptionId, WatchedRoute>,
}

struct WatchedRoute {
    route: Arc<Route>,
    _listeners: Vec<ChangeListener>,
}

impl Dependencies {
    pub fn new(queue: PluginQueue, plugin_state: Arc<PluginState>, is_enabled: bool) -> Self {
        Self { queue, plugin_state, is_enabled, watched: BTreeMap::new() }
    }

    /// Watches the caches of these subscriptions. Lookups in any that has changed or ended are invalidated.
    pub fn track(&mut self, routes: &BTreeMap<SubscriptionId, Arc<Route>>) {
        let mut earlier = std::mem::take(&mut self.watched);
        for (id, route) in routes {
            let unchanged = earlier.remove(id).filter(|watched| Arc::ptr_eq(&watched.route, route));
            let watched = unchanged.unwrap_or_else(|| self.watch(route));
            self.watched.insert(*id, watched);
        }
        for (id, ended) in earlier {
            self.plugin_state.lookups.forget_all(id);
            self.invalidate(&ended.route);
        }
    }

    /// Records the running call's lookups for this object, in place of the object's earlier ones.
    pub fn start_recording(&self, subscription: SubscriptionId, key: &ObjectKey) {
        if self.is_enabled {
            self.plugin_state.lookups.begin((subscription, key.clone()));
        }
    }

    pub fn stop_recording(&self) {
        self.plugin_state.lookups.end();
    }

    /// Drops the lookups of an object that has gone.
    pub fn forget(&self, subscription: SubscriptionId, key: &ObjectKey) {
        self.plugin_state.lookups.forget(&(subscription, key.clone()));
    }

    /// Re-evaluates what looked for an object that was just admitted to a filtered subscription, or dismissed from it.
    pub fn invalidate_object(&self, subscription: SubscriptionId, key: &ObjectKey) {
        let Some(WatchedRoute { route, .. }) = self.watched.get(&subscription) else { return };
        let cached = route.view.informers.iter().find_map(|informer| informer.get(key.namespace(), key.name()));
        resync(&self.queue, &self.plugin_state.lookups.affected_by(&route.name, &route.view, cached.iter()));
    }

    /// Re-evaluates every object whose findings used a cache lookup. Call it after the grants change.
    pub fn invalidate_all(&self) {
        for watched in self.watched.values() {
            self.invalidate(&watched.route);
        }
    }

    fn invalidate(&self, route: &Route) {
        resync(&self.queue, &self.plugin_state.lookups.dependents_of(&route.name));
    }

    fn watch(&self, route: &Arc<Route>) -> WatchedRoute {
        let listeners = route.view.informers.iter().map(|informer| self.listen(informer, Arc::clone(route))).collect();
        self.invalidate(route);
        WatchedRoute { route: Arc::clone(route), _listeners: listeners }
    }

    fn listen(&self, informer: &Informer, route: Arc<Route>) -> ChangeListener {
        let queue = self.queue.clone();
        let plugin_state = Arc::clone(&self.plugin_state);
        informer.on_change(move |old, new| {
            let visible = old.into_iter().chain(new).filter(|object| (route.view.filter)(object.key()));
            resync(&queue, &plugin_state.lookups.affected_by(&route.name, &route.view, visible));
        })
    }
}

fn resync(queue: &PluginQueue, dependents: &BTreeSet<Dependent>) {
    for (subscription, key) in dependents {
        queue.resync(*subscription, key, Cause::Lookup);
    }
}
