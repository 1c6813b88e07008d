//! Live configuration: the ConfigMaps, Secrets and environment variables that a plugin's settings name.

use std::collections::BTreeMap;
use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use kubehook_capabilities::PluginLogger;
use kubehook_cluster::{FieldSelector, Kind, Object, ObjectKey, Pointer, Query, Resource};
use kubehook_informer::{ChangeId, EventFilter, Informer, Informers, Subscription};
use serde_json::{Value, json};

use super::error::LoadError;
use crate::inbound::RequestPolicy;
use crate::options::RuntimeOptions;
use crate::pool::InitArguments;
use crate::spec::{Settings, ValueSource};

/// The live configuration at one moment. It holds secrets.
#[derive(Clone, Default, PartialEq)]
pub struct ConfigValues {
    /// One value for each entry of `configFrom`.
    values: Vec<String>,
    /// One value for each entry of `configMaps`. An optional ConfigMap that has never existed is null.
    config_maps: Vec<Value>,
}

impl ConfigValues {
    /// Whether `init` would get the same `config` from both.
    pub fn has_same_config(&self, other: &Self) -> bool {
        self.values == other.values
    }

    pub fn init_arguments(&self, settings: &Settings) -> InitArguments {
        let mut config = settings.config();
        for (key, value) in settings.config_from.keys().zip(&self.values) {
            let place = key.0.steps().iter().fold(&mut config, |parent, step| child(parent, step));
            *place = value.as_str().into();
        }
        InitArguments { config: config.to_string(), config_maps: self.config_maps() }
    }

    /// The JSON for `on-configure`, if the settings name any ConfigMap.
    pub fn config_maps(&self) -> Option<String> {
        let existing = self.config_maps.iter().filter(|map| !map.is_null());
        (!self.config_maps.is_empty()).then(|| existing.cloned().collect::<Value>().to_string())
    }
}

/// The array element that `step` names, or else the object member, which is created if it is missing.
fn child<'a>(parent: &'a mut Value, step: &str) -> &'a mut Value {
    if let Some(index) = step.parse::<usize>().ok().filter(|index| parent.get(index).is_some()) {
        return &mut parent[index];
    }
    if !parent.is_object() {
        *parent = json!({});
    }
    &mut parent[step]
}

/// The informers behind one version's [`ConfigValues`]. Plugins that name the same object share an informer.
#[derive(Clone)]
pub struct LiveConfig {
    settings: Arc<Settings>,
    /// One informer for each kind and key.
    informers: BTreeMap<(&'static str, ObjectKey), Informer>,
    variables: BTreeMap<String, String>,
}

impl LiveConfig {
    pub fn open(settings: &Arc<Settings>, informers: &Informers, options: &RuntimeOptions) -> Result<Self, LoadError> {
        let mut objects: Vec<_> =
            settings.config_maps.iter().map(|map| ("ConfigMap", map.name.within(&map.namespace))).collect();
        let mut variables = BTreeMap::new();
        for (setting, source) in settings.value_sources() {
            match source {
                ValueSource::Secret { namespace, name, .. } => objects.push(("Secret", name.within(namespace))),
                ValueSource::Env(name) => {
                    let unset =
                        || format!("`{setting}` names the environment variable {name}, which is not set to text");
                    variables.insert(name.clone(), options.variable(name).ok_or_else(|| LoadError(unset()))?);
                }
            }
        }
        let watch = |(kind, key): (&'static str, ObjectKey)| {
            let informer = informers.informer(Query {
                namespace: key.namespace().map(str::to_owned),
                fields: FieldSelector::name(key.name()),
                ..Query::all(Arc::new(Resource::built_in(&Kind::new("v1", kind).ok()?)?))
            });
            Some(((kind, key), informer))
        };
        Ok(Self {
            settings: Arc::clone(settings),
            informers: objects.into_iter().filter_map(watch).collect(),
            variables,
        })
    }

    /// Each informer, with the name of the object that it watches.
    pub fn informers(&self) -> impl Iterator<Item = (String, &Informer)> {
        self.informers.iter().map(|((kind, key), informer)| (format!("{kind} {key}"), informer))
    }

