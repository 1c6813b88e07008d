//! Compares the paths of a check.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use anyhow::{Result, ensure};
use path_clean::PathClean;

static CURRENT_FOLDER: LazyLock<PathBuf> = LazyLock::new(|| std::env::current_dir().unwrap_or_default());

pub fn absolute(path: impl AsRef<Path>) -> PathBuf {
    CURRENT_FOLDER.join(path).clean()
}

/// One spelling for each path: relative to the current folder if it is inside that, and else absolute.
pub fn normalized(path: impl AsRef<Path>) -> PathBuf {
    let absolute = absolute(path);
    absolute.strip_prefix(&*CURRENT_FOLDER).map_or_else(|_| absolute.clone(), |inside| inside.clean())
}

/// Fails if a file that the check writes is one that it reads.
pub fn refuse_overwrites<'a>(
    written: impl Iterator<Item = &'a Path>,
    read: impl Iterator<Item = &'a Path>,
) -> Result<()> {
    let existing: BTreeSet<_> = written.filter_map(|file| file.canonicalize().ok()).collect();
    if existing.is_empty() {
        return Ok(());
    }
    for file in read.collect::<BTreeSet<_>>() {
        let is_written = file.is_file() && file.canonicalize().is_ok_and(|file| existing.contains(&file));
        ensure!(!is_written, "{} is an input of the check, so it is not overwritten", file.display());
    }
    Ok(())
}
