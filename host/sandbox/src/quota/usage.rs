//! The count of what one folder holds, which all its writers share.

use std::collections::HashMap;
use std::fs::File;
use std::io;
use std::path::Path;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokio::sync::{Mutex as AsyncMutex, OwnedMutexGuard};

use super::scan::{FileId, Usage, scan};
use super::{Quota, RefusalCause};

/// How long a scan is trusted. Only a scan finds what other processes add to the folder.
const MIN_SCAN_INTERVAL: Duration = Duration::from_secs(10);
/// A slow scan is trusted for this many times its own duration.
const SCAN_INTERVAL_FACTOR: u32 = 100;

/// The folders that instances can write to now.
#[derive(Default)]
pub struct UsageRegistry(Mutex<HashMap<FileId, Weak<FolderUsage>>>);

impl UsageRegistry {
    /// The usage of the folder at `path`. The next operation that adds to the folder scans it.
    pub(super) fn open(&self, path: &Path) -> io::Result<Arc<FolderUsage>> {
        let folder = File::open(path)?;
        let id = FileId::of(&rustix::fs::fstat(&folder)?);
        let mut folders = self.0.lock();
        folders.retain(|_, usage| usage.strong_count() > 0);
        let usage = folders.get(&id).and_then(Weak::upgrade).unwrap_or_else(|| {
            let usage = Arc::new(FolderUsage {
                folder,
                count: Arc::default(),
                scan_expires: Mutex::default(),
                open_files: Mutex::default(),
            });
            folders.insert(id, Arc::downgrade(&usage));
            usage
        });
        *usage.scan_expires.lock() = None;
        Ok(usage)
    }
}

pub struct FolderUsage {
    folder: File,
    /// An upper bound on the usage. An operation holds the lock until it has run, so that no scan misses it.
    count: Arc<AsyncMutex<Usage>>,
    scan_expires: Mutex<Option<Instant>>,
    /// The files that guests have opened. Each keeps its space after it is deleted.
    open_files: Mutex<Vec<Weak<File>>>,
}

/// The lock on a folder's count.
pub type CountGuard = OwnedMutexGuard<Usage>;

impl FolderUsage {
    pub async fn lock(&self) -> CountGuard {
        Arc::clone(&self.count).lock_owned().await
    }

    pub fn add_open_file(&self, file: &Arc<File>) {
        let mut open_files = self.open_files.lock();
        if open_files.len() == open_files.capacity() {
            open_files.retain(|file| file.strong_count() > 0);
        }
        open_files.push(Arc::downgrade(file));
    }

    /// Adds `growth` to the count, if it fits `quota`. This may scan the folder, so it blocks.
    pub fn reserve(&self, count: &mut CountGuard, growth: Usage, quota: Quota) -> Result<(), RefusalCause> {
        if growth.bytes == 0 && growth.files == 0 {
            return Ok(());
        }
        let is_current = self.scan_expires.lock().is_some_and(|expires| Instant::now() < expires);
        if !is_current || check(**count, growth, quota).is_err() {
            **count = self.scan().map_err(|error| RefusalCause::Unmeasurable(error.to_string()))?;
            check(**count, growth, quota)?;
        }
        **count = count.plus(growth);
        Ok(())
    }

    fn scan(&self) -> io::Result<Usage> {
        let started = Instant::now();
        let open_files: Vec<_> = self.open_files.lock().iter().filter_map(Weak::upgrade).collect();
        let usage = scan(&self.folder, &open_files)?;
        let interval = MIN_SCAN_INTERVAL.max(started.elapsed() * SCAN_INTERVAL_FACTOR);
        *self.scan_expires.lock() = Some(Instant::now() + interval);
        Ok(usage)
    }
}

/// Checks only what grows, so that a folder with too many files can still be written to, and the other way round.
fn check(used: Usage, growth: Usage, quota: Quota) -> Result<(), RefusalCause> {
    let total = used.plus(growth);
    if growth.bytes > 0 && total.bytes > quota.bytes {
        return Err(RefusalCause::Bytes(quota.bytes));
    }
    if growth.files > 0 && total.files > quota.files {
        return Err(RefusalCause::Files(quota.files));
    }
    Ok(())
}
