//! Validates and normalises an object before the in-memory cluster stores it.

use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Map, Value};

use super::address::Address;
use crate::{Invalid, MAX_OBJECT_BYTES, Object, ObjectKey, Resource};

/// The largest body, which leaves room for the metadata that the store adds.
const MAX_BODY_BYTES: usize = MAX_OBJECT_BYTES - 1024;

/// An object that has passed validation, and does not have its UID and version yet.
pub struct ValidObject {
    pub resource: Arc<Resource>,
    pub key: ObjectKey,
    pub body: Value,
}

impl ValidObject {
    /// `serial` completes a `generateName`, so that the same files give the same names.
    pub fn new(resource: &Arc<Resource>, body: Value, serial: usize) -> Result<Self, Invalid> {
        let valid = Self::of_any_size(resource, body, serial)?;
        valid.text().map(|_| valid)
    }

    /// Like [`new`](Self::new), for a caller that checks the size with [`text`](Self::text).
    pub fn of_any_size(resource: &Arc<Resource>, body: Value, serial: usize) -> Result<Self, Invalid> {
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
        Ok(Self { resource: Arc::clone(resource), key, body })
    }

    /// The object's JSON, unless that is too large.
    pub fn text(&self) -> Result<String, Invalid> {
        let text = self.body.to_string();
        if text.len() > MAX_BODY_BYTES {
            let kind = self.resource.kind.name();
            let limit = MAX_OBJECT_BYTES >> 20;
            return Err(Invalid(format!("the {kind} {} is larger than the limit of {limit} MiB", self.key)));
        }
        Ok(text)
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
