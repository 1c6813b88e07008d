//! Following manifest files as `kubectl apply --prune` would, so that what plugins write stays.
//!
//! An edit is merged like one more field manager's apply. An object that leaves the files is deleted, and waits for its
//! finalizers. Of two objects with one name, the later counts.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde_json::Value;

use super::admission::{self, Admitted, Purpose, StorableObject};
use super::catalog::{Catalog, kind_of};
use super::defaulting::Applies;
use super::resolver::UNKNOWN_KIND;
use super::store::Store;
use super::validate::ValidObject;
use super::{lifecycle, versions};
use crate::manifests::Manifest;
use crate::schema::Operation;
use crate::{Clock, Invalid, Propagation};

/// How many problems of objects get a note of their own.
const MAX_PROBLEM_NOTES: usize = 50;

/// Manifests that can all be stored.
pub struct ValidManifests {
    pub catalog: Catalog,
    pub objects: Vec<StorableObject>,
    /// A message for each kind that was guessed, each problem of an object, and each object that was replaced.
    pub notes: Vec<String>,
}

/// An object with an unknown field or a wrong type is stored, with a note. A wrong type in its name, labels or
/// annotations is an error. An unserved version of a known kind is skipped.
pub fn validate(manifests: Vec<Manifest>) -> Result<ValidManifests, Invalid> {
    let mut catalog = Catalog::default();
    let (admitted, mut notes) = admission::admit(manifests, &mut catalog, Purpose::Follow);
    let mut problem_count = 0;
    let mut objects = Vec::new();
    let mut earlier = BTreeMap::new();
    for Admitted { origin, kind, object, problems, .. } in admitted {
        for problem in problems {
            let subject = match &object {
                Some(object) => format!("an API server would refuse {} {}", kind.name(), object.key),
                None if problem.rule == UNKNOWN_KIND => format!("skipping the {}", kind.name()),
                None => return Err(Invalid(format!("{origin}: {}", problem.message))),
            };
            problem_count += 1;
            if problem_count <= MAX_PROBLEM_NOTES {
                notes.push(format!("{origin}: {subject}: {}", problem.message));
            }
        }
        let Some(object) = object else { continue };
        if let Some((index, earlier)) = earlier.insert(object.address(), (objects.len(), origin.clone())) {
            notes.push(format!("{origin}: {} {} replaces the one at {earlier}", kind.name(), object.key));
            objects[index] = None;
        }
        objects.push(Some(object));
    }
    if problem_count > MAX_PROBLEM_NOTES {
        notes.push(format!(
            "{} more problems are not shown; `kubehook check` lists them",
            problem_count - MAX_PROBLEM_NOTES
        ));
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
        let mut operation = Operation::Create;
        if let Some(stored) = store.get(&address).filter(|stored| !object.has_other_uid(stored)) {
            let last: Value = last.and_then(|text| serde_json::from_str(text).ok()).unwrap_or_default();
            let last_kind = kind_of(&last).unwrap_or_else(|_| resource.kind.clone());
            // An object that a plugin has written in a version that cannot be converted is replaced.
            if let Ok(mut body) = versions::body_as(&store.catalog, stored, &last_kind) {
                Applies::new(&store.catalog, last, object.body).merge(&mut body);
                object = ValidObject::new(&resource, body, 0)?;
                operation = Operation::Update;
            }
        }
        store.catalog.set_defaults(&resource.kind, &mut object.body, operation)?;
        lifecycle::update(store, object, clock)?;
    }
    Ok(())
}
