//! Reads and writes the host's MutatingWebhookConfiguration and ValidatingWebhookConfiguration.

use std::sync::Arc;

use kubehook_capabilities::Phase;
use kubehook_cluster::{Action, Kind, Object, ObjectKey, Projection, Reason, Resource, SourceError, Write, Writer};
use kubehook_runtime::HOST_MANAGER;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::webhook_list::satisfies;

pub const API_VERSION: &str = "admissionregistration.k8s.io/v1";
/// Every configuration of every host has this label, with the value `true`.
pub const LABEL: &str = "kubehook.io/admission";
/// `kubehook admission remove` sets this annotation to a new value. Hosts that ran before then register nothing.
pub const REMOVED: &str = "kubehook.io/removed";
/// `kubehook admission rotate` sets this annotation, and the leader takes it off.
pub const ROTATE: &str = "kubehook.io/rotate";
/// This annotation has a digest of the webhooks that the host wrote.
const DIGEST: &str = "kubehook.io/webhooks";
/// This label is `kubehook` if a host created the configuration, and so may delete it.
const MANAGED_BY: &str = "app.kubernetes.io/managed-by";

/// One of the two configurations, as it was read. It need not exist.
pub struct Configuration {
    pub phase: Phase,
    resource: Arc<Resource>,
    key: ObjectKey,
    stored: Option<Object>,
    body: Value,
}

pub fn built_in(api_version: &str, kind: &str) -> Result<Arc<Resource>, SourceError> {
    let resource = Kind::new(api_version, kind).ok().and_then(|kind| Resource::built_in(&kind));
    resource.map(Arc::new).ok_or_else(|| SourceError::new(Reason::Invalid, format!("{kind} is not a known kind")))
}

pub fn kind_name(phase: Phase) -> &'static str {
    match phase {
        Phase::Mutate => "MutatingWebhookConfiguration",
        Phase::Validate => "ValidatingWebhookConfiguration",
    }
}

/// Puts `context` before an error's message.
pub fn in_context(context: String) -> impl Fn(SourceError) -> SourceError {
    move |error| SourceError { message: format!("{context}: {error}"), ..error }
}

impl Configuration {
    /// Refuses a configuration that has another program's webhooks.
    pub async fn read(cluster: &dyn Writer, phase: Phase, name: &str) -> Result<Self, SourceError> {
        let resource = built_in(API_VERSION, kind_name(phase))?;
        let key = ObjectKey::new(None, name);
        let stored = cluster.get(&resource, &key, &Projection::default()).await;
        let stored = stored.map_err(in_context(format!("cannot get {} {name}", kind_name(phase))))?;
        let read = Self { phase, resource, key, stored: None, body: Value::Null }.holding(stored);
        if !read.webhooks().is_empty() && read.body["metadata"]["labels"][LABEL] != "true" {
            let message =
                format!("{} {name} belongs to another program; pass another --admission-name", kind_name(phase));
            return Err(SourceError::new(Reason::Invalid, message));
        }
        Ok(read)
    }

    pub fn webhooks(&self) -> &[Value] {
        self.body["webhooks"].as_array().map_or(&[], Vec::as_slice)
    }

    pub fn annotation(&self, key: &str) -> Option<&str> {
        self.body["metadata"]["annotations"][key].as_str()
    }

    /// Whether writing `webhooks` would change nothing but what others have added to them.
    pub fn has(&self, webhooks: &[Value]) -> bool {
        let is_same = webhooks.is_empty() || self.annotation(DIGEST) == Some(&digest(webhooks));
        is_same
            && satisfies(self.webhooks(), webhooks)
            && [REMOVED, ROTATE].iter().all(|key| self.annotation(key).is_none())
    }

    /// Replaces the webhooks, unless the configuration has changed since it was read.
    pub async fn write(self, cluster: &dyn Writer, webhooks: &[Value]) -> Result<Self, SourceError> {
        let write = self.request(webhooks);
        let written = cluster.write(&write).await.map_err(in_context(format!("cannot {write}")))?;
        Ok(self.holding(written))
    }

    /// Fails if the host would not be allowed to [`write`](Self::write).
    pub async fn check_rights(&self, cluster: &dyn Writer) -> Result<(), SourceError> {
        let mut write = self.request(&[]);
        write.dry_run = true;
        write.version = None;
        cluster.write(&write).await.map(drop).map_err(in_context(format!("cannot {write}")))
    }

    /// Takes the webhooks out, and deletes the configuration if a host created it.
    pub async fn remove(self, cluster: &dyn Writer) -> Result<(), SourceError> {
        let emptied = if self.webhooks().is_empty() { self } else { self.write(cluster, &[]).await? };
        if emptied.body["metadata"]["labels"][MANAGED_BY] == HOST_MANAGER {
            // An empty configuration does nothing, so the host needs no right to delete.
            cluster.write(&Write::new(emptied.resource, emptied.key, Action::DELETE, HOST_MANAGER)).await.ok();
        }
        Ok(())
    }

    fn request(&self, webhooks: &[Value]) -> Write {
        let action = match self.stored {
            Some(_) => {
                let annotations = json!({DIGEST: digest(webhooks), REMOVED: null, ROTATE: null});
                Action::Merge(
                    json!({"metadata": {"labels": {LABEL: "true"}, "annotations": annotations}, "webhooks": webhooks}),
                )
            }
            None => {
                let labels = json!({LABEL: "true", MANAGED_BY: HOST_MANAGER});
                Action::Create(
                    json!({"metadata": {"labels": labels, "annotations": {DIGEST: digest(webhooks)}}, "webhooks": webhooks}),
                )
            }
        };
        let mut write = Write::new(Arc::clone(&self.resource), self.key.clone(), action, HOST_MANAGER);
        write.version = self.stored.as_ref().map(|stored| stored.version().to_owned());
        write
    }

    fn holding(self, stored: Option<Object>) -> Self {
        let body = stored.as_ref().and_then(|stored| stored.parse().ok()).unwrap_or_default();
        Self { stored, body, ..self }
    }
}

fn digest(webhooks: &[Value]) -> String {
    format!("{:.16x}", Sha256::digest(json!(webhooks).to_string()))
}
