//! Tells a call that has only yielded its thread from one that waits for I/O.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

/// Counts the calls that have yielded in the middle of computing. Clones share the count.
#[derive(Clone, Default)]
pub struct Yields(Arc<AtomicUsize>);

impl Yields {
    /// Whether any call has yielded, and will go on without waiting for anything.
    pub fn any(&self) -> bool {
        self.0.load(Ordering::Relaxed) > 0
    }

    pub(crate) async fn yield_now(self) {
        self.0.fetch_add(1, Ordering::Relaxed);
        let _counted = Counted(self);
        tokio::task::yield_now().await;
    }
}

/// Lowers the count, also when the call is dropped.
struct Counted(Yields);

impl Drop for Counted {
    fn drop(&mut self) {
        self.0.0.fetch_sub(1, Ordering::Relaxed);
    }
}
