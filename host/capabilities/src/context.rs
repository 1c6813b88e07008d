//! What an instance's host functions reach.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use kubehook_cluster::{Kind, Resource, SourceError, Writer};
use kubehook_informer::Informers;
use kubehook_sandbox::Limits;
use parking_lot::Mutex;

use crate::grants::Authorizer;
use crate::http::Http;
use crate::page_tokens::PageTokens;
use crate::writing::WriteTracker;
use crate::{CacheViews, KeyValueStore, Lookups, Metrics, PluginLogger};

/// What one version of a plugin runs in.
#[derive(Clone)]
pub struct InstanceContext {
    /// Its name, and its way to the log.
    pub logger: PluginLogger,
    /// Its limits on memory and time.
    pub limits: Limits,
    /// How many writes a second it may keep up.
    pub writes_per_second: usize,
    /// Whether it may report findings.
    pub is_policy: bool,
    /// Its keys and values.
    pub state: KeyValueStore,
    /// What else outlives its versions.
    pub plugin_state: Arc<PluginState>,
    /// What it may do.
    pub authorizer: Authorizer,
    /// The cluster as the host sees it, and the clock.
    pub informers: Informers,
    /// The cluster as the plugin's own user sees it.
    pub writer: Arc<dyn Writer>,
    /// Where its HTTP requests go.
    pub http: Http,
}

/// What the host keeps for one plugin across traps and reloads.
#[derive(Default)]
pub struct PluginState {
    /// Its subscriptions, for reading. Whoever applies [`Effects`](crate::Effects) keeps them current.
    pub caches: CacheViews,
    /// The names of its timers, kept current in the same way.
    pub timers: Mutex<BTreeSet<String>>,
    /// Its counters and gauges.
    pub metrics: Metrics,
    /// What its verdicts rest on.
    pub lookups: Lookups,
    pub(crate) write_tracker: Mutex<WriteTracker>,
    pub(crate) page_tokens: Mutex<PageTokens>,
    resources: Mutex<HashMap<Kind, Arc<Resource>>>,
}

impl InstanceContext {
    /// The resource of a kind. Only the first use of a kind takes a request.
    pub(crate) async fn resolve(&self, kind: &Kind) -> Result<Arc<Resource>, SourceError> {
        if let Some(known) = self.plugin_state.resources.lock().get(kind) {
            return Ok(Arc::clone(known));
        }
        let resource = self.informers.resolve(kind).await?;
        self.plugin_state.resources.lock().insert(kind.clone(), Arc::clone(&resource));
        Ok(resource)
    }
}
