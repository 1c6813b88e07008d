//! Reads a file again only when it may have changed, and does not mistake a save for a removal.

use std::collections::BTreeMap;
use std::fs::{self, File, Metadata};
use std::io::{self, Read};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};

/// Editors, `cp` and build tools remove or empty a file before they write it. For this long, such a
/// file keeps its last content.
const SAVE_GRACE_PERIOD: Duration = Duration::from_secs(2);
/// The coarsest resolution of file times on common file systems.
const TIME_RESOLUTION: Duration = Duration::from_secs(2);

/// What `stat` says about a file's content.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct FileStamp {
    inode: u64,
    length: u64,
    changed: (i64, i64),
}

impl FileStamp {
    /// `None` for a file so fresh that another write could leave its times as they are.
    pub fn of(metadata: &Metadata) -> Option<Self> {
        let changed = SystemTime::UNIX_EPOCH + Duration::from_secs(metadata.ctime().unsigned_abs());
        let age = changed.elapsed().unwrap_or_else(|ahead| ahead.duration());
        let changed = (metadata.ctime(), metadata.ctime_nsec());
        (age > TIME_RESOLUTION).then(|| Self { inode: metadata.ino(), length: metadata.len(), changed })
    }
}

struct CachedFile<T> {
    content: Result<T, String>,
    stamp: Option<FileStamp>,
    was_empty: bool,
    blank_since: Option<Instant>,
    is_used: bool,
}

/// Files of one format, each parsed into a `T`.
pub struct FileCache<T> {
    files: BTreeMap<PathBuf, CachedFile<T>>,
    limit: u64,
    parse: fn(&Path, Vec<u8>) -> T,
}

impl<T: Clone> FileCache<T> {
    pub fn new(limit: u64, parse: fn(&Path, Vec<u8>) -> T) -> Self {
        Self { files: BTreeMap::new(), limit, parse }
    }

    /// What the file holds, or why it cannot be read. `None` if there is no such file.
    pub fn read(&mut self, path: &Path) -> Option<Result<T, String>> {
        let metadata = fs::metadata(path);
        let is_missing = metadata.as_ref().is_err_and(|error| error.kind() == io::ErrorKind::NotFound);
        let is_empty = metadata.as_ref().is_ok_and(|metadata| metadata.len() == 0);
        let stamp = metadata.as_ref().ok().and_then(FileStamp::of);
        if let Some(known) = self.files.get_mut(path) {
            let is_blank = is_missing || is_empty && !known.was_empty;
            known.blank_since = is_blank.then(|| known.blank_since.unwrap_or_else(Instant::now));
            let unchanged = stamp.is_some() && stamp == known.stamp && known.content.is_ok();
            if unchanged || known.blank_since.is_some_and(|since| since.elapsed() < SAVE_GRACE_PERIOD) {
                known.is_used = true;
                return Some(known.content.clone());
            }
        }
        if is_missing {
            self.files.remove(path);
            return None;
        }
        let bytes = metadata.and_then(|metadata| read_limited(path, &metadata, self.limit));
        let content = bytes
            .map(|bytes| (self.parse)(path, bytes))
            .map_err(|error| format!("cannot read {}: {error}", path.display()));
        let cached =
            CachedFile { content: content.clone(), stamp, was_empty: is_empty, blank_since: None, is_used: true };
        self.files.insert(path.to_owned(), cached);
        Some(content)
    }

    /// Forgets the files that were not read since this was last called.
    pub fn forget_unused(&mut self) {
        self.files.retain(|_, file| std::mem::take(&mut file.is_used));
    }

    pub fn paths(&self) -> impl Iterator<Item = &PathBuf> {
        self.files.keys()
    }
}

fn read_limited(path: &Path, metadata: &Metadata, limit: u64) -> io::Result<Vec<u8>> {
    // Opening a pipe would wait for ever.
    if !metadata.is_file() {
        return Err(io::Error::other("it is not a file"));
    }
    if metadata.len() > limit {
        return Err(io::Error::other(format!("it is larger than the limit of {} MiB", limit >> 20)));
    }
    let mut bytes = Vec::with_capacity(usize::try_from(metadata.len()).unwrap_or_default());
    File::open(path)?.take(limit).read_to_end(&mut bytes)?;
    Ok(bytes)
}
