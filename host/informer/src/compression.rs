//! Decides when cached objects are compressed.
//!
//! All informers of a registry share one budget of JSON. While their caches hold more, only the newest objects stay
//! plain, since those are the ones that handlers are about to read.
//!
//! Caches and queues hold a `CachedObject`, whose content cannot be read, so they never keep plain text alive. An
//! `Object` decompresses at its first read, and its readers share that text. A list's objects are compressed as they
//! arrive.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use kubehook_cluster::{CachedObject, Compressor, WeakObject};
use parking_lot::Mutex;

/// A cache up to this size is never compressed.
const SMALL_CACHE_BYTES: usize = 1 << 20;
/// How much of the newest JSON stays plain past the budget.
const NEWEST_BYTES: usize = 8 << 20;
/// The most objects that are compressed for one new object, so that passing the budget does not stall a watch.
const MAX_STEPS: usize = 4;
/// The fewest plain objects among which the dropped ones are looked for.
const MIN_OBJECTS_TO_PRUNE: usize = 1024;

pub(crate) struct Compression {
    budget: usize,
    state: Mutex<State>,
}

/// One cache's part of the budget, which it gives back when dropped.
pub(crate) struct BudgetShare {
    compression: Arc<Compression>,
    cache_bytes: AtomicUsize,
}

#[derive(Default)]
struct State {
    /// The JSON in all caches, before compression.
    cached_bytes: usize,
    /// The objects that are still plain, oldest first, with their lengths. Some may have been dropped since.
    plain: VecDeque<(WeakObject, usize)>,
    plain_bytes: usize,
    objects_after_pruning: usize,
    compressor: Compressor,
}

impl Compression {
    pub fn new(budget: usize) -> Self {
        Self { budget, state: Mutex::default() }
    }

    pub fn share(self: &Arc<Self>) -> BudgetShare {
        BudgetShare { compression: Arc::clone(self), cache_bytes: AtomicUsize::new(0) }
    }
}

impl BudgetShare {
    /// Takes note of a new object in a cache that now has `cache_bytes`, and compresses older objects if that is due.
    pub fn add(&self, object: &CachedObject, cache_bytes: usize) {
        let Compression { budget, state } = &*self.compression;
        let mut state = state.lock();
        state.cached_bytes = state.cached_bytes + cache_bytes - self.cache_bytes.swap(cache_bytes, Relaxed);
        if cache_bytes > SMALL_CACHE_BYTES.min(*budget) {
            state.plain.push_back((object.downgrade(), object.json_length()));
            state.plain_bytes += object.json_length();
        }
        if state.cached_bytes > *budget {
            state.compress_oldest(NEWEST_BYTES.min(*budget));
        }
        state.prune();
    }
}

impl Drop for BudgetShare {
    fn drop(&mut self) {
        self.compression.state.lock().cached_bytes -= *self.cache_bytes.get_mut();
    }
}

impl State {
    fn compress_oldest(&mut self, newest_bytes: usize) {
        for _ in 0..MAX_STEPS {
            let Some((object, length)) = self.plain.pop_front_if(|_| self.plain_bytes > newest_bytes) else { return };
            self.plain_bytes -= length;
            if let Some(object) = object.upgrade() {
                self.compressor.compress(&object);
            }
        }
    }

    fn prune(&mut self) {
        if self.plain.len() > MIN_OBJECTS_TO_PRUNE.max(2 * self.objects_after_pruning) {
            self.plain.retain(|(object, _)| object.is_alive());
            self.plain_bytes = self.plain.iter().map(|(_, length)| length).sum();
            self.objects_after_pruning = self.plain.len();
        }
    }
}
