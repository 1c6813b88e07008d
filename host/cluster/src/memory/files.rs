//! Following manifest files as `kubectl apply --prune` would, so that what plugins write stays.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde_json::Value;

use super::address::Address;
use super::catalog::Catalog;
use super::store::{Store, body_of};
use super::validate::ValidObject;
use super::{apply, lifecycle};
use crate::manifests::{Manifest, Origin};
use crate::{Clock, Invalid, ObjectKey, Propagation, Resource};

/// The most kinds that neither Kubernetes nor a CustomResourceDefinition defines. Each is compared with all others.
const MAX_GUESSED_KINDS: usize = 1000;

/// Manifests that have passed validation.
pub struct ValidManifests {
    pub catalog: Catalog,
    pub objects: Vec<ValidText>,
    pub origins: BTreeMap<Address, Origin>,
    /// A message for each kind that was guessed, and each object that was replaced.
    pub notes: Vec<String>,
}

/// A [`ValidObject`] as JSON text, which takes a fraction of the memory.
pub struct ValidText {
    resource: Arc<Resource>,
    key: ObjectKey,
    json: Arc<str>,
}

impl ValidText {
    fn address(&self) -> Address {
        Address::new(&self.resource.kind, &self.key)
    }

    fn parse(self) -> Result<ValidObject, Invalid> {
        let body = serde_json::from_str(&self.json).map_err(|error| Invalid(error.to_string()))?;
        Ok(ValidObject { resource: self.resource, key: self.key, body })
    }
}

pub fn validate(manifests: Vec<Manifest>, served: Vec<Resource>) -> Result<ValidManifests, Invalid> {
    let mut catalog = Catalog::default();
    let mut notes = Vec::new();
    served.into_iter().for_each(|resource| drop(catalog.insert(resource)));
    for manifest in manifests.iter().filter(|manifest| manifest.kind.is_definition()) {
        let Manifest { kind, origin, .. } = manifest;
        catalog.register_crd(kind, &manifest.body()?).map_err(|problem| Invalid(format!("{origin}: {problem}")))?;
    }
    let mut valid = Vec::new();
    let mut origins = BTreeMap::new();
    let mut generated_names = 0;
    let mut guessed_kinds = 0;
    for manifest in manifests {
        let body = manifest.body()?;
        let Manifest { kind, origin, .. } = manifest;
        let resource = catalog.resolve(&kind).unwrap_or_else(|unknown| {
            guessed_kinds += 1;
            let resource = catalog.guess(&kind);
            notes.push(format!("{origin}: reading {kind} as the resource {}, though {unknown}", resource.plural));
            resource
        });
        if guessed_kinds > MAX_GUESSED_KINDS {
            return Err(Invalid(format!(
                "{origin}: more than the limit of {MAX_GUESSED_KINDS} kinds are unknown; add their CustomResourceDefinitions"
            )));
        }
        generated_names +=
            usize::from(body.get("metadata").is_some_and(|metadata| metadata.get("generateName").is_some()));
        let object = ValidObject::new(&resource, body, generated_names)
            .map_err(|problem| Invalid(format!("{origin}: {problem}")))?;
        if let Some((index, earlier)) = origins.insert(object.address(), (valid.len(), origin.clone())) {
            notes.push(format!("{origin}: {} {} replaces the one at {earlier}", kind.name(), object.key));
            valid[index] = None;
        }
        valid.push(Some(ValidText { resource, key: object.key, json: object.body.to_string().into() }));
    }
    let origins = origins.into_iter().map(|(address, (_, origin))| (address, origin)).collect();
    Ok(ValidManifests { catalog, objects: valid.into_iter().flatten().collect(), origins, notes })
}

pub fn replace(store: &mut Store, objects: Vec<ValidText>, clock: &Clock) -> Result<(), Invalid> {
    let texts = objects.iter().map(|object| (object.address(), Arc::clone(&object.json))).collect();
    let earlier = std::mem::replace(&mut store.from_files, texts);
    for address in earlier.keys() {
        // A Namespace is removed without its content, which the files may still hold.
        match (store.from_files.contains_key(address), address.is_namespace()) {
            (true, _) => {}
            (false, true) => drop(store.remove(address)),
            (false, false) => lifecycle::delete(store, address, Propagation::Background, clock)?,
        }
    }
    for object in objects {
        let address = object.address();
        let resource = object.resource.clone();
        let last = earlier.get(&address);
        if last == store.from_files.get(&address) {
            continue;
        }
        let mut object = object.parse()?;
        if let Some(stored) = store.get(&address).filter(|stored| !object.has_other_uid(stored)) {
            let last: Value = last.and_then(|text| serde_json::from_str(text).ok()).unwrap_or_default();
            let mut body = body_of(stored)?;
            apply::merge(&mut body, &last, &object.body);
            object = ValidObject::new(&resource, body, 0)?;
        }
        lifecycle::update(store, object, clock)?;
    }
    Ok(())
}
