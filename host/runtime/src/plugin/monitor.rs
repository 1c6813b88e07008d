//! A view of a running host's plugins, for other tasks.

use std::sync::Arc;

use futures::future::join_all;
use parking_lot::RwLock;

use super::status::{PluginHandle, PluginStatus};

/// The plugins of a [`Runtime`](crate::Runtime), as they come and go. Clones are the same view.
#[derive(Clone, Default)]
pub struct Monitor(Arc<RwLock<Arc<[PluginHandle]>>>);

impl Monitor {
    /// Every plugin, sorted by name.
    pub fn status(&self) -> Vec<PluginStatus> {
        self.plugins().iter().map(PluginHandle::status).collect()
    }

    /// The name of every plugin, sorted.
    pub fn names(&self) -> Vec<Arc<str>> {
        self.plugins().iter().map(|plugin| Arc::clone(&plugin.name)).collect()
    }

    pub(crate) fn replace(&self, plugins: Arc<[PluginHandle]>) {
        *self.0.write() = plugins;
    }

    /// Waits until each plugin has evaluated all that existed at the start of this term, or will not do so soon.
    pub(crate) async fn all_evaluated(self) {
        join_all(self.plugins().iter().map(PluginHandle::evaluated)).await;
    }

    pub(crate) fn plugins(&self) -> Arc<[PluginHandle]> {
        Arc::clone(&self.0.read())
    }
}
