//! Finds the files that may hold manifests, as ignore files and `--exclude` allow.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use ignore::gitignore::{Gitignore, GitignoreBuilder};
use kubehook_cluster::manifests::has_manifest_extension;
use walkdir::WalkDir;

use super::kustomize;
use crate::check::paths;

/// In one folder, a later file's rules win.
const IGNORE_FILES: [&str; 3] = [".gitignore", ".ignore", ".kubehookignore"];
const VERSION_CONTROL: [&str; 4] = [".git", ".hg", ".jj", ".svn"];

#[derive(Default)]
pub struct Files {
    /// The files to read, each once, in the order of their names.
    pub files: Vec<PathBuf>,
    /// The paths that cannot be listed or followed, each with the cause.
    pub unreadable: Vec<(PathBuf, String)>,
    /// How many folders and possible manifests an ignore file skips.
    pub ignored: usize,
    /// How many of those `--exclude` skips.
    pub excluded: usize,
    /// How many files have the name of no manifest.
    pub others: usize,
}

impl Files {
    pub fn find(roots: &[PathBuf], excludes: &[String]) -> Result<Self> {
        let mut builder = GitignoreBuilder::new("");
        for pattern in excludes {
            let anchored = pattern.strip_prefix("./").map(|rest| format!("/{rest}"));
            let added = builder.add_line(None, anchored.as_deref().unwrap_or(pattern));
            added.with_context(|| format!("--exclude {pattern} is not a pattern"))?;
        }
        let mut walk = Walk { found: Self::default(), excludes: builder.build()?, seen: HashSet::new() };
        for root in roots {
            let is_folder = root != Path::new("-")
                && root.metadata().with_context(|| format!("cannot read {}", root.display()))?.is_dir();
            if walk.is_excluded(&paths::normalized(root), is_folder) {
                walk.found.excluded += 1;
            } else if is_folder {
                walk.add_folder(root);
            } else {
                walk.add_file(root);
            }
        }
        Ok(walk.found)
    }
}

struct Walk {
    found: Files,
    excludes: Gitignore,
    /// The files and folders that have been added. A folder has its canonical path, since links may repeat it.
    seen: HashSet<PathBuf>,
}

impl Walk {
    fn add_file(&mut self, file: &Path) {
        if self.seen.insert(paths::absolute(file)) {
            self.found.files.push(file.to_owned());
        }
    }

    fn add_folder(&mut self, root: &Path) {
        let mut rules = rules_above(root);
        let above = rules.len();
        let mut entries = WalkDir::new(root).follow_links(true).sort_by_file_name().into_iter();
        while let Some(entry) = entries.next() {
            let (path, depth, file_type) = match &entry {
                Ok(entry) => (entry.path(), entry.depth(), Some(entry.file_type())),
                Err(error) if error.loop_ancestor().is_some() => continue,
                Err(error) => (error.path().unwrap_or(root), error.depth(), None),
            };
            let is_folder = file_type.map_or_else(|| path.is_dir(), |file_type| file_type.is_dir());
            rules.truncate(above + depth);
            let is_taken = depth == 0 || self.takes(root, path, is_folder, &rules);
            match (&entry, is_folder) {
                (Err(error), _) if is_taken => {
                    let cause = error.io_error().map_or_else(|| error.to_string(), ToString::to_string);
                    self.found.unreadable.push((path.to_owned(), cause));
                }
                (Ok(_), true) if is_taken && self.seen.insert(path.canonicalize().unwrap_or(path.to_owned())) => {
                    rules.push(rules_in(&paths::absolute(path)));
                }
                (Ok(_), true) => entries.skip_current_dir(),
                (Ok(entry), false) if is_taken && entry.file_type().is_file() => self.add_file(path),
                _ => {}
            }
        }
    }

    /// Whether a path below `root` is read. If it is not, it is counted.
    fn takes(&mut self, root: &Path, path: &Path, is_folder: bool, rules: &[Gitignore]) -> bool {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        // A mounted ConfigMap repeats its files in `..data`. Emacs and macOS keep files of their own beside a user's.
        if VERSION_CONTROL.contains(&&*name) || ["..", ".#", "._"].iter().any(|prefix| name.starts_with(prefix)) {
            return false;
        }
        let below_root = path.strip_prefix(root).unwrap_or(path);
        let count = if !is_folder && !has_manifest_extension(path) && !kustomize::is_kustomization(path) {
            &mut self.found.others
        } else if self.is_excluded(&paths::normalized(path), is_folder) || self.is_excluded(below_root, is_folder) {
            &mut self.found.excluded
        } else if is_ignored(rules, &paths::absolute(path), is_folder) {
            &mut self.found.ignored
        } else {
            return true;
        };
        *count += 1;
        false
    }

    fn is_excluded(&self, path: &Path, is_folder: bool) -> bool {
        // The folders above an absolute path are not the user's to name.
        let matched = match path.has_root() {
            true => self.excludes.matched(path, is_folder),
            false => self.excludes.matched_path_or_any_parents(path, is_folder),
        };
        path != Path::new(".") && matched.is_ignore()
    }
}

/// `rules` are those of the folders around the path, the outermost first.
fn is_ignored(rules: &[Gitignore], absolute: &Path, is_folder: bool) -> bool {
    let mut matches = rules.iter().rev().map(|rules| rules.matched(absolute, is_folder));
    matches.find(|matched| !matched.is_none()).is_some_and(|matched| matched.is_ignore())
}

/// As for git, a rule or a file that cannot be read ignores nothing.
fn rules_in(folder: &Path) -> Gitignore {
    let mut builder = GitignoreBuilder::new(folder);
    IGNORE_FILES.iter().for_each(|name| drop(builder.add(folder.join(name))));
    builder.build().unwrap_or_else(|_| Gitignore::empty())
}

/// The rules of the folders between a git repository's top and `root`. A named folder that they ignore is free of them.
fn rules_above(root: &Path) -> Vec<Gitignore> {
    let root = paths::absolute(root);
    let mut folders: Vec<_> = root.ancestors().collect();
    folders.truncate(folders.iter().position(|folder| folder.join(".git").exists()).map_or(0, |top| top + 1));
    let rules: Vec<_> = folders.iter().skip(1).rev().map(|folder| rules_in(folder)).collect();
    let ignores_folder = folders.iter().rev().zip(0..).any(|(folder, depth)| is_ignored(&rules[..depth], folder, true));
    let ignores_content = is_ignored(&rules, &root.join("any.yaml"), false);
    if ignores_folder || ignores_content { Vec::new() } else { rules }
}
