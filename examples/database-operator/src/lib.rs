//! Runs PostgreSQL for each Database, and provisions it in an outside API.

use kubehook_sdk::prelude::*;
use serde_json::{Value, json};

#[derive(serde::Deserialize)]
struct Operator {
    api: http::Url,
}

impl Plugin for Operator {
    fn manifest() -> Manifest {
        let databases = Subscription::new("example.com/v1", "Database")
            .reconcile()
            .finalizer()
            .owns(Subscription::new("v1", "Secret").metadata_only())
            .owns(Subscription::new("v1", "Service"))
            .owns(Subscription::new("apps/v1", "StatefulSet"));
        Manifest::new("database-operator").namespace_local().concurrency(16).subscribe(databases)
    }

    fn new(config: Config) -> Result<Self> {
        config.parse()
    }

    fn on_change(&mut self, _: &Event, db: &Object) -> Result<()> {
        let spec: Value = db.field("/spec")?.unwrap_or_default();
        let is_ready = reconcile_children(db, &spec)?;
        let ready = Condition::new("Ready", is_ready, if is_ready { "PodReady" } else { "PodNotReady" });
        let outcome = self.provision(db, &spec);
        let provisioned = match &outcome {
            Ok(()) => Condition::new("Provisioned", true, "Provisioned"),
            Err(error) => Condition::new("Provisioned", false, "RequestFailed").message(error),
        };
        cluster::merge_status(db, &json!({ "conditions": [provisioned, ready] }))?;
        outcome
    }

    fn on_finalize(&mut self, _: &Event, db: &Object) -> Result<()> {
        let response = self.request("DELETE", db)?.send()?;
        if response.status() != 404 {
            response.error_for_status()?;
        }
        Ok(())
    }
}

impl Operator {
    /// Sends the spec to the outside API, unless it has this generation already.
    fn provision(&self, db: &Object, spec: &Value) -> Result<()> {
        let last = db.condition("Provisioned")?;
        if !last.is_some_and(|last| last.is_true() && last.observed_generation == db.generation()) {
            self.request("PUT", db)?.json(spec)?.send()?.error_for_status()?;
        }
        Ok(())
    }

    fn request(&self, method: &str, db: &Object) -> Result<http::Request> {
        Ok(http::Request::new(method, &self.api.join(&format!("databases/{}", db.key()))?))
    }
}

/// Writes each child that is missing or out of date, and returns whether the server is ready.
fn reconcile_children(db: &Object, spec: &Value) -> Result<bool> {
    let name = db.name();
    let owner = OwnerReference::to_controller(db);
    let metadata = json!({ "namespace": db.namespace(), "name": name, "ownerReferences": [owner] });
    let labels = json!({ "example.com/database": name });

    if cache::get("secrets", &db.key())?.is_none() {
        let data = json!({ "POSTGRES_PASSWORD": format!("{:016x}{:016x}", getrandom::u64()?, getrandom::u64()?) });
        cluster::create(&json!({ "apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": data }))?;
    }

    let service_spec = json!({ "clusterIP": "None", "selector": labels, "ports": [{ "port": 5432 }] });
    let service = json!({ "apiVersion": "v1", "kind": "Service", "metadata": metadata, "spec": service_spec });
    apply_if_changed(cache::get("services", &db.key())?.as_ref(), &service)?;

    let container = json!({ "name": "db", "image": spec["image"], "envFrom": [{ "secretRef": { "name": name } }] });
    let pod = json!({ "metadata": { "labels": labels }, "spec": { "containers": [container] } });
    let set_spec = json!({ "serviceName": name, "selector": { "matchLabels": labels }, "template": pod });
    let set = json!({ "apiVersion": "apps/v1", "kind": "StatefulSet", "metadata": metadata, "spec": set_spec });
    let cached = cache::get("statefulsets", &db.key())?;
    apply_if_changed(cached.as_ref(), &set)?;

    let Some(cached) = cached else { return Ok(false) };
    Ok(cached.field("/status/readyReplicas")?.unwrap_or(0) > 0)
}

fn apply_if_changed(cached: Option<&Object>, wanted: &Value) -> Result<()> {
    if !cached.map_or(Ok(false), |cached| cached.contains(wanted))? {
        cluster::apply(wanted)?;
    }
    Ok(())
}

kubehook_sdk::export!(Operator);
