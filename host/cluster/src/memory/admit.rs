//! What the in-memory cluster knows of kinds, and what it does to an object before storing it.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Map, Value};

use super::store::Address;
use crate::{Invalid, Kind, MAX_OBJECT_BYTES, Object, ObjectKey, Resource, SourceError};

/// Room for the metadata that the store adds.
const MAX_BODY_BYTES: usize = MAX_OBJECT_BYTES - 1024;

/// The built-in kinds that have a status subresource and count generations.
const WITH_GENERATION: &str = "CronJob CustomResourceDefinition DaemonSet Deployment FlowSchema Ingress Job Pod \
    PodDisruptionBudget PriorityLevelConfiguration ReplicaSet ReplicationController StatefulSet \
    ValidatingAdmissionPolicy";
/// Those that have a status subresource, and no generation.
const WITH_STATUS_ALONE: &str = "APIService CertificateSigningRequest HorizontalPodAutoscaler Namespace Node \
    PersistentVolume PersistentVolumeClaim ResourceClaim ResourceQuota Service ServiceCIDR VolumeAttachment";

#[derive(Clone)]
pub struct Catalog {
    resources: BTreeMap<Kind, Arc<Resource>>,
    /// The kinds that are not built in.
    custom: BTreeSet<Kind>,
    with_status: BTreeSet<Kind>,
}

impl Default for Catalog {
    fn default() -> Self {
        let resources: BTreeMap<_, _> =
            Resource::all_built_in().map(|resource| (resource.kind.clone(), Arc::new(resource))).collect();
        let has_status = |kind: &&Kind| is_among(WITH_GENERATION, kind) || is_among(WITH_STATUS_ALONE, kind);
        Self { with_status: resources.keys().filter(has_status).cloned().collect(), custom: BTreeSet::new(), resources }
    }
}

fn is_among(names: &str, kind: &Kind) -> bool {
    names.split_whitespace().any(|name| name == kind.name())
}

impl Catalog {
    pub fn resolve(&self, kind: &Kind) -> Result<Arc<Resource>, SourceError> {
        let siblings = self.resources.keys().filter(|other| other.api_version() == kind.api_version());
        self.resources.get(kind).cloned().ok_or_else(|| SourceError::unknown_kind(kind, siblings.map(Kind::name)))
    }

    /// Each kind in its last version.
    pub fn all(&self) -> Vec<Resource> {
        let by_name = self.resources.values().map(|resource| ((resource.kind.group(), resource.kind.name()), resource));
        let mut all: Vec<_> =
            by_name.collect::<BTreeMap<_, _>>().into_values().map(|resource| (**resource).clone()).collect();
        all.sort_by(|a, b| a.kind.cmp(&b.kind));
        all
    }

    pub fn has_status(&self, kind: &Kind) -> bool {
        self.with_status.contains(kind)
    }

    pub fn counts_generations(&self, kind: &Kind) -> bool {
        self.custom.contains(kind) || is_among(WITH_GENERATION, kind)
    }

    /// Serves a kind that nothing defines: like another version of it, or else as namespaced.
    pub fn guess(&mut self, kind: &Kind) -> Arc<Resource> {
        let relative = self.resources.values().find(|other| other.kind.same_objects(kind));
        let (plural, namespaced) =
            relative.map_or_else(|| (kind.likely_plural(), true), |other| (other.plural.clone(), other.namespaced));
        self.insert(Resource { kind: kind.clone(), plural, namespaced })
    }

    /// If `body` is a CustomResourceDefinition, serves its kind.
    pub fn learn(&mut self, kind: &Kind, body: &Value) -> Result<(), Invalid> {
        if !kind.is_definition() {
            return Ok(());
        }
        let spec = &body["spec"];
        let text = |pointer: &str| {
            let missing = || Invalid(format!("the CustomResourceDefinition has no spec{}", pointer.replace('/', ".")));
            spec.pointer(pointer).and_then(Value::as_str).ok_or_else(missing)
        };
        let (group, name, plural) = (text("/group")?, text("/names/kind")?, text("/names/plural")?);
        let namespaced = text("/scope")? == "Namespaced";
        for version in spec["versions"].as_array().into_iter().flatten().filter(|version| version["served"] != false) {
            let kind = Kind::new(&format!("{group}/{}", version["name"].as_str().unwrap_or_default()), name)?;
            if version["subresources"]["status"].is_object() {
                self.with_status.insert(kind.clone());
            }
            self.insert(Resource { kind, plural: plural.to_owned(), namespaced });
        }
        Ok(())
    }

