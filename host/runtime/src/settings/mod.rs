//! What a plugin says of itself, and what the operator says of it.

mod inputs;
mod waiver;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use kubehook_capabilities::grants::{Grants, blank_is_default};
use kubehook_capabilities::subscription::Entry;
use kubehook_capabilities::{SubscriptionSpec, units};
use kubehook_cluster::{Kind, yaml};
use kubehook_informer::DEFAULT_QUEUE_LIMIT;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};
use serde_saphyr::Spanned;

pub use self::inputs::{ConfigKey, ConfigMapRef, Name, ServiceAccount, ValueSource};
pub use self::waiver::Waiver;
use crate::remote;

/// The largest settings file, and the largest manifest.
pub(crate) const MAX_SETTINGS_BYTES: u64 = 1 << 20;

/// A plugin's settings.
#[derive(Clone, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
#[non_exhaustive]
pub struct Settings {
    /// The `.wasm` file, relative to the settings file, or `oci://REPOSITORY@sha256:DIGEST`.
    pub module: Option<PathBuf>,
    /// Replaces the manifest's list. An entry inherits from the one of its name there.
    #[schemars(with = "Option<Vec<Entry>>")]
    subscriptions: Option<Vec<Spanned<Entry>>>,
    /// Handed to the plugin.
    config: Option<Value>,
    /// Values of `config` that come from elsewhere, and are never logged.
    pub config_from: BTreeMap<ConfigKey, ValueSource>,
    /// ConfigMaps that the plugin gets before its first event, and again on each change.
    pub config_maps: Vec<ConfigMapRef>,
    /// What the plugin may do.
    #[serde(deserialize_with = "blank_is_default")]
    pub allow: Grants,
    /// Show its writes and HTTP requests instead of making them.
    pub dry_run: bool,
    /// Make its writes and live reads as this service account, written as `NAMESPACE/NAME`.
    pub service_account: Option<ServiceAccount>,
    /// How its HTTP requests are made.
    pub http: HttpSettings,
    /// Lets it take HTTP requests, at the host's `--inbound-listen`.
    pub inbound: Option<Inbound>,
    /// Findings that count as skips.
    pub waivers: Vec<Waiver>,
    /// Whether shards may split it by namespace. The default is what its manifest says.
    namespace_local: Option<bool>,
    /// The one shard that runs it, in place of the one that its name falls to.
    pub shard: Option<u32>,
    /// What it may use.
    pub limits: Limits,
}

/// `http` in a settings file.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct HttpSettings {
    /// A PEM file, relative to the settings file, with the only certificate authorities to trust.
    pub ca: Option<PathBuf>,
    /// For one request, from connecting to the end of the response.
    #[serde(deserialize_with = "units::timeout")]
    #[schemars(with = "String")]
    pub timeout: Duration,
}

impl Default for HttpSettings {
    fn default() -> Self {
        Self { ca: None, timeout: Duration::from_secs(5) }
    }
}

/// `inbound` in a settings file.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
#[non_exhaustive]
pub struct Inbound {
    /// The bearer token that each request must have.
    pub token: ValueSource,
    /// Of one request, such as `1Mi`.
    #[serde(default = "Inbound::usual_max_body", deserialize_with = "units::bytes")]
    #[schemars(schema_with = "units::text_or_number")]
    pub max_body: u64,
    /// Requests in a second.
    #[serde(default = "Inbound::usual_rate", deserialize_with = "units::count")]
    pub rate: usize,
}

impl Inbound {
    fn usual_max_body() -> u64 {
        1 << 20
    }

    fn usual_rate() -> usize {
        50
    }
}

/// `limits` in a settings file.
#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Limits {
    /// Per instance, such as `128Mi`.
    #[serde(deserialize_with = "units::bytes")]
    #[schemars(schema_with = "units::text_or_number")]
    pub memory: u64,
    /// Per call, such as `10s`.
    #[serde(deserialize_with = "units::timeout")]
    #[schemars(with = "String")]
    pub timeout: Duration,
    /// Changes that wait on their own before they merge.
    #[serde(deserialize_with = "units::count")]
    pub queue: usize,
    /// Writes to the cluster in a second.
    #[serde(deserialize_with = "units::count")]
    pub writes: usize,
}

impl Default for Limits {
    fn default() -> Self {
        Self { memory: 128 << 20, timeout: Duration::from_secs(10), queue: DEFAULT_QUEUE_LIMIT, writes: 200 }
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

    /// `module`, if it is in a registry.
    pub fn remote_module(&self) -> Option<&str> {
        self.module.as_deref().and_then(remote::reference)
    }

    /// Whether shards split it by namespace. Naming a shard keeps it whole.
    pub fn is_namespace_local(&self, manifest: &Manifest) -> bool {
        self.shard.is_none() && self.namespace_local.unwrap_or(manifest.namespace_local)
    }

    /// Each secret value that the host reads for it, after the key that names it.
    pub fn value_sources(&self) -> impl Iterator<Item = (&'static str, &ValueSource)> {
        let token = self.inbound.iter().map(|inbound| ("inbound", &inbound.token));
        self.config_from.values().map(|source| ("configFrom", source)).chain(token)
    }

    /// `config`, without the values of `configFrom`. It may hold secrets.
    pub fn config(&self) -> Value {
        self.config.clone().unwrap_or_else(|| json!({}))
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
#[serde(deny_unknown_fields, rename_all = "camelCase")]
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
    /// Whether it reports findings, where its imports do not tell.
    #[serde(default)]
    pub policy: Option<bool>,
    /// Whether what it does with an object rests on no other namespace.
    #[serde(default)]
    namespace_local: bool,
}

impl Manifest {
    /// Whether it declares a subscription to this kind.
    pub(crate) fn subscribes_to(&self, kind: &Kind) -> bool {
        self.subscriptions.iter().flat_map(|entry| entry.clone().into_spec()).any(|spec| spec.kind.same_objects(kind))
    }

    /// Reads a manifest's JSON.
    pub fn parse(json: &str) -> Result<Self, String> {
        if json.len() as u64 > MAX_SETTINGS_BYTES {
            return Err(format!("it is larger than the limit of {} MiB", MAX_SETTINGS_BYTES >> 20));
        }
        serde_json::from_str(json).map_err(|error| error.to_string())
    }
}
