//! What a plugin says of itself, and what the operator says of it.

mod subscription;
mod units;

use std::path::PathBuf;
use std::time::Duration;

use kubehook_capabilities::grants::Grants;
use kubehook_cluster::yaml;
use kubehook_informer::DEFAULT_QUEUE_LIMIT;
use serde::Deserialize;
use serde_json::Value;
use serde_saphyr::Spanned;

use self::subscription::Entry;
pub use self::subscription::SubscriptionSpec;

/// The largest settings file, and the largest manifest.
pub(crate) const MAX_SETTINGS_BYTES: u64 = 1 << 20;

/// A plugin's settings file. The default is that of a plugin with none.
#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Settings {
    /// The `.wasm` file, relative to the settings file.
    pub module: Option<PathBuf>,
    subscriptions: Option<Vec<Spanned<Entry>>>,
    config: Option<Value>,
    /// What the plugin may do.
    pub allow: Grants,
    /// What it may use.
    pub limits: Limits,
}

/// `limits` in a settings file.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Limits {
    /// Bytes per instance.
    #[serde(deserialize_with = "units::bytes")]
    pub memory: u64,
    /// Per call.
    #[serde(deserialize_with = "units::timeout")]
    pub timeout: Duration,
    /// Changes that wait on their own before they merge.
    #[serde(deserialize_with = "units::count")]
    pub queue: usize,
}

impl Default for Limits {
    fn default() -> Self {
        Self { memory: 128 << 20, timeout: Duration::from_secs(10), queue: DEFAULT_QUEUE_LIMIT }
    }
}

impl Settings {
    /// Reads the text of a settings file.
    pub fn parse(text: &str) -> Result<Self, yaml::Error> {
        let mut documents = yaml::documents::<Spanned<Self>>(text)?.into_iter();
        let settings = documents.next().map(|document| document.value).unwrap_or_default();
        match documents.next() {
            None => Ok(settings),
            Some(second) => Err(yaml::Error {
                line: Some(second.referenced.line()),
                problem: "a settings file holds one plugin, so it cannot have a second document".to_owned(),
            }),
        }
    }

    /// `config`, as the JSON that `init` gets. It may hold secrets.
    pub fn config_json(&self) -> String {
        self.config.as_ref().map_or_else(|| "{}".to_owned(), Value::to_string)
    }

    /// The subscriptions in force: this file's, completed from the manifest's, or else the manifest's.
    ///
    /// An error has a line if the fault is in this file.
    pub fn subscriptions(&self, manifest: &Manifest) -> Result<Vec<SubscriptionSpec>, yaml::Error> {
        let entries: Vec<(Option<u64>, Entry)> = match &self.subscriptions {
            None => manifest.subscriptions.iter().map(|entry| (None, entry.clone())).collect(),
            Some(entries) => {
                let complete = |entry: &Spanned<Entry>| {
                    (Some(entry.referenced.line()), entry.value.inheriting(&manifest.subscriptions))
                };
                entries.iter().map(complete).collect()
            }
        };
        let mut specs: Vec<SubscriptionSpec> = Vec::new();
        for (line, entry) in entries {
            let spec = entry.into_spec().map_err(|problem| yaml::Error { line, problem })?;
            if specs.iter().any(|other| other.name == spec.name) {
                let problem = format!("two subscriptions are called `{}`; give one of them another `name`", spec.name);
                return Err(yaml::Error { line, problem });
            }
            specs.push(spec);
        }
        Ok(specs)
    }
}

/// What a plugin's `manifest` export returns.
#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Manifest {
    /// What the module calls itself. A running plugin goes by the name of its file.
    pub name: String,
    /// The module's own version.
    #[serde(default)]
    pub version: Option<String>,
    #[serde(default)]
    subscriptions: Vec<Entry>,
    /// What it cannot work without.
    #[serde(default)]
    pub needs: Grants,
}

impl Manifest {
    /// Reads a manifest's JSON.
    pub fn parse(json: &str) -> Result<Self, String> {
        if json.len() as u64 > MAX_SETTINGS_BYTES {
            return Err(format!("it is larger than the limit of {} MiB", MAX_SETTINGS_BYTES >> 20));
        }
        serde_json::from_str(json).map_err(|error| error.to_string())
    }
}
