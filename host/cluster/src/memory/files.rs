//! Following manifest files as `kubectl apply --prune` would, so that what plugins write stays.

use std::collections::BTreeMap;

use serde_json::Value;

use super::admit::{Admitted, Catalog};
use super::store::{Address, Store, body_of};
use super::{apply, lifecycle};
use crate::manifests::{Manifest, Origin};
use crate::{Clock, Invalid, Resource};

/// Manifests that are fit to store.
pub struct Checked {
    pub catalog: Catalog,
    pub objects: Vec<Admitted>,
    pub origins: BTreeMap<Address, Origin>,
    /// On what was guessed.
    pub notes: Vec<String>,
}

pub fn admit(manifests: Vec<Manifest>, served: Vec<Resource>) -> Result<Checked, Invalid> {
    let (mut catalog, mut notes) = (Catalog::default(), Vec::new());
    served.into_iter().for_each(|resource| drop(catalog.insert(resource)));
    for Manifest { kind, body, origin } in manifests.iter().filter(|manifest| manifest.kind.is_definition()) {
        catalog.learn(kind, &body.clone().into()).map_err(|problem| Invalid(format!("{origin}: {problem}")))?;
    }
    let (mut admitted, mut origins, mut generated_names) = (Vec::new(), BTreeMap::new(), 0);
    for Manifest { kind, body, origin } in manifests {
        let resource = catalog.resolve(&kind).unwrap_or_else(|unknown| {
            let resource = catalog.guess(&kind);
            notes.push(format!("{origin}: reading {kind} as the resource {}, though {unknown}", resource.plural));
            resource
        });
        generated_names +=
            usize::from(body.get("metadata").is_some_and(|metadata| metadata.get("generateName").is_some()));
        let object = Admitted::of(&resource, body.into(), generated_names)
            .map_err(|problem| Invalid(format!("{origin}: {problem}")))?;
        if let Some((index, earlier)) = origins.insert(object.address(), (admitted.len(), origin.clone())) {
            notes.push(format!("{origin}: {} {} replaces the one at {earlier}", kind.name(), object.key));
            admitted[index] = None;
        }
        admitted.push(Some(object));
    }
    let origins = origins.into_iter().map(|(address, (_, origin))| (address, origin)).collect();
    Ok(Checked { catalog, objects: admitted.into_iter().flatten().collect(), origins, notes })
}

pub fn replace(store: &mut Store, objects: Vec<Admitted>, clock: &Clock) -> Result<(), Invalid> {
    let texts = objects.iter().map(|object| (object.address(), object.body.to_string().into())).collect();
    let earlier = std::mem::replace(&mut store.from_files, texts);
    for address in earlier.keys() {
        // The files may still hold what was in a Namespace.
        match (store.from_files.contains_key(address), address.is_namespace()) {
            (true, _) => {}
            (false, true) => drop(store.remove(address)),
            (false, false) => lifecycle::delete(store, address, false, clock)?,
        }
    }
    for mut object in objects {
        let (address, resource) = (object.address(), object.resource.clone());
        let last = earlier.get(&address);
        if last == store.from_files.get(&address) {
            continue;
        }
        if let Some(stored) = store.get(&address).filter(|stored| !object.has_other_uid(stored)) {
            let last: Value = last.and_then(|text| serde_json::from_str(text).ok()).unwrap_or_default();
            let mut body = body_of(stored)?;
            apply::merge(&mut body, &last, &object.body);
            object = Admitted::of(&resource, body, 0)?;
        }
        lifecycle::update(store, object, clock)?;
    }
    Ok(())
}
