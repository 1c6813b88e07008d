//! A plugin's live subscriptions, which carry over from one version to the next.

use std::sync::Arc;

use futures::future::BoxFuture;
use futures::stream::FuturesUnordered;
use futures::{FutureExt, StreamExt};
use kubehook_capabilities::grants::Grants;
use kubehook_cluster::SourceError;
use kubehook_informer::{Interest, Subscription, SubscriptionId};
use tracing::{error, info};

use super::load::{report_missing, resolve_again};
use super::route::{self, Route};
use super::{Blueprint, Links};
use crate::{LoadError, SubscriptionSpec};

struct Live {
    spec: SubscriptionSpec,
    route: Route,
    subscription: Subscription,
}

/// An optional subscription whose kind has appeared.
pub struct Latecomer(SubscriptionSpec, Result<Route, LoadError>);

pub struct Subscriptions {
    links: Links,
    live: Vec<Live>,
    late: FuturesUnordered<BoxFuture<'static, Latecomer>>,
    /// Those of the running version.
    grants: Arc<Grants>,
    /// Those of the newest settings.
    ceiling: Arc<Grants>,
}

impl Subscriptions {
    pub(super) fn new(links: Links) -> Self {
        Self { links, live: Vec::new(), late: FuturesUnordered::new(), grants: Arc::default(), ceiling: Arc::default() }
    }

    /// The subscription's name in events.
    pub fn name(&self, id: SubscriptionId) -> Arc<str> {
        self.live
            .iter()
            .find(|live| live.subscription.id() == id)
            .map(|live| Arc::clone(&live.route.name))
            .unwrap_or_default()
    }

    /// Moves to a new version's subscriptions. One that keeps its name and kind keeps its queue.
    pub async fn switch(
        &mut self,
        blueprint: &Blueprint,
        routes: Vec<Result<Route, SourceError>>,
        ceiling: Arc<Grants>,
    ) {
        let grants = Arc::new(blueprint.settings.allow.clone());
        let same_grants = (&grants, &ceiling) == (&self.grants, &self.ceiling);
        (self.grants, self.ceiling) = (grants, ceiling);
        self.late.clear();
        let mut old = std::mem::take(&mut self.live);
        let mut newcomers = Vec::new();
        for (spec, route) in blueprint.subscriptions.iter().zip(routes) {
            let earlier =
                old.iter().position(|live| live.spec.name == spec.name && live.spec.kind.same_objects(&spec.kind));
            match (route, earlier.map(|index| old.swap_remove(index))) {
                (Err(error), _) => self.await_kind(spec.clone(), error),
                (Ok(route), None) => newcomers.push((spec.clone(), route)),
                (Ok(_), Some(live)) if live.spec == *spec && same_grants => self.live.push(live),
                (Ok(route), Some(Live { mut subscription, .. })) => {
                    subscription.hand_over(route.informers.clone(), self.interest(spec)).await;
                    self.live.push(Live { spec: spec.clone(), route, subscription });
                }
            }
        }
        drop(old);
        // The objects of a new subscription need no resync on top of their add.
        self.links.inbox.announce_reload();
        for (spec, route) in newcomers {
            self.add(spec, route);
        }
    }

    /// Holds the running version to the grants in newer settings, whether or not those ever load.
    pub fn restrict(&mut self, ceiling: Arc<Grants>) {
        self.ceiling = ceiling;
        for index in 0..self.live.len() {
            let interest = self.interest(&self.live[index].spec);
            let Live { route, subscription, .. } = &mut self.live[index];
            subscription.follow(route.informers.clone(), interest);
        }
    }

    /// Waits until the kind of an optional subscription appears. Dropping the future loses nothing.
    pub async fn next_latecomer(&mut self) -> Option<Latecomer> {
        self.late.next().await
    }

    pub fn admit(&mut self, Latecomer(spec, route): Latecomer) {
        match route {
            Ok(route) => {
                info!("plugin `{}` now has its optional subscription `{}`", self.links.name, spec.name);
                self.add(spec, route);
            }
            Err(error) => error!("plugin `{}` goes on without an optional subscription: {error}", self.links.name),
        }
    }

    fn add(&mut self, spec: SubscriptionSpec, route: Route) {
        let mut subscription = self.links.inbox.subscribe();
        subscription.follow(route.informers.clone(), self.interest(&spec));
        self.live.push(Live { spec, route, subscription });
    }

    fn await_kind(&mut self, spec: SubscriptionSpec, error: SourceError) {
        let (Links { name, shared, .. }, grants) = (self.links.clone(), Arc::clone(&self.grants));
        let appears = async move {
            let report = |error: &SourceError| report_missing(&name, &spec, error);
            let resource = resolve_again(&shared.informers, &spec, error, report).await;
            let route = Route::open(&spec, &resource, &grants, &shared);
            for informer in route.iter().flat_map(|route| &route.informers) {
                informer.sync_or_error(None).await.inspect_err(report).ok();
            }
            Latecomer(spec, route)
        };
        if self.links.shared.options.once.is_none() {
            self.late.push(appears.boxed());
        }
    }

    fn interest(&self, spec: &SubscriptionSpec) -> Interest {
        route::interest(spec, [Arc::clone(&self.grants), Arc::clone(&self.ceiling)])
    }
}
