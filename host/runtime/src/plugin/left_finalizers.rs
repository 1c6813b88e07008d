//! Finds the finalizers of plugins and subscriptions that have been removed, also while the host was down.
//!
//! Those are only reported. The plugin may be about to return, or may have moved to another host.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use kubehook_capabilities::CacheView;
use kubehook_cluster::{Object, ObjectKey, Reason, Resource, SourceError, Writer};
use kubehook_informer::{Informer, Informers};
use parking_lot::Mutex;
use tokio::sync::Notify;
use tracing::warn;

use super::monitor::Monitor;
use super::status::PluginHandle;
use crate::checkpoint::{Checkpoints, SavedScope};
use crate::finalizer::Finalizer;

/// How long plugins get to load, and to open their subscriptions, before a search.
const SEARCH_DELAY: Duration = Duration::from_secs(2);
/// How often a search is repeated while it finds any object, or fails.
const SEARCH_INTERVAL: Duration = Duration::from_secs(60);
const MAX_LISTED: usize = 10;

/// A finalizer that is still on objects, and that no plugin of this host releases.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct LeftFinalizer {
    /// The plugin that had the finalizer.
    pub plugin: String,
    /// The subscription that had the finalizer.
    pub subscription: String,
    /// How many objects have it.
    pub objects: usize,
    /// The first ten of those objects.
    pub first_objects: Vec<ObjectKey>,
}

/// A subscription that may have put its finalizer on objects.
#[derive(Clone)]
struct Candidate {
    resource: Arc<Resource>,
    /// `None` stands for all namespaces.
    namespaces: BTreeSet<Option<String>>,
}

/// The names of a plugin and of its subscription.
type Names = (String, String);

/// One host's search. Clones are the same search.
#[derive(Clone)]
pub struct LeftFinalizers {
    plugins: Monitor,
    candidates: Arc<Mutex<BTreeMap<Names, Candidate>>>,
    found: Arc<Mutex<BTreeMap<Names, LeftFinalizer>>>,
    changed: Arc<Notify>,
}

impl LeftFinalizers {
    pub(crate) fn new(plugins: Monitor) -> Self {
        Self { plugins, candidates: Arc::default(), found: Arc::default(), changed: Arc::default() }
    }

    /// What the last search found, sorted by plugin.
    pub fn status(&self) -> Vec<LeftFinalizer> {
        self.found.lock().values().cloned().collect()
    }

    /// Remembers the subscriptions that have a finalizer now. Call it before the plugins' files change.
    pub(crate) fn before_change(&self) {
        for plugin in self.plugins.plugins().iter() {
            for (name, view) in plugin.plugin_state.caches.all().into_iter().filter(|(_, view)| view.spec.finalizer) {
                let Some(resource) = view.informers.first().map(|informer| &informer.query().resource) else {
                    continue;
                };
                let namespaces = view.informers.iter().map(|informer| informer.query().namespace.clone()).collect();
                self.add((plugin.name.to_string(), name.to_string()), Arc::clone(resource), namespaces);
            }
        }
        self.changed.notify_one();
    }

    pub(crate) async fn run(self, cluster: Arc<dyn Writer>, informers: Informers, checkpoints: Option<Checkpoints>) {
        let add_saved = async {
            let Some(checkpoints) = checkpoints else { return };
            for SavedScope { plugin, subscription, resource, namespaces } in checkpoints.saved_scopes().await {
                self.add((plugin, subscription), resource, namespaces);
            }
            self.changed.notify_one();
        };
        let search = async {
            loop {
                self.changed.notified().await;
                informers.clock().sleep(SEARCH_DELAY).await;
                while self.search(&cluster, &informers).await {
                    tokio::select! {
                        biased;
                        () = self.changed.notified() => informers.clock().sleep(SEARCH_DELAY).await,
                        () = informers.clock().sleep(SEARCH_INTERVAL) => {}
                    }
                }
            }
        };
        tokio::join!(biased; add_saved, search);
    }

    fn add(&self, names: Names, resource: Arc<Resource>, namespaces: BTreeSet<Option<String>>) {
        self.candidates.lock().insert(names, Candidate { resource, namespaces });
    }

    /// Returns whether the search must be repeated.
    async fn search(&self, cluster: &Arc<dyn Writer>, informers: &Informers) -> bool {
        let candidates = self.candidates.lock().clone();
        for (names, candidate) in candidates {
            let plugins = self.plugins.plugins();
            let plugin = plugins.iter().find(|plugin| *plugin.name == *names.0);
            // A plugin that is not running here may still have the subscription.
            if plugin.is_some_and(PluginHandle::is_starting) {
                continue;
            }
            let view = plugin.and_then(|plugin| plugin.plugin_state.caches.all().remove(names.1.as_str()));
            let finalizer = Finalizer::new(&names.0, Some(&names.1), Arc::clone(cluster));
            match informers.with_timeout(candidate.holders(&finalizer, view.as_deref())).await {
                Ok(holders) if !holders.is_empty() => self.report(names, &holders),
                // The host's rights may have been removed with the plugin.
                Ok(_) | Err(SourceError { reason: Reason::Denied | Reason::NotFound, .. }) => {
                    self.candidates.lock().remove(&names);
                    self.found.lock().remove(&names);
                }
                Err(_) => {}
            }
        }
        !self.candidates.lock().is_empty()
    }

    fn report(&self, names: Names, holders: &[Object]) {
        let (plugin, subscription) = names.clone();
        let objects = holders.len();
        let known = self.found.lock().get(&names).map(|found| found.objects);
        if let Some(first) = holders.first().filter(|_| known != Some(objects)) {
            warn!(
                "plugin `{plugin}` no longer finalizes `{subscription}`, and its finalizer is still on objects: \
                 {objects} in all, such as {first}\n\
                 unless another host handles them, run: kubehook release {plugin} --subscription {subscription}"
            );
        }
        let first_objects = holders.iter().take(MAX_LISTED).map(|holder| holder.key().clone()).collect();
        self.found.lock().insert(names, LeftFinalizer { plugin, subscription, objects, first_objects });
    }
}

impl Candidate {
    /// The objects whose finalizer nothing releases. `view` is the subscription of that name, if there still is one.
    async fn holders(&self, finalizer: &Finalizer, view: Option<&CacheView>) -> Result<Vec<Object>, SourceError> {
        let mut holders = Vec::new();
        match view.filter(|view| view.spec.kind.same_objects(&self.resource.kind)) {
            Some(view) if view.spec.finalizer => {}
            Some(view) => {
                holders.extend(view.informers.iter().flat_map(Informer::list).filter(|object| finalizer.is_on(object)));
            }
            None => {
                for namespace in &self.namespaces {
                    holders.extend(finalizer.holders(&self.resource, namespace.as_deref()).await?);
                }
            }
        }
        Ok(holders)
    }
}
