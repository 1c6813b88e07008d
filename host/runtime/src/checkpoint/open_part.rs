//! A plugin's part, while its dispatcher uses it.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use kubehook_capabilities::KeyValueStore;
use parking_lot::MutexGuard;
use tokio::sync::OwnedSemaphorePermit;

use super::monitor::PluginMonitor;
use super::part::Part;
use super::session::{Session, SharedPart};

/// Clones are the same use of the part. When the last is dropped, the plugin's state is no longer followed.
#[derive(Clone)]
pub struct OpenPart(Arc<Use>);

struct Use {
    session: Arc<Session>,
    shared: Arc<SharedPart>,
    is_closing: AtomicBool,
    _permit: OwnedSemaphorePermit,
}

impl OpenPart {
    pub(super) fn new(session: Arc<Session>, shared: Arc<SharedPart>, permit: OwnedSemaphorePermit) -> Self {
        Self(Arc::new(Use { session, shared, is_closing: AtomicBool::new(false), _permit: permit }))
    }

    /// Whether an earlier run has left any progress or state.
    pub fn has_content(&self) -> bool {
        let part = self.lock();
        !part.subscriptions.is_empty() || !part.state.is_empty()
    }

    /// Takes a version's `limits.checkpoint`, and its store if its state is durable. Saved state is put in that store.
    pub fn configure(&self, body_limit: u64, durable_state: Option<&KeyValueStore>) {
        let mut part = self.lock();
        part.set_limit(body_limit);
        match durable_state {
            Some(store) => part.state.follow(store, self.on_change()),
            None => part.state.discard(),
        }
        self.monitor().mark_changed();
    }

    /// Reports that the host is stopping. The last save then reads the queue itself, and writes only what has changed.
    pub fn close(&self) {
        self.0.is_closing.store(true, Ordering::SeqCst);
    }

    pub(super) fn is_closing(&self) -> bool {
        self.0.is_closing.load(Ordering::SeqCst)
    }

    pub(super) fn lock(&self) -> MutexGuard<'_, Part> {
        self.0.shared.part.lock()
    }

    pub(super) fn session(&self) -> &Session {
        &self.0.session
    }

    pub(super) fn monitor(&self) -> &Arc<PluginMonitor> {
        &self.0.shared.monitor
    }

    pub(super) fn is_in(&self, session: &Arc<Session>) -> bool {
        Arc::ptr_eq(&self.0.session, session)
    }

    pub(super) fn on_change(&self) -> impl Fn() + Send + Sync + use<> {
        let monitor = Arc::clone(self.monitor());
        move || monitor.mark_changed()
    }
}

impl Drop for Use {
    fn drop(&mut self) {
        if !self.is_closing.load(Ordering::SeqCst) {
            self.shared.part.lock().state.retire();
        }
    }
}
