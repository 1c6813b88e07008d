//! A plugin's settings file.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use kubehook_capabilities::grants::{Grants, blank_is_default};
use kubehook_capabilities::subscription::SubscriptionEntry;
use kubehook_capabilities::{SubscriptionSpec, units};
use kubehook_cluster::yaml;
use kubehook_informer::DEFAULT_QUEUE_LIMIT;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value, json};
use serde_saphyr::Spanned;

use super::admission::{AdmissionMode, AdmissionSettings};
use super::blank::Outline;
use super::manifest::{Manifest, check_subscription_count};
use super::overrides::Override;
use super::references::{ConfigKey, ConfigMapRef, ServiceAccount, ValueSource};
use super::shadow::Shadow;
use super::waiver::Waiver;
use crate::spec::registry;

/// The size limit of a settings file.
pub const MAX_SETTINGS_BYTES: u64 = 1 << 20;

/// A plugin's settings.
#[derive(Clone, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
#[non_exhaustive]
pub struct Settings {
    /// The `.wasm` file, relative to the settings file, or `oci://REPOSITORY@sha256:DIGEST`.
    pub module: Option<PathBuf>,
    /// Replaces the manifest's list. An entry inherits from the one of its name there.
    #[schemars(with = "Option<Vec<SubscriptionEntry>>")]
    subscriptions: Option<Vec<Spanned<SubscriptionEntry>>>,
    /// The configuration that the plugin gets in `init`.
    config: Option<Value>,
    /// Values of `config` that come from elsewhere, and are never logged.
    #[serde(deserialize_with = "blank_is_default")]
    pub config_from: BTreeMap<ConfigKey, ValueSource>,
    /// ConfigMaps that the plugin gets before its first event, and again on each change.
    #[serde(deserialize_with = "blank_is_default")]
    pub config_maps: Vec<ConfigMapRef>,
    /// What the plugin may do.
    #[serde(deserialize_with = "blank_is_default")]
    pub allow: Grants,
    /// Show the plugin's writes and HTTP requests instead of making them.
    pub dry_run: bool,
    /// Make the plugin's writes and live reads as this service account, written as `NAMESPACE/NAME`.
    pub service_account: Option<ServiceAccount>,
    /// How the plugin's HTTP requests are made.
    #[serde(deserialize_with = "blank_is_default")]
    pub http: HttpSettings,
    /// Lets the plugin take HTTP requests, at the host's `--inbound-listen`.
    pub inbound: Option<Inbound>,
    /// Has the API server ask the plugin before it stores an object, at the host's `--admission-listen`.
    pub admission: Option<AdmissionSettings>,
    /// Other results or severities for a policy's rules.
    #[serde(deserialize_with = "blank_is_default")]
    pub overrides: Vec<Override>,
    /// Findings that count as skips.
    #[serde(deserialize_with = "blank_is_default")]
    pub waivers: Vec<Waiver>,
    /// Whether shards may split the plugin by namespace. The default is what its manifest says.
    namespace_local: Option<bool>,
    /// The one shard that runs the plugin, in place of the one that its name hashes to.
    pub shard: Option<u32>,
    /// Limits on the plugin's memory, time, concurrency, queue, writes, checkpoint and records.
    #[serde(deserialize_with = "blank_is_default")]
    pub limits: Limits,
    /// Another module or `config`, which repeats each call and sends nothing. The host reports where the two differ.
    // A mistake in it must not stop the live version from loading, so it is checked later.
    #[schemars(with = "Option<Shadow>")]
    shadow: Option<Value>,
    /// Every key, as it was written.
    #[serde(skip)]
    written: Map<String, Value>,
}

