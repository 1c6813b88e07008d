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

/// The settings of one plugin: the file `NAME.yaml` beside `NAME.wasm`. Every key is optional.
///
/// An unknown or repeated key is an error. As in kubectl, quote `"no"`, `"on"` and `"0755"` to keep them as text.
/// Unlike in a Kubernetes manifest, `<<` never overrides a key beside it, and `1.0` stays a float.
///
/// A key with no value is an error, with these exceptions. `allow` and its lists, `waivers`, `overrides`, `configFrom`,
/// `configMaps` and `inbound` are then empty or off. A grant's `namespaces`, `names` and `excludeNamespaces` match
/// nothing. `module`, `config`, `http`, `limits`, a folder's `as`, and a subscription's `excludeNamespaces`, `resync`
/// and `indexes` count as left out.
#[derive(Clone, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
#[non_exhaustive]
pub struct Settings {
    /// The `.wasm` file, relative to the settings file, or `oci://REPOSITORY@sha256:DIGEST`. The default is
    /// `NAME.wasm`.
    ///
    /// Several settings files can name one module, and each makes a plugin of its own. A module that is named here does
    /// not also run alone, and does not start by itself when the last `module` key that names it is removed.
    pub module: Option<PathBuf>,
    /// The objects that the plugin watches. The default is the list in the plugin's manifest, which this list replaces.
    #[schemars(with = "Option<Vec<SubscriptionEntry>>")]
    subscriptions: Option<Vec<Spanned<SubscriptionEntry>>>,
    /// The configuration that the plugin's `init` gets as JSON, nulls included. The host never logs it. The default is
    /// `{}`.
    config: Option<Value>,
    /// Adds text from a Secret or from the host's environment to `config`. Each key is a top-level key of `config`, or
    /// a JSON pointer into it. No grant is needed.
    ///
    /// When a value changes, the host calls `init` on a new instance, and resyncs every object with the cause
    /// `configuration`. While a Secret or its key is deleted, the plugin pauses and keeps its queue.
    ///
    /// The values show as `***` in the log, on stdout, in Events and in a dry run, unless the plugin encodes or splits
    /// them.
    #[serde(deserialize_with = "blank_is_default")]
    pub config_from: BTreeMap<ConfigKey, ValueSource>,
    /// ConfigMaps whose `data` and `binaryData` the plugin gets through `on-configure`, before its first event and
    /// after each change. No grant is needed. Plugins that name the same ConfigMap share its watch.
    ///
    /// A change also resyncs every object, with the cause `configuration`. If the plugin rejects a change, the host
    /// logs an error and starts a new instance with the last good configuration. If a ConfigMap is deleted, the host
    /// logs a warning, and the plugin keeps the last content until a reload or a restart.
    #[serde(deserialize_with = "blank_is_default")]
    pub config_maps: Vec<ConfigMapRef>,
    /// The plugin's grants. By default a plugin can only read the objects that it subscribes to, and no Secrets.
    #[serde(deserialize_with = "blank_is_default")]
    pub allow: Grants,
    /// Prints the plugin's writes and HTTP requests instead of making them. Grants and RBAC still apply. The plugin
    /// saves no checkpoint, and at admission it only warns.
    pub dry_run: bool,
    /// A service account, as `NAMESPACE/NAME`, that the plugin's writes and live reads impersonate. They then need both
    /// a grant and the account's RBAC. Subscriptions and finalizers still use the host's user, which is the default for
    /// everything.
    pub service_account: Option<ServiceAccount>,
    /// How the host makes the plugin's HTTP requests. `allow.http` says where they may go.
    #[serde(deserialize_with = "blank_is_default")]
    pub http: HttpSettings,
    /// Lets the plugin receive `POST /plugins/NAME` at the host's `--inbound-listen` address. Off by default.
    pub inbound: Option<Inbound>,
    /// Runs the plugin as an admission webhook, at the host's `--admission-listen` address. Off by default.
    pub admission: Option<AdmissionSettings>,
    /// Changes the result or the severity of a policy's rules. Overrides apply before waivers. For each rule, `result`
    /// and `severity` each come from the first entry that has that key.
    #[serde(deserialize_with = "blank_is_default")]
    pub overrides: Vec<Override>,
    /// Exceptions to a policy. A finding gets the first waiver that matches it.
    #[serde(deserialize_with = "blank_is_default")]
    pub waivers: Vec<Waiver>,
    /// Whether shards may split the plugin by namespace. Set it only if handling an object never depends on another
    /// namespace. The default is what the plugin's manifest says, or else false.
    namespace_local: Option<bool>,
    /// The number of the one shard that runs the plugin, modulo the number of shards. It overrides `namespaceLocal`. By
    /// default a hash of the plugin's name picks the shard.
    pub shard: Option<u32>,
    /// Limits on the plugin's memory, time, concurrency, queue, writes, checkpoint and records.
    #[serde(deserialize_with = "blank_is_default")]
    pub limits: Limits,
    /// A second module or `config` to try on live events. The shadow repeats each call under the same grants, and sends
    /// nothing. `kubehook status` and `kubehook explain` show where the two versions differ. Off by default.
    // A mistake in it must not stop the live version from loading, so it is checked later.
    #[schemars(with = "Option<Shadow>")]
    shadow: Option<Value>,
    /// Every key, as it was written.
    #[serde(skip)]
    written: Map<String, Value>,
}

