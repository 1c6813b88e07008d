//! Which plugins a folder holds.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use kubehook_capabilities::grants::Grants;
use kubehook_sandbox::{MAX_MODULE_BYTES, Module};

use super::memo::Memo;
use super::yaml_file::YamlFile;
use super::{Notes, folder_of, folders_behind, listable};
use crate::settings::MAX_SETTINGS_BYTES;
use crate::{Settings, remote};

/// What is on disk for one plugin. Two are equal if loading them would give the same.
#[derive(Clone)]
pub struct PluginFiles {
    /// The name of its settings file or module, without the extension.
    pub name: Arc<str>,
    /// Where its settings are, or would be.
    pub settings_path: PathBuf,
    /// Its settings, or what is wrong with them.
    pub settings: Result<Arc<Settings>, String>,
    /// Its grants, which can often be read even if the rest of its settings cannot.
    pub grants: Option<Arc<Grants>>,
    /// Whether it is a dry run, which can often be read too.
    pub dry_run: bool,
    /// Where its module is: a path, or a reference.
    pub module_path: PathBuf,
    /// Its module, or why that cannot be read.
    pub module: Result<ModuleSource, String>,
    settings_bytes: Option<Arc<[u8]>>,
}

/// How to come by a plugin's module.
#[derive(Clone, PartialEq)]
pub enum ModuleSource {
    /// It has been read.
    File(Module),
    /// It is to be fetched by this reference.
    Registry(String),
}

impl PluginFiles {
    /// A plugin whose settings were not read from a file of their own. Their paths start beside `settings_path`.
    ///
    /// It differs from another only by `module` and `revision`.
    pub fn new(
        name: &str,
        settings_path: PathBuf,
        settings: Settings,
        module: (PathBuf, Module),
        revision: u64,
    ) -> Self {
        let file = YamlFile { bytes: Some(revision.to_le_bytes().into()), ..YamlFile::of(settings) };
        Self::assemble(name, settings_path, file, module.0, Ok(ModuleSource::File(module.1)))
    }

    fn assemble(
        name: &str,
        settings_path: PathBuf,
        file: YamlFile,
        module_path: PathBuf,
        module: Result<ModuleSource, String>,
    ) -> Self {
        let YamlFile { bytes: settings_bytes, settings, grants, dry_run, .. } = file;
        Self { name: name.into(), settings_path, settings, grants, dry_run, module_path, module, settings_bytes }
    }
}

impl PartialEq for PluginFiles {
    fn eq(&self, other: &Self) -> bool {
        (&self.settings_bytes, self.settings.as_ref().err(), &self.module)
            == (&other.settings_bytes, other.settings.as_ref().err(), &other.module)
    }
}

/// A folder of plugins, or the one plugin that a `.wasm` or settings file stands for.
pub struct PluginFolder {
    folder: PathBuf,
    only: Option<String>,
    yaml_files: Memo<YamlFile>,
    modules: Memo<Module>,
    /// Each plugin of the last scan, and the last module of it that could be read.
    known: BTreeMap<String, Option<PathBuf>>,
    notes: Notes,
}

impl PluginFolder {
    /// Fails if `path` is not a folder, a `.wasm` file or a settings file.
    pub fn open(path: &Path) -> io::Result<Self> {
        let (folder, only) = if path.metadata()?.is_dir() {
            (path, None)
        } else {
            let (name, _) = role(path)
                .ok_or_else(|| io::Error::other("it is not a folder, a .wasm file or a plugin's .yaml file"))?;
            (path.parent().unwrap_or(path), Some(name))
        };
        Ok(Self {
            folder: folder.to_owned(),
            only,
            yaml_files: Memo::new(MAX_SETTINGS_BYTES, YamlFile::interpret),
            modules: Memo::new(MAX_MODULE_BYTES, |_, bytes| Module::new(bytes)),
            known: BTreeMap::new(),
            notes: Notes::default(),
        })
    }

    /// The plugins that are there now, sorted by name. It blocks on the file system.
    pub fn scan(&mut self) -> io::Result<Vec<PluginFiles>> {
        let mut notes = Vec::new();
        let entries = self.entries()?;
        let settings: BTreeMap<&str, _> =
            entries.iter().filter_map(|(name, entry)| Some((name.as_str(), self.settings_of(entry)?))).collect();
        let named_modules = settings.values().filter_map(|(_, file)| file.module.as_ref());
        let claimed: BTreeSet<PathBuf> = named_modules.map(|module| identity(&self.folder.join(module))).collect();

        let mut plugins = Vec::new();
        for (name, entry) in &entries {
            let found = settings.get(name.as_str()).cloned();
            let own_module = entry.module.clone().unwrap_or_else(|| self.folder.join(format!("{name}.wasm")));
            if found.is_some() || !claimed.contains(&identity(&own_module)) {
                plugins.extend(self.plugin(name, found, own_module).map_err(|note| notes.extend(note)));
            }
        }
        let last_read = |plugin: &PluginFiles| match &plugin.module {
            Ok(_) => Some(plugin.module_path.clone()),
            Err(_) => self.known.get(&*plugin.name).cloned().flatten(),
        };
        self.known = plugins.iter().map(|plugin| (plugin.name.to_string(), last_read(plugin))).collect();
        self.yaml_files.forget_unused();
        self.modules.forget_unused();
        self.notes.replace(notes);
        Ok(plugins)
    }