/// `http` in a settings file.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct HttpSettings {
    /// A PEM file, relative to the settings file, with the only certificate authorities to trust.
    pub ca: Option<PathBuf>,
    /// The time for one request, from connecting to the end of the response.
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
    /// The largest body of one request, such as `1Mi`.
    #[serde(default = "Inbound::default_max_body", deserialize_with = "units::bytes")]
    #[schemars(schema_with = "units::text_or_number")]
    pub max_body: u64,
    /// Requests in a second.
    #[serde(default = "Inbound::default_rate", deserialize_with = "units::count")]
    pub rate: usize,
}

impl Inbound {
    fn default_max_body() -> u64 {
        1 << 20
    }

    fn default_rate() -> usize {
        50
    }
}

/// `limits` in a settings file.
#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Limits {
    /// The memory of one instance, such as `128Mi`.
    #[serde(deserialize_with = "units::bytes")]
    #[schemars(schema_with = "units::text_or_number")]
    pub memory: u64,
    /// The time for one call, such as `10s`.
    #[serde(deserialize_with = "units::timeout")]
    #[schemars(with = "String")]
    pub timeout: Duration,
    /// Calls that run at once, each on an instance of its own. The default is what the plugin's manifest says, or 1.
    pub concurrency: Option<units::Concurrency>,
    /// Changes that wait on their own before they merge.
    #[serde(deserialize_with = "units::count")]
    pub queue: usize,
    /// Writes to the cluster in a second.
    #[serde(deserialize_with = "units::count")]
    pub writes: usize,
    /// The compressed objects that the checkpoint remembers, such as `8Mi`. Past it, only their identity is kept.
    #[serde(deserialize_with = "units::bytes_or_zero")]
    #[schemars(schema_with = "units::text_or_number")]
    pub checkpoint: u64,
    /// The recent calls that are kept for `kubehook explain`, such as `4Mi`. With 0, none is recorded.
    #[serde(deserialize_with = "units::bytes_or_zero")]
    #[schemars(schema_with = "units::text_or_number")]
    pub records: u64,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            memory: 128 << 20,
            timeout: Duration::from_secs(10),
            concurrency: None,
            queue: DEFAULT_QUEUE_LIMIT,
            writes: 200,
            checkpoint: 8 << 20,
            records: 4 << 20,
        }
    }
}

impl Settings {
    /// Reads the text of a settings file.
    pub fn parse(text: &str) -> Result<Self, yaml::Error> {
        let documents = yaml::documents::<Spanned<Self>>(text);
        // A misspelt key is reported as that, even if it has no value.
        if !documents.as_ref().is_err_and(|error| error.problem.starts_with("unknown key")) {
            match yaml::documents::<Outline>(text) {
                Ok(outlines) => outlines.iter().try_for_each(Outline::check)?,
                Err(error) => return Err(documents.err().unwrap_or(error)),
            }
        }
        let mut documents = documents?.into_iter();
        let settings = documents.next().map(|document| document.value).unwrap_or_default();
        match documents.next() {
            None => {
                Ok(Self { written: yaml::documents(text).unwrap_or_default().pop().unwrap_or_default(), ..settings })
            }
            Some(second) => Err(yaml::Error {
                line: Some(second.referenced.line()),
                problem: "a settings file holds one plugin, so it cannot have a second document".to_owned(),
            }),
        }
    }

    /// Reads settings that were merged from several places. A top-level null removes its key.
    pub fn from_merged(mut keys: Map<String, Value>) -> Result<Self, String> {
        keys.retain(|_, value| !value.is_null());
        let merged = Value::Object(keys.clone());
        Outline::deserialize(&merged).map_err(|error| error.to_string())?.check().map_err(|error| error.problem)?;
        Ok(Self { written: keys, ..Self::deserialize(&merged).map_err(|error| error.to_string())? })
    }

    /// One top-level key, as it was written.
    pub(crate) fn written(&self, key: &str) -> Option<&Value> {
        self.written.get(key)
    }

    /// `shadow`, or what is wrong with it.
    pub(crate) fn shadow(&self) -> Option<Result<Shadow, String>> {
        self.shadow.as_ref().map(Shadow::parse)
    }

