//! What a plugin's module says about itself.

use kubehook_capabilities::grants::Grants;
use kubehook_capabilities::subscription::{MAX_SUBSCRIPTIONS, SubscriptionEntry};
use kubehook_capabilities::units::Concurrency;
use kubehook_cluster::Kind;
use serde::Deserialize;

const MAX_MANIFEST_BYTES: usize = 1 << 20;

/// What a plugin's `manifest` export returns.
#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Manifest {
    /// What the module calls itself. A running plugin goes by the name of its file.
    pub name: String,
    /// The module's own version.
    #[serde(default)]
    pub version: Option<String>,
    #[serde(default)]
    pub(super) subscriptions: Vec<SubscriptionEntry>,
    /// The permissions that the plugin cannot work without.
    #[serde(default)]
    pub needs: Grants,
    /// Whether the plugin reports findings. Without this, its imports decide.
    #[serde(default)]
    pub policy: Option<bool>,
    /// Whether handling an object depends on no other namespace.
    #[serde(default)]
    pub(super) namespace_local: bool,
    /// Whether the plugin's `state` is saved in its checkpoint.
    #[serde(default)]
    pub durable_state: bool,
    /// How many calls may run at once, unless the settings say otherwise.
    #[serde(default)]
    pub concurrency: Option<Concurrency>,
}

impl Manifest {
    /// Whether the manifest declares a subscription to this kind.
    pub(crate) fn subscribes_to(&self, kind: &Kind) -> bool {
        let mut specs = self.subscriptions.iter().flat_map(|entry| entry.clone().into_spec());
        specs.any(|spec| spec.owns.iter().chain([&spec]).any(|spec| spec.kind.same_objects(kind)))
    }

    /// Reads a manifest's JSON.
    pub fn parse(json: &str) -> Result<Self, String> {
        if json.len() > MAX_MANIFEST_BYTES {
            return Err(format!("it is larger than the limit of {} MiB", MAX_MANIFEST_BYTES >> 20));
        }
        let manifest: Self = serde_json::from_str(json).map_err(|error| error.to_string())?;
        check_subscription_count(manifest.subscriptions.len())?;
        Ok(manifest)
    }
}

/// Checks the number of subscriptions in a manifest or a settings file.
pub(super) fn check_subscription_count(count: usize) -> Result<(), String> {
    if count <= MAX_SUBSCRIPTIONS {
        return Ok(());
    }
    Err(format!(
        "it has {count} subscriptions, and the limit is {MAX_SUBSCRIPTIONS}; one subscription can list many `namespaces`"
    ))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::Manifest;

    #[test]
    fn a_manifest_has_at_most_1000_subscriptions() {
        let parse = |count| Manifest::parse(&json!({"name": "a", "subscriptions": vec![json!({}); count]}).to_string());
        assert!(parse(1000).is_ok());
        assert!(parse(1001).err().unwrap().starts_with("it has 1001 subscriptions, and the limit is 1000"));
    }
}