    /// Delivers every change of the watched objects through subscriptions that `subscribe` opens.
    pub fn follow(&self, subscribe: impl Fn() -> Subscription) -> Vec<Subscription> {
        let follow = |informer: &Informer| {
            let mut subscription = subscribe();
            subscription.follow(vec![informer.clone()], EventFilter { is_barrier: true, ..EventFilter::default() });
            subscription
        };
        self.informers.values().map(follow).collect()
    }

    /// The UID and version of each watched object that exists. While these stay the same, so do the values.
    pub fn versions(&self) -> Vec<ChangeId> {
        let objects =
            self.informers.iter().filter_map(|((_, key), informer)| informer.get(key.namespace(), key.name()));
        objects.map(|object| ChangeId::of(&object)).collect()
    }

    /// Names a value of `configFrom` whose Secret or key has gone, if there is one.
    pub fn missing_secret(&self) -> Option<String> {
        self.settings.config_from.values().find_map(|source| self.value("configFrom", source).err())
    }

    /// The current values. A ConfigMap that has gone is taken from `last`. Anything else that is missing is an error.
    pub fn read(&self, last: &ConfigValues, logger: &PluginLogger) -> Result<ConfigValues, String> {
        let mut current = ConfigValues::default();
        for source in self.settings.config_from.values() {
            let value = self.value("configFrom", source)?;
            logger.add_secret(&value);
            current.values.push(value);
        }
        for (index, map) in self.settings.config_maps.iter().enumerate() {
            let key = map.name.within(&map.namespace);
            let content = self.get("ConfigMap", &key).map(|object| {
                json!({
                    "namespace": key.namespace(), "name": key.name(),
                    "data": map_field(&object, "data"), "binaryData": map_field(&object, "binaryData"),
                })
            });
            let content =
                content.or_else(|| last.config_maps.get(index).cloned()).or(map.optional.then_some(Value::Null));
            current
                .config_maps
                .push(content.ok_or_else(|| format!("the ConfigMap {key} in `configMaps` does not exist"))?);
        }
        Ok(current)
    }

    /// The bearer token of `inbound`, if the settings have one.
    pub fn token(&self) -> Result<Option<String>, String> {
        let Some(inbound) = &self.settings.inbound else { return Ok(None) };
        // A Secret that was made from a file ends in a newline, which no header can have.
        let token = self.value("inbound", &inbound.token)?.trim().to_owned();
        if token.is_empty() { Err("the token in `inbound` is empty".to_owned()) } else { Ok(Some(token)) }
    }

    /// What an inbound request must satisfy while this version runs.
    pub fn request_policy(&self) -> Option<RequestPolicy> {
        let inbound = self.settings.inbound.clone()?;
        let config = self.clone();
        Some(RequestPolicy { inbound, token: Arc::new(move || config.token().ok().flatten()) })
    }

    fn value(&self, setting: &str, source: &ValueSource) -> Result<String, String> {
        let (secret, key) = match source {
            ValueSource::Env(name) => return Ok(self.variables.get(name).cloned().unwrap_or_default()),
            ValueSource::Secret { namespace, name, key } => (name.within(namespace), key),
        };
        let problem = |what: &str| format!("the Secret {secret} in `{setting}` {what}");
        let data = map_field(&self.get("Secret", &secret).ok_or_else(|| problem("does not exist"))?, "data");
        let encoded = data[key].as_str().ok_or_else(|| problem(&format!("has no key {key}")))?;
        let text = BASE64_STANDARD.decode(encoded).ok().and_then(|bytes| String::from_utf8(bytes).ok());
        text.ok_or_else(|| problem(&format!("has no UTF-8 text under {key}")))
    }

    fn get(&self, kind: &'static str, key: &ObjectKey) -> Option<Object> {
        self.informers.get(&(kind, key.clone()))?.get(key.namespace(), key.name())
    }
}

/// A top-level map of an object. A missing one is empty.
fn map_field(object: &Object, name: &str) -> Value {
    let parsed = object.field(&Pointer::from_steps([name])).and_then(|json| serde_json::from_str(json).ok());
    parsed.filter(Value::is_object).unwrap_or_else(|| json!({}))
}