/// How the host makes a plugin's HTTP requests.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct HttpSettings {
    /// A PEM file, relative to the settings file, with the only certificate authorities to trust. It is read when the
    /// plugin loads. The default is the system's roots, or `SSL_CERT_FILE` and `SSL_CERT_DIR`.
    pub ca: Option<PathBuf>,
    /// The time limit of one request, from connecting to the end of the response.
    #[serde(deserialize_with = "units::timeout")]
    #[schemars(with = "String", extend("default" = "5s"))]
    pub timeout: Duration,
}

impl Default for HttpSettings {
    fn default() -> Self {
        Self { ca: None, timeout: Duration::from_secs(5) }
    }
}

/// The HTTP requests that a plugin accepts.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
#[non_exhaustive]
pub struct Inbound {
    /// Where the bearer token comes from that each request must have. The plugin never sees the token. A changed Secret
    /// takes effect at once, and while it is missing every request is refused.
    pub token: ValueSource,
    /// The largest body of one request. A larger one gets the status 413.
    #[serde(default = "Inbound::default_max_body", deserialize_with = "units::bytes")]
    #[schemars(schema_with = "units::text_or_number", extend("default" = "1Mi"))]
    pub max_body: u64,
    /// The most requests in a second, all of which may come at once. Further ones get the status 429. Only requests
    /// with the right token count.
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

/// The limits of one plugin.
#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Limits {
    /// The most memory of one instance, its tables included. Past it the call traps, and is retried on a new instance.
    #[serde(deserialize_with = "units::bytes")]
    #[schemars(schema_with = "units::text_or_number", extend("default" = "128Mi"))]
    pub memory: u64,
    /// The time limit of one call, whether it computes or waits. Past it the call traps, and is retried on a new
    /// instance. At admission it is also the webhook's timeout, kept between 5 and 30 seconds.
    #[serde(deserialize_with = "units::timeout")]
    #[schemars(with = "String", extend("default" = "10s"))]
    pub timeout: Duration,
    /// How many calls may run at once, from 1 to 256. Each has an instance of its own, and calls for one object never
    /// overlap. Raise it only for a plugin that is written for that. The default is what the plugin's manifest says, or
    /// else 1.
    pub concurrency: Option<units::Concurrency>,
    /// How many changes may wait for the plugin. Past it, the changes to one object merge into one event.
    #[serde(deserialize_with = "units::count")]
    pub queue: usize,
    /// The most writes to the cluster in a second, after a burst of five seconds' worth. A further write waits, which
    /// counts against `timeout`.
    #[serde(deserialize_with = "units::count")]
    pub writes: usize,
    /// The most bytes of compressed objects that the checkpoint saves for the plugin. Of further objects it saves only
    /// the identity. With 0, no object's content is saved.
    #[serde(deserialize_with = "units::bytes_or_zero")]
    #[schemars(schema_with = "units::text_or_number", extend("default" = "8Mi"))]
    pub checkpoint: u64,
    /// The most memory for the recent calls that `kubehook explain` shows. Past it the oldest are dropped, and failures
    /// last. With 0, no call is recorded.
    #[serde(deserialize_with = "units::bytes_or_zero")]
    #[schemars(schema_with = "units::text_or_number", extend("default" = "4Mi"))]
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
