//! Following manifest files as `kubectl apply --prune` would, so that what plugins write stays.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde_json::Value;

use super::admission::{self, Admitted, StorableObject};
use super::catalog::Catalog;
use super::store::{Store, body_of};
use super::validate::ValidObject;
use super::{apply, lifecycle};
use crate::manifests::Manifest;
use crate::{Clock, Invalid, Propagation};

/// Manifests that can all be stored.
pub struct ValidManifests {
    pub catalog: Catalog,
    pub objects: Vec<StorableObject>,
    /// A message for each kind that was guessed, and each object that was replaced.
    pub notes: Vec<String>,
}

pub fn validate(manifests: Vec<Manifest>) -> Result<ValidManifests, Invalid> {
    let mut catalog = Catalog::default();
    let mut notes = Vec::new();
    let mut objects = Vec::new();
    let mut earlier = BTreeMap::new();
    for Admitted { origin, kind, object, problems, .. } in admission::admit(manifests, &mut catalog) {
        let Some(object) = object else {
            return Err(Invalid(format!("{origin}: {}", problems.first().map_or("", |problem| &problem.message))));
        };
        if let Some((index, earlier)) = earlier.insert(object.address(), (objects.len(), origin.clone())) {
            notes.push(format!("{origin}: {} {} replaces the one at {earlier}", kind.name(), object.key));
            objects[index] = None;
        }
        objects.push(Some(object));
    }
    Ok(ValidManifests { catalog, objects: objects.into_iter().flatten().collect(), notes })
}

pub fn replace(store: &mut Store, objects: Vec<StorableObject>, clock: &Clock) -> Result<(), Invalid> {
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
