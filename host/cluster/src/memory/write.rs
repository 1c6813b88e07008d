//! What a [`Write`] does to the in-memory cluster.

use std::sync::Arc;

use serde_json::Value;

use super::admit::Admitted;
use super::store::{Address, Store, body_of};
use super::{apply, lifecycle};
use crate::{Action, Clock, Object, ObjectKey, Reason, SourceError, Write};

/// Metadata that only the cluster sets.
const ASSIGNED: [&str; 4] = ["uid", "creationTimestamp", "deletionTimestamp", "generation"];

pub fn perform(store: &mut Store, write: &Write, clock: &Clock) -> Result<Option<Object>, SourceError> {
    let resource = store.catalog.resolve(&write.resource.kind)?;
    let (address, has_status) = (Address::new(&resource.kind, &write.key), store.catalog.has_status(&resource.kind));
    let stored = store.get(&address).cloned();
    if write.status && !has_status {
        return Err(SourceError::new(Reason::NotFound, format!("{} has no status subresource", resource.kind)));
    }
    check_preconditions(write, stored.as_ref())?;
    let (before, action) = (stored.as_ref().map(body_of).transpose().map_err(invalid)?, write.addressed()?);

    let mut body = before.clone().unwrap_or_default();
    let manager = (Arc::clone(&write.manager), write.status);
    match &action {
        Action::Delete { orphan } => {
            if !write.dry_run {
                lifecycle::delete(store, &address, *orphan, clock).map_err(invalid)?;
            }
            return Ok(None);
        }
        Action::Create(created) => body.clone_from(created),
        Action::Apply { body: applied, force } => {
            let applied = Admitted::of(&resource, applied.clone(), 0).map_err(invalid)?.body;
            let last = store.last_applied(&address, &manager).unwrap_or(&Value::Null);
            if let Some(field) = apply::conflict(&body, last, &applied).filter(|_| !force) {
                return Err(SourceError::new(Reason::Conflict, format!("another field manager has set {field}")));
            }
            apply::merge(&mut body, last, &applied);
        }
        Action::Merge(patch) => json_patch::merge(&mut body, patch),
        Action::JsonPatch(operations) => {
            let patch: json_patch::Patch = serde_json::from_value(operations.clone().into()).map_err(invalid)?;
            json_patch::patch(&mut body, &patch).map_err(invalid)?;
        }
    }

    let serial = usize::try_from(store.version() + 1).unwrap_or_default();
    let admitted = Admitted::of(&resource, body, serial).map_err(invalid)?;
    match &before {
        Some(before) => check_update(write, before, &admitted)?,
        None => check_namespace(store, &admitted.key)?,
    }
    let admitted = confine(admitted, before, write.status, has_status);
    if write.dry_run {
        return store.preview(admitted, clock).map(Some).map_err(invalid);
    }
    store.catalog.learn(&resource.kind, &admitted.body).map_err(invalid)?;
    let object = lifecycle::update(store, admitted, clock).map_err(invalid)?;
    if let Action::Apply { body, .. } = action {
        store.note_applied(&address, manager, Admitted::of(&resource, body, 0).map_err(invalid)?.body);
    }
    Ok(Some(object))
}

fn check_preconditions(write: &Write, stored: Option<&Object>) -> Result<(), SourceError> {
    let conflict = |problem: &str| {
        Err(SourceError::new(Reason::Conflict, format!("{} {} {problem}", write.resource.kind.name(), write.key)))
    };
    // An API server takes a version in the body for a precondition too.
    let version = write.version.as_deref().or_else(|| write.action.body()?["metadata"]["resourceVersion"].as_str());
    match (&write.action, stored) {
        (Action::Create(_), Some(_)) => conflict("already exists"),
        (Action::Create(_), None) => Ok(()),
        (Action::Apply { .. }, None) if write.uid.is_none() && !write.status => Ok(()),
        (_, None) => Err(write.gone()),
        (_, Some(stored)) if write.uid.as_ref().is_some_and(|uid| uid != stored.uid()) => Err(write.gone()),
        (_, Some(stored)) if version.is_some_and(|version| version != stored.version()) => {
            conflict("has been modified")
        }
        _ => Ok(()),
    }
}

fn check_update(write: &Write, before: &Value, after: &Admitted) -> Result<(), SourceError> {
    if after.key != write.key {
        return Err(invalid("an object's name and namespace cannot change"));
    }
    if !write.status && after.body["metadata"].get("uid").is_some_and(|uid| *uid != before["metadata"]["uid"]) {
        return Err(invalid("an object's metadata.uid cannot change"));
    }
    let is_new = |finalizer: &Value| !lifecycle::finalizers(before).contains(finalizer);
    if lifecycle::is_terminating(before) && lifecycle::finalizers(&after.body).iter().any(is_new) {
        return Err(invalid("no finalizer can be added to an object that is being deleted"));
    }
    Ok(())
}

fn check_namespace(store: &Store, key: &ObjectKey) -> Result<(), SourceError> {
    let Some(name) = key.namespace() else { return Ok(()) };
    match store.get(&Address::of_namespace(name)) {
        Some(namespace) if namespace.is_terminating() => {
            Err(SourceError::new(Reason::Denied, format!("the namespace {name} is being deleted")))
        }
        None if store.requires_namespaces => {
            Err(SourceError::new(Reason::NotFound, format!("the namespace {name} does not exist")))
        }
        _ => Ok(()),
    }
}

/// Takes back what a write cannot change: assigned metadata, and whichever side of `status` it did not address.
fn confine(mut admitted: Admitted, before: Option<Value>, to_status: bool, has_status: bool) -> Admitted {
    let copy = |field: &str, from: &Value, to: &mut Value| match (from.get(field), to.as_object_mut()) {
        (Some(value), Some(to)) => drop(to.insert(field.to_owned(), value.clone())),
        (None, Some(to)) => drop(to.remove(field)),
        (_, None) => {}
    };
    let mut before = before.unwrap_or_default();
    if to_status {
        copy("status", &admitted.body, &mut before);
        admitted.body = before;
        return admitted;
    }
    ASSIGNED.iter().for_each(|field| copy(field, &before["metadata"], &mut admitted.body["metadata"]));
    if has_status {
        copy("status", &before, &mut admitted.body);
    }
    admitted
}

fn invalid(problem: impl ToString) -> SourceError {
    SourceError::new(Reason::Invalid, problem.to_string())
}
