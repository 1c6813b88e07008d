//! What `inspect` finds out. The text is rendered from these types, and `-o json` serializes them.
//!
//! Scripts read the JSON, so a key is never renamed or removed. No type holds `config` or a secret value.

use std::time::Duration;

use kubehook_capabilities::grants::{FolderGrant, Grants, Kinds, Rule};
use kubehook_runtime::{
    AdmissionMode, FailurePolicy, LoadError, PreparedPlugin, ServiceAccount, SubscriptionSpec, ValueSource, Waiver,
};
use serde::{Serialize, Serializer};
use serde_json::{Value, json};

#[derive(Serialize)]
pub struct Inspection {
    /// The version of kubehook.
    pub version: &'static str,
    pub plugins: Vec<Plugin>,
}

#[derive(Serialize)]
pub struct Plugin {
    pub name: String,
    /// The module's path, or its reference in a registry.
    pub module: String,
    pub loads: bool,
    /// Why the plugin would not load.
    pub error: Option<String>,
    /// `None` if the plugin's settings or its manifest cannot be read.
    #[serde(flatten)]
    pub details: Option<Details>,
    pub shadow: Option<Shadow>,
}

/// What follows from a plugin's manifest and settings.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Details {
    /// The manifest's name and version and the start of the digest, as the log shows them.
    #[serde(skip)]
    pub label: String,
    pub manifest_name: String,
    pub version: Option<String>,
    pub digest: String,
    pub subscriptions: Vec<Subscription>,
    #[serde(serialize_with = "grants")]
    pub needs: Grants,
    #[serde(serialize_with = "grants")]
    pub allow: Grants,
    pub config_maps: Vec<ConfigMap>,
    pub config_from: Vec<Source>,
    #[serde(serialize_with = "service_account")]
    pub service_account: Option<ServiceAccount>,
    pub inbound: Option<Inbound>,
    pub admission: Option<Admission>,
    #[serde(serialize_with = "waivers")]
    pub waivers: Vec<Waiver>,
    pub dry_run: bool,
    pub shard: Option<u32>,
    pub namespace_local: bool,
    pub concurrency: usize,
    pub limits: Limits,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Subscription {
    pub name: String,
    pub api_version: String,
    pub kind: String,
    /// An empty list is all namespaces.
    pub namespaces: Vec<String>,
    pub exclude_namespaces: Vec<String>,
    pub namespace_selector: Option<String>,
    pub label_selector: Option<String>,
    pub field_selector: Option<String>,
    #[serde(rename = "resyncSeconds", serialize_with = "optional_seconds")]
    pub resync: Option<Duration>,
    pub changes: Vec<String>,
    pub events: Vec<&'static str>,
    /// `None` keeps the whole object.
    pub keep: Option<Vec<String>>,
    pub metadata_only: bool,
    pub managed_fields: bool,
    pub optional: bool,
    /// The names of the indexes.
    pub indexes: Vec<String>,
    pub finalizer: bool,
    pub reconcile: bool,
    pub operations: Vec<String>,
    #[serde(skip)]
    pub has_default_operations: bool,
    /// The names of the subscriptions to owned objects, each of which has an entry of its own.
    pub owns: Vec<String>,
}

#[derive(Serialize)]
pub struct ConfigMap {
    pub namespace: String,
    pub name: String,
    pub optional: bool,
}

