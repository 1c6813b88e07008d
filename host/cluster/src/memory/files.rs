//! Following manifest files as `kubectl apply --prune` would, so that what plugins write stays.

use std::collections::BTreeMap;

use serde_json::Value;

use super::address::Address;
use super::catalog::Catalog;
use super::store::{Store, body_of};
use super::validate::ValidObject;
use super::{apply, lifecycle};
use crate::manifests::{Manifest, Origin};
use crate::{Clock, Invalid, Resource};

/// Manifests that have passed validation.
pub struct ValidManifests {
    pub catalog: Catalog,
    pub objects: Vec<ValidObject>,
    pub origins: BTreeMap<Address, Origin>,
    /// A message for each kind that was guessed, and each object that was replaced.
    pub notes: Vec<String>,
}

pub fn validate(manifests: Vec<Manifest>, served: Vec<Resource>) -> Result<ValidManifests, Invalid> {
    let mut catalog = Catalog::default();
    let mut notes = Vec::new();
    served.into_iter().for_each(|resource| drop(catalog.insert(resource)));
    for Manifest { kind, body, origin } in manifests.iter().filter(|manifest| manifest.kind.is_definition()) {
        catalog.register_crd(kind, &body.clone().into()).map_err(|problem| Invalid(format!("{origin}: {problem}")))?;
    }
    let mut valid = Vec::new();
    let mut origins = BTreeMap::new();
    let mut generated_names = 0;
    for Manifest { kind, body, origin } in manifests {
        let resource = catalog.resolve(&kind).unwrap_or_else(|unknown| {
            let resource = catalog.guess(&kind);
            notes.push(format!("{origin}: reading {kind} as the resource {}, though {unknown}", resource.plural));
            resource
        });
        generated_names +=
            usize::from(body.get("metadata").is_some_and(|metadata| metadata.get("generateName").is_some()));
        let object = ValidObject::new(&resource, body.into(), generated_names)
            .map_err(|problem| Invalid(format!("{origin}: {problem}")))?;
        if let Some((index, earlier)) = origins.insert(object.address(), (valid.len(), origin.clone())) {
            notes.push(format!("{origin}: {} {} replaces the one at {earlier}", kind.name(), object.key));
            valid[index] = None;
        }
        valid.push(Some(object));
    }
    let origins = origins.into_iter().map(|(address, (_, origin))| (address, origin)).collect();
    Ok(ValidManifests { catalog, objects: valid.into_iter().flatten().collect(), origins, notes })
}

pub fn replace(store: &mut Store, objects: Vec<ValidObject>, clock: &Clock) -> Result<(), Invalid> {
    let texts = objects.iter().map(|object| (object.address(), object.body.to_string().into())).collect();
    let earlier = std::mem::replace(&mut store.from_files, texts);
    for address in earlier.keys() {
        // A Namespace is removed without its content, which the files may still hold.
        match (store.from_files.contains_key(address), address.is_namespace()) {
            (true, _) => {}
            (false, true) => drop(store.remove(address)),
            (false, false) => lifecycle::delete(store, address, false, clock)?,
        }
    }
    for mut object in objects {
        let address = object.address();
        let resource = object.resource.clone();
        let last = earlier.get(&address);
        if last == store.from_files.get(&address) {
            continue;
        }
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
