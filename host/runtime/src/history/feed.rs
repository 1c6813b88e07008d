//! The calls that wait for a shadow. The live plugin never waits for room.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};

use tokio::sync::mpsc;

use super::past_call::PastCall;

/// With this much waiting, further calls are skipped.
const MAX_WAITING_BYTES: usize = 32 << 20;

pub struct FeedSender {
    /// The load whose calls the shadow repeats.
    pub(super) load: u64,
    sender: mpsc::UnboundedSender<(PastCall, usize)>,
    waiting_bytes: Arc<AtomicUsize>,
    skipped: Arc<AtomicU64>,
}

/// The calls are not redacted.
pub struct FeedReceiver {
    receiver: mpsc::UnboundedReceiver<(PastCall, usize)>,
    waiting_bytes: Arc<AtomicUsize>,
}

/// A feed of the calls to the version from `load`. It counts the calls that do not fit in `skipped`.
pub fn feed(load: u64, skipped: Arc<AtomicU64>) -> (FeedSender, FeedReceiver) {
    let (sender, receiver) = mpsc::unbounded_channel();
    let waiting_bytes = Arc::<AtomicUsize>::default();
    (
        FeedSender { load, sender, waiting_bytes: Arc::clone(&waiting_bytes), skipped },
        FeedReceiver { receiver, waiting_bytes },
    )
}

impl FeedSender {
    pub(super) fn offer(&self, call: PastCall) {
        if self.sender.is_closed() {
            return;
        }
        let size = call.size();
        if call.outcome.transcript().is_incomplete || self.waiting_bytes.load(Relaxed) + size > MAX_WAITING_BYTES {
            self.skipped.fetch_add(1, Relaxed);
            return;
        }
        self.waiting_bytes.fetch_add(size, Relaxed);
        self.sender.send((call, size)).ok();
    }
}

impl FeedReceiver {
    pub async fn next(&mut self) -> Option<PastCall> {
        let (call, size) = self.receiver.recv().await?;
        self.waiting_bytes.fetch_sub(size, Relaxed);
        Some(call)
    }
}
