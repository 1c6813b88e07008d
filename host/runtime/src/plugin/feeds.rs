//! Live configuration: the ConfigMaps, Secrets and environment variables that a plugin's settings name.

use std::collections::BTreeMap;
use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use kubehook_capabilities::PluginLogger;
use kubehook_cluster::{FieldSelector, Kind, ObjectKey, Pointer, Query, Resource};
use kubehook_informer::{EventFilter, Informer, Informers, Subscription, WorkQueue};
use serde_json::{Value, json};
use tracing::Level;

use super::LoadError;
use crate::door::Lock;
use crate::{RuntimeOptions, Settings, ValueSource};

/// What an instance is started with. It holds secrets.
#[derive(Clone, Default, PartialEq)]
pub struct Inputs {
    /// One for each entry of `configFrom`.
    values: Vec<String>,
    /// One for each entry of `configMaps`; null for an optional one that has never existed.
    maps: Vec<Value>,
}

impl Inputs {
    /// Whether `init` would get the same from both.
    pub fn has_same_config(&self, other: &Self) -> bool {
        self.values == other.values
    }

    pub fn config(&self, settings: &Settings) -> String {
        let mut config = settings.config();
        for (key, value) in settings.config_from.keys().zip(&self.values) {
            *key.0.steps().iter().fold(&mut config, |place, step| child(place, step)) = value.as_str().into();
        }
        config.to_string()
    }

    pub fn config_maps(&self) -> Option<String> {
        (!self.maps.is_empty())
            .then(|| self.maps.iter().filter(|map| !map.is_null()).cloned().collect::<Value>().to_string())
    }
}

/// An element that is there, or else a member, which is made if need be.
fn child<'a>(parent: &'a mut Value, step: &str) -> &'a mut Value {
    if let Some(index) = step.parse::<usize>().ok().filter(|index| parent.get(index).is_some()) {
        return &mut parent[index];
    }
    if !parent.is_object() {
        *parent = json!({});
    }
    &mut parent[step]
}

/// The informers behind one version's [`Inputs`]. Plugins that name the same object share one.
#[derive(Clone)]
pub struct Feeds {
    settings: Arc<Settings>,
    informers: BTreeMap<(&'static str, ObjectKey), Informer>,
    variables: BTreeMap<String, String>,
}

impl Feeds {
    pub fn open(settings: &Arc<Settings>, informers: &Informers, options: &RuntimeOptions) -> Result<Self, LoadError> {
        let mut objects: Vec<_> =
            settings.config_maps.iter().map(|map| ("ConfigMap", map.name.within(&map.namespace))).collect();
        let mut variables = BTreeMap::new();
        for (setting, source) in settings.value_sources() {
            match source {
                ValueSource::Secret { namespace, name, .. } => objects.push(("Secret", name.within(namespace))),
                ValueSource::Env(name) => {
                    let unset = || {
                        LoadError(format!(
                            "`{setting}` names the environment variable {name}, which is not set to text"
                        ))
                    };
                    variables.insert(name.clone(), options.variable(name).ok_or_else(unset)?);
                }
            }
        }
        let watch = |(kind, key): (&'static str, ObjectKey)| {
            let resource = Arc::new(Resource::built_in(&Kind::new("v1", kind).ok()?)?);
            let (namespace, fields) = (key.namespace().map(str::to_owned), FieldSelector::name(key.name()));
            Some(((kind, key), informers.informer(Query { namespace, fields, ..Query::all(resource) })))
        };
        Ok(Self {
            settings: Arc::clone(settings),
            informers: objects.into_iter().filter_map(watch).collect(),
            variables,
        })
    }

    /// Each informer, after the object that it is for.
    pub fn informers(&self) -> impl Iterator<Item = (String, &Informer)> {
        self.informers.iter().map(|((kind, key), informer)| (format!("{kind} {key}"), informer))
    }

    /// Has every change to them queued in `inbox`.
    pub fn follow(&self, inbox: &WorkQueue<Arc<str>>) -> Vec<Subscription> {
        let follow = |informer: &Informer| {
            let mut subscription = inbox.subscribe();
            subscription.follow(vec![informer.clone()], EventFilter::default());
            subscription
        };
        self.informers.values().map(follow).collect()
    }

    /// What they hold now. What has gone is taken from `last`, or else is an error that names it.
    pub fn read(&self, last: &Inputs, logger: &PluginLogger) -> Result<Inputs, String> {
        let mut inputs = Inputs::default();
        for (index, source) in self.settings.config_from.values().enumerate() {
            let value = match (self.value("configFrom", source), last.values.get(index)) {
                (Err(missing), Some(last)) => {
                    logger.log(Level::WARN, None, &format!("{missing}; its last value stays in force"));
                    last.clone()
                }
                (value, _) => value?,
            };
            logger.add_secret(&value);
            inputs.values.push(value);
        }
        for (index, map) in self.settings.config_maps.iter().enumerate() {
            let key = map.name.within(&map.namespace);
            let content = self.fields("ConfigMap", &key, ["data", "binaryData"]).map(|[data, binary]| {
                json!({"namespace": key.namespace(), "name": key.name(), "data": data, "binaryData": binary})
            });
            let content = content.or_else(|| last.maps.get(index).cloned()).or(map.optional.then_some(Value::Null));
            inputs.maps.push(content.ok_or_else(|| format!("the ConfigMap {key} in `configMaps` does not exist"))?);
        }
        Ok(inputs)
    }

    /// The bearer token of `inbound`, if the settings have that. Unlike configuration, it ends with its Secret.
    pub fn token(&self) -> Result<Option<String>, String> {
        let Some(inbound) = &self.settings.inbound else { return Ok(None) };
        // A Secret that was made from a file ends in a newline, which no header can have.
        let token = self.value("inbound", &inbound.token)?.trim().to_owned();
        if token.is_empty() { Err("the token in `inbound` is empty".to_owned()) } else { Ok(Some(token)) }
    }

    /// What a request must satisfy while this version runs.
    pub fn lock(&self) -> Option<Lock> {
        let feeds = self.clone();
        Some(Lock { inbound: self.settings.inbound.clone()?, token: Arc::new(move || feeds.token().ok().flatten()) })
    }

    fn value(&self, setting: &str, source: &ValueSource) -> Result<String, String> {
        let (secret, key) = match source {
            ValueSource::Env(name) => return Ok(self.variables.get(name).cloned().unwrap_or_default()),
            ValueSource::Secret { namespace, name, key } => (name.within(namespace), key),
        };
        let problem = |what: &str| format!("the Secret {secret} in `{setting}` {what}");
        let [data] = self.fields("Secret", &secret, ["data"]).ok_or_else(|| problem("does not exist"))?;
        let encoded = data[key].as_str().ok_or_else(|| problem(&format!("has no key {key}")))?;
        let text = BASE64_STANDARD.decode(encoded).ok().and_then(|bytes| String::from_utf8(bytes).ok());
        text.ok_or_else(|| problem(&format!("has no UTF-8 text under {key}")))
    }

    /// Some top-level maps of an object, each empty if it is missing.
    fn fields<const N: usize>(&self, kind: &'static str, key: &ObjectKey, names: [&str; N]) -> Option<[Value; N]> {
        let object = self.informers.get(&(kind, key.clone()))?.get(key.namespace(), key.name())?;
        let map =
            |name| serde_json::from_str(object.field(&Pointer::from_steps([name]))?).ok().filter(Value::is_object);
        Some(names.map(|name| map(name).unwrap_or_else(|| json!({}))))
    }
}
