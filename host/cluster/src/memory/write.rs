//! What a [`Write`] does to the in-memory cluster.
//!
//! `tests/e2e/capabilities/parity.rs` runs the same writes here and on an API server. On an API server, a write to the
//! status of many built-in kinds can change their metadata too. Here it changes only the status.

use std::collections::HashSet;
use std::sync::Arc;

use serde_json::Value;

use super::address::Address;
use super::defaulting::Applies;
use super::store::{Manager, Store};
use super::validate::ValidObject;
use super::{lifecycle, strategic, subresources, versions};
use crate::schema::{Operation, Schema, Violation};
use crate::{Action, Clock, Object, ObjectKey, Reason, SourceError, Write};

/// Metadata that only the cluster sets.
const SERVER_SET_METADATA: [&str; 4] = ["uid", "creationTimestamp", "deletionTimestamp", "generation"];
/// The most problems that the refusal of a write names.
const MAX_PROBLEMS: usize = 5;

pub fn perform(store: &mut Store, write: &Write, clock: &Clock) -> Result<Option<Object>, SourceError> {
    let resource = store.catalog.resolve(&write.resource.kind)?;
    let address = Address::new(&resource.kind, &write.key);
    let has_status = store.catalog.has_status(&resource.kind);
    let stored = store.get(&address).cloned();
    let fields =
        write.subresource.as_deref().map(|name| subresources::fields(store, &resource.kind, name)).transpose()?;
    check_preconditions(write, stored.as_ref())?;
    let action = write.action_with_identity()?;
    if let Action::Delete(options) = &action {
        if !write.dry_run {
            lifecycle::delete(store, &address, options.propagation, clock).map_err(invalid)?;
        }
        return Ok(None);
    }
    let before = stored.map(|stored| versions::body_as(&store.catalog, &stored, &resource.kind)).transpose()?;

    let mut body = before.clone().unwrap_or_default();
    let manager = Manager { name: Arc::clone(&write.manager), subresource: write.subresource.clone() };
    match &action {
        Action::Strategic(_) if store.catalog.is_custom(&resource.kind) => {
            return Err(invalid(format!(
                "{} is a custom resource, which takes no strategic merge patch",
                resource.kind
            )));
        }
        Action::Apply { body: applied, force } => {
            let applied = ValidObject::new(&resource, applied.clone(), 0).map_err(invalid)?.body;
            let last = store.last_applied(&address, &manager).cloned().unwrap_or_default();
            let applies = Applies::new(&store.catalog, last, applied);
            if !force {
                check_conflict(store, &address, &applies, &body)?;
            }
            applies.merge(&mut body);
        }
        other => change(&mut body, other)?,
    }

    let serial = usize::try_from(store.version() + 1).unwrap_or_default();
    let valid = ValidObject::new(&resource, body, serial).map_err(invalid)?;
    match &before {
        Some(before) => check_update(write, before, &valid)?,
        None => check_namespace(store, &valid.key)?,
    }
    if let Some(schema) = store.catalog.schema(&resource.kind)
        && store.unchecked_manager.as_deref() != Some(&write.manager)
    {
        check_fields(&schema, before.as_ref(), &valid)?;
    }
    let operation = if before.is_some() { Operation::Update } else { Operation::Create };
    let mut valid = restore_read_only_fields(valid, before, fields, has_status);
    store.catalog.set_defaults(&resource.kind, &mut valid.body, operation).map_err(invalid)?;
    if write.dry_run {
        return store.preview(valid, clock).map(Some).map_err(invalid);
    }
    store.catalog.register_crd(&resource.kind, &valid.body).map_err(invalid)?;
    let object = lifecycle::update(store, valid, clock).map_err(invalid)?;
    if let Action::Apply { body, .. } = action {
        store.set_last_applied(&address, manager, ValidObject::new(&resource, body, 0).map_err(invalid)?.body);
    }
    Ok(Some(object))
}

/// Makes the change that `action` asks for. An apply takes every field that it names.
pub fn change(body: &mut Value, action: &Action) -> Result<(), SourceError> {
    match action {
        Action::Create(whole) | Action::Update(whole) => body.clone_from(whole),
        Action::Merge(patch) | Action::Apply { body: patch, .. } => json_patch::merge(body, patch),
        Action::Strategic(patch) => strategic::merge(body, patch),
        Action::JsonPatch(operations) => {
            let patch: json_patch::Patch = serde_json::from_value(operations.clone().into()).map_err(invalid)?;
            json_patch::patch(body, &patch).map_err(invalid)?;
        }
        Action::Delete(_) => {}
    }
    Ok(())
}