    pub fn insert(&mut self, resource: Resource) -> Arc<Resource> {
        let resource = Arc::new(resource);
        self.custom.insert(resource.kind.clone());
        self.resources.insert(resource.kind.clone(), Arc::clone(&resource));
        resource
    }
}

/// An object that is fit to store, before it has its UID and version.
pub struct Admitted {
    pub resource: Arc<Resource>,
    pub key: ObjectKey,
    pub body: Value,
}

impl Admitted {
    /// `serial` completes a `generateName`, so that the same files give the same names.
    pub fn of(resource: &Arc<Resource>, body: Value, serial: usize) -> Result<Self, Invalid> {
        let kind = &resource.kind;
        let refuse = |problem: &str| Invalid(format!("the {} {problem}", kind.name()));
        let Value::Object(mut body) = body else { return Err(refuse("must be a JSON object")) };
        let metadata =
            body.get_mut("metadata").and_then(Value::as_object_mut).ok_or_else(|| refuse("has no metadata.name"))?;
        let is_blank = |value: &Value| {
            value.is_null()
                || value.as_array().is_some_and(Vec::is_empty)
                || value.as_object().is_some_and(Map::is_empty)
        };
        metadata.retain(|key, value| !is_blank(value) && key != "resourceVersion");
        check_strings(metadata).map_err(|problem| refuse(&problem))?;

        let text = |key: &str| metadata.get(key).and_then(Value::as_str).filter(|text| !text.is_empty());
        let name = text("name").map(str::to_owned).or_else(|| Some(format!("{}{serial:05}", text("generateName")?)));
        let name = name.ok_or_else(|| refuse("has no metadata.name"))?;
        let key = ObjectKey::new(resource.namespaced.then(|| text("namespace").unwrap_or("default")), &name);
        match key.namespace() {
            Some(namespace) => metadata.insert("namespace".to_owned(), namespace.into()),
            None => metadata.remove("namespace"),
        };
        metadata.insert("name".to_owned(), name.into());

        if kind.is_namespace() {
            metadata.entry("labels").or_insert(Value::Null)["kubernetes.io/metadata.name"] = key.name().into();
        }
        if kind.is_secret() {
            encode_string_data(&mut body).ok_or_else(|| refuse("needs maps of strings in data and stringData"))?;
        }
        let mut body = Value::Object(body);
        // Versions are compared as text, so the order of keys in a file must not show.
        body.sort_all_objects();
        if body.to_string().len() > MAX_BODY_BYTES {
            return Err(refuse(&format!("{key} is larger than the limit of {} MiB", MAX_OBJECT_BYTES >> 20)));
        }
        Ok(Self { resource: Arc::clone(resource), key, body })
    }

    pub fn has_other_uid(&self, stored: &Object) -> bool {
        self.body["metadata"]["uid"].as_str().is_some_and(|uid| uid != stored.uid())
    }

    pub fn address(&self) -> Address {
        Address::new(&self.resource.kind, &self.key)
    }
}

/// Names the first field that YAML read as something other than a string, such as `version: 1.0`.
fn check_strings(metadata: &mut Map<String, Value>) -> Result<(), String> {
    let unquoted = |field: &str| format!("needs a string at metadata.{field}; put the value in quotes");
    for field in ["name", "namespace", "uid"] {
        if metadata.get(field).is_some_and(|value| !value.is_string()) {
            return Err(unquoted(field));
        }
    }
    for map in ["labels", "annotations"] {
        let Some(entries) = metadata.get_mut(map) else { continue };
        for (key, value) in entries.as_object_mut().ok_or_else(|| format!("needs a map at metadata.{map}"))? {
            match value {
                Value::Null => *value = "".into(),
                Value::String(_) => {}
                _ => return Err(unquoted(&format!("{map}.{key}"))),
            }
        }
    }
    Ok(())
}

/// Moves a Secret's `stringData` into its `data`, as an API server does.
fn encode_string_data(secret: &mut Map<String, Value>) -> Option<()> {
    let Some(plain) = secret.remove("stringData").filter(|plain| !plain.is_null()) else { return Some(()) };
    let mut data = match secret.remove("data") {
        Some(Value::Object(data)) => data,
        None | Some(Value::Null) => Map::new(),
        Some(_) => return None,
    };
    for (key, value) in plain.as_object()? {
        let text = if value.is_null() { "" } else { value.as_str()? };
        data.insert(key.clone(), BASE64_STANDARD.encode(text).into());
    }
    secret.insert("data".to_owned(), data.into());
    Some(())
}
