//! The test's own reads and writes, which no fault reaches.

use std::sync::Arc;

use kubehook_cluster::{
    Action, Kind, Object, ObjectKey, Projection, Reason, Resource, SourceError, Write, Writer, nearest,
};
use serde_json::{Value, json};

use super::TEST_MANAGER;
use crate::format::{Body, Reference};

/// What a manifest that was exported from a cluster has, and only a cluster can set.
const ASSIGNED: [&str; 5] = ["uid", "resourceVersion", "creationTimestamp", "generation", "managedFields"];

pub struct Actor(pub Arc<dyn Writer>);

impl Actor {
    /// Definitions and Namespaces go first, since the others may need them.
    pub async fn apply(&self, mut bodies: Vec<&Body>) -> Result<(), String> {
        bodies.sort_by_key(|body| !body.kind.is_definition() && !body.kind.is_namespace());
        for body in bodies {
            let (resource, key) = self.locate(body).await?;
            let applied = async {
                self.ensure_namespace(&key).await?;
                let json = self.sendable(body, &key).await?;
                self.write_with_status(&resource, &key, json, |body| Action::Apply { body, force: true }).await
            };
            applied.await.map_err(|error| format!("cannot apply {}/{key}: {error}", body.kind.name()))?;
        }
        Ok(())
    }

    pub async fn patch(&self, body: &Body) -> Result<(), String> {
        let (resource, key) = self.locate(body).await?;
        let patched =
            async { self.write_with_status(&resource, &key, self.sendable(body, &key).await?, Action::Merge).await };
        patched.await.map_err(|error| format!("cannot patch {}/{key}: {error}", body.kind.name()))
    }

    pub async fn delete(&self, reference: &Reference) -> Result<(), String> {
        let (resource, key) = self.look_up(reference).await?;
        let write = Write::new(resource, key, Action::Delete { orphan: false }, TEST_MANAGER);
        self.0.write(&write).await.map(drop).map_err(|error| format!("cannot {write}: {error}"))
    }

    pub async fn get(&self, resource: &Arc<Resource>, key: &ObjectKey) -> Result<Option<Object>, SourceError> {
        self.0.get(resource, key, &Projection::default()).await
    }

    pub async fn locate(&self, body: &Body) -> Result<(Arc<Resource>, ObjectKey), String> {
        let resource = self.0.resolve(&body.kind).await.map_err(|error| error.message)?;
        let key = body.key(&resource);
        Ok((resource, key))
    }

    pub async fn look_up(&self, reference: &Reference) -> Result<(Arc<Resource>, ObjectKey), String> {
        let is_meant = |resource: &Resource| {
            resource.kind.name() == reference.kind
                && reference.group.as_ref().is_none_or(|group| group == resource.kind.group())
        };
        let resource = match Resource::all_built_in().find(is_meant) {
            Some(resource) => resource,
            None => {
                let served = self.0.kinds().await.map_err(|error| error.message)?;
                served.iter().find(|resource| is_meant(resource)).cloned().ok_or_else(|| {
                    let likely = nearest(&reference.kind, served.iter().map(|resource| resource.kind.name()));
                    let hint = likely.map(|kind| format!("; did you mean {kind}?")).unwrap_or_default();
                    format!("the cluster has no kind {}{hint}", reference.kind)
                })?
            }
        };
        let key = reference.key(&resource)?;
        Ok((Arc::new(resource), key))
    }

    async fn ensure_namespace(&self, key: &ObjectKey) -> Result<(), SourceError> {
        let Some(name) = key.namespace() else { return Ok(()) };
        let (resource, key) = (self.resolve("v1", "Namespace").await?, ObjectKey::new(None, name));
        if self.get(&resource, &key).await?.is_none() {
            self.0.write(&Write::new(resource, key, Action::Create(json!({})), TEST_MANAGER)).await?;
        }
        Ok(())
    }

    /// A test cannot know UIDs, so each owner gets that of the object that it names.
    async fn sendable(&self, body: &Body, key: &ObjectKey) -> Result<Value, SourceError> {
        let mut json = body.json.clone();
        json["metadata"]
            .as_object_mut()
            .into_iter()
            .for_each(|fields| fields.retain(|field, _| !ASSIGNED.contains(&&**field)));
        let owners = json.pointer_mut("/metadata/ownerReferences").and_then(Value::as_array_mut);
        for owner in owners.into_iter().flatten() {
            let text = |field: &str| owner[field].as_str().unwrap_or_default();
            let resource = self.resolve(text("apiVersion"), text("kind")).await?;
            let key = ObjectKey::new(key.namespace().filter(|_| resource.namespaced), text("name"));
            let missing = || {
                let owner = format!("{}/{key}", resource.kind.name());
                SourceError::new(
                    Reason::NotFound,
                    format!("its owner {owner} must exist first, or it would be collected"),
                )
            };
            owner["uid"] = self.get(&resource, &key).await?.ok_or_else(missing)?.uid().into();
        }
        Ok(json)
    }

    /// A kind with a status subresource ignores the status in the first write. One without has no place for the second.
    async fn write_with_status(
        &self,
        resource: &Arc<Resource>,
        key: &ObjectKey,
        json: Value,
        action: fn(Value) -> Action,
    ) -> Result<(), SourceError> {
        let status =
            json.get("status").filter(|_| !resource.kind.is_definition()).map(|status| json!({"status": status}));
        let mut write = Write::new(Arc::clone(resource), key.clone(), action(json), TEST_MANAGER);
        self.0.write(&write).await?;
        let Some(status) = status else { return Ok(()) };
        (write.action, write.status) = (action(status), true);
        match self.0.write(&write).await {
            Err(error) if error.reason != Reason::NotFound => Err(error),
            _ => Ok(()),
        }
    }

    async fn resolve(&self, api_version: &str, kind: &str) -> Result<Arc<Resource>, SourceError> {
        let kind =
            Kind::new(api_version, kind).map_err(|error| SourceError::new(Reason::Invalid, error.to_string()))?;
        self.0.resolve(&kind).await
    }
}
