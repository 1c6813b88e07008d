//! Which plugins a folder holds.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use kubehook_sandbox::{MAX_MODULE_BYTES, Module};

use super::file_cache::FileCache;
use super::paths::{folder_of, folders_to_watch, listable};
use super::plugin_files::{ModuleSource, PluginFiles};
use super::settings_file::{Content, SettingsFile};
use super::unconfigured::Unconfigured;
use super::warnings::Warnings;
use super::writable::refuse_writable_modules;
use crate::spec::registry;
use crate::spec::settings::MAX_SETTINGS_BYTES;

/// A folder of plugins, or the one plugin that a `.wasm` or settings file stands for.
pub struct PluginFolder {
    folder: PathBuf,
    only: Option<String>,
    settings_files: FileCache<SettingsFile>,
    modules: FileCache<Module>,
    /// Each plugin of the last scan, with the path of its last readable module.
    known: BTreeMap<String, Option<PathBuf>>,
    unconfigured: Unconfigured,
    warnings: Warnings,
}

impl PluginFolder {
    /// Fails if `path` is not a folder, a `.wasm` file or a settings file.
    pub fn open(path: &Path) -> io::Result<Self> {
        let (folder, only) = if path.metadata()?.is_dir() {
            (path, None)
        } else {
            let (name, _) = file_type(path)
                .ok_or_else(|| io::Error::other("it is not a folder, a .wasm file or a plugin's .yaml file"))?;
            (path.parent().unwrap_or(path), Some(name))
        };
        Ok(Self {
            folder: folder.to_owned(),
            only,
            settings_files: FileCache::new(MAX_SETTINGS_BYTES, SettingsFile::parse),
            modules: FileCache::new(MAX_MODULE_BYTES, |_, bytes| Module::new(bytes)),
            known: BTreeMap::new(),
            unconfigured: Unconfigured::default(),
            warnings: Warnings::default(),
        })
    }

    /// The plugins that are there now, sorted by name. This blocks on the file system.
    pub fn scan(&mut self) -> io::Result<Vec<PluginFiles>> {
        let mut warnings = Vec::new();
        let entries = self.entries()?;
        let settings: BTreeMap<&str, _> =
            entries.iter().filter_map(|(name, entry)| Some((name.as_str(), self.settings_of(entry)?))).collect();
        let named_modules = settings.values().flat_map(|(_, file)| file.module.iter().chain(&file.shadow_modules));
        let claimed: BTreeSet<PathBuf> =
            named_modules.map(|module| canonical_entry(&self.folder.join(module))).collect();
        self.unconfigured.note_named_modules(&claimed);
        let belongs_to_nobody =
            |name: &str| entries[name].module.is_none() && self.known.get(name).is_none_or(Option::is_none);
        let is_stray = |name: &str, file: &SettingsFile| {
            let may_be_settings =
                file.content == Content::Unreadable || file.has_settings_keys && file.module.is_none();
            may_be_settings && belongs_to_nobody(name)
        };
        let stray = settings.iter().find(|(name, (_, file))| is_stray(name, file)).map(|(_, (path, _))| path.as_path());

        let mut plugins = Vec::new();
        for (name, entry) in &entries {
            let own_module = entry.module.clone().unwrap_or_else(|| self.folder.join(format!("{name}.wasm")));
            let found = match settings.get(name.as_str()).cloned() {
                Some(found) if found.1.content != Content::Blank => {
                    self.unconfigured.note_settings(name);
                    Some(found)
                }
                None if self.unconfigured.was_named(&canonical_entry(&own_module))
                    && !self.unconfigured.has_had_settings(name) =>
                {
                    if !claimed.contains(&canonical_entry(&own_module)) {
                        let path = own_module.display();
                        warnings.push(format!("{path} does not run, since no settings name it any more"));
                    }
                    None
                }
                blank => {
                    let path = blank.map_or_else(|| self.folder.join(format!("{name}.yaml")), |(path, _)| path);
                    self.unconfigured.settings(name, &path, stray).map(|file| (path, file))
                }
            };
            plugins.extend(found.and_then(|found| self.plugin(name, found, own_module, &mut warnings)));
        }
        let last_read = |plugin: &PluginFiles| match &plugin.module {
            Ok(_) => Some(plugin.module_path.clone()),
            Err(_) => self.known.get(&*plugin.name).cloned().flatten(),
        };
        self.known = plugins.iter().map(|plugin| (plugin.name.to_string(), last_read(plugin))).collect();
        let has_own_module =
            |name: &str| entries.get(name).and_then(|entry| entry.module.as_ref()).is_some_and(|file| file.exists());
        self.unconfigured.finish_scan(|name| self.known.contains_key(name) || has_own_module(name));
        for plugin in &mut plugins {
            plugin.shadow = self.shadow_of(plugin);
        }
        refuse_writable_modules(&mut plugins);
        self.settings_files.forget_unused();
        self.modules.forget_unused();
        self.warnings.replace(warnings);
        Ok(plugins)
    }

    /// The folders in which a change can matter.
    pub fn folders(&self) -> BTreeSet<PathBuf> {
        let files = self.settings_files.paths().chain(self.modules.paths());
        files.flat_map(|file| folders_to_watch(file)).chain([listable(&self.folder).to_owned()]).collect()
    }

