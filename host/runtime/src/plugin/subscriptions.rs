//! A plugin's live subscriptions, which carry over from one version to the next.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use futures::future::BoxFuture;
use futures::stream::FuturesUnordered;
use futures::{FutureExt, StreamExt};
use kubehook_capabilities::grants::Authorizer;
use kubehook_capabilities::{SubscriptionChange, SubscriptionRequest};
use kubehook_cluster::{ObjectKey, SourceError};
use kubehook_informer::{Subscription, SubscriptionId};
use tokio_util::task::AbortOnDropHandle;
use tracing::{error, info, warn};

use super::load::{report_missing, resolve_again};
use super::route::{Opener, Route};
use super::{Links, PreparedPlugin};
use crate::{LoadError, SubscriptionSpec};

const SWEEP_PREFIX: &str = "sweep:";

struct Live {
    route: Route,
    subscription: Subscription,
    /// Reports why a run-time subscription has not synced, since nothing waits for it.
    _lookout: Option<AbortOnDropHandle<()>>,
}

/// An optional subscription whose kind has appeared.
pub struct LateSubscription(SubscriptionSpec, Result<Route, LoadError>);

pub struct Subscriptions {
    links: Links,
    live: Vec<Live>,
    late: FuturesUnordered<BoxFuture<'static, LateSubscription>>,
    /// The optional ones that have not joined, by name, and why.
    absent: BTreeMap<String, SourceError>,
    /// That of the running version.
    authorizer: Option<Authorizer>,
    /// Whether that version reports findings.
    are_judged: bool,
}

impl Subscriptions {
    pub(super) fn new(links: Links) -> Self {
        Self {
            links,
            live: Vec::new(),
            late: FuturesUnordered::new(),
            absent: BTreeMap::new(),
            authorizer: None,
            are_judged: false,
        }
    }

    pub fn route(&self, id: SubscriptionId) -> Option<&Route> {
        self.live.iter().find(|live| live.subscription.id() == id).map(|live| &live.route)
    }

    pub fn id(&self, name: &str) -> Option<SubscriptionId> {
        Some(self.live[self.position(name)?].subscription.id())
    }

    pub fn are_judged(&self) -> bool {
        self.are_judged
    }

    /// All of a policy's, and none of any other plugin's.
    pub fn judged(&self) -> impl Iterator<Item = (SubscriptionId, &Route)> {
        self.live.iter().filter(|_| self.are_judged).map(|live| (live.subscription.id(), &live.route))
    }

    /// The subscription that a named task asks to sweep for finalizers, if it is such a task.
    pub fn to_sweep(&self, task: &str) -> Option<&Route> {
        Some(&self.live[self.position(task.strip_prefix(SWEEP_PREFIX)?)?].route)
            .filter(|route| route.view.spec.finalizer)
    }

    /// Moves to a new version's subscriptions. One that keeps its name and kind keeps its queue.
    pub async fn switch(&mut self, prepared: &PreparedPlugin, routes: Vec<Result<Route, SourceError>>) {
        let authorizer = prepared.authorizer().clone();
        let same_terms = self.authorizer.replace(authorizer.clone()).is_some_and(|old| old.own == authorizer.own);
        let were_judged = std::mem::replace(&mut self.are_judged, prepared.reports_findings());
        let same_terms = same_terms && were_judged == self.are_judged;
        self.late.clear();
        self.absent.clear();
        let (dynamic, mut old): (Vec<_>, Vec<_>) = self.live.drain(..).partition(|live| live.route.view.is_dynamic);
        let mut newcomers = Vec::new();
        for (spec, route) in prepared.subscriptions.iter().zip(routes) {
            let is_earlier = |live: &Live| {
                live.route.view.spec.name == spec.name && live.route.view.spec.kind.same_objects(&spec.kind)
            };
            match (route, old.iter().position(is_earlier).map(|index| old.swap_remove(index))) {
                (Err(error), _) => self.await_kind(spec.clone(), error, authorizer.clone()),
                (Ok(route), None) => newcomers.push(route),
                (Ok(_), Some(live)) if live.route.view.spec == *spec && same_terms => self.live.push(live),
                (Ok(route), Some(live)) => self.reroute(live, route).await,
            }
        }
        old.drain(..).for_each(|live| self.warn_of_finalizers(&live.route));
        for live in dynamic {
            let Route { name, resource, view, .. } = live.route.clone();
            if prepared.subscriptions.iter().any(|spec| *spec.name == *name) {
                continue;
            }
            match self.open(&view.spec, &resource, Opener::Plugin(view.admitted.clone())).filter(|_| !same_terms) {
                Some(route) => self.reroute(live, route).await,
                None => self.live.push(live),
            }
        }
        // The objects of a new subscription need no resync on top of their add.
        self.links.inbox.announce_reload();
        for route in newcomers {
            self.add(route);
        }
        self.publish();
    }

