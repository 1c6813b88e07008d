//! Maps a long list on several threads.

use std::num::NonZeroUsize;
use std::panic::resume_unwind;
use std::thread;

/// Fewer items are not worth a thread.
const MIN_ITEMS_PER_THREAD: usize = 250;
/// Each thread may hold one object as a tree, so this bounds the memory.
const MAX_THREADS: usize = 4;

/// The results of `work`, in the order of `items`.
pub fn map<T: Sync, R: Send>(items: &[T], work: impl Fn(&T) -> R + Sync) -> Vec<R> {
    let run = |chunk: &[T]| chunk.iter().map(&work).collect::<Vec<_>>();
    if items.len() < 2 * MIN_ITEMS_PER_THREAD {
        return run(items);
    }
    let cores = thread::available_parallelism().map_or(1, NonZeroUsize::get);
    let threads = cores.min(MAX_THREADS).min(items.len() / MIN_ITEMS_PER_THREAD);
    let mut chunks = items.chunks(items.len().div_ceil(threads));
    let first = chunks.next().unwrap_or_default();
    thread::scope(|scope| {
        let spawn = |chunk| thread::Builder::new().spawn_scoped(scope, move || run(chunk)).map_err(|_| chunk);
        let others: Vec<_> = chunks.map(spawn).collect();
        let mut results = run(first);
        for other in others {
            // A chunk whose thread could not start is done here.
            results.extend(other.map_or_else(run, |thread| thread.join().unwrap_or_else(|panic| resume_unwind(panic))));
        }
        results
    })
}