    /// The files of each name that may be a plugin, including those that have only just gone.
    fn entries(&self) -> io::Result<BTreeMap<String, Entry>> {
        let remembered = self.settings_files.paths().chain(self.modules.paths());
        let mut files: BTreeSet<PathBuf> =
            remembered.filter(|file| file.parent() == Some(&self.folder)).cloned().collect();
        match listable(&self.folder).read_dir() {
            Ok(listing) => {
                for entry in listing {
                    files.insert(self.folder.join(entry?.file_name()));
                }
            }
            Err(error) if error.kind() == io::ErrorKind::NotFound => {}
            Err(error) => return Err(error),
        }
        let mut entries = BTreeMap::<String, Entry>::new();
        for file in files {
            match file_type(&file).filter(|(name, _)| self.only.as_ref().is_none_or(|only| only == name)) {
                Some((name, FileType::Module)) => entries.entry(name).or_default().module = Some(file),
                Some((name, FileType::Settings)) => entries.entry(name).or_default().settings.push(file),
                None => {}
            }
        }
        Ok(entries)
    }

    fn settings_of(&mut self, entry: &Entry) -> Option<(PathBuf, SettingsFile)> {
        let mut found = entry.settings.iter().filter_map(|path| Some((path.clone(), self.settings_files.read(path)?)));
        let (path, file) = found.next()?;
        let mut file = file.unwrap_or_else(SettingsFile::unreadable);
        if let Some((other, _)) = found.next() {
            file.settings = Err(format!("both {} and {} exist; remove one", path.display(), other.display()));
        }
        Some((path, file))
    }

    /// The plugin of this name, if there is one. Settings that look like a plugin's and have no module get a warning.
    fn plugin(
        &mut self,
        name: &str,
        (settings_path, file): (PathBuf, SettingsFile),
        own_module: PathBuf,
        warnings: &mut Vec<String>,
    ) -> Option<PluginFiles> {
        let last_module = self.known.get(name).cloned().flatten();
        // While its settings are broken, a plugin is taken to have the module that it had.
        let module_path = file.module.as_ref().map(|module| self.locate(module));
        let module_path = module_path.or(last_module.clone().filter(|_| file.settings.is_err())).unwrap_or(own_module);
        let module = match self.read_module(&module_path) {
            Some(module) => module,
            // Removing a module stops its plugin. Naming one that is not there is a mistake, and stops nothing.
            None if last_module.as_ref() == Some(&module_path) => return None,
            None if file.module.is_some() || self.only.is_some() && file.bytes.is_some() => {
                Err(format!("{} does not exist", module_path.display()))
            }
            // A broken file may be meant to name a module, so it must not pass unnoticed.
            None if file.bytes.is_some()
                && (file.content == Content::Unreadable || file.has_settings_keys && file.settings.is_err()) =>
            {
                Err("its module is not known".to_owned())
            }
            None => {
                if file.bytes.is_some() && file.settings.is_ok() {
                    let path = settings_path.display();
                    warnings
                        .push(format!("{path} is ignored: it has no `module` key, and {name}.wasm is not beside it"));
                }
                return None;
            }
        };
        Some(PluginFiles::from_parts(name, settings_path, file, module_path, module))
    }

    /// The files of a plugin's shadow, if its settings are valid and have one.
    fn shadow_of(&mut self, live: &PluginFiles) -> Option<Box<PluginFiles>> {
        let settings = live.settings.as_ref().ok()?;
        let mut files = live.clone();
        match settings.shadow()? {
            Err(problem) => files.settings = Err(format!("{}: {problem}", live.settings_path.display())),
            Ok(shadow) => {
                if let Some(module) = &shadow.module {
                    files.module_path = self.locate(module);
                    let missing = Err(format!("{} does not exist", files.module_path.display()));
                    files.module = self.read_module(&files.module_path).unwrap_or(missing);
                }
                files.settings = Ok(Arc::new(settings.for_shadow(shadow)));
            }
        }
        Some(Box::new(files))
    }

    fn locate(&self, module: &Path) -> PathBuf {
        registry::reference(module).map_or_else(|| self.folder.join(module), Into::into)
    }

    /// `None` if there is no such file.
    fn read_module(&mut self, path: &Path) -> Option<Result<ModuleSource, String>> {
        match registry::reference(path) {
            Some(reference) => Some(Ok(ModuleSource::Registry(reference.to_owned()))),
            None => self.modules.read(path).map(|read| read.map(ModuleSource::File)),
        }
    }
}

enum FileType {
    Module,
    Settings,
}

/// The files that share one name.
#[derive(Default)]
struct Entry {
    module: Option<PathBuf>,
    settings: Vec<PathBuf>,
}

/// The plugin that a file would belong to, and whether it is its module or its settings.
fn file_type(path: &Path) -> Option<(String, FileType)> {
    let (name, extension) = path.file_name()?.to_str()?.rsplit_once('.')?;
    let file_type = match extension.to_ascii_lowercase().as_str() {
        "wasm" => FileType::Module,
        "yaml" | "yml" if !name.ends_with(".test") => FileType::Settings,
        _ => return None,
    };
    // Hidden files include an editor's locks, and the `..data` of a mounted ConfigMap.
    (!name.is_empty() && !name.starts_with('.')).then(|| (name.to_owned(), file_type))
}

/// One spelling for each directory entry. A link to a module is another entry, and so another plugin.
fn canonical_entry(file: &Path) -> PathBuf {
    folder_of(file)
        .canonicalize()
        .map_or_else(|_| file.to_owned(), |folder| folder.join(file.file_name().unwrap_or_default()))
}
