//! The files that a host follows. Any sign of change means "look again", and content decides.

mod folder;
mod manifests;
mod memo;
mod watch;
mod yaml_file;

pub use folder::{ModuleSource, PluginFiles, PluginFolder};
pub use manifests::ManifestFiles;
pub use watch::FileWatch;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

/// The folder that holds `file`.
fn folder_of(file: &Path) -> &Path {
    listable(file.parent().unwrap_or(file))
}

/// The folder of a bare file name is the empty path, which joins well and cannot be opened.
fn listable(folder: &Path) -> &Path {
    if folder.as_os_str().is_empty() { Path::new(".") } else { folder }
}

/// The folders in which a change to `file` can show: its own, and that of what it links to.
fn folders_behind(file: &Path) -> impl Iterator<Item = PathBuf> {
    let target = file.is_symlink().then(|| file.canonicalize().ok()).flatten();
    [Some(folder_of(file).to_owned()), target.map(|target| folder_of(&target).to_owned())].into_iter().flatten()
}

/// Remarks that every look at the files makes again, and that are worth one log line each.
#[derive(Default)]
struct Notes(BTreeSet<String>);

impl Notes {
    fn replace(&mut self, notes: Vec<String>) {
        for note in notes.iter().filter(|note| !self.0.contains(*note)) {
            tracing::warn!("{note}");
        }
        self.0 = notes.into_iter().collect();
    }
}
