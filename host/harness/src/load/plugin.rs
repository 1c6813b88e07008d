//! Which plugin a test file is about: its own settings, and where its module is.

use std::path::{Path, PathBuf};

use kubehook_cluster::yaml;
use kubehook_runtime::Settings;
use kubehook_sandbox::Module;

use super::folder_of;
use super::sources::{Sources, stem};
use crate::format::Overlay;

pub struct Plugin {
    pub name: String,
    /// Where its settings are, or would be.
    settings_path: PathBuf,
    /// What they hold.
    pub settings: Overlay,
    chosen_module: Option<PathBuf>,
}

/// What the host loads.
pub struct Version {
    pub settings_path: PathBuf,
    pub settings: Settings,
    pub module_path: PathBuf,
    pub module: Module,
}

impl Plugin {
    pub fn of(
        test_file: &Path,
        named: Option<&Path>,
        chosen_module: Option<PathBuf>,
        sources: &mut Sources,
    ) -> Result<Self, String> {
        let named = named.or_else(|| stem(test_file).map(Path::new)).ok_or("it needs a `plugin` key")?;
        let (folder, file) = (folder_of(test_file).join(folder_of(named)), named.file_name().unwrap_or_default());
        let file = file.to_string_lossy();
        let name = [".wasm", ".yaml", ".yml"].iter().find_map(|suffix| file.strip_suffix(suffix)).unwrap_or(&file);

        let [usual, short] = ["yaml", "yml"].map(|extension| folder.join(format!("{name}.{extension}")));
        let found = [&usual, &short].into_iter().find(|path| sources.modified(path).is_some());
        let settings = found.map(|path| read_settings(path, sources)).transpose()?.unwrap_or_default();
        Ok(Self { name: name.to_owned(), settings_path: found.unwrap_or(&usual).clone(), settings, chosen_module })
    }

    /// The version that a test starts with, for which a module that the caller chose comes first.
    pub fn first_version(&self, settings: &mut Overlay, sources: &mut Sources) -> Result<Version, String> {
        if self.chosen_module.is_some() {
            settings.remove("module");
        }
        self.version(settings, sources)
    }

    pub fn version(&self, settings: &Overlay, sources: &mut Sources) -> Result<Version, String> {
        let settings: Settings =
            serde_json::from_value(settings.clone().into()).map_err(|error| format!("in the settings: {error}"))?;
        // A test needs no network, so it takes the build at hand for a module in a registry.
        let local = settings.module.as_ref().filter(|_| settings.remote_module().is_none());
        let named = local.map(|module| folder_of(&self.settings_path).join(module));
        let module_path = named.or_else(|| self.chosen_module.clone()).map_or_else(|| self.find_module(sources), Ok)?;
        let module = sources.read_module(&module_path)?;
        Ok(Version { settings_path: self.settings_path.clone(), settings, module_path, module })
    }

    /// The newest build in the nearest folder that has one.
    fn find_module(&self, sources: &mut Sources) -> Result<PathBuf, String> {
        let (name, as_crate, start) = (&self.name, self.name.replace('-', "_"), folder_of(&self.settings_path));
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

fn read_settings(path: &Path, sources: &mut Sources) -> Result<Overlay, String> {
    let text = sources.read_text(path)?;
    let documents = Settings::parse(&text).and_then(|_| yaml::documents::<Overlay>(&text));
    Ok(documents.map_err(|error| error.in_file(path.display()))?.pop().unwrap_or_default())
}
