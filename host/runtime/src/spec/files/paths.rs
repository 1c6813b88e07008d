//! The folders that a path leads to.

use std::path::{Path, PathBuf};

/// The folder that holds `file`.
pub fn folder_of(file: &Path) -> &Path {
    listable(file.parent().unwrap_or(file))
}

/// The folder of a bare file name is the empty path, which can be joined but cannot be opened.
pub fn listable(folder: &Path) -> &Path {
    if folder.as_os_str().is_empty() { Path::new(".") } else { folder }
}

/// The folders in which a change to `file` can show: its own, and that of its link's target.
pub fn folders_to_watch(file: &Path) -> impl Iterator<Item = PathBuf> {
    let target = file.is_symlink().then(|| file.canonicalize().ok()).flatten();
    [Some(folder_of(file).to_owned()), target.map(|target| folder_of(&target).to_owned())].into_iter().flatten()
}
