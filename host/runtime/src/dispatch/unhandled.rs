//! Finds the objects that have a subscription's finalizer, and that it does not cover.
//!
//! Those are only reported. The settings may have a typo, or another host may handle them.
//! A sweep runs at the start, after a change of the subscription, and every five minutes while it finds any object.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use kubehook_capabilities::Failure;
use kubehook_cluster::{Object, ObjectKey, Reason, SourceError, Writer};
use kubehook_informer::{Informer, Informers, SubscriptionId};
use parking_lot::Mutex;
use tracing::warn;

use super::error::WorkError;
use crate::finalizer::Finalizer;
use crate::load::Route;
use crate::stats::StatsRecorder;
use crate::task::{PluginQueue, Task};

/// How often a sweep is repeated while it finds any object.
const SWEEP_INTERVAL: Duration = Duration::from_secs(5 * 60);
const MAX_LISTED: usize = 10;

pub struct Unhandled {
    plugin: Arc<str>,
    cluster: Arc<dyn Writer>,
    informers: Informers,
    queue: PluginQueue,
    stats: StatsRecorder,
    found: Mutex<Found>,
}

#[derive(Default)]
struct Found {
    objects: BTreeMap<SubscriptionId, BTreeSet<ObjectKey>>,
    /// How many objects each subscription's last sweep found.
    logged: BTreeMap<SubscriptionId, usize>,
}

impl Unhandled {
    pub fn new(
        plugin: Arc<str>,
        cluster: Arc<dyn Writer>,
        informers: Informers,
        queue: PluginQueue,
        stats: StatsRecorder,
    ) -> Self {
        Self { plugin, cluster, informers, queue, stats, found: Mutex::default() }
    }

    /// Forgets the subscriptions that no longer have a finalizer.
    pub fn retain(&mut self, has_finalizer: impl Fn(SubscriptionId) -> bool) {
        let Found { objects, logged } = self.found.get_mut();
        objects.retain(|id, _| has_finalizer(*id));
        logged.retain(|id, _| has_finalizer(*id));
        self.publish();
    }

    /// Has the next sweep look into the namespace of an object that a change of the subscription has left out.
    pub fn note(&self, subscription: SubscriptionId, key: &ObjectKey) {
        self.found.lock().objects.entry(subscription).or_default().insert(key.clone());
        self.queue.schedule(Task::Sweep(subscription), None);
    }

    /// Looks in the namespaces that the subscription watches, and in those that it has `left`.
    pub async fn sweep(&self, id: SubscriptionId, route: &Route, mut left: BTreeSet<String>) -> Result<(), WorkError> {
        let earlier = self.found.lock().objects.get(&id).cloned().unwrap_or_default();
        left.extend(earlier.iter().filter_map(|key| key.namespace().map(str::to_owned)));
        let mut found = self.find(route, left).await.map_err(|error| WorkError {
            handler: "sweep",
            subject: None,
            failure: Failure::Retry(format!("the host cannot look for its finalizer: {error}")),
            min_delay: Duration::ZERO,
            has_warned: false,
        })?;

        let mut known = self.found.lock();
        // An object that was noted during this sweep is left to the next.
        found.extend(known.objects.get(&id).into_iter().flat_map(|noted| noted.difference(&earlier)).cloned());
        if let Some(first) = found.first() {
            self.queue.schedule(Task::Sweep(id), Some(SWEEP_INTERVAL));
            if known.logged.get(&id) != Some(&found.len()) {
                warn!(
                    "plugin `{plugin}` has its finalizer on objects outside its subscription `{name}`: {count} in all, \
                     such as {kind} {first}\n\
                     unless another host handles them, fix the settings, or run: kubehook release {plugin}",
                    count = found.len(),
                    kind = route.resource.kind.name(),
                    plugin = self.plugin,
                    name = route.name,
                );
            }
        }
        known.logged.insert(id, found.len());
        known.objects.insert(id, found);
        drop(known);
        self.publish();
        Ok(())
    }

    async fn find(&self, route: &Route, mut left: BTreeSet<String>) -> Result<BTreeSet<ObjectKey>, SourceError> {
        let finalizer = Finalizer::new(&self.plugin, Some(&route.name), Arc::clone(&self.cluster));
        let mut found = BTreeSet::new();
        for informer in &route.view.informers {
            let watched = informer.query().namespace.as_ref();
            left.retain(|namespace| watched.is_some_and(|watched| watched != namespace));
            let holders = self.informers.with_timeout(holders(&finalizer, informer)).await?;
            let outside = holders.iter().filter(|holder| !is_covered(route, informer, holder));
            found.extend(outside.map(|holder| holder.key().clone()));
        }
        for namespace in left {
            match self.informers.with_timeout(finalizer.holders(&route.resource, Some(&namespace))).await {
                // The host's rights may have been narrowed with the subscription.
                Err(error) if error.reason == Reason::Denied => {}
                holders => found.extend(holders?.iter().map(|holder| holder.key().clone())),
            }
        }
        found.retain(|key| route.is_in_shard(key));
        Ok(found)
    }

    fn publish(&self) {
        let objects = &self.found.lock().objects;
        self.stats.update(|stats| {
            stats.unhandled = objects.values().map(BTreeSet::len).sum();
            stats.first_unhandled = objects.values().flatten().take(MAX_LISTED).cloned().collect();
        });
    }
}

/// The objects that have the finalizer. A cache with no selector has them all.
async fn holders(finalizer: &Finalizer, informer: &Informer) -> Result<Vec<Object>, SourceError> {
    let query = informer.query();
    if query.labels.is_empty() && query.fields.is_empty() {
        return Ok(informer.list().into_iter().filter(|object| finalizer.is_on(object)).collect());
    }
    finalizer.holders(&query.resource, query.namespace.as_deref()).await
}

fn is_covered(route: &Route, informer: &Informer, holder: &Object) -> bool {
    let key = holder.key();
    let query = informer.query();
    // The cache may not have a new object yet. A holder has only metadata, which a field selector may not match.
    let is_selected =
        informer.get(key.namespace(), key.name()).is_some() || query.fields.is_empty() && query.labels.matches(holder);
    is_selected && (route.view.filter)(key)
}
