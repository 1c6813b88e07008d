//! Detects changes to a project's source files.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use walkdir::{DirEntry, WalkDir};

use crate::Project;

/// The folders that tools write into a project, besides hidden ones.
const OUTPUT_FOLDERS: [&str; 4] = ["dist", "target", "node_modules", "__pycache__"];

/// A snapshot of the files that a build may read. If two snapshots differ, the project needs a new build.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Sources {
    folders: BTreeSet<PathBuf>,
    files: BTreeSet<(PathBuf, u64, Option<SystemTime>)>,
}

impl Sources {
    /// Takes a snapshot of a project's folder. Settings and tests are left out, since a build does not read them.
    pub fn of(project: &Project) -> Self {
        let settings = format!("{}.yaml", project.name());
        let is_source = |entry: &DirEntry| {
            let name = entry.file_name().to_string_lossy();
            let is_other = name.starts_with('.') || name.ends_with('~') || name.ends_with(".test.yaml");
            entry.depth() == 0 || !(is_other || OUTPUT_FOLDERS.contains(&&*name) || name == settings)
        };
        let mut sources = Self::default();
        for entry in WalkDir::new(project.folder()).follow_links(true).into_iter().filter_entry(is_source).flatten() {
            match entry.metadata() {
                Ok(found) if found.is_dir() => sources.folders.insert(entry.into_path()),
                Ok(found) => sources.files.insert((entry.into_path(), found.len(), found.modified().ok())),
                Err(_) => continue,
            };
        }
        sources
    }

    /// The folders in which a change can matter.
    pub fn folders(&self) -> &BTreeSet<PathBuf> {
        &self.folders
    }

    pub(crate) fn files(&self) -> impl Iterator<Item = &Path> {
        self.files.iter().map(|(path, ..)| path.as_path())
    }

    pub(crate) fn with_extension<'a>(&'a self, extension: &'a str) -> impl Iterator<Item = &'a Path> {
        self.files().filter(|path| path.extension() == Some(extension.as_ref()))
    }
}
