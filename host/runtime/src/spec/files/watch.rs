//! Notices changes in some folders.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use notify::{Config, EventKindMask, RecommendedWatcher, RecursiveMode, Watcher};
use tokio::sync::Notify;
use tokio::time::timeout;
use tracing::{debug, warn};

/// Some file systems send no events, and a watch can fail, so the folders are also scanned this often.
const RESCAN_INTERVAL: Duration = Duration::from_secs(1);
/// While every folder is watched, scans with no event are spaced by this many times their own duration.
const WATCHED_RESCAN_FACTOR: u32 = 1000;
const MAX_RESCAN_INTERVAL: Duration = Duration::from_secs(5 * 60);
/// A save is several events. It counts as finished after this long without one.
const DEBOUNCE: Duration = Duration::from_millis(50);

/// Says when to scan some folders again.
pub struct FileWatch {
    watcher: Option<RecommendedWatcher>,
    watched: BTreeSet<PathBuf>,
    changed: Arc<Notify>,
}

impl Default for FileWatch {
    fn default() -> Self {
        let changed = Arc::new(Notify::new());
        let signal = Arc::clone(&changed);
        // By default a read is an event too, and every scan would cause the next.
        let config = Config::default().with_event_kinds(EventKindMask::CORE);
        let watcher = RecommendedWatcher::new(move |_: notify::Result<notify::Event>| signal.notify_one(), config);
        let watcher = watcher.inspect_err(|error| {
            warn!("cannot watch files ({error}), so looking for changes every {RESCAN_INTERVAL:?}")
        });
        Self { watcher: watcher.ok(), watched: BTreeSet::new(), changed }
    }
}

impl FileWatch {
    /// Waits until something in `folders` may have changed and is no longer being written.
    pub async fn changed(&mut self, folders: &BTreeSet<PathBuf>) {
        self.changed_after_scan(folders, Duration::ZERO).await;
    }

    /// Like [`changed`](Self::changed), but the longer the last scan took, the later one is repeated with no event.
    pub async fn changed_after_scan(&mut self, folders: &BTreeSet<PathBuf>, scan: Duration) {
        // A folder that is watched only from now on may have changed since it was scanned.
        let was_watched = self.watched == *folders;
        self.watch(folders);
        let spaced = (scan * WATCHED_RESCAN_FACTOR).clamp(RESCAN_INTERVAL, MAX_RESCAN_INTERVAL);
        let interval = if was_watched { spaced } else { RESCAN_INTERVAL };
        if timeout(interval, self.changed.notified()).await.is_ok() {
            let quiet = async { while timeout(DEBOUNCE, self.changed.notified()).await.is_ok() {} };
            timeout(RESCAN_INTERVAL, quiet).await.ok();
        }
    }

    fn watch(&mut self, folders: &BTreeSet<PathBuf>) {
        let Some(watcher) = &mut self.watcher else { return };
        for folder in self.watched.extract_if(.., |folder| !folders.contains(folder)) {
            watcher.unwatch(&folder).ok();
        }
        for folder in folders - &self.watched {
            match watcher.watch(&folder, RecursiveMode::NonRecursive) {
                Ok(()) => drop(self.watched.insert(folder)),
                Err(error) => debug!("cannot watch {}: {error}", folder.display()),
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use tempfile::TempDir;
    use tokio::time::Instant;

    use super::*;

    async fn seconds_until_rescan(watch: &mut FileWatch, folders: &BTreeSet<PathBuf>, scan_millis: u64) -> u64 {
        let started = Instant::now();
        watch.changed_after_scan(folders, Duration::from_millis(scan_millis)).await;
        started.elapsed().as_secs()
    }

    #[tokio::test(start_paused = true)]
    async fn a_slow_scan_is_repeated_seldom_once_every_folder_is_watched() {
        let folder = TempDir::new().unwrap();
        let mut folders = BTreeSet::from([folder.path().to_owned()]);
        let mut watch = FileWatch::default();
        for (scan_millis, seconds) in [(100, 1), (100, 100), (0, 1), (9000, 300)] {
            assert_eq!(seconds_until_rescan(&mut watch, &folders, scan_millis).await, seconds);
        }
        folders.insert(folder.path().join("cannot-be-watched"));
        for _ in 0..2 {
            assert_eq!(seconds_until_rescan(&mut watch, &folders, 100).await, 1);
        }
    }
}