    /// Ends them all, with no events. Returns the routes that `prepared` declares, to start again with.
    pub fn close(mut self, prepared: &PreparedPlugin) -> Vec<Result<Route, SourceError>> {
        let (live, mut absent) = (std::mem::take(&mut self.live), std::mem::take(&mut self.absent));
        self.publish();
        let route = |spec: &SubscriptionSpec| {
            let found = live.iter().find(|live| !live.route.view.is_dynamic && live.route.view.spec.name == spec.name);
            let route = found.map(|live| live.route.clone()).inspect(|route| route.leaving.lock().clear());
            route.map(Ok).or_else(|| absent.remove(&spec.name).map(Err))
        };
        prepared.subscriptions.iter().filter_map(route).collect()
    }

    /// Asks every filter again, after the grants have changed.
    pub fn refilter(&mut self) {
        for Live { route, subscription, .. } in &mut self.live {
            subscription.follow(route.view.informers.clone(), route.interest(self.are_judged));
        }
    }

    /// Opens, changes and ends run-time subscriptions, as a call has asked. Returns the objects that a
    /// filtered one has gained or lost.
    pub async fn alter(&mut self, alterations: BTreeMap<String, SubscriptionChange>) -> Vec<(String, ObjectKey)> {
        let (mut has_changed, mut refiltered) = (false, Vec::new());
        for (name, SubscriptionChange { closed, opened, keys }) in alterations {
            // An `init` asks before its version's own subscriptions are known.
            if self.absent.contains_key(&name)
                || self.position(&name).is_some_and(|index| !self.live[index].route.view.is_dynamic)
            {
                warn!("plugin `{}` cannot change its subscription `{name}` at run time", self.links.name);
                continue;
            }
            has_changed |= closed || opened.is_some();
            if closed {
                self.live.retain(|live| *live.route.name != *name);
            }
            if let Some(opening) = opened {
                self.open_dynamic(opening).await;
            }
            refiltered.extend(self.filter(&name, keys).into_iter().flatten().map(|key| (name.clone(), key)));
        }
        if has_changed {
            self.publish();
        }
        refiltered
    }

    pub fn record_own_write(&self, written: &kubehook_cluster::Object) {
        for live in self.live.iter().filter(|live| live.route.view.spec.kind.same_objects(written.kind())) {
            live.subscription.record_own_write(written);
        }
    }

    pub fn resync(&self, name: &str, keys: &BTreeSet<ObjectKey>) {
        if let Some(index) = self.position(name) {
            keys.iter().for_each(|key| self.live[index].subscription.resync(key));
        }
    }

    /// Waits until the kind of an optional subscription appears. Dropping the future loses nothing.
    pub async fn next_latecomer(&mut self) -> Option<LateSubscription> {
        self.late.next().await
    }

    pub fn admit(&mut self, LateSubscription(spec, route): LateSubscription) {
        match route {
            Ok(route) => {
                info!("plugin `{}` now has its optional subscription `{}`", self.links.name, spec.name);
                self.absent.remove(&spec.name);
                self.add(route);
                self.publish();
            }
            Err(error) => error!("plugin `{}` goes on without an optional subscription: {error}", self.links.name),
        }
    }

    fn position(&self, name: &str) -> Option<usize> {
        self.live.iter().position(|live| *live.route.name == *name)
    }

    fn open(
        &self,
        spec: &SubscriptionSpec,
        resource: &Arc<kubehook_cluster::Resource>,
        opener: Opener,
    ) -> Option<Route> {
        Route::open(spec, resource, opener, self.authorizer.as_ref()?, &self.links.shared.informers).ok()
    }

