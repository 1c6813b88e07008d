//! The subresources and reviews of the in-memory cluster. It runs no container, and has no users.
//!
//! The body of a review, or of a subresource that has a kind of its own, is not checked against a schema.

use std::time::Duration;

use serde_json::{Value, json};

use super::address::Address;
use super::catalog::ScalePaths;
use super::store::{Store, body_of};
use super::write::{self, invalid};
use super::{eviction, versions};
use crate::subresource::{self, APPROVAL, BINDING, EVICTION, LOG, SCALE, STATUS, SubresourceRead, TOKEN};
use crate::{Action, Clock, Kind, Object, Reason, SourceError, Write};

const DEFAULT_TOKEN_SECONDS: u32 = 3600;

/// The keys that lead to the one field that a subresource of the object's own kind can change.
pub fn fields(store: &Store, kind: &Kind, subresource: &str) -> Result<&'static [&'static str], SourceError> {
    match (built_in_name(store, kind), subresource) {
        (_, STATUS) if store.catalog.has_status(kind) => Ok(&["status"]),
        ("CertificateSigningRequest", APPROVAL) => Ok(&["status", "conditions"]),
        ("Namespace", "finalize") => Ok(&["spec", "finalizers"]),
        ("Pod", "ephemeralcontainers") => Ok(&["spec", "ephemeralContainers"]),
        ("Pod", "resize") => Ok(&["spec", "containers"]),
        _ => Err(no_such_subresource(kind, subresource)),
    }
}

pub fn read(store: &Store, read: &SubresourceRead) -> Result<Vec<u8>, SourceError> {
    let SubresourceRead { resource, key, subresource, .. } = read;
    let kind = &resource.kind;
    let missing = || SourceError::new(Reason::NotFound, format!("{} {key} does not exist", kind.name()));
    let object = store.get(&Address::new(kind, key)).ok_or_else(missing)?;
    match (built_in_name(store, kind), subresource.as_str()) {
        ("Pod", LOG) => Ok(Vec::new()),
        (_, SCALE) => Ok(scale_of(object, &scale_paths(store, kind)?)?.to_string().into()),
        _ => {
            fields(store, kind, subresource)?;
            Ok(versions::body_as(&store.catalog, object, kind)?.to_string().into())
        }
    }
}

pub fn submit(store: &mut Store, write: &Write, clock: &Clock) -> Result<Value, SourceError> {
    let kind = &write.resource.kind;
    let action = write.action_with_identity()?;
    let body = action.body().cloned().unwrap_or_default();
    let Some(name) = write.subresource.as_deref() else { return review(kind, body) };
    let stored = store.get(&Address::new(kind, &write.key)).cloned().ok_or_else(|| write.not_found())?;
    write::check_preconditions(write, Some(&stored))?;
    match (built_in_name(store, kind), name, &action) {
        ("Pod", EVICTION, Action::Create(_)) => {
            eviction::evict(store, &stored, write.dry_run, clock).map(|()| success())
        }
        ("Pod", BINDING, Action::Create(_)) => {
            if !body_of(&stored).map_err(invalid)?["spec"]["nodeName"].is_null() {
                return Err(SourceError::new(Reason::Conflict, format!("{stored} is already assigned to a node")));
            }
            patch(store, write, json!({"spec": {"nodeName": body["target"]["name"]}}), clock).map(|_| success())
        }
        ("ServiceAccount", TOKEN, Action::Create(_)) => Ok(token(store, body, clock)),
        (_, _, Action::Create(_)) => Err(no_such_subresource(kind, name)),
        (_, SCALE, _) => {
            let paths = scale_paths(store, kind)?;
            let mut scale = scale_of(&stored, &paths)?;
            write::change(&mut scale, &action)?;
            let replicas = scale["spec"].get("replicas").map_or(Some(0), Value::as_u64);
            let replicas = replicas.ok_or_else(|| invalid("spec.replicas must be a whole number, and not negative"))?;
            let mut change = json!({});
            *make_path(&mut change, &paths.spec) = replicas.into();
            scale_of(&patch(store, write, change, clock)?, &paths)
        }
        _ => body_of(&write::perform(store, write, clock)?.ok_or_else(|| write.not_found())?).map_err(invalid),
    }
}

/// The value that `keys` lead to. Anything on the way that is not an object becomes one.
pub fn make_path<'a>(value: &'a mut Value, keys: &[impl AsRef<str>]) -> &'a mut Value {
    keys.iter().fold(value, |value, key| {
        if !value.is_object() {
            *value = json!({});
        }
        let field = &mut value[key.as_ref()];
        if field.is_null() {
            *field = json!({});
        }
        field
    })
}

fn built_in_name<'a>(store: &Store, kind: &'a Kind) -> &'a str {
    if store.catalog.is_custom(kind) { "" } else { kind.name() }
}

fn scale_paths(store: &Store, kind: &Kind) -> Result<ScalePaths, SourceError> {
    store.catalog.scale_paths(kind).ok_or_else(|| no_such_subresource(kind, SCALE))
}

fn scale_of(object: &Object, paths: &ScalePaths) -> Result<Value, SourceError> {
    let body = body_of(object).map_err(invalid)?;
    let count = |keys: &[String]| keys.iter().fold(&body, |value, key| &value[key]).as_u64();
    let key = object.key();
    // An API server gives a workload one replica by default, and leaves a zero out of a Scale.
    let spec = match count(&paths.spec).unwrap_or(1) {
        0 => json!({}),
        replicas => json!({"replicas": replicas}),
    };
    Ok(json!({
        "apiVersion": "autoscaling/v1", "kind": "Scale",
        "metadata": {"namespace": key.namespace(), "name": key.name(), "uid": object.uid(), "resourceVersion": object.version()},
        "spec": spec, "status": {"replicas": count(&paths.status).unwrap_or(0)},
    }))
}

/// Merges `change` into the object of `write`.
fn patch(store: &mut Store, write: &Write, change: Value, clock: &Clock) -> Result<Object, SourceError> {
    let patch = Write { action: Action::Merge(change), subresource: None, ..write.clone() };
    write::perform(store, &patch, clock)?.ok_or_else(|| write.not_found())
}

fn token(store: &Store, mut request: Value, clock: &Clock) -> Value {
    let asked = request["spec"]["expirationSeconds"].as_u64().and_then(|seconds| u32::try_from(seconds).ok());
    let expiry = clock.date() + Duration::from_secs(asked.unwrap_or(DEFAULT_TOKEN_SECONDS).into());
    let expiry = humantime::format_rfc3339_seconds(expiry).to_string();
    request["status"] = json!({"token": format!("in-memory-token-{}", store.version()), "expirationTimestamp": expiry});
    request
}

/// Answers as for a user who is unknown, and has no rights.
fn review(kind: &Kind, mut review: Value) -> Result<Value, SourceError> {
    subresource::review(kind).ok_or_else(|| invalid(format!("{kind} is not a review")))?;
    review["status"] = match kind.name() {
        "TokenReview" => json!({"authenticated": false, "user": {}}),
        "SelfSubjectReview" => json!({"userInfo": {"username": "system:anonymous"}}),
        "SelfSubjectRulesReview" => json!({"resourceRules": [], "nonResourceRules": [], "incomplete": false}),
        _ => json!({"allowed": false}),
    };
    Ok(review)
}

fn success() -> Value {
    json!({"apiVersion": "v1", "kind": "Status", "metadata": {}, "status": "Success", "code": 201})
}

fn no_such_subresource(kind: &Kind, name: &str) -> SourceError {
    SourceError::new(Reason::NotFound, format!("{kind} has no {name} subresource"))
}
