//! What an operator must have done, so that none can win by skipping work.

use std::collections::{HashMap, HashSet};

use anyhow::{Context, Result, ensure};
use kubehook_tests::{Api, Namespace};
use serde_json::{Value, json};

use crate::slow_api::Call;

pub fn name(object: &Value) -> &str {
    object["metadata"]["name"].as_str().unwrap_or_default()
}

/// Whether a Database has a finalizer and both conditions. No Pod runs, so it is never ready.
pub fn is_done(database: &Value) -> bool {
    let has_condition = |kind: &str, status: &str| {
        let wanted = json!({"type": kind, "status": status, "observedGeneration": 1});
        let mut conditions = database["status"]["conditions"].as_array().into_iter().flatten();
        conditions.any(|condition| contains(condition, &wanted) && condition["lastTransitionTime"].is_string())
    };
    let has_finalizer = database["metadata"]["finalizers"][0].is_string();
    has_finalizer && has_condition("Provisioned", "True") && has_condition("Ready", "False")
}

/// Checks that each Database has its Secret with a password of its own, its Service and its StatefulSet.
pub fn check_children(api: &Api, namespace: &Namespace, databases: &[Value]) -> Result<()> {
    let list = |api_version, kind| {
        let list = api.get(&namespace.path(api_version, kind));
        let items = list["items"].as_array().into_iter().flatten();
        HashMap::<_, _>::from_iter(items.map(|item| (name(item).to_owned(), item.clone())))
    };
    let secrets = list("v1", "Secret");
    let services = list("v1", "Service");
    let stateful_sets = list("apps/v1", "StatefulSet");
    let mut passwords = HashSet::new();
    for database in databases {
        let name = name(database);
        let secret = secrets.get(name).with_context(|| format!("{name} has no Secret"))?;
        ensure!(contains(&secret["metadata"], &owned_by(database)), "{name} does not own its Secret");
        let password = secret["data"]["POSTGRES_PASSWORD"].as_str();
        ensure!(password.is_some_and(|password| passwords.insert(password)), "{name} has no password of its own");
        check_service(services.get(name).with_context(|| format!("{name} has no Service"))?, database)?;
        check_stateful_set(stateful_sets.get(name).with_context(|| format!("{name} has no StatefulSet"))?, database)?;
    }
    Ok(())
}

pub fn check_service(service: &Value, database: &Value) -> Result<()> {
    let spec = json!({"clusterIP": "None", "selector": labels(database), "ports": [{"port": 5432}]});
    check_child(service, database, &spec)
}

fn check_stateful_set(stateful_set: &Value, database: &Value) -> Result<()> {
    let name = name(database);
    let container = json!({"image": database["spec"]["image"], "envFrom": [{"secretRef": {"name": name}}]});
    let pod = json!({"metadata": {"labels": labels(database)}, "spec": {"containers": [container]}});
    let spec = json!({"serviceName": name, "selector": {"matchLabels": labels(database)}, "template": pod});
    check_child(stateful_set, database, &spec)
}

/// Checks that the outside API got the spec of each Database.
pub fn check_calls(calls: &[Call], databases: &[Value]) -> Result<()> {
    for database in databases {
        let path = outside_path(database);
        let call = calls.iter().find(|call| call.method == "PUT" && call.path == path);
        let spec: Value = serde_json::from_str(&call.with_context(|| format!("there was no PUT of {path}"))?.body)?;
        ensure!(spec == database["spec"], "{path} was sent the wrong spec: {spec}");
    }
    Ok(())
}

/// A Database's path in the outside API.
pub fn outside_path(database: &Value) -> String {
    format!("/databases/{}/{}", database["metadata"]["namespace"].as_str().unwrap_or_default(), name(database))
}

fn check_child(child: &Value, database: &Value, spec: &Value) -> Result<()> {
    let wanted = json!({"metadata": owned_by(database), "spec": spec});
    ensure!(contains(child, &wanted), "a child should contain {wanted}, but it is {child}");
    Ok(())
}

fn owned_by(database: &Value) -> Value {
    json!({"ownerReferences": [{"uid": database["metadata"]["uid"], "controller": true}]})
}

fn labels(database: &Value) -> Value {
    json!({"example.com/database": name(database)})
}

/// Whether `actual` equals `wanted`, apart from fields that only `actual` has.
fn contains(actual: &Value, wanted: &Value) -> bool {
    match (actual, wanted) {
        (Value::Object(_), Value::Object(fields)) => fields.iter().all(|(key, field)| contains(&actual[key], field)),
        (Value::Array(items), Value::Array(wanted)) => {
            items.len() == wanted.len() && items.iter().zip(wanted).all(|(item, wanted)| contains(item, wanted))
        }
        _ => actual == wanted,
    }
}