    /// The folders in which a change can matter.
    pub fn folders(&self) -> BTreeSet<PathBuf> {
        let files = self.yaml_files.paths().chain(self.modules.paths());
        files.flat_map(|file| folders_behind(file)).chain([listable(&self.folder).to_owned()]).collect()
    }

    /// The files of each name that may be a plugin, including those that have only just gone.
    fn entries(&self) -> io::Result<BTreeMap<String, Entry>> {
        let remembered = self.yaml_files.paths().chain(self.modules.paths());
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
            match role(&file).filter(|(name, _)| self.only.as_ref().is_none_or(|only| only == name)) {
                Some((name, Role::Module)) => entries.entry(name).or_default().module = Some(file),
                Some((name, Role::Settings)) => entries.entry(name).or_default().settings.push(file),
                None => {}
            }
        }
        Ok(entries)
    }

    fn settings_of(&mut self, entry: &Entry) -> Option<(PathBuf, YamlFile)> {
        let mut found = entry.settings.iter().filter_map(|path| Some((path.clone(), self.yaml_files.read(path)?)));
        let (path, file) = found.next()?;
        let mut file = file.unwrap_or_else(YamlFile::unreadable);
        if let Some((rival, _)) = found.next() {
            file.settings = Err(format!("both {} and {} exist; remove one", path.display(), rival.display()));
        }
        Some((path, file))
    }

    /// The plugin of this name; or else, where someone may have expected one, why there is none.
    fn plugin(
        &mut self,
        name: &str,
        found: Option<(PathBuf, YamlFile)>,
        own_module: PathBuf,
    ) -> Result<PluginFiles, Option<String>> {
        let (settings_path, file) =
            found.unwrap_or_else(|| (self.folder.join(format!("{name}.yaml")), YamlFile::of(Settings::default())));
        let last_module = self.known.get(name).cloned().flatten();
        // While its settings are broken, a plugin is taken to have the module that it had.
        let locate = |module: &PathBuf| remote::reference(module).map_or_else(|| self.folder.join(module), Into::into);
        let module_path = file.module.as_ref().map(locate);
        let module_path = module_path.or(last_module.clone().filter(|_| file.settings.is_err())).unwrap_or(own_module);
        let found = match remote::reference(&module_path) {
            Some(reference) => Some(Ok(ModuleSource::Registry(reference.to_owned()))),
            None => self.modules.read(&module_path).map(|read| read.map(ModuleSource::File)),
        };
        let module = match found {
            Some(module) => module,
            // Removing a module stops its plugin. Naming one that is not there is a mistake, and stops nothing.
            None if last_module.as_ref() == Some(&module_path) => return Err(None),
            None if file.module.is_some() || self.only.is_some() && file.bytes.is_some() => {
                Err(format!("{} does not exist", module_path.display()))
            }
            None => {
                let note = format!(
                    "{} is ignored: it has no `module` key, and {name}.wasm is not beside it",
                    settings_path.display()
                );
                return Err((file.bytes.is_some() && file.settings.is_ok()).then_some(note));
            }
        };
        Ok(PluginFiles::assemble(name, settings_path, file, module_path, module))
    }
}

enum Role {
    Module,
    Settings,
}

/// The files that share one name.
#[derive(Default)]
struct Entry {
    module: Option<PathBuf>,
    settings: Vec<PathBuf>,
}

/// The plugin that a file would belong to, and as what.
fn role(path: &Path) -> Option<(String, Role)> {
    let (name, extension) = path.file_name()?.to_str()?.rsplit_once('.')?;
    let role = match extension.to_ascii_lowercase().as_str() {
        "wasm" => Role::Module,
        "yaml" | "yml" if !name.ends_with(".test") => Role::Settings,
        _ => return None,
    };
    // Hidden files include an editor's locks, and the `..data` of a mounted ConfigMap.
    (!name.is_empty() && !name.starts_with('.')).then(|| (name.to_owned(), role))
}

/// One spelling for each directory entry. A link to a module is another entry, and so another plugin.
fn identity(file: &Path) -> PathBuf {
    folder_of(file)
        .canonicalize()
        .map_or_else(|_| file.to_owned(), |folder| folder.join(file.file_name().unwrap_or_default()))
}
