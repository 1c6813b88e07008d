//! Manifests and modules on disk, each under its digest. What is read is checked, so the folder need not be trusted.

use std::fs::{self, DirBuilder};
use std::io::{self, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use tokio::task::spawn_blocking;
use tracing::warn;

use super::digest_of;

pub struct Cache(Option<PathBuf>);

impl Cache {
    pub fn new(parent: Option<&Path>) -> Self {
        Self(parent.map(|parent| parent.join("pulled")))
    }

    pub async fn read(&self, digest: &str) -> Option<Vec<u8>> {
        let (path, digest) = (self.0.as_ref()?.join(file_name(digest)), digest.to_owned());
        spawn_blocking(move || fs::read(path).ok().filter(|bytes| digest_of(bytes) == digest)).await.ok()?
    }

    /// All works without it, so a failure is a warning.
    pub async fn write(&self, digest: &str, bytes: &[u8]) {
        let Some(folder) = self.0.clone() else { return };
        let (path, bytes) = (folder.join(file_name(digest)), bytes.to_vec());
        let store = move || {
            // The compile cache is beside it, and wants a parent that is private.
            DirBuilder::new().recursive(true).mode(0o700).create(&folder)?;
            let mut draft = tempfile::NamedTempFile::new_in(&folder)?;
            draft.write_all(&bytes)?;
            draft.persist(path).map(drop).map_err(io::Error::from)
        };
        if let Ok(Err(error)) = spawn_blocking(store).await {
            warn!("cannot cache {digest:.19}, so it will be pulled again: {error}");
        }
    }
}

fn file_name(digest: &str) -> String {
    digest.replace(':', "-")
}