    async fn open_dynamic(&mut self, SubscriptionRequest { spec, resource, filtered }: SubscriptionRequest) {
        let earlier = self.position(&spec.name).map(|index| self.live.remove(index));
        let earlier = earlier.filter(|live| live.route.view.spec.kind.same_objects(&spec.kind));
        let view = earlier.as_ref().map(|live| Arc::clone(&live.route.view));
        if view.as_ref().is_some_and(|view| view.spec == spec && view.admitted.is_some() == filtered) {
            return self.live.extend(earlier);
        }
        let admitted = filtered.then(|| view.and_then(|view| view.admitted.clone()).unwrap_or_default());
        match (self.open(&spec, &resource, Opener::Plugin(admitted)), earlier) {
            (Some(route), Some(live)) => self.reroute(live, route).await,
            (Some(route), None) => self.add(route),
            (None, _) => {}
        }
    }

    fn filter(&self, name: &str, keys: BTreeMap<ObjectKey, bool>) -> Option<Vec<ObjectKey>> {
        let Live { route, subscription, .. } = &self.live[self.position(name)?];
        let (admitted, mut changed) = (route.view.admitted.as_ref()?, Vec::new());
        for (key, admit) in keys {
            let has_changed = if admit { admitted.write().insert(key.clone()) } else { admitted.write().remove(&key) };
            if has_changed {
                subscription.refilter(&key);
                changed.push(key);
            }
        }
        Some(changed)
    }

    fn add(&mut self, route: Route) {
        let mut subscription = self.links.inbox.subscribe();
        subscription.follow(route.view.informers.clone(), route.interest(self.are_judged));
        self.keep(route, subscription);
    }

    async fn reroute(&mut self, Live { route: old, mut subscription, .. }: Live, route: Route) {
        if !route.view.spec.finalizer {
            self.warn_of_finalizers(&old);
        }
        subscription.hand_over(route.view.informers.clone(), route.interest(self.are_judged)).await;
        self.keep(route, subscription);
    }

    fn keep(&mut self, route: Route, subscription: Subscription) {
        if route.view.spec.finalizer {
            self.links.inbox.schedule(format!("{SWEEP_PREFIX}{}", route.name).into(), None);
        }
        let (plugin, view) = (Arc::clone(&self.links.name), Arc::clone(&route.view));
        let look_out = async move {
            for informer in &view.informers {
                let mut reported = None;
                while let Err(error) = informer.sync_or_error(reported.as_ref()).await {
                    warn!(
                        "plugin `{plugin}` waits for its subscription `{}`: {}",
                        view.spec.name,
                        reported.insert(error)
                    );
                }
            }
        };
        let _lookout = route.view.is_dynamic.then(|| AbortOnDropHandle::new(tokio::spawn(look_out)));
        self.live.push(Live { route, subscription, _lookout });
    }

    fn publish(&self) {
        let views = self.live.iter().map(|live| (Arc::clone(&live.route.name), Arc::clone(&live.route.view)));
        self.links.plugin_state.caches.publish(views.collect(), self.absent.keys().cloned().collect());
    }

    fn warn_of_finalizers(&self, route: &Route) {
        let (plugin, name) = (&self.links.name, &route.name);
        if route.view.spec.finalizer {
            warn!(
                "plugin `{plugin}` no longer finalizes `{name}`, and its finalizer stays on those objects\n\
                 to take it off, run: kubehook release {plugin} --subscription {name}"
            );
        }
    }

    fn await_kind(&mut self, spec: SubscriptionSpec, error: SourceError, authorizer: Authorizer) {
        self.absent.insert(spec.name.clone(), error.clone());
        let Links { name, shared, .. } = self.links.clone();
        let appears = async move {
            let report = |error: &SourceError| report_missing(&name, &spec, error);
            let resource = resolve_again(&shared.informers, &spec, error, report).await;
            let route = Route::open(&spec, &resource, Opener::Declaration, &authorizer, &shared.informers);
            for informer in route.iter().flat_map(|route| &route.view.informers) {
                informer.sync_or_error(None).await.inspect_err(report).ok();
            }
            LateSubscription(spec, route)
        };
        if self.links.shared.options.once.is_none() {
            self.late.push(appears.boxed());
        }
    }
}
