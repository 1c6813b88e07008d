//! The work in a plugin's queue, other than events.

use kubehook_informer::{SubscriptionId, WorkQueue};

/// A plugin's one queue. Its events and its tasks share one order, and the same retries.
pub type PluginQueue = WorkQueue<Task>;

/// Each task is queued at most once.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Task {
    /// Calls the plugin for the timer of this name.
    Timer(String),
    /// Has the plugin answer one inbound HTTP request.
    Request(RequestId),
    /// Looks for objects that have this subscription's finalizer, and that it does not cover.
    Sweep(SubscriptionId),
    /// Ends the waivers that have expired.
    ExpireWaivers,
    /// Applies the waivers again in the namespaces that have entered or left their selectors.
    ReapplyWaivers,
}

/// Identifies one inbound HTTP request to a plugin.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct RequestId(pub u64);
