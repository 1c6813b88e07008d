//! What an administrator does to a host's webhook configurations, whether or not the host runs.

use std::sync::Arc;

use kubehook_capabilities::Phase;
use kubehook_cluster::{Action, Object, ObjectKey, PageRequest, Query, SourceError, Write, Writer};
use kubehook_runtime::HOST_MANAGER;
use serde_json::{Value, json};

use super::configuration::{API_VERSION, LABEL, REMOVED, ROTATE, built_in, in_context, kind_name};
use super::key_store::SECRET_TYPE;

/// A change to a webhook configuration that its host reacts to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AdmissionControl {
    /// Takes the webhooks out. Hosts that run now do not put them back.
    Remove,
    /// Lets those hosts register again.
    Restore,
    /// Has the leader replace its certificate and the token in its paths.
    Rotate,
}

impl AdmissionControl {
    /// The webhook configurations of every kubehook host.
    pub async fn configurations(cluster: &dyn Writer) -> Result<Vec<Object>, SourceError> {
        let mut found = Vec::new();
        for phase in Phase::ALL {
            let resource = built_in(API_VERSION, kind_name(phase))?;
            let query = Query { labels: LABEL.parse().unwrap_or_default(), ..Query::all(resource) };
            let page = cluster.list(&query, PageRequest { limit: 10_000, after: None }).await;
            found.extend(page.map_err(in_context(format!("cannot list {query}")))?.objects);
        }
        found.retain(|configuration| configuration.label(LABEL).is_some());
        Ok(found)
    }

    /// Makes the change.
    pub async fn apply(self, cluster: &dyn Writer, configuration: &Object) -> Result<(), SourceError> {
        let now = humantime::format_rfc3339_micros(std::time::SystemTime::now()).to_string();
        let patch = match self {
            Self::Remove => json!({"metadata": {"annotations": {REMOVED: now}}, "webhooks": null}),
            Self::Restore => json!({"metadata": {"annotations": {REMOVED: null}}}),
            Self::Rotate => json!({"metadata": {"annotations": {ROTATE: now}}}),
        };
        let resource = Arc::clone(configuration.resource());
        let write = Write::new(resource, configuration.key().clone(), Action::Merge(patch), HOST_MANAGER);
        cluster.write(&write).await.map(drop).map_err(in_context(format!("cannot {write}")))
    }
}

/// The empty objects that a host fills, so that it needs no right to create any. Applying them again keeps their content.
pub fn admission_manifests(name: &str, secret: Option<&ObjectKey>) -> Vec<Value> {
    let metadata = json!({"name": name, "labels": {LABEL: "true"}});
    let configurations =
        Phase::ALL.map(|phase| json!({"apiVersion": API_VERSION, "kind": kind_name(phase), "metadata": metadata}));
    let secret = secret.map(|key| {
        let metadata = json!({"name": key.name(), "namespace": key.namespace()});
        json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "type": SECRET_TYPE})
    });
    configurations.into_iter().chain(secret).collect()
}
