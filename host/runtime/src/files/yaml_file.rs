use std::path::{Path, PathBuf};
use std::sync::Arc;

use kubehook_capabilities::grants::Grants;
use kubehook_cluster::yaml;
use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::Settings;

/// A YAML file, which may or may not be meant as settings.
#[derive(Clone)]
pub struct YamlFile {
    pub bytes: Arc<[u8]>,
    pub settings: Result<Arc<Settings>, String>,
    /// Found even if the rest is broken, so that the module does not start alone by mistake.
    pub module: Option<PathBuf>,
    /// Found even if the rest is broken, so that a typo cannot keep a grant alive.
    pub grants: Option<Arc<Grants>>,
}

impl YamlFile {
    pub fn interpret(path: &Path, bytes: Vec<u8>) -> Self {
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
