//! What the in-memory cluster knows of kinds, and what it does to an object before storing it.

use std::collections::BTreeMap;
use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Map, Value};

use super::store::Address;
use crate::{Invalid, Kind, MAX_OBJECT_BYTES, ObjectKey, Resource, SourceError};

/// Room for the metadata that the store adds.
const MAX_BODY_BYTES: usize = MAX_OBJECT_BYTES - 1024;

pub struct Catalog(BTreeMap<Kind, Arc<Resource>>);

impl Default for Catalog {
    fn default() -> Self {
        Self(Resource::all_built_in().map(|resource| (resource.kind.clone(), Arc::new(resource))).collect())
    }
}

impl Catalog {
    pub fn resolve(&self, kind: &Kind) -> Result<Arc<Resource>, SourceError> {
        let siblings = self.0.keys().filter(|other| other.api_version() == kind.api_version());
        self.0.get(kind).cloned().ok_or_else(|| SourceError::unknown_kind(kind, siblings.map(Kind::name)))
    }

    /// Serves a kind that nothing defines: like another version of it, or else as namespaced.
    pub fn guess(&mut self, kind: &Kind) -> Arc<Resource> {
        let relative = self.0.values().find(|other| other.kind.same_objects(kind));
        let (plural, namespaced) =
            relative.map_or_else(|| (kind.likely_plural(), true), |other| (other.plural.clone(), other.namespaced));
        self.insert(Resource { kind: kind.clone(), plural, namespaced })
    }

    /// If `body` is a CustomResourceDefinition, serves its kind.
    pub fn learn(&mut self, kind: &Kind, body: &Map<String, Value>) -> Result<(), Invalid> {
        if (kind.group(), kind.name()) != ("apiextensions.k8s.io", "CustomResourceDefinition") {
            return Ok(());
        }
        let spec = body.get("spec").unwrap_or(&Value::Null);
        let text = |pointer: &str| {
            let missing = || Invalid(format!("the CustomResourceDefinition has no spec{}", pointer.replace('/', ".")));
            spec.pointer(pointer).and_then(Value::as_str).ok_or_else(missing)
        };
        let (group, name, plural) = (text("/group")?, text("/names/kind")?, text("/names/plural")?);
        let namespaced = text("/scope")? == "Namespaced";
        for version in spec["versions"].as_array().into_iter().flatten().filter(|version| version["served"] != false) {
            let kind = Kind::new(&format!("{group}/{}", version["name"].as_str().unwrap_or_default()), name)?;
            self.insert(Resource { kind, plural: plural.to_owned(), namespaced });
        }
        Ok(())
    }

    fn insert(&mut self, resource: Resource) -> Arc<Resource> {
        let resource = Arc::new(resource);
        self.0.insert(resource.kind.clone(), Arc::clone(&resource));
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
    pub fn new(resource: Arc<Resource>, mut body: Map<String, Value>, serial: usize) -> Result<Self, Invalid> {
        let kind = &resource.kind;
        let refuse = |problem: &str| Invalid(format!("the {} {problem}", kind.name()));
        let metadata =
            body.get_mut("metadata").and_then(Value::as_object_mut).ok_or_else(|| refuse("has no metadata.name"))?;
        metadata.retain(|key, value| !value.is_null() && key != "resourceVersion");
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

        if (kind.group(), kind.name()) == ("", "Namespace") {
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
        Ok(Self { resource, key, body })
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
