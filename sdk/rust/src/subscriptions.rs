//! Subscriptions that a plugin opens as it goes.
//!
//! Changes take effect if the running call succeeds, and outlive panics and reloads.

use crate::bindings::kubehook::plugin::subscriptions;
use crate::{Key, Problem, Subscription, Verb};

/// A kind that the cluster can list and watch.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ServedKind {
    /// Such as `apps/v1`.
    pub api_version: String,
    /// Such as `Deployment`.
    pub kind: String,
    /// Such as `deployments`.
    pub plural: String,
    /// Whether its objects live in namespaces.
    pub namespaced: bool,
    /// The verbs that this plugin is granted on at least some of them.
    pub granted: Vec<Verb>,
}

/// The cluster's kinds on which this plugin has any grant.
pub fn kinds() -> Result<Vec<ServedKind>, Problem> {
    let typed = |subscriptions::ServedKind { api_version, kind, plural, namespaced, granted }| {
        let granted = granted.into_iter().filter_map(|verb| serde_json::from_value(verb.into()).ok()).collect();
        ServedKind { api_version, kind, plural, namespaced, granted }
    };
    Ok(subscriptions::kinds()?.into_iter().map(typed).collect())
}

/// Opens a subscription, or changes the one of its name. It needs `list` and `watch`.
pub fn subscribe(subscription: &Subscription) -> Result<(), Problem> {
    Ok(subscriptions::subscribe(&subscription.0.to_string(), false)?)
}

/// Like [`subscribe`], but it holds only the objects given to [`admit`].
pub fn subscribe_filtered(subscription: &Subscription) -> Result<(), Problem> {
    Ok(subscriptions::subscribe(&subscription.0.to_string(), true)?)
}

/// Ends a subscription that was opened here, with no deletes.
pub fn unsubscribe(name: &str) -> Result<(), Problem> {
    Ok(subscriptions::unsubscribe(name)?)
}

/// Adds to a filtered subscription. An object that exists arrives as an initial add.
pub fn admit<'a>(name: &str, keys: impl IntoIterator<Item = &'a Key>) -> Result<(), Problem> {
    Ok(subscriptions::admit(name, &Vec::from_iter(keys.into_iter().map(Key::to_wit)))?)
}

/// Takes from a filtered subscription. An object that the plugin has seen leaves as a delete.
pub fn dismiss<'a>(name: &str, keys: impl IntoIterator<Item = &'a Key>) -> Result<(), Problem> {
    Ok(subscriptions::dismiss(name, &Vec::from_iter(keys.into_iter().map(Key::to_wit)))?)
}