pub fn check_preconditions(write: &Write, stored: Option<&Object>) -> Result<(), SourceError> {
    let conflict = |problem: &str| {
        Err(SourceError::new(Reason::Conflict, format!("{} {} {problem}", write.resource.kind.name(), write.key)))
    };
    // An API server takes a version in the body for a precondition too.
    let version = write.version.as_deref().or_else(|| write.action.body()?["metadata"]["resourceVersion"].as_str());
    match (&write.action, stored) {
        (Action::Create(_), Some(_)) if write.subresource.is_none() => conflict("already exists"),
        (Action::Create(_), None) if write.subresource.is_none() => Ok(()),
        (Action::Apply { .. }, None) if write.uid.is_none() && write.subresource.is_none() => Ok(()),
        (_, None) => Err(write.not_found()),
        (_, Some(stored)) if write.uid.as_ref().is_some_and(|uid| uid != stored.uid()) => Err(write.not_found()),
        (_, Some(stored)) if version.is_some_and(|version| version != stored.version()) => {
            conflict("has been modified")
        }
        _ => Ok(()),
    }
}

fn check_conflict(store: &Store, address: &Address, applies: &Applies<'_>, current: &Value) -> Result<(), SourceError> {
    let in_files: Option<Value> = store.from_files.get(address).and_then(|text| serde_json::from_str(text).ok());
    let written: Vec<_> = store.all_applied(address).chain(&in_files).collect();
    match applies.conflict(current, &written) {
        Some(field) => Err(SourceError::new(Reason::Conflict, format!("another field manager has set {field}"))),
        None => Ok(()),
    }
}

/// Refuses an unknown field or a wrong type, as strict validation does, unless the object had it before.
fn check_fields(schema: &Schema, before: Option<&Value>, after: &ValidObject) -> Result<(), SourceError> {
    let mut earlier = HashSet::new();
    if let Some(before) = before {
        let remember = &mut |violation: Violation<'_>| earlier.extend([violation.fingerprint()]);
        schema.apply(&mut before.clone(), Operation::Update, remember).map_err(invalid)?;
    }
    let mut problems = Vec::new();
    let report = &mut |violation: Violation<'_>| {
        if problems.len() < MAX_PROBLEMS && !earlier.contains(&violation.fingerprint()) {
            problems.push(violation.message());
        }
    };
    schema.apply(&mut after.body.clone(), Operation::Update, report).map_err(invalid)?;
    if problems.is_empty() {
        return Ok(());
    }
    Err(invalid(format!("{} {} is invalid: {}", after.resource.kind.name(), after.key, problems.join(", and "))))
}

fn check_update(write: &Write, before: &Value, after: &ValidObject) -> Result<(), SourceError> {
    if after.key != write.key {
        return Err(invalid("an object's name and namespace cannot change"));
    }
    if write.subresource.is_none()
        && after.body["metadata"].get("uid").is_some_and(|uid| *uid != before["metadata"]["uid"])
    {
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

/// Restores what a write cannot change: metadata that the server sets, and the status.
///
/// A write to a subresource changes only that subresource's `fields`.
fn restore_read_only_fields(
    mut valid: ValidObject,
    before: Option<Value>,
    fields: Option<&[&str]>,
    has_status: bool,
) -> ValidObject {
    let copy = |field: &str, from: &Value, to: &mut Value| match (from.get(field), to.as_object_mut()) {
        (Some(value), Some(to)) => drop(to.insert(field.to_owned(), value.clone())),
        (None, Some(to)) => drop(to.remove(field)),
        (_, None) => {}
    };
    let mut before = before.unwrap_or_default();
    if let Some((last, parents)) = fields.and_then(<[_]>::split_last) {
        let from = parents.iter().fold(&valid.body, |value, key| &value[key]);
        copy(last, from, subresources::make_path(&mut before, parents));
        valid.body = before;
        return valid;
    }
    SERVER_SET_METADATA.iter().for_each(|field| copy(field, &before["metadata"], &mut valid.body["metadata"]));
    if has_status {
        copy("status", &before, &mut valid.body);
    }
    valid
}

pub fn invalid(problem: impl ToString) -> SourceError {
    SourceError::new(Reason::Invalid, problem.to_string())
}
