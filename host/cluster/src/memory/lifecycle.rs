//! How objects leave the in-memory cluster: finalizers, garbage collection by owner, and namespaces.

use serde_json::Value;

use super::admit::Admitted;
use super::store::{Address, Store, body_of};
use crate::{Clock, Invalid, Object};

pub fn finalizers(body: &Value) -> &[Value] {
    body["metadata"]["finalizers"].as_array().map_or(&[], Vec::as_slice)
}

pub fn is_terminating(body: &Value) -> bool {
    !body["metadata"]["deletionTimestamp"].is_null()
}

/// Stores an object. If it is terminating and has lost its last finalizer, it goes instead.
pub fn update(store: &mut Store, admitted: Admitted, clock: &Clock) -> Result<Object, Invalid> {
    let address = admitted.address();
    let is_released = is_terminating(&admitted.body) && finalizers(&admitted.body).is_empty();
    if !is_released || store.get(&address).is_none() || store.is_occupied_namespace(&address) {
        return store.put(admitted, clock);
    }
    let last = store.preview(admitted, clock)?;
    let next = remove(store, &address);
    cascade(store, next, clock)?;
    Ok(last)
}

pub fn delete(store: &mut Store, address: &Address, orphan: bool, clock: &Clock) -> Result<(), Invalid> {
    if let Some(owner) = store.get(address).filter(|_| orphan).cloned() {
        for dependent in store.dependents(owner.uid()) {
            edit(store, &dependent, clock, |body| {
                if let Some(owners) = body["metadata"]["ownerReferences"].as_array_mut() {
                    owners.retain(|reference| reference["uid"] != owner.uid());
                }
            })?;
        }
    }
    cascade(store, vec![address.clone()], clock)
}

/// Deletes each of `doomed`, and then whatever goes with it.
fn cascade(store: &mut Store, doomed: Vec<Address>, clock: &Clock) -> Result<(), Invalid> {
    let mut doomed = std::collections::VecDeque::from(doomed);
    while let Some(address) = doomed.pop_front() {
        let Some(object) = store.get(&address).cloned() else { continue };
        let must_wait = !object.finalizers().is_empty() || store.is_occupied_namespace(&address);
        if object.is_terminating() || !must_wait && !address.is_namespace() {
            doomed.extend(if must_wait { Vec::new() } else { remove(store, &address) });
            continue;
        }
        edit(store, &address, clock, |body| {
            body["metadata"]["deletionTimestamp"] = clock.timestamp().into();
            if address.is_namespace() {
                body["status"] = serde_json::json!({"phase": "Terminating"});
            }
        })?;
        if address.is_namespace() {
            doomed.extend(store.in_namespace(object.key().name()).cloned().chain([address]));
        }
    }
    Ok(())
}

/// Removes an object at once, and returns those that must go next.
fn remove(store: &mut Store, address: &Address) -> Vec<Address> {
    let Some(removed) = store.remove(address) else { return Vec::new() };
    let mut next = store.dependents(removed.uid());
    // What a file still holds would come back with its next edit.
    next.retain(|dependent| !store.has_owner(dependent) && !store.from_files.contains_key(dependent));
    let namespace = removed.key().namespace().map(Address::of_namespace);
    next.extend(namespace.filter(|namespace| store.get(namespace).is_some_and(Object::is_terminating)));
    next
}

fn edit(store: &mut Store, address: &Address, clock: &Clock, change: impl FnOnce(&mut Value)) -> Result<(), Invalid> {
    let Some(object) = store.get(address) else { return Ok(()) };
    let mut body = body_of(object)?;
    change(&mut body);
    store.put(Admitted::of(object.resource(), body, 0)?, clock).map(drop)
}
