//! The services and the state that an instance's host functions use.

use std::collections::{BTreeSet, HashMap};
use std::path::Path;
use std::sync::Arc;

use kubehook_cluster::{Kind, Resource, SourceError, Writer};
use kubehook_informer::Informers;
use kubehook_sandbox::{Folder, Limits};
use parking_lot::Mutex;

use crate::grants::Authorizer;
use crate::http::Http;
use crate::masking::{Masker, SeenSecrets};
use crate::page_tokens::PageTokens;
use crate::recent_events::RecentEvents;
use crate::write_tracker::{HostWrites, WriteTracker};
use crate::{CacheViews, KeyValueStore, Lookups, Metrics, PluginLogger, SubscriptionSpec};

/// Everything that the instances of one version of a plugin share.
#[derive(Clone)]
pub struct InstanceContext {
    /// The plugin's logger, which also has its name.
    pub logger: PluginLogger,
    /// Each instance's limits on memory and time.
    pub limits: Limits,
    /// The plugin's sustained write rate.
    pub writes_per_second: usize,
    /// Whether the plugin may report findings.
    pub is_policy: bool,
    /// Whether the instances answer admission requests, and so may have no side effects.
    pub is_for_admission: bool,
    /// Whether calls have a transcript, and whether they are replays.
    pub recording: Recording,
    /// The subscriptions that follow from the manifest and the settings.
    pub subscriptions: Arc<[SubscriptionSpec]>,
    /// The plugin's key-value store.
    pub state: KeyValueStore,
    /// The host's own state for the plugin, which outlives this version.
    pub plugin_state: Arc<PluginState>,
    /// Checks the plugin's grants.
    pub authorizer: Authorizer,
    /// The shared informers and the clock. Their requests use the host's credentials.
    pub informers: Informers,
    /// Makes the plugin's writes and live reads, as its service account if it has one.
    pub writer: Arc<dyn Writer>,
    /// Sends the plugin's HTTP requests.
    pub http: Http,
}

/// What becomes of the steps of an instance's calls.
#[derive(Clone)]
pub enum Recording {
    /// No call is recorded.
    Off,
    /// Each call has a transcript.
    On,
    /// Each call has a transcript too, and sends nothing. It needs a [`Script`](crate::transcript::Script).
    Replay {
        /// Replaces the writable folders: the Nth granted folder is its subfolder `N`.
        scratch: Option<Arc<Path>>,
    },
}

/// The state that the host keeps for one plugin across traps and reloads.
#[derive(Default)]
pub struct PluginState {
    /// The views of the plugin's subscriptions. The code that applies [`Effects`](crate::Effects) keeps them current.
    pub caches: Arc<CacheViews>,
    /// The names of the plugin's timers. The code that applies effects keeps these current too.
    pub timers: Mutex<BTreeSet<String>>,
    /// The plugin's counters and gauges.
    pub metrics: Metrics,
    /// The cache lookups that the plugin's findings depend on.
    pub lookups: Lookups,
    pub(crate) write_tracker: Mutex<WriteTracker>,
    pub(crate) host_writes: HostWrites,
    pub(crate) seen_secrets: Arc<SeenSecrets>,
    pub(crate) recent_events: Mutex<RecentEvents>,
    pub(crate) page_tokens: Mutex<PageTokens>,
    resources: Mutex<HashMap<Kind, Arc<Resource>>>,
}

impl PluginState {
    /// The state of a new plugin, on a host whose plugins all share `host_writes`.
    pub fn new(host_writes: HostWrites) -> Self {
        Self { host_writes, ..Self::default() }
    }

    /// A state for other instances of the plugin, which read `caches`. Only the secret values are shared.
    #[must_use]
    pub fn beside(&self, caches: Arc<CacheViews>) -> Self {
        Self { caches, seen_secrets: Arc::clone(&self.seen_secrets), ..Self::default() }
    }

    /// Masks the values that the plugin has had, and those that `logger` knows.
    pub fn masker(&self, logger: PluginLogger) -> Masker {
        Masker::new(logger, Arc::clone(&self.seen_secrets))
    }
}

impl InstanceContext {
    /// The folders that an instance gets now. At admission none is writable.
    pub fn folders(&self) -> Vec<Folder> {
        let mut folders = self.authorizer.folders();
        folders.iter_mut().for_each(|folder| folder.writable &= !self.is_for_admission);
        if let Recording::Replay { scratch: Some(scratch) } = &self.recording {
            for (index, folder) in folders.iter_mut().enumerate().filter(|(_, folder)| folder.writable) {
                folder.path = scratch.join(index.to_string());
            }
        }
        folders
    }

    pub(crate) fn is_replay(&self) -> bool {
        matches!(self.recording, Recording::Replay { .. })
    }

    /// Finds the resource that serves a kind. Only the first use of a kind makes a request.
    pub(crate) async fn resolve(&self, kind: &Kind) -> Result<Arc<Resource>, SourceError> {
        if let Some(known) = self.plugin_state.resources.lock().get(kind) {
            return Ok(Arc::clone(known));
        }
        let resource = self.informers.resolve(kind).await?;
        self.plugin_state.resources.lock().insert(kind.clone(), Arc::clone(&resource));
        Ok(resource)
    }
}
