//! What the plugin's grants and subscriptions let it see. These functions make no request, and log nothing.

use crate::Key;
use crate::bindings::kubehook::plugin::coverage;

/// Whether the plugin is granted `list` and `watch` on any objects of a kind. It works in [`new`](crate::Plugin::new).
pub fn may_watch(api_version: &str, kind: &str) -> bool {
    coverage::may_watch(api_version, kind)
}

/// Whether a subscription's namespaces and grants include this key. If not, a miss in its cache says nothing.
pub fn covers(subscription: &str, key: &Key) -> bool {
    coverage::covers(subscription, &key.to_wit())
}

/// Whether a subscription delivers the adds of all its objects. A policy evaluates the objects of no other.
pub fn delivers_adds(subscription: &str) -> bool {
    coverage::delivers_adds(subscription)
}
