//! The subscriptions that a plugin opens at run time.

use std::collections::BTreeMap;
use std::sync::Arc;

use kubehook_capabilities::{SubscriptionChange, SubscriptionRequest, SubscriptionSpec};
use kubehook_cluster::{ObjectKey, Resource};
use kubehook_informer::SubscriptionId;
use tracing::warn;

use super::Subscriptions;
use crate::dispatch::live_subscription::LiveSubscription;
use crate::load::{Route, RouteOrigin};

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
            if let Some(live) = closed.then(|| self.take(&name)).flatten() {
                live.forget();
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

    async fn open(&mut self, request: SubscriptionRequest) {
        let SubscriptionRequest { spec, resource, filtered, namespaces: _synced } = request;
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
    pub(super) async fn carry_over(&mut self, live: LiveSubscription, has_same_filters: bool) {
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
