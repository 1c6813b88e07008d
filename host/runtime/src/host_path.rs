//! The host's own files, which no folder of a plugin may reach.

use std::path::{Path, PathBuf};

/// A file or a folder of the host.
#[derive(Clone, Debug)]
pub struct HostPath {
    path: PathBuf,
    /// Such as `the compile cache`.
    name: &'static str,
    may_be_read: bool,
}

impl HostPath {
    /// A path that no plugin may write. It need not exist yet.
    pub fn read_only(name: &'static str, path: PathBuf) -> Self {
        Self { path, name, may_be_read: true }
    }

    /// A path that no plugin may read or write. It need not exist yet.
    pub fn private(name: &'static str, path: PathBuf) -> Self {
        Self { path, name, may_be_read: false }
    }

    /// Fails if `folder` holds this path or lies in it, and gives more access than the path allows.
    pub(crate) fn check(&self, folder: &Path, is_writable: bool) -> Result<(), String> {
        let own = resolved(&self.path);
        let granted = resolved(folder);
        let overlaps = own.starts_with(&granted) || granted.starts_with(&own);
        if !overlaps || self.may_be_read && !is_writable {
            return Ok(());
        }
        Err(format!(
            "its folder {} would let it {} {} at {}\nopen another folder under allow.files",
            granted.display(),
            if is_writable { "change" } else { "read" },
            self.name,
            own.display()
        ))
    }
}

/// An absolute path, with the links resolved in as much of it as exists.
fn resolved(path: &Path) -> PathBuf {
    let path = std::path::absolute(path).unwrap_or_else(|_| path.to_owned());
    let resolve = |ancestor: &Path| Some(ancestor.canonicalize().ok()?.join(path.strip_prefix(ancestor).ok()?));
    path.ancestors().find_map(resolve).map_or_else(|| path.clone(), |found| found.components().collect())
}
