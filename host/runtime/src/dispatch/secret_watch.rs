//! Notices when a Secret of `configFrom` goes or returns. A paused plugin's queue cannot bring that news.

use std::sync::Arc;

use kubehook_informer::{ChangeListener, Informer};
use tokio::sync::Notify;

use crate::load::LiveConfig;

#[derive(Default)]
pub struct SecretWatch {
    changed: Arc<Notify>,
    listeners: Vec<ChangeListener>,
    /// Whether a value was missing when that was last checked.
    pub is_missing: bool,
}

impl SecretWatch {
    pub fn new(config: &LiveConfig) -> Self {
        let mut watch = Self::default();
        for (_, informer) in config.informers().filter(|(_, informer)| informer.query().resource.kind.is_secret()) {
            watch.listen(informer);
        }
        watch
    }

    /// Waits until a Secret may have changed. The first wait ends at once, if there is any Secret.
    pub async fn changed(&self) {
        self.changed.notified().await;
    }

    pub fn is_watching(&self) -> bool {
        !self.listeners.is_empty()
    }

    fn listen(&mut self, informer: &Informer) {
        let changed = Arc::clone(&self.changed);
        self.listeners.push(informer.on_change(move |_| changed.notify_one()));
        self.changed.notify_one();
    }
}
