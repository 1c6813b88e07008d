//! Reads a settings file, and what can be trusted of a broken one.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use kubehook_capabilities::grants::{Grants, blank_is_default};
use kubehook_cluster::yaml;
use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::spec::settings::Settings;

/// A YAML file, which may or may not be meant as settings.
#[derive(Clone)]
pub struct SettingsFile {
    /// `None` if there is no file, or it cannot be read.
    pub bytes: Option<Arc<[u8]>>,
    pub settings: Result<Arc<Settings>, String>,
    /// `module` is read even if the rest is broken, so that the module does not start alone by mistake.
    pub module: Option<PathBuf>,
    /// `allow` is read even if the rest is broken, so that a typo cannot keep a grant alive.
    pub grants: Option<Arc<Grants>>,
    /// `dryRun` is read even if the rest is broken.
    pub dry_run: bool,
}

impl SettingsFile {
    pub fn parse(path: &Path, bytes: Vec<u8>) -> Self {
        let file = match yaml::decode(&bytes).and_then(|text| Settings::parse(&text)) {
            Ok(settings) => Self::valid(settings),
            Err(error) => parse_partially(
                &yaml::decode(&bytes).unwrap_or_else(|_| String::from_utf8_lossy(&bytes)),
                error.in_file(path.display()),
            ),
        };
        Self { bytes: Some(bytes.into()), ..file }
    }

    pub fn valid(settings: Settings) -> Self {
        let module = settings.module.clone();
        let grants = Some(Arc::new(settings.allow.clone()));
        Self { bytes: None, module, grants, dry_run: settings.dry_run, settings: Ok(Arc::new(settings)) }
    }

    pub fn unreadable(problem: String) -> Self {
        Self { bytes: None, settings: Err(problem), module: None, grants: None, dry_run: false }
    }
}

/// The `module`, `allow` and `dryRun` of broken settings, each if it is there and valid.
fn parse_partially(text: &str, problem: String) -> SettingsFile {
    #[derive(Deserialize)]
    struct WithModule {
        module: PathBuf,
    }
    #[derive(Deserialize)]
    struct WithGrants {
        #[serde(deserialize_with = "blank_is_default")]
        allow: Grants,
    }
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct WithDryRun {
        dry_run: bool,
    }
    fn first<T: DeserializeOwned>(text: &str) -> Option<T> {
        yaml::documents(text).ok()?.into_iter().next()
    }
    let whole_or_line =
        |key: &'static str| std::iter::once(text).chain(text.lines().filter(move |line| line.starts_with(key)));
    SettingsFile {
        module: whole_or_line("module:").find_map(first::<WithModule>).map(|found| found.module),
        grants: first::<WithGrants>(text).map(|found| Arc::new(found.allow)),
        dry_run: whole_or_line("dryRun:").find_map(first::<WithDryRun>).is_some_and(|found| found.dry_run),
        ..SettingsFile::unreadable(problem)
    }
}
