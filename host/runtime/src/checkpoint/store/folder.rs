//! A store in a folder that only its owner can read. Each shard has a subfolder, and each slot is a file.
//!
//! A host locks its shard's subfolder at its start. So shards can share a folder, and a leader and its standby cannot.

use std::collections::BTreeMap;
use std::fs::{self, DirBuilder, File, OpenOptions, TryLockError};
use std::io::{self, ErrorKind, Read, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use async_trait::async_trait;
use parking_lot::Mutex;

use super::interface::{CheckpointStore, HEAD, Slot, Stored};
use crate::checkpoint::error::CheckpointError;

/// The most that is read of one file. No file that kubehook writes is as large.
const MAX_FILE_BYTES: u64 = 16 << 20;

/// Keeps checkpoints in a folder.
#[derive(Clone)]
pub struct FolderStore {
    path: PathBuf,
    cluster_ids: Vec<String>,
    /// Every access holds this mutex, so one that was abandoned cannot overlap a later one.
    access: Arc<Mutex<Access>>,
}

#[derive(Default)]
struct Access {
    locks: BTreeMap<u32, File>,
    /// How often each slot has been written. The lock keeps other processes out, so this count is its version.
    writes: BTreeMap<Slot, u64>,
}

impl FolderStore {
    /// A store in `path`, for the cluster with these ids. The folder is created when a host first uses it.
    pub fn new(path: PathBuf, cluster_ids: Vec<String>) -> Self {
        Self { path, cluster_ids, access: Arc::default() }
    }

    fn folder(&self, shard: u32) -> PathBuf {
        self.path.join(format!("shard-{shard}"))
    }

    fn file(&self, slot: Slot) -> PathBuf {
        let name = if slot.number == HEAD { "head.json".to_owned() } else { format!("segment-{}", slot.number) };
        self.folder(slot.shard).join(name)
    }

    /// Takes the shard's lock, unless this store has it and its file still exists.
    fn lock(&self, shard: u32, access: &mut Access) -> Result<(), CheckpointError> {
        let folder = self.folder(shard);
        let path = folder.join("lock");
        if access.locks.contains_key(&shard) && path.exists() {
            return Ok(());
        }
        access.locks.remove(&shard);
        let created = DirBuilder::new().recursive(true).mode(0o700).create(&folder).and_then(|()| create(&path));
        let file = created.map_err(|error| failed("use", &folder, &error))?;
        match file.try_lock() {
            Ok(()) => drop(access.locks.insert(shard, file)),
            Err(TryLockError::Error(error)) => return Err(failed("lock", &folder, &error)),
            Err(TryLockError::WouldBlock) => {
                return Err(CheckpointError::Refused(format!(
                    "a running host uses the checkpoint in {}\n\
                     stop that host, or give a second one another --checkpoint DIR, or --checkpoint none",
                    folder.display()
                )));
            }
        }
        Ok(())
    }

    async fn blocking<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Self, &mut Access) -> Result<T, CheckpointError> + Send + 'static,
    ) -> Result<T, CheckpointError> {
        let store = self.clone();
        let task = tokio::task::spawn_blocking(move || work(&store, &mut store.access.lock()));
        task.await.map_err(|error| CheckpointError::Unavailable(error.to_string()))?
    }
}

#[async_trait]
impl CheckpointStore for FolderStore {
    fn location(&self, shard: u32) -> String {
        self.folder(shard).display().to_string()
    }

    fn segment_slots(&self) -> u32 {
        u16::MAX.into()
    }

    fn cluster_ids(&self, _: u32) -> Vec<String> {
        self.cluster_ids.clone()
    }

    async fn acquire(&self, shard: u32) -> Result<(), CheckpointError> {
        self.blocking(move |store, access| {
            store.lock(shard, access)?;
            // The lock file can be opened in a folder that takes no new file.
            let temporary = store.folder(shard).join(TEMPORARY);
            let probed = create(&temporary).and_then(|_| fs::remove_file(&temporary));
            probed.map_err(|error| failed("write", &store.folder(shard), &error))
        })
        .await
    }

    async fn read(&self, slot: Slot) -> Result<Stored, CheckpointError> {
        self.blocking(move |store, access| {
            let path = store.file(slot);
            let mut bytes = Vec::new();
            let bytes = match File::open(&path).and_then(|file| file.take(MAX_FILE_BYTES).read_to_end(&mut bytes)) {
                Ok(_) => Some(bytes),
                Err(error) if error.kind() == ErrorKind::NotFound => None,
                Err(error) => return Err(failed("read", &path, &error)),
            };
            Ok(Stored { bytes, version: access.writes.entry(slot).or_default().to_string() })
        })
        .await
    }

    async fn write(&self, slot: Slot, bytes: Option<Vec<u8>>, version: &str) -> Result<String, CheckpointError> {
        let version = version.to_owned();
        self.blocking(move |store, access| {
            store.lock(slot.shard, access)?;
            let writes = access.writes.entry(slot).or_default();
            if writes.to_string() != version {
                return Err(CheckpointError::Conflict(store.location(slot.shard)));
            }
            *writes += 1;
            let path = store.file(slot);
            let written = match bytes {
                Some(bytes) => replace(&store.folder(slot.shard), &path, &bytes),
                None => remove(&path),
            };
            written.map(|()| writes.to_string()).map_err(|error| failed("write", &path, &error))
        })
        .await
    }
}

/// The file that a write fills before it gets its slot's name.
const TEMPORARY: &str = "new";

fn create(path: &Path) -> io::Result<File> {
    OpenOptions::new().write(true).create(true).truncate(true).mode(0o600).open(path)
}

/// After a crash, `path` has either its old content or all of `bytes`.
fn replace(folder: &Path, path: &Path, bytes: &[u8]) -> io::Result<()> {
    let temporary = folder.join(TEMPORARY);
    let mut file = create(&temporary)?;
    file.write_all(bytes)?;
    file.sync_data()?;
    fs::rename(&temporary, path)?;
    File::open(folder)?.sync_all()
}

fn remove(path: &Path) -> io::Result<()> {
    fs::remove_file(path).or_else(|error| if error.kind() == ErrorKind::NotFound { Ok(()) } else { Err(error) })
}

fn failed(verb: &str, path: &Path, error: &io::Error) -> CheckpointError {
    let message = format!("cannot {verb} the checkpoint at {}: {error}", path.display());
    match error.kind() {
        ErrorKind::StorageFull | ErrorKind::QuotaExceeded => CheckpointError::Unavailable(message),
        _ => CheckpointError::Refused(format!(
            "{message}\nname a folder that this user can write with --checkpoint DIR, or pass --checkpoint none"
        )),
    }
}
