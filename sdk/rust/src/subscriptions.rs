//! A plugin's subscriptions, and those that it opens as it goes.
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

/// One of the plugin's own subscriptions.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct SubscriptionInfo {
    /// The name that its events carry. If it was given none, `new` and `on_configure` see the kind's likely plural.
    pub name: String,
    /// Such as `apps/v1`.
    pub api_version: String,
    /// Such as `Deployment`.
    pub kind: String,
    /// Such as `deployments`. It is `None` in `new` and `on_configure`, and until the cluster serves the kind.
    pub plural: Option<String>,
    /// Whether its objects live in namespaces. It is `None` whenever `plural` is.
    pub namespaced: Option<bool>,
    /// Whether it has a finalizer.
    pub finalizer: bool,
    /// Whether the plugin opened it at run time.
    pub dynamic: bool,
}

/// The subscriptions that follow from the manifest and the settings, and then those that earlier calls have opened.
///
/// This function makes no request, and works in [`new`](crate::Plugin::new).
pub fn current() -> Vec<SubscriptionInfo> {
    let typed = |info: subscriptions::SubscriptionInfo| SubscriptionInfo {
        name: info.name,
        api_version: info.api_version,
        kind: info.kind,
        plural: info.plural,
        namespaced: info.namespaced,
        finalizer: info.finalizer,
        dynamic: info.dynamic,
    };
    subscriptions::current().into_iter().map(typed).collect()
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
