//! Decides when cached objects are compressed.
//!
//! All informers of a registry share one budget of plain JSON. Once they have passed it, only the newest objects stay
//! plain, since those are the ones that handlers are about to read.

use std::collections::VecDeque;

use kubehook_cluster::{CachedObject, Compressor, WeakObject};
use parking_lot::Mutex;

/// A cache up to this size is never compressed, and does not count against the budget.
const SMALL_CACHE_BYTES: usize = 1 << 20;
/// How much of the newest JSON stays plain past the budget.
const NEWEST_BYTES: usize = 8 << 20;
/// The most objects that are compressed for one new object, so that passing the budget does not stall a watch.
const MAX_STEPS: usize = 4;

pub(crate) struct Compression {
    budget: usize,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// The objects that are still plain, oldest first, with their lengths. Some may have been dropped since.
    plain: VecDeque<(WeakObject, usize)>,
    plain_bytes: usize,
    /// The value of `plain_bytes` at which the dropped objects are next taken out.
    next_count: usize,
    is_past_budget: bool,
    compressor: Compressor,
}

impl Compression {
    pub fn new(budget: usize) -> Self {
        Self { budget, state: Mutex::default() }
    }

    /// Takes note of a new object in a cache of `cache_bytes`, and compresses older objects if that is due.
    pub fn add(&self, object: &CachedObject, cache_bytes: usize) {
        if cache_bytes <= SMALL_CACHE_BYTES.min(self.budget) {
            return;
        }
        let mut state = self.state.lock();
        state.plain.push_back((object.downgrade(), object.json_length()));
        state.plain_bytes += object.json_length();
        if state.is_past_budget {
            state.compress_oldest(NEWEST_BYTES.min(self.budget));
        } else if state.plain_bytes > state.next_count.max(self.budget) {
            state.forget_dropped();
            state.is_past_budget = state.plain_bytes > self.budget;
            state.next_count = state.plain_bytes + self.budget / 4;
        }
    }
}

impl State {
    fn forget_dropped(&mut self) {
        self.plain.retain(|(object, _)| object.is_alive());
        self.plain_bytes = self.plain.iter().map(|(_, length)| length).sum();
    }

    fn compress_oldest(&mut self, newest_bytes: usize) {
        for _ in 0..MAX_STEPS {
            let Some((object, length)) = self.plain.pop_front_if(|_| self.plain_bytes > newest_bytes) else { return };
            self.plain_bytes -= length;
            if let Some(object) = object.upgrade() {
                self.compressor.compress(&object);
            }
        }
    }
}
