//! The cache of Namespaces, for `namespaceSelector` and `namespaceObject`.
//!
//! If the manifests lack an object's Namespace, only the name can rule it out of a `namespaceSelector`, and
//! `namespaceObject` is an error.

use kubehook_sdk::prelude::*;

pub const SUBSCRIPTION: &str = "cel:namespaces";

pub fn is_granted() -> bool {
    coverage::may_watch("v1", "Namespace")
}

pub fn subscribe() -> Result<()> {
    Ok(subscriptions::subscribe(&Subscription::new("v1", "Namespace").name(SUBSCRIPTION).events([]))?)
}

/// The host evaluates the object of the running call again when this Namespace changes or appears.
pub fn get(name: &str) -> Result<Option<Object>> {
    Ok(cache::get(SUBSCRIPTION, &Key::cluster_scoped(name))?)
}

pub fn missing_grant() -> String {
    format!("Namespaces are not granted; add {} under allow.kubernetes", crate::grant("v1", "Namespace"))
}