/// Where a value of `configFrom` comes from.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Source {
    Env(String),
    Secret { namespace: String, name: String, key: String },
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Inbound {
    pub rate: usize,
    pub max_body_bytes: u64,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Admission {
    pub mode: AdmissionMode,
    pub failure_policy: FailurePolicy,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Limits {
    pub memory_bytes: u64,
    #[serde(rename = "timeoutSeconds", serialize_with = "seconds")]
    pub timeout: Duration,
    pub queue: usize,
    pub writes: usize,
    pub checkpoint_bytes: u64,
    pub records_bytes: u64,
}

#[derive(Serialize)]
pub struct Shadow {
    pub loads: bool,
    /// The module's name, version and digest, if the shadow would load.
    pub module: Option<String>,
    /// Why the shadow would not load.
    pub error: Option<String>,
}

impl Details {
    pub fn of(prepared: &PreparedPlugin) -> Self {
        let settings = &prepared.settings;
        let config_maps = settings.config_maps.iter().map(|map| ConfigMap {
            namespace: map.namespace.as_str().to_owned(),
            name: map.name.as_str().to_owned(),
            optional: map.optional,
        });
        Self {
            label: prepared.label(),
            manifest_name: prepared.manifest.name.clone(),
            version: prepared.manifest.version.clone(),
            digest: prepared.digest.clone(),
            subscriptions: prepared.subscriptions.iter().map(Subscription::of).collect(),
            needs: prepared.needs(),
            allow: settings.allow.clone(),
            config_maps: config_maps.collect(),
            config_from: settings.config_from.values().map(Source::of).collect(),
            service_account: settings.service_account.clone(),
            inbound: settings
                .inbound
                .as_ref()
                .map(|inbound| Inbound { rate: inbound.rate, max_body_bytes: inbound.max_body }),
            admission: settings
                .admission
                .map(|admission| Admission { mode: admission.mode, failure_policy: admission.failure_policy }),
            waivers: settings.waivers.clone(),
            dry_run: settings.dry_run,
            shard: settings.shard,
            namespace_local: settings.is_namespace_local(&prepared.manifest),
            concurrency: prepared.concurrency(),
            limits: Limits {
                memory_bytes: settings.limits.memory,
                timeout: settings.limits.timeout,
                queue: settings.limits.queue,
                writes: settings.limits.writes,
                checkpoint_bytes: settings.limits.checkpoint,
                records_bytes: settings.limits.records,
            },
        }
    }
}

impl Subscription {
    fn of(spec: &SubscriptionSpec) -> Self {
        let selector = |text: String| Some(text).filter(|text| !text.is_empty());
        Self {
            name: spec.name.clone(),
            api_version: spec.kind.api_version().to_owned(),
            kind: spec.kind.name().to_owned(),
            namespaces: strings(&spec.namespaces),
            exclude_namespaces: strings(&spec.exclude_namespaces),
            namespace_selector: selector(spec.namespace_labels.to_string()),
            label_selector: selector(spec.labels.to_string()),
            field_selector: selector(spec.fields.to_string()),
            resync: spec.resync,
            changes: strings(&spec.changes),
            events: spec.events.iter().map(|kind| kind.as_str()).collect(),
            keep: spec.projection.keep.as_ref().map(strings),
            metadata_only: spec.projection.is_metadata_only(),
            managed_fields: spec.projection.managed_fields,
            optional: spec.optional,
            indexes: strings(spec.indexes.keys()),
            finalizer: spec.finalizer,
            reconcile: spec.reconcile,
            operations: strings(&spec.operations),
            has_default_operations: spec.has_default_operations(),
            owns: spec.owns.iter().map(|owned| owned.name.clone()).collect(),
        }
    }
}

impl Source {
    fn of(source: &ValueSource) -> Self {
        match source {
            ValueSource::Env(name) => Self::Env(name.clone()),
            ValueSource::Secret { namespace, name, key } => Self::Secret {
                namespace: namespace.as_str().to_owned(),
                name: name.as_str().to_owned(),
                key: key.clone(),
            },
        }
    }
}

impl Shadow {
    pub fn of(label: Result<String, LoadError>) -> Self {
        match label {
            Ok(label) => Self { loads: true, module: Some(label), error: None },
            Err(error) => Self { loads: false, module: None, error: Some(error.to_string()) },
        }
    }
}

fn strings(items: impl IntoIterator<Item = impl ToString>) -> Vec<String> {
    items.into_iter().map(|item| item.to_string()).collect()
}

fn seconds<S: Serializer>(duration: &Duration, serializer: S) -> Result<S::Ok, S::Error> {
    duration.as_secs_f64().serialize(serializer)
}

fn optional_seconds<S: Serializer>(duration: &Option<Duration>, serializer: S) -> Result<S::Ok, S::Error> {
    duration.map(|duration| duration.as_secs_f64()).serialize(serializer)
}

fn service_account<S: Serializer>(account: &Option<ServiceAccount>, serializer: S) -> Result<S::Ok, S::Error> {
    account.as_ref().map(|account| account.name.within(&account.namespace).to_string()).serialize(serializer)
}

/// Serializes grants with the keys of `allow`.
fn grants<S: Serializer>(grants: &Grants, serializer: S) -> Result<S::Ok, S::Error> {
    let rules: Vec<Value> = grants.kubernetes.iter().map(rule).collect();
    let folders: Vec<Value> = grants.files.iter().map(folder).collect();
    json!({"kubernetes": rules, "http": strings(&grants.http), "files": folders}).serialize(serializer)
}

fn rule(rule: &Rule) -> Value {
    let (api_version, kind) = match &rule.kinds {
        Kinds::All => ("*", "*"),
        Kinds::GroupOf(member) => (member.api_version(), "*"),
        Kinds::One(kind) => (kind.api_version(), kind.name()),
    };
    json!({
        "apiVersion": api_version,
        "kind": kind,
        "subresource": rule.subresource.as_ref().map(|name| name.as_str()),
        "verbs": strings(&rule.verbs),
        "namespaces": rule.namespaces,
        "excludeNamespaces": rule.exclude_namespaces,
        "names": rule.names,
    })
}

fn folder(folder: &FolderGrant) -> Value {
    json!({
        "path": folder.path.to_string_lossy(),
        "as": folder.guest_path(),
        "writable": folder.writable,
        "maxSizeBytes": folder.max_size,
        "maxFiles": folder.max_files,
    })
}

fn waivers<S: Serializer>(waivers: &[Waiver], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(waivers.iter().map(waiver))
}

fn waiver(waiver: &Waiver) -> Value {
    let mut keys = json!({
        "namespaceSelector": waiver.namespace_selector().map(ToString::to_string),
        "labelSelector": waiver.label_selector().map(ToString::to_string),
        "reason": waiver.reason(),
        "expires": waiver.expiry_text(),
    });
    for (key, patterns) in waiver.lists() {
        keys[key] = json!(patterns);
    }
    keys
}
