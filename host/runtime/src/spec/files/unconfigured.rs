//! Decides whether a module with no settings may run. Settings confine a plugin, so losing them must not widen it.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use super::settings_file::SettingsFile;
use crate::spec::settings::Settings;

/// How long a module that appears beside a running host waits for its settings.
const SETTINGS_DELAY: Duration = Duration::from_secs(2);

#[derive(Clone, Copy)]
enum History {
    /// The module appeared at this time, with no settings.
    Waiting(Instant),
    RunsAlone,
    HasHadSettings,
}

/// What the earlier scans of a folder have found.
#[derive(Default)]
pub struct Unconfigured {
    names: BTreeMap<String, History>,
    /// Every module that a `module` key has named, for as long as the file exists.
    named_modules: BTreeSet<PathBuf>,
    has_scanned: bool,
}

impl Unconfigured {
    pub fn note_settings(&mut self, name: &str) {
        self.names.insert(name.to_owned(), History::HasHadSettings);
    }

    pub fn note_named_modules(&mut self, modules: &BTreeSet<PathBuf>) {
        self.named_modules.retain(|module| module.exists());
        self.named_modules.extend(modules.iter().cloned());
    }

    pub fn has_had_settings(&self, name: &str) -> bool {
        matches!(self.names.get(name), Some(History::HasHadSettings))
    }

    /// Whether any settings have named `module`.
    pub fn was_named(&self, module: &Path) -> bool {
        self.named_modules.contains(module)
    }

    /// What stands in for the missing settings at `path`, or `None` while the module waits for them.
    ///
    /// `stray` is a file that may have been meant for any module: one that is not YAML, or settings that name none.
    pub fn settings(&mut self, name: &str, path: &Path, stray: Option<&Path>) -> Option<SettingsFile> {
        let history = self.names.entry(name.to_owned()).or_insert_with(|| History::Waiting(Instant::now()));
        match (*history, stray) {
            (History::HasHadSettings, _) => return Some(SettingsFile::removed(path)),
            (History::Waiting(_), Some(file)) => {
                return Some(SettingsFile::unreadable(format!(
                    "it has no settings, and {} belongs to no module, so it may have been meant for this one\n\
                     fix, rename or remove that file, or write `{{}}` in {}",
                    file.display(),
                    path.display()
                )));
            }
            (History::Waiting(since), None) if self.has_scanned && since.elapsed() < SETTINGS_DELAY => return None,
            _ => *history = History::RunsAlone,
        }
        Some(SettingsFile::valid(Settings::default()))
    }

    /// Forgets the names whose module has gone.
    pub fn finish_scan(&mut self, has_module: impl Fn(&str) -> bool) {
        self.names.retain(|name, _| has_module(name));
        self.has_scanned = true;
    }
}
