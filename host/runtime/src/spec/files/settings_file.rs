//! Reads a settings file, and what can be trusted of a broken one.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use kubehook_capabilities::grants::{Grants, blank_is_default};
use kubehook_cluster::yaml;
use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};

use crate::spec::settings::{Settings, Shadow};

/// A YAML file, which may or may not be meant as settings.
#[derive(Clone)]
pub struct SettingsFile {
    /// `None` if there is no file, or it cannot be read.
    pub bytes: Option<Arc<[u8]>>,
    pub settings: Result<Arc<Settings>, String>,
    /// `module` is read even if the rest is broken, so that the module does not start alone by mistake.
    pub module: Option<PathBuf>,
    /// The modules in `shadow`, which must not start alone either.
    pub shadow_modules: Vec<PathBuf>,
    /// `allow` is read even if the rest is broken, so that a typo cannot keep a grant alive.
    pub grants: Option<Arc<Grants>>,
    /// `dryRun` is read even if the rest is broken.
    pub dry_run: bool,
    pub content: Content,
    /// Whether the file has a key that only settings have, or one that is nearly `module`.
    pub has_settings_keys: bool,
}

/// What a settings file holds, whether or not its settings are valid.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Content {
    Yaml,
    /// Nothing but space and comments.
    Blank,
    /// Bytes that are not YAML, or that cannot be read.
    Unreadable,
    /// A running plugin's settings have been removed or emptied.
    Removed,
}

impl SettingsFile {
    pub fn parse(path: &Path, bytes: Vec<u8>) -> Self {
        let file = match yaml::decode(&bytes) {
            Ok(text) => Self {
                has_settings_keys: has_settings_keys(&text),
                shadow_modules: Shadow::modules_in(&text),
                ..Self::parse_text(path, &text)
            },
            Err(error) => Self::unreadable(error.in_file(path.display())),
        };
        Self { bytes: Some(bytes.into()), ..file }
    }

    pub fn valid(settings: Settings) -> Self {
        let module = settings.module.clone();
        let grants = Some(Arc::new(settings.allow.clone()));
        Self {
            bytes: None,
            module,
            shadow_modules: Vec::new(),
            grants,
            dry_run: settings.dry_run,
            settings: Ok(Arc::new(settings)),
            content: Content::Yaml,
            has_settings_keys: false,
        }
    }

    pub fn unreadable(problem: String) -> Self {
        Self {
            bytes: None,
            settings: Err(problem),
            module: None,
            shadow_modules: Vec::new(),
            grants: None,
            dry_run: false,
            content: Content::Unreadable,
            has_settings_keys: false,
        }
    }

    pub fn removed(path: &Path) -> Self {
        let problem = format!(
            "{} has been removed or emptied\nrestore it, remove the module, or write `{{}}` in it to run with no settings",
            path.display()
        );
        Self { content: Content::Removed, ..Self::unreadable(problem) }
    }

    fn parse_text(path: &Path, text: &str) -> Self {
        let documents = yaml::documents::<IgnoredAny>(text);
        match (Settings::parse(text), documents) {
            (Ok(settings), Ok(documents)) if documents.is_empty() => {
                Self { content: Content::Blank, ..Self::valid(settings) }
            }
            (Ok(settings), _) => Self::valid(settings),
            (Err(error), Ok(_)) => parse_partially(text, error.in_file(path.display())),
            (Err(error), Err(_)) => Self::unreadable(error.in_file(path.display())),
        }
    }
}

/// A Kubernetes manifest, a test file or a chart's values may lie beside the plugins, and is not meant as settings.
fn has_settings_keys(text: &str) -> bool {
    let is_settings_key = |key: &String| {
        ["subscriptions", "allow", "dryRun", "waivers", "configFrom", "shadow"].contains(&key.as_str())
            || strsim::damerau_levenshtein(&key.to_lowercase(), "module") <= 1
    };
    let documents = yaml::documents::<BTreeMap<String, IgnoredAny>>(text).unwrap_or_default();
    documents.iter().any(|keys| !keys.contains_key("kind") && keys.keys().any(is_settings_key))
}

/// The `module`, `allow` and `dryRun` of YAML that is not valid as settings, each if it is there and valid.
fn parse_partially(text: &str, problem: String) -> SettingsFile {
    #[derive(Deserialize)]
    struct WithModule {
        module: Option<PathBuf>,
    }
    #[derive(Deserialize)]
    struct WithGrants {
        #[serde(deserialize_with = "blank_is_default")]
        allow: Grants,
    }
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct WithDryRun {
        #[serde(default)]
        dry_run: bool,
    }
    fn each<T: DeserializeOwned>(text: &str) -> impl Iterator<Item = T> {
        yaml::documents(text).into_iter().flatten()
    }
    SettingsFile {
        module: each::<WithModule>(text).find_map(|found| found.module),
        grants: each::<WithGrants>(text).next().map(|found| Arc::new(found.allow)),
        dry_run: each::<WithDryRun>(text).any(|found| found.dry_run),
        content: Content::Yaml,
        ..SettingsFile::unreadable(problem)
    }
}
