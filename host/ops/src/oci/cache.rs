//! Manifests and modules on disk, each under its digest. Each read is verified, so the folder need not be trusted.

use std::fs::{self, DirBuilder};
use std::io::{self, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use tokio::task::spawn_blocking;
use tracing::warn;

use super::digest::digest_of;

pub struct PullCache(Option<PathBuf>);

impl PullCache {
    pub fn new(parent: Option<&Path>) -> Self {
        Self(parent.map(|parent| parent.join("pulled")))
    }

    pub async fn read(&self, digest: &str) -> Option<Vec<u8>> {
        let path = self.0.as_ref()?.join(file_name(digest));
        let digest = digest.to_owned();
        spawn_blocking(move || fs::read(path).ok().filter(|bytes| digest_of(bytes) == digest)).await.ok()?
    }

    /// Pulls work without the cache, so a failure is only a warning.
    pub async fn write(&self, digest: &str, bytes: &[u8]) {
        let Some(folder) = self.0.clone() else { return };
        let path = folder.join(file_name(digest));
        let bytes = bytes.to_vec();
        let store = move || {
            // The compile cache has the same parent folder, and needs that to be private.
            DirBuilder::new().recursive(true).mode(0o700).create(&folder)?;
            let mut temporary = tempfile::NamedTempFile::new_in(&folder)?;
            temporary.write_all(&bytes)?;
            temporary.persist(path).map(drop).map_err(io::Error::from)
        };
        if let Ok(Err(error)) = spawn_blocking(store).await {
            warn!("cannot cache {digest:.19}, so it will be pulled again: {error}");
        }
    }
}

fn file_name(digest: &str) -> String {
    digest.replace(':', "-")
}
