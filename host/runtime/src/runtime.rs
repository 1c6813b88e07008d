//! The set of running plugins.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use kubehook_informer::Informers;
use kubehook_sandbox::Sandbox;
use tokio_util::task::TaskTracker;
use tracing::info;

use crate::plugin::Plugin;
use crate::{LoadError, Loader, Output, PluginFiles, PluginStatus};

/// How a [`Runtime`] runs its plugins.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct RuntimeOptions {
    /// Confines every subscription to a namespaced kind to this namespace.
    pub namespace: Option<String>,
    /// Handles what exists, and no later change.
    pub once: Option<Once>,
}

/// A run that ends: timers are ignored, and each object is tried three times.
#[derive(Clone, Copy, Debug)]
pub struct Once {
    /// A plugin whose subscriptions take longer than this to sync does not load.
    pub sync_timeout: Duration,
    /// Whether a sync that failed is tried again until then, which is pointless if the cluster cannot change.
    pub retry_sync: bool,
}

/// What all plugins have in common.
pub(crate) struct Shared {
    pub loader: Loader,
    pub informers: Informers,
    pub output: Output,
    pub options: RuntimeOptions,
}

/// Runs plugins on the events of one cluster.
pub struct Runtime {
    shared: Arc<Shared>,
    plugins: BTreeMap<Arc<str>, Plugin>,
    dispatchers: TaskTracker,
}

impl Runtime {
    /// A runtime with no plugins yet. It takes its cluster and its clock from `informers`.
    pub fn new(
        sandbox: Sandbox,
        informers: Informers,
        output: Output,
        options: RuntimeOptions,
    ) -> Result<Self, LoadError> {
        let loader = Loader::new(sandbox, Arc::clone(informers.source()), informers.clock().clone())?;
        let shared = Arc::new(Shared { loader, informers, output, options });
        Ok(Self { shared, plugins: BTreeMap::new(), dispatchers: TaskTracker::new() })
    }

    /// Starts, reloads and stops plugins until they are these. It returns at once.
    pub fn set_plugins(&mut self, plugins: Vec<PluginFiles>) {
        let mut earlier = std::mem::take(&mut self.plugins);
        for files in plugins {
            let name = Arc::clone(&files.name);
            let plugin = match earlier.remove(&name) {
                Some(mut plugin) => {
                    plugin.update(files);
                    plugin
                }
                None => Plugin::start(files, Arc::clone(&self.shared), &self.dispatchers),
            };
            self.plugins.insert(name, plugin);
        }
        for name in earlier.keys() {
            info!("plugin `{name}` stopped: it was removed");
        }
    }

    /// Every plugin, sorted by name.
    pub fn status(&self) -> Vec<PluginStatus> {
        self.plugins.values().map(Plugin::status).collect()
    }

    /// Waits until nothing more can happen without time passing, or a change from outside.
    ///
    /// Every load has then ended or is waiting, and no call runs or is due. With the in-memory
    /// cluster, every change to it has been handled too.
    pub async fn settled(&self) {
        let informers = &self.shared.informers;
        loop {
            for plugin in self.plugins.values() {
                plugin.settled().await;
            }
            let version = informers.source().newest_version();
            informers.caught_up().await;
            if self.plugins.values().all(Plugin::is_settled) && version == informers.source().newest_version() {
                return;
            }
        }
    }

    /// Stops every plugin, and waits for the calls that are running.
    pub async fn shut_down(mut self) {
        self.plugins.clear();
        self.dispatchers.close();
        self.dispatchers.wait().await;
    }
}
