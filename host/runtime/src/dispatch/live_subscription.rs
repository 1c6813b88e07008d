//! One subscription of a plugin: its route, its events in the queue, and its saved progress.

use std::collections::BTreeSet;
use std::sync::Arc;

use futures::FutureExt;
use futures::future::BoxFuture;
use kubehook_cluster::Object;
use kubehook_informer::{ExpectedEvents, Informers, Mode, Subscription, SubscriptionId};
use tokio_util::sync::{CancellationToken, DropGuard};
use tokio_util::task::AbortOnDropHandle;
use tracing::warn;

use crate::checkpoint::{OpenPart, Recovered, SubscriptionKey, TrackedSubscription};
use crate::load::Route;
use crate::task::PluginQueue;

pub struct LiveSubscription {
    /// This comes first, since it must be dropped while the subscription still follows its informers.
    tracked: Option<TrackedSubscription>,
    pub subscription: Subscription,
    pub route: Arc<Route>,
    /// Set until the saved progress has been read. The subscription has no events before that.
    recovery: Option<(DropGuard, ExpectedEvents)>,
    /// Logs why a dynamic subscription has not synced, since no load waits for it.
    sync_logger: Option<AbortOnDropHandle<()>>,
}

/// Reads one subscription's saved progress. It gives `None` if the subscription has ended meanwhile.
pub type Recovering = BoxFuture<'static, Option<(SubscriptionId, Recovered)>>;

impl LiveSubscription {
    /// A subscription that follows nothing yet.
    pub fn new(route: Arc<Route>, queue: &PluginQueue) -> Self {
        Self { tracked: None, subscription: queue.subscribe(), route, recovery: None, sync_logger: None }
    }

    pub fn id(&self) -> SubscriptionId {
        self.subscription.id()
    }

    pub fn is_recovering(&self) -> bool {
        self.recovery.is_some()
    }

    pub fn is_tracked(&self) -> bool {
        self.tracked.is_some()
    }

    /// Has the progress saved in `part` from the next [`follow`](Self::follow) on.
    pub fn track(&mut self, part: &OpenPart, mode: Mode) {
        let key = SubscriptionKey::new(&self.route.name, &self.route.resource.kind);
        // A subscription with no events and no finalizer is only a cache, so none of its objects are saved.
        self.tracked = self.route.has_events().then(|| TrackedSubscription::new(part.clone(), key, mode));
    }

    /// Leaves the progress as it is now in the checkpoint.
    pub fn stop_tracking(&mut self) {
        self.tracked = None;
        self.recovery = None;
    }

    /// Ends the subscription, and drops its saved progress.
    pub fn forget(mut self) {
        if let Some(tracked) = self.tracked.take() {
            tracked.forget();
        }
    }

    /// Starts to read the saved progress, if there is any. Pass the result to [`follow`](Self::follow).
    pub fn recover(&mut self, queue: &PluginQueue, informers: &Informers, queue_limit: usize) -> Option<Recovering> {
        let recover =
            self.tracked.as_ref()?.recover(self.route.scope(), &self.route.view, informers.clone(), queue_limit)?;
        let ended = CancellationToken::new();
        self.recovery = Some((ended.clone().drop_guard(), queue.expect_events()));
        let id = self.id();
        Some(ended.run_until_cancelled_owned(recover.map(move |recovered| (id, recovered))).boxed())
    }

    /// Follows the route's informers, and asks its key filter about every object again.
    pub fn follow(&mut self, is_policy: bool, recovered: Option<Recovered>) {
        let informers = self.route.view.informers.clone();
        let filter = self.route.event_filter(is_policy);
        match &mut self.tracked {
            Some(tracked) => tracked.follow(&mut self.subscription, self.route.scope(), informers, filter, recovered),
            None => self.subscription.follow(informers, filter),
        }
        self.recovery = None;
    }

    /// Moves to another route, and keeps the queue.
    pub async fn reroute(&mut self, route: Arc<Route>, is_policy: bool) {
        self.tracked.iter().for_each(TrackedSubscription::freeze_positions);
        self.subscription.prepare_handover(&route.view.informers).await;
        if let Some((new, replaced)) = route.view.namespaces.as_ref().zip(self.route.view.namespaces.as_ref()) {
            new.inherit(replaced);
        }
        self.route = route;
        self.follow(is_policy, None);
    }

    /// Follows a namespace that has entered or left the route's selection, and returns its cached objects.
    pub fn refilter_namespace(&self, namespace: &str) -> Vec<Object> {
        // The caches of `owns` must show the namespace before an owner in it gets a call.
        self.route.view.namespaces.iter().for_each(|namespaces| namespaces.wait_for_others());
        self.subscription.refilter_namespace(namespace);
        self.route.view.cached_in(namespace)
    }

    /// Waits briefly for the first save of new settings, so that a crash after the next call loses nothing.
    pub async fn wait_for_first_save(&mut self) {
        if let Some(tracked) = self.tracked.as_mut().filter(|tracked| !tracked.is_saved()) {
            Box::pin(tracked.wait_for_first_save()).await;
        }
    }

    /// The namespaces of the objects that the subscription remembers and no longer covers.
    pub fn dormant_namespaces(&self) -> BTreeSet<String> {
        self.tracked.as_ref().map(TrackedSubscription::dormant_namespaces).unwrap_or_default()
    }

    pub fn log_sync_errors(&mut self, plugin: &Arc<str>, informers: &Informers) {
        self.sync_logger = self.route.view.is_dynamic.then(|| {
            let task = format!("the subscription `{}` of plugin `{plugin}`", self.route.name);
            let log = log_sync_errors(Arc::clone(plugin), Arc::clone(&self.route));
            AbortOnDropHandle::new(informers.supervisor().spawn(task, log))
        });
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