    /// The settings that the shadow runs with.
    pub(crate) fn for_shadow(&self, shadow: Shadow) -> Self {
        Self { config: shadow.config.or_else(|| self.config.clone()), shadow: None, ..self.clone() }
    }

    /// Whether `other` has another `shadow`, and is otherwise the same.
    pub(crate) fn differs_only_in_shadow(&self, other: &Self) -> bool {
        let live_keys = |settings: &Self| {
            let mut keys = settings.written.clone();
            keys.remove("shadow");
            keys
        };
        self.shadow != other.shadow && live_keys(self) == live_keys(other)
    }

    /// `module`, if it is in a registry.
    pub fn remote_module(&self) -> Option<&str> {
        self.module.as_deref().and_then(registry::reference)
    }

    /// Whether shards split the plugin by namespace. Naming a shard keeps it whole.
    pub fn is_namespace_local(&self, manifest: &Manifest) -> bool {
        self.shard.is_none() && self.namespace_local.unwrap_or(manifest.namespace_local)
    }

    /// Whether the plugin changes objects at admission.
    pub fn mutates(&self) -> bool {
        let is_enforcing = self.admission.is_some_and(|admission| admission.mode == AdmissionMode::Enforce);
        is_enforcing && !self.dry_run && self.allow.allows_mutation()
    }

    /// Whether a subscription in this file has the name `namespace`, and not only a pattern that matches it.
    pub fn names_namespace(&self, namespace: &str) -> bool {
        self.subscriptions.iter().flatten().any(|entry| entry.value.names_namespace(namespace))
    }

    /// Each secret value that the host reads for the plugin, with the settings key that names it.
    pub fn value_sources(&self) -> impl Iterator<Item = (&'static str, &ValueSource)> {
        let token = self.inbound.iter().map(|inbound| ("inbound", &inbound.token));
        self.config_from.values().map(|source| ("configFrom", source)).chain(token)
    }

    /// `config`, without the values of `configFrom`. It may hold secrets.
    pub fn config(&self) -> Value {
        self.config.clone().unwrap_or_else(|| json!({}))
    }

    /// The subscriptions in force: this file's, completed from the manifest's, or else the manifest's.
    /// Each is followed by those of its `owns`.
    ///
    /// An error has a line if the fault is in this file.
    pub fn subscriptions(&self, manifest: &Manifest) -> Result<Vec<SubscriptionSpec>, yaml::Error> {
        let entries: Vec<(Option<u64>, SubscriptionEntry)> = match &self.subscriptions {
            None => manifest.subscriptions.iter().map(|entry| (None, entry.clone())).collect(),
            Some(entries) => {
                let line = entries.last().map(|last| last.referenced.line());
                check_subscription_count(entries.len()).map_err(|problem| yaml::Error { line, problem })?;
                let complete = |entry: &Spanned<SubscriptionEntry>| {
                    (Some(entry.referenced.line()), entry.value.inheriting(&manifest.subscriptions))
                };
                entries.iter().map(complete).collect()
            }
        };
        let mut specs: Vec<SubscriptionSpec> = Vec::new();
        for (line, entry) in entries {
            let spec = entry.into_spec().map_err(|problem| yaml::Error { line, problem })?;
            let owned = spec.owns.clone();
            for (index, spec) in std::iter::once(spec).chain(owned).enumerate() {
                match specs.iter().find(|other| other.name == spec.name) {
                    None => specs.push(spec),
                    // Two owners can share one cache.
                    Some(other) if index > 0 && *other == spec => {}
                    Some(_) => {
                        let problem =
                            format!("two subscriptions are called `{}`; give one of them another `name`", spec.name);
                        return Err(yaml::Error { line, problem });
                    }
                }
            }
            check_subscription_count(specs.len()).map_err(|problem| yaml::Error { line, problem })?;
        }
        Ok(specs)
    }
}
