//! The files that a suite is made of. Each is stamped before it is read, so that no later change is missed.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use kubehook_cluster::manifests::{self, Manifests};
use kubehook_cluster::{bounded, yaml};
use kubehook_sandbox::{MAX_MODULE_BYTES, Module};
use walkdir::{DirEntry, WalkDir};

use super::cargo_build;
use crate::format::Body;

const MAX_TEXT_BYTES: u64 = 4 << 20;
const SUFFIXES: [&str; 2] = [".test.yaml", ".test.yml"];
/// These folders are not searched: they are large, and hold only copies and other projects' tests.
const BUILD_FOLDERS: [&str; 2] = ["target", "node_modules"];

/// The metadata that shows whether a file has changed.
#[derive(Clone, Copy, PartialEq)]
struct Stamp {
    modified: SystemTime,
    size: u64,
}

/// The test files that a search found, or why it failed.
type SearchResult = Result<Vec<PathBuf>, String>;

#[derive(Default)]
pub struct Sources {
    roots: Vec<PathBuf>,
    /// The result of the last search below `roots`, if there was one.
    found: Option<SearchResult>,
    /// A file that was looked for and is missing has no stamp.
    stamps: BTreeMap<PathBuf, Option<Stamp>>,
    modules: BTreeMap<PathBuf, Module>,
}

impl Sources {
    pub fn find(&mut self, roots: Vec<PathBuf>) -> SearchResult {
        self.roots = roots;
        self.found.insert(test_files(&self.roots)).clone()
    }

    /// When the file was last changed, if there is one.
    pub fn modified(&mut self, path: &Path) -> Option<SystemTime> {
        self.track(path).map(|stamp| stamp.modified)
    }

    pub fn read_text(&mut self, path: &Path) -> Result<String, String> {
        let bytes = self.read(path, MAX_TEXT_BYTES)?;
        yaml::decode(&bytes).map(String::from).map_err(|error| error.in_file(path.display()))
    }

    pub fn read_module(&mut self, path: &Path) -> Result<Module, String> {
        if let Some(module) = self.modules.get(path) {
            return Ok(module.clone());
        }
        if self.track(path).is_none() {
            return Err(format!("there is no {}\nbuild the plugin first, as with `kubehook build`", path.display()));
        }
        let module = Module::new(self.read(path, MAX_MODULE_BYTES)?);
        cargo_build::check_is_current(path)?;
        self.modules.insert(path.to_owned(), module.clone());
        Ok(module)
    }

    pub fn read_objects(&mut self, path: &Path) -> Result<Vec<Body>, String> {
        self.track(path);
        for entry in manifests::walk(path).flatten() {
            self.track(entry.path());
        }
        let mut manifests = Manifests::default();
        manifests.read_path(path).map_err(|error| error.to_string())?;
        if manifests.objects.is_empty() {
            return Err(format!("{} holds no Kubernetes object", path.display()));
        }
        let body = |manifest: manifests::Manifest| {
            Body::try_from(manifest.body().map_err(|error| error.to_string())?)
                .map_err(|problem| format!("{}: {problem}", manifest.origin))
        };
        manifests.objects.into_iter().map(body).collect()
    }

    pub fn have_changed(&self) -> bool {
        self.stamps.iter().any(|(path, recorded)| stamp(path) != *recorded)
            || self.found.as_ref().is_some_and(|found| *found != test_files(&self.roots))
    }

    pub fn folders(&self) -> BTreeSet<PathBuf> {
        let present = self.stamps.iter().filter(|(_, stamp)| stamp.is_some());
        present.map(|(path, _)| Path::new(".").join(folder_of(path))).collect()
    }

    fn read(&mut self, path: &Path, limit: u64) -> Result<Vec<u8>, String> {
        if self.track(path).is_some_and(|stamp| stamp.size > limit) {
            return Err(format!("{} is larger than the limit of {} MiB", path.display(), limit >> 20));
        }
        bounded::read_file(path, limit).map_err(|error| format!("cannot read {}: {error}", path.display()))
    }

    fn track(&mut self, path: &Path) -> Option<Stamp> {
        *self.stamps.entry(path.to_owned()).or_insert_with(|| stamp(path))
    }
}

fn stamp(path: &Path) -> Option<Stamp> {
    let metadata = path.metadata().ok()?;
    Some(Stamp { modified: metadata.modified().ok()?, size: metadata.len() })
}

/// A test file's name without its suffix.
pub fn stem(path: &Path) -> Option<&str> {
    let name = path.file_name()?.to_str()?;
    SUFFIXES.iter().find_map(|suffix| {
        let (stem, end) = name.split_at_checked(name.len().checked_sub(suffix.len())?)?;
        end.eq_ignore_ascii_case(suffix).then_some(stem)
    })
}

fn test_files(roots: &[PathBuf]) -> SearchResult {
    let is_searched = |entry: &DirEntry| {
        let name = entry.file_name().to_string_lossy();
        entry.depth() == 0 || !name.starts_with('.') && !BUILD_FOLDERS.contains(&&*name)
    };
    let mut files = Vec::new();
    for root in roots {
        for entry in WalkDir::new(root).sort_by_file_name().into_iter().filter_entry(is_searched) {
            let path = entry.map(DirEntry::into_path).map_err(|error| {
                let cause = error.io_error().map_or_else(|| error.to_string(), ToString::to_string);
                format!("cannot read {}: {cause}", error.path().unwrap_or(root).display())
            })?;
            let path = path.strip_prefix(".").unwrap_or(&path);
            if stem(path).is_some() && path.is_file() && !files.iter().any(|known| known == path) {
                files.push(path.to_owned());
            }
        }
    }
    Ok(files)
}

pub fn folder_of(file: &Path) -> &Path {
    file.parent().unwrap_or(Path::new(""))
}
