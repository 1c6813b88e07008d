//! How objects leave the in-memory cluster: finalizers, garbage collection by owner, and namespaces.

use serde_json::Value;

use super::address::Address;
use super::store::{Store, body_of};
use super::validate::ValidObject;
use crate::{Clock, Invalid, Object, Propagation};

pub fn finalizers(body: &Value) -> &[Value] {
    body["metadata"]["finalizers"].as_array().map_or(&[], Vec::as_slice)
}

pub fn is_terminating(body: &Value) -> bool {
    !body["metadata"]["deletionTimestamp"].is_null()
}

/// Stores an object, or removes it if it is terminating and has lost its last finalizer.
pub fn update(store: &mut Store, valid: ValidObject, clock: &Clock) -> Result<Object, Invalid> {
    let address = valid.address();
    let is_released = is_terminating(&valid.body) && finalizers(&valid.body).is_empty();
    if !is_released || store.get(&address).is_none() || store.is_non_empty_namespace(&address) {
        return store.put(valid, clock);
    }
    let last = store.preview(valid, clock)?;
    let next = remove(store, &address);
    cascade(store, next, clock)?;
    Ok(last)
}

pub fn delete(store: &mut Store, address: &Address, propagation: Propagation, clock: &Clock) -> Result<(), Invalid> {
    if let Some(owner) = store.get(address).filter(|_| propagation == Propagation::Orphan).cloned() {
        for dependent in store.dependents(owner.uid()) {
            edit(store, &dependent, clock, |body| {
                if let Some(owners) = body["metadata"]["ownerReferences"].as_array_mut() {
                    owners.retain(|reference| reference["uid"] != owner.uid());
                }
            })?;
        }
    }
    let owner = store.get(address).filter(|_| propagation == Propagation::Foreground);
    let mut to_delete = owner.map(|owner| store.dependents(owner.uid())).unwrap_or_default();
    to_delete.retain(|dependent| store.has_one_owner(dependent) && !store.from_files.contains_key(dependent));
    to_delete.push(address.clone());
    cascade(store, to_delete, clock)
}

/// Deletes each of `to_delete`, and then their dependents and the content of Namespaces.
fn cascade(store: &mut Store, to_delete: Vec<Address>, clock: &Clock) -> Result<(), Invalid> {
    let mut to_delete = std::collections::VecDeque::from(to_delete);
    while let Some(address) = to_delete.pop_front() {
        let Some(object) = store.get(&address).cloned() else { continue };
        let must_wait = !object.finalizers().is_empty() || store.is_non_empty_namespace(&address);
        if object.is_terminating() || !must_wait && !address.is_namespace() {
            to_delete.extend(if must_wait { Vec::new() } else { remove(store, &address) });
            continue;
        }
        edit(store, &address, clock, |body| {
            body["metadata"]["deletionTimestamp"] = clock.timestamp().into();
            if address.is_namespace() {
                body["status"] = serde_json::json!({"phase": "Terminating"});
            }
        })?;
        if address.is_namespace() {
            to_delete.extend(store.in_namespace(object.key().name()).cloned().chain([address]));
        }
    }
    Ok(())
}

/// Removes an object at once, and returns the objects to delete next.
fn remove(store: &mut Store, address: &Address) -> Vec<Address> {
    let Some(removed) = store.remove(address) else { return Vec::new() };
    let mut next = store.dependents(removed.uid());
    // An object that a file still holds is not collected, since the file's next edit would recreate it.
    next.retain(|dependent| !store.has_owner(dependent) && !store.from_files.contains_key(dependent));
    let namespace = removed.key().namespace().map(Address::of_namespace);
    next.extend(namespace.filter(|namespace| store.get(namespace).is_some_and(Object::is_terminating)));
    next
}

pub fn edit(
    store: &mut Store,
    address: &Address,
    clock: &Clock,
    change: impl FnOnce(&mut Value),
) -> Result<(), Invalid> {
    let Some(object) = store.get(address) else { return Ok(()) };
    let mut body = body_of(object)?;
    change(&mut body);
    store.put(ValidObject::new(object.resource(), body, 0)?, clock).map(drop)
}
