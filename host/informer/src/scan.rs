//! Reads many objects of a cache without delaying its watch.
//!
//! A scan copies one chunk of references under the cache's lock, and runs the caller's code after releasing it.
//! Each chunk starts after the last key of the previous one. So a scan is sorted, has no duplicate, and finds every
//! object that is cached throughout. It is not a snapshot: an object that changes meanwhile has either version.

use kubehook_cluster::Object;
use parking_lot::{Mutex, MutexGuard};

use crate::cache::{Cache, KeyRange};
use crate::index::Index;

/// The most objects that are read or indexed in one hold of the lock.
const CHUNK_SIZE: usize = 256;

/// An iterator over the chunks of a scan. The cache is locked only inside `next`.
pub(crate) struct Scan<'a> {
    cache: &'a Mutex<Cache>,
    /// Restricts the scan to the objects that this index has under this value.
    index: Option<(&'a Index, &'a str)>,
    /// The keys that are still to be read. `None` when the scan has ended.
    remaining: Option<KeyRange<'a>>,
    chunk_size: usize,
}

impl<'a> Scan<'a> {
    pub fn new(cache: &'a Mutex<Cache>, index: Option<(&'a Index, &'a str)>, range: KeyRange<'a>) -> Self {
        Self { cache, index, remaining: Some(range), chunk_size: CHUNK_SIZE }
    }

    pub fn all(cache: &'a Mutex<Cache>) -> Self {
        Self::new(cache, None, KeyRange::default())
    }

    /// Returns the first `limit` objects that pass `keep`.
    pub fn select(mut self, limit: usize, mut keep: impl FnMut(&&Object) -> bool) -> Vec<Object> {
        // Most filters pass most objects, so a short page starts with a short chunk.
        self.chunk_size = limit.min(CHUNK_SIZE);
        let selected = self.flatten().filter(|object| keep(&object)).take(limit);
        // `keep` may have decompressed the objects. A page is about to be read, but a whole cache must not stay plain.
        if limit == usize::MAX {
            selected.map(|object| object.as_cached().open()).collect()
        } else {
            selected.collect()
        }
    }
}

impl Iterator for Scan<'_> {
    type Item = Vec<Object>;

    fn next(&mut self) -> Option<Vec<Object>> {
        let range = self.remaining.take()?;
        let cache = self.cache.lock();
        let chunk = cache.read(self.index, &range, self.chunk_size);
        // After a plain unlock, this thread could take the lock again before a waiting watch wakes up.
        MutexGuard::unlock_fair(cache);
        if chunk.len() == self.chunk_size {
            let after = chunk.last().map(|last| last.key().clone());
            self.remaining = Some(KeyRange { after, ..range });
        }
        self.chunk_size = CHUNK_SIZE;
        Some(chunk)
    }
}

/// Returns once `index`, which is registered with `cache`, holds every cached object.
pub(crate) fn backfill(cache: &Mutex<Cache>, index: &Index) {
    index.backfill_once(|| {
        for chunk in Scan::all(cache) {
            let values: Vec<_> = chunk.iter().map(|object| index.values_of(object)).collect();
            let cache = cache.lock();
            for (object, values) in chunk.iter().zip(values) {
                // If the object has changed since the chunk was read, that change has updated the index.
                if cache.holds(object) {
                    index.insert(object.key(), values);
                }
            }
            MutexGuard::unlock_fair(cache);
        }
    });
}
