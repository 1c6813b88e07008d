//! A view of a running host's plugins, for other tasks.

use std::sync::Arc;

use futures::future::join_all;
use parking_lot::RwLock;

use crate::PluginStatus;
use crate::plugin::PluginHandle;

/// The plugins of a [`Runtime`](crate::Runtime), as they come and go. Clones are the same.
#[derive(Clone, Default)]
pub struct Monitor(Arc<RwLock<Arc<[PluginHandle]>>>);

impl Monitor {
    /// Every plugin, sorted by name.
    pub fn status(&self) -> Vec<PluginStatus> {
        self.windows().iter().map(PluginHandle::status).collect()
    }

    pub(crate) fn replace(&self, windows: Arc<[PluginHandle]>) {
        *self.0.write() = windows;
    }

    /// Waits until each has judged all that existed at the start of this term, or will not do so soon.
    pub(crate) async fn heard(&self) {
        join_all(self.windows().iter().map(PluginHandle::heard)).await;
    }

    fn windows(&self) -> Arc<[PluginHandle]> {
        Arc::clone(&self.0.read())
    }
}
