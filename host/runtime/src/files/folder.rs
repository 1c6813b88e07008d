//! Which plugins a folder holds.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use kubehook_capabilities::grants::Grants;
use kubehook_cluster::yaml;
use kubehook_sandbox::{MAX_MODULE_BYTES, Module};
use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::memo::Memo;
use super::{Notes, folder_of, folders_behind};
use crate::Settings;
use crate::settings::MAX_SETTINGS_BYTES;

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
    /// Where its module is.
    pub module_path: PathBuf,
    /// Its module, or why that cannot be read.
    pub module: Result<Module, String>,
    settings_bytes: Option<Arc<[u8]>>,
}

impl PartialEq for PluginFiles {
    fn eq(&self, other: &Self) -> bool {
        (&self.settings_bytes, self.settings.as_ref().err(), &self.module)
            == (&other.settings_bytes, other.settings.as_ref().err(), &other.module)
    }
}

/// A YAML file, which may or may not be meant as settings.
#[derive(Clone)]
struct YamlFile {
    bytes: Arc<[u8]>,
    settings: Result<Arc<Settings>, String>,
    /// Found even if the rest is broken, so that the module does not start alone by mistake.
    module: Option<PathBuf>,
    /// Found even if the rest is broken, so that a typo cannot keep a grant alive.
    grants: Option<Arc<Grants>>,
}

impl YamlFile {
    fn interpret(path: &Path, bytes: Vec<u8>) -> Self {
        let settings = yaml::decode(&bytes).and_then(|text| Settings::parse(&text));
        let (module, grants) = match &settings {
            Ok(settings) => (settings.module.clone(), Some(settings.allow.clone())),
            Err(_) => salvage(&yaml::decode(&bytes).unwrap_or_else(|_| String::from_utf8_lossy(&bytes))),
        };
        let settings = settings.map(Arc::new).map_err(|error| error.in_file(path.display()));
        Self { settings, module, grants: grants.map(Arc::new), bytes: bytes.into() }
    }
}

/// The `module` and the `allow` of broken settings, each if it is there and sound.
fn salvage(text: &str) -> (Option<PathBuf>, Option<Grants>) {
    #[derive(Deserialize)]
    struct WithModule {
        module: PathBuf,
    }
    #[derive(Deserialize)]
    struct WithGrants {
        allow: Grants,
    }
    fn first<T: DeserializeOwned>(text: &str) -> Option<T> {
        yaml::documents(text).ok()?.into_iter().next()
    }
    let module_lines = text.lines().filter(|line| line.starts_with("module:"));
    let module = std::iter::once(text).chain(module_lines).find_map(first::<WithModule>);
    (module.map(|found| found.module), first::<WithGrants>(text).map(|found| found.allow))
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
            let name = plugin_name(path)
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
        let with_settings: Vec<_> = self.names()?.into_iter().map(|name| (self.settings_of(&name), name)).collect();
        let named_modules =
            with_settings.iter().filter_map(|(found, _)| found.as_ref()?.1.as_ref().ok()?.module.as_ref());
        let claimed: BTreeSet<PathBuf> = named_modules.map(|module| identity(&self.folder.join(module))).collect();

        let mut plugins = Vec::new();
        for (found, name) in with_settings {
            if found.is_some() || !claimed.contains(&identity(&self.file(&name, "wasm"))) {
                plugins.extend(self.plugin(&name, found).map_err(|note| notes.extend(note)));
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
        files.flat_map(|file| folders_behind(file)).chain([folder_of(&self.file("any", "wasm")).to_owned()]).collect()
    }

    /// Every name that may be a plugin, including those whose files have only just gone.
    fn names(&self) -> io::Result<BTreeSet<String>> {
        if let Some(only) = &self.only {
            return Ok([only.clone()].into());
        }
        let mut names: BTreeSet<String> = self.known.keys().cloned().collect();
        match self.folder.read_dir() {
            Ok(entries) => {
                entries.into_iter().try_for_each(|entry| entry.map(|entry| names.extend(plugin_name(&entry.path()))))?
            }
            Err(error) if error.kind() == io::ErrorKind::NotFound => {}
            Err(error) => return Err(error),
        }
        Ok(names)
    }

    fn file(&self, name: &str, extension: &str) -> PathBuf {
        self.folder.join(format!("{name}.{extension}"))
    }

    fn settings_of(&mut self, name: &str) -> Option<(PathBuf, Result<YamlFile, String>)> {
        let [long, short] = ["yaml", "yml"].map(|extension| {
            let path = self.file(name, extension);
            self.yaml_files.read(&path).map(|file| (path, file))
        });
        match (long, short) {
            (Some((long, file)), Some((short, _))) => {
                let settings = Err(format!("both {} and {} exist; remove one", long.display(), short.display()));
                Some((long, file.map(|file| YamlFile { settings, ..file })))
            }
            (long, short) => long.or(short),
        }
    }

    /// The plugin of this name; or else, where someone may have expected one, why there is none.
    fn plugin(
        &mut self,
        name: &str,
        found: Option<(PathBuf, Result<YamlFile, String>)>,
    ) -> Result<PluginFiles, Option<String>> {
        let (settings_path, settings, grants, named_module, settings_bytes) = match found {
            None => (self.file(name, "yaml"), Ok(Arc::default()), Some(Arc::default()), None, None),
            Some((path, Ok(file))) => (path, file.settings, file.grants, file.module, Some(file.bytes)),
            Some((path, Err(unreadable))) => (path, Err(unreadable), None, None, None),
        };
        let last_module = self.known.get(name).cloned().flatten();
        // While its settings are broken, a plugin is taken to have the module that it had.
        let module_path = named_module.as_ref().map(|module| self.folder.join(module));
        let module_path = module_path
            .or(last_module.clone().filter(|_| settings.is_err()))
            .unwrap_or_else(|| self.file(name, "wasm"));
        let module = match self.modules.read(&module_path) {
            Some(module) => module,
            // Removing a module stops its plugin. Naming one that is not there is a mistake, and stops nothing.
            None if last_module.as_ref() == Some(&module_path) => return Err(None),
            None if named_module.is_some() || self.only.is_some() && settings_bytes.is_some() => {
                Err(format!("{} does not exist", module_path.display()))
            }
            None => {
                let note = format!(
                    "{} is ignored: it has no `module` key, and {name}.wasm is not beside it",
                    settings_path.display()
                );
                return Err((settings_bytes.is_some() && settings.is_ok()).then_some(note));
            }
        };
        Ok(PluginFiles { name: name.into(), settings_path, settings, grants, module_path, module, settings_bytes })
    }
}

/// The name of the plugin that a file would belong to.
fn plugin_name(path: &Path) -> Option<String> {
    let (name, extension) = path.file_name()?.to_str()?.rsplit_once('.')?;
    // Hidden files include an editor's locks, and the `..data` of a mounted ConfigMap.
    let belongs = extension == "wasm" || matches!(extension, "yaml" | "yml") && !name.ends_with(".test");
    (belongs && !name.is_empty() && !name.starts_with('.')).then(|| name.to_owned())
}

/// One spelling for each directory entry. A link to a module is another entry, and so another plugin.
fn identity(file: &Path) -> PathBuf {
    folder_of(file)
        .canonicalize()
        .map_or_else(|_| file.to_owned(), |folder| folder.join(file.file_name().unwrap_or_default()))
}
