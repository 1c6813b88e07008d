//! Which plugin a test file is about: its own settings, and where its module is.

use std::path::{Path, PathBuf};

use kubehook_cluster::yaml;
use kubehook_runtime::Settings;
use kubehook_sandbox::Module;

use super::sources::{Sources, folder_of, stem};
use crate::format::RawSettings;

pub struct Plugin {
    pub name: String,
    /// The path of the plugin's settings file, which need not exist.
    settings_path: PathBuf,
    /// The content of the settings file.
    pub settings: RawSettings,
    module_override: Option<PathBuf>,
}

/// The settings and the module that the host loads.
pub struct PluginVersion {
    pub settings_path: PathBuf,
    pub settings: Settings,
    pub module_path: PathBuf,
    pub module: Module,
}

impl Plugin {
    pub fn of(
        test_file: &Path,
        named: Option<&Path>,
        module_override: Option<PathBuf>,
        sources: &mut Sources,
    ) -> Result<Self, String> {
        let named = named.or_else(|| stem(test_file).map(Path::new)).ok_or("it needs a `plugin` key")?;
        let folder = folder_of(test_file).join(folder_of(named));
        let file = named.file_name().unwrap_or_default().to_string_lossy();
        let name = [".wasm", ".yaml", ".yml"].iter().find_map(|suffix| file.strip_suffix(suffix)).unwrap_or(&file);

        let [usual, short] = ["yaml", "yml"].map(|extension| folder.join(format!("{name}.{extension}")));
        let found = [&usual, &short].into_iter().find(|path| sources.modified(path).is_some());
        let settings = found.map(|path| read_settings(path, sources)).transpose()?.unwrap_or_default();
        Ok(Self { name: name.to_owned(), settings_path: found.unwrap_or(&usual).clone(), settings, module_override })
    }

    /// The version that a test starts with. A module that the caller chose overrides the one in the settings.
    pub fn first_version(&self, settings: &mut RawSettings, sources: &mut Sources) -> Result<PluginVersion, String> {
        if self.module_override.is_some() {
            settings.remove("module");
        }
        self.version(settings, sources)
    }

    pub fn version(&self, settings: &RawSettings, sources: &mut Sources) -> Result<PluginVersion, String> {
        let settings = Settings::from_merged(settings.clone()).map_err(|error| format!("in the settings: {error}"))?;
        // Tests use no network, so a local build stands in for a module in a registry.
        let local = settings.module.as_ref().filter(|_| settings.remote_module().is_none());
        let named = local.map(|module| folder_of(&self.settings_path).join(module));
        let module_path =
            named.or_else(|| self.module_override.clone()).map_or_else(|| self.find_module(sources), Ok)?;
        let module = sources.read_module(&module_path)?;
        Ok(PluginVersion { settings_path: self.settings_path.clone(), settings, module_path, module })
    }

    /// The newest build in the nearest folder that has one.
    fn find_module(&self, sources: &mut Sources) -> Result<PathBuf, String> {
        let name = &self.name;
        let as_crate = name.replace('-', "_");
        let start = folder_of(&self.settings_path);
        let beside = [format!("{name}.wasm"), format!("dist/{name}.wasm")];
        let built = [
            format!("target/plugins/{name}.wasm"),
            format!("target/wasm32-wasip2/release/{as_crate}.wasm"),
            format!("target/wasm32-wasip2/debug/{as_crate}.wasm"),
        ];
        let absolute = Path::new(".").join(start).canonicalize().unwrap_or_default();
        for (height, folder) in absolute.ancestors().enumerate() {
            let places = beside.iter().filter(|_| height == 0).chain(&built).map(|place| folder.join(place));
            if let Some((_, newest)) = places.filter_map(|path| Some((sources.modified(&path)?, path))).max() {
                let here = std::env::current_dir().unwrap_or_default();
                return Ok(newest.strip_prefix(here).unwrap_or(&newest).to_owned());
            }
        }
        Err(format!(
            "there is no {name}.wasm beside {}, in dist/, or in a target/ folder above\n\
             build the plugin, or name it with the `plugin` key or --module",
            self.settings_path.display()
        ))
    }
}

fn read_settings(path: &Path, sources: &mut Sources) -> Result<RawSettings, String> {
    let text = sources.read_text(path)?;
    let documents = Settings::parse(&text).and_then(|_| yaml::documents::<RawSettings>(&text));
    Ok(documents.map_err(|error| error.in_file(path.display()))?.pop().unwrap_or_default())
}
