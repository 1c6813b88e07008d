//! Manifests and modules on disk, each under its digest. Each read is verified, so the folder need not be trusted.
//!
//! Past its size limit the cache loses the files that were used least recently. A file that any process has an
//! [`EntryLock`] on stays, so a running host can load its plugins again while their registry is down.

use std::fs::{self, DirBuilder, File};
use std::io::{self, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use kubehook_cluster::bounded;
use tokio::task::spawn_blocking;
use tracing::warn;

use super::digest::digest_of;

const MAX_CACHE_BYTES: u64 = 1 << 30;
/// The least that a file counts, since it takes a block of the disk.
const BLOCK_BYTES: u64 = 4 << 10;
/// The start of the name of each file that the cache makes, finished or not.
const PREFIX: &str = "sha256-";

pub struct PullCache(Option<PathBuf>);

/// Keeps one file in the cache until it is dropped.
pub struct EntryLock {
    _file: File,
}

impl PullCache {
    pub fn new(parent: Option<&Path>) -> Self {
        Self(parent.map(|parent| parent.join("pulled")))
    }

    /// The content with this digest, if the cache has it and it is at most `limit` bytes long.
    pub async fn read(&self, digest: &str, limit: u64) -> Option<(Vec<u8>, EntryLock)> {
        let path = self.0.as_ref()?.join(file_name(digest));
        let digest = digest.to_owned();
        spawn_blocking(move || read_verified(&path, &digest, limit)).await.ok()?
    }

    /// Pulls work without the cache, so a failure is only a warning.
    pub async fn write(&self, digest: &str, bytes: &[u8]) -> Option<EntryLock> {
        let folder = self.0.clone()?;
        // Replacing an intact file would leave other processes with a lock on the old one.
        if let Some((_, lock)) = self.read(digest, bytes.len() as u64).await {
            return Some(lock);
        }
        let path = folder.join(file_name(digest));
        let bytes = bytes.to_vec();
        let store = move || {
            // The compile cache has the same parent folder, and needs that to be private.
            DirBuilder::new().recursive(true).mode(0o700).create(&folder)?;
            let mut temporary = tempfile::NamedTempFile::with_prefix_in(PREFIX, &folder)?;
            temporary.as_file().try_lock_shared().ok();
            temporary.write_all(&bytes)?;
            io::Result::Ok(EntryLock { _file: temporary.persist(path)? })
        };
        let stored = spawn_blocking(store).await.ok()?;
        stored.inspect_err(|error| warn!("cannot cache {digest:.19}, so it will be pulled again: {error}")).ok()
    }

    /// Removes files until the cache is within its limit, or only locked ones are left.
    pub async fn trim(&self) {
        if let Some(folder) = self.0.clone() {
            spawn_blocking(move || trim(&folder)).await.ok();
        }
    }
}

fn read_verified(path: &Path, digest: &str, limit: u64) -> Option<(Vec<u8>, EntryLock)> {
    // Opening a pipe would wait for ever.
    let file = path.is_file().then(|| File::open(path).ok())??;
    // The cache may be read-only, or on a file system with no locks.
    file.try_lock_shared().ok();
    let bytes = bounded::read_open_file(&file, limit).ok().filter(|bytes| digest_of(bytes) == digest)?;
    file.set_modified(SystemTime::now()).ok();
    Some((bytes, EntryLock { _file: file }))
}

fn trim(folder: &Path) {
    let describe = |entry: fs::DirEntry| {
        let is_own = entry.file_name().as_encoded_bytes().starts_with(PREFIX.as_bytes());
        let metadata = entry.metadata().ok().filter(|metadata| is_own && metadata.is_file())?;
        Some((metadata.modified().ok()?, metadata.len().max(BLOCK_BYTES), entry.path()))
    };
    let mut files: Vec<_> = fs::read_dir(folder).into_iter().flatten().flatten().filter_map(describe).collect();
    files.sort();
    let mut total: u64 = files.iter().map(|(_, size, _)| size).sum();
    for (_, size, path) in files {
        if total <= MAX_CACHE_BYTES {
            break;
        }
        match remove_unless_locked(&path) {
            Ok(false) => {}
            Err(error) if error.kind() != io::ErrorKind::NotFound => {
                warn!("cannot remove {} from the cache: {error}", path.display());
            }
            _ => total -= size,
        }
    }
}

fn remove_unless_locked(path: &Path) -> io::Result<bool> {
    let file = File::open(path)?;
    if matches!(file.try_lock(), Err(fs::TryLockError::WouldBlock)) {
        return Ok(false);
    }
    fs::remove_file(path).map(|()| true)
}

fn file_name(digest: &str) -> String {
    digest.replace(':', "-")
}
