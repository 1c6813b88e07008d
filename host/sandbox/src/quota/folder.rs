//! The operations that add to a writable folder, each within its quota.

use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::sync::Arc;

use bytes::Bytes;
use parking_lot::Mutex;
use rustix::fs::{OFlags, fcntl_getfl, fcntl_setfl};
use rustix::io::Errno;
use wasmtime_wasi::p2::bindings::filesystem::types::ErrorCode;
use wasmtime_wasi::runtime::spawn_blocking;

use super::scan::Usage;
use super::usage::{CountGuard, FolderUsage};
use super::{Quota, Refusal, RefusalCause};

/// One instance's access to a writable folder.
pub struct WritableFolder {
    pub path: PathBuf,
    pub quota: Quota,
    pub usage: Arc<FolderUsage>,
    /// The distinct refusals that the host has not taken yet.
    pub refusals: Arc<Mutex<Vec<Refusal>>>,
}

/// Where in a file a write goes.
#[derive(Clone, Copy)]
pub enum Position {
    At(u64),
    End,
}

impl WritableFolder {
    /// Writes all of `bytes`, or none if they do not fit the quota.
    pub async fn write(self: Arc<Self>, file: Arc<File>, position: Position, bytes: Bytes) -> io::Result<()> {
        if bytes.is_empty() {
            return Ok(());
        }
        let mut count = self.usage.lock().await;
        spawn_blocking(move || {
            let length = file.metadata()?.len();
            let offset = match position {
                Position::At(offset) => offset,
                Position::End => length,
            };
            let growth = offset.saturating_add(bytes.len() as u64).saturating_sub(length);
            self.reserve(&mut count, Usage { bytes: growth, files: 0 })?;
            match position {
                Position::At(offset) => file.write_all_at(&bytes, offset),
                Position::End => append(&file, &bytes),
            }
        })
        .await
    }

    pub async fn set_size(self: Arc<Self>, file: Arc<File>, size: u64) -> io::Result<()> {
        let mut count = self.usage.lock().await;
        spawn_blocking(move || {
            let growth = size.saturating_sub(file.metadata()?.len());
            self.reserve(&mut count, Usage { bytes: growth, files: 0 })?;
            file.set_len(size)
        })
        .await
    }

    /// Reserves one more file, folder or link. Create it before dropping the result.
    pub async fn reserve_entry(self: Arc<Self>, mut count: CountGuard) -> io::Result<CountGuard> {
        spawn_blocking(move || {
            self.reserve(&mut count, Usage { bytes: 0, files: 1 })?;
            Ok(count)
        })
        .await
    }

    /// Refuses a rename or a hard link from another writable folder, as file systems with project quotas do.
    ///
    /// Writes through a descriptor that was opened in `source` would otherwise count against the wrong quota.
    pub fn check_same_folder(&self, source: &Self) -> Result<(), ErrorCode> {
        if Arc::ptr_eq(&self.usage, &source.usage) {
            return Ok(());
        }
        self.record(RefusalCause::OtherFolder(source.path.clone()));
        Err(ErrorCode::CrossDevice)
    }

    /// A refusal is `ENOSPC`, since wasmtime does not pass `EDQUOT` on to a guest.
    fn reserve(&self, count: &mut CountGuard, growth: Usage) -> io::Result<()> {
        self.usage.reserve(count, growth, self.quota).map_err(|cause| {
            self.record(cause);
            Errno::NOSPC.into()
        })
    }

    fn record(&self, cause: RefusalCause) {
        let refusal = Refusal { folder: self.path.clone(), cause };
        let mut refusals = self.refusals.lock();
        if !refusals.contains(&refusal) {
            refusals.push(refusal);
        }
    }
}

/// Appends without overwriting what another process appends meanwhile.
fn append(mut file: &File, bytes: &[u8]) -> io::Result<()> {
    let flags = fcntl_getfl(file)?;
    fcntl_setfl(file, flags | OFlags::APPEND)?;
    let written = file.write_all(bytes);
    fcntl_setfl(file, flags)?;
    written
}
