//! The settings and the module of one plugin, as they were read.

use std::path::PathBuf;
use std::sync::Arc;

use kubehook_capabilities::grants::{Grants, Permissions};
use kubehook_sandbox::Module;

use super::settings_file::{Content, SettingsFile};
use crate::spec::settings::Settings;

/// What is on disk for one plugin. Two are equal if loading them would give the same version.
#[derive(Clone)]
pub struct PluginFiles {
    /// The name of the settings file or the module, without the extension.
    pub name: Arc<str>,
    /// Where the settings are, or would be.
    pub settings_path: PathBuf,
    /// The settings, or what is wrong with them.
    pub settings: Result<Arc<Settings>, String>,
    /// The grants, which can often be read even if the rest of the settings cannot.
    pub grants: Option<Arc<Grants>>,
    /// `dryRun`, which can often be read too.
    pub dry_run: bool,
    /// Where the module is: a path, or a registry reference.
    pub module_path: PathBuf,
    /// The module, or why it cannot be read.
    pub module: Result<ModuleSource, String>,
    /// The settings and the module of the plugin's shadow.
    pub shadow: Option<Box<Self>>,
    settings_bytes: Option<Arc<[u8]>>,
    content: Content,
}

/// Where a plugin's module comes from.
#[derive(Clone, PartialEq)]
pub enum ModuleSource {
    /// A file that has been read.
    File(Module),
    /// A registry reference that has yet to be fetched.
    Registry(String),
}

impl PluginFiles {
    /// A plugin whose settings were not read from a file of their own. Their paths are relative to `settings_path`.
    ///
    /// Comparisons use `revision` in place of the settings, so new settings need a new `revision` to cause a reload.
    pub fn new(
        name: &str,
        settings_path: PathBuf,
        settings: Settings,
        (module_path, module): (PathBuf, Module),
        revision: u64,
    ) -> Self {
        let file = SettingsFile { bytes: Some(revision.to_le_bytes().into()), ..SettingsFile::valid(settings) };
        Self::from_parts(name, settings_path, file, module_path, Ok(ModuleSource::File(module)))
    }

    pub(super) fn from_parts(
        name: &str,
        settings_path: PathBuf,
        file: SettingsFile,
        module_path: PathBuf,
        module: Result<ModuleSource, String>,
    ) -> Self {
        let SettingsFile { bytes: settings_bytes, settings, grants, dry_run, content, .. } = file;
        Self {
            name: name.into(),
            settings_path,
            settings,
            grants,
            dry_run,
            module_path,
            module,
            shadow: None,
            settings_bytes,
            content,
        }
    }

    /// Whether the live version stays as it is, since at most its shadow differs in `other`.
    pub(crate) fn has_same_live_version(&self, other: &Self) -> bool {
        let has_same_settings = match (&self.settings, &other.settings) {
            (Ok(own), Ok(others)) if own.differs_only_in_shadow(others) => true,
            (own, others) => self.settings_bytes == other.settings_bytes && own.as_ref().err() == others.as_ref().err(),
        };
        has_same_settings && self.module == other.module
    }

    /// The permissions that follow `earlier`, as far as the settings can be read. Broken settings cannot end a dry run.
    pub(crate) fn permissions(&self, earlier: &Permissions) -> Permissions {
        let is_paused = match self.content {
            _ if self.grants.is_some() => false,
            Content::Removed => true,
            // The administrator may have meant to take a grant away.
            Content::Yaml => earlier.is_paused || earlier.grants != Grants::default(),
            Content::Blank | Content::Unreadable => earlier.is_paused,
        };
        Permissions {
            grants: self.grants.as_deref().unwrap_or(&earlier.grants).clone(),
            dry_run: self.dry_run || self.settings.is_err() && earlier.dry_run,
            is_paused,
        }
    }
}

impl PartialEq for PluginFiles {
    fn eq(&self, other: &Self) -> bool {
        self.settings_bytes == other.settings_bytes
            && self.settings.as_ref().err() == other.settings.as_ref().err()
            && self.module == other.module
            && self.shadow == other.shadow
    }
}
