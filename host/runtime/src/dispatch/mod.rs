//! Takes work from a plugin's queue, calls its pool, and commits each call's record.
//!
//! One task does all three, for every call that is running, and no lock is held across a call. A swap of versions, new
//! permissions and a change of leadership take effect while no call runs.
//!
//! | module | job |
//! |---|---|
//! | `dispatcher` | The loop, the running calls, and which version is active. |
//! | `work` | What each item of the queue leads to. |
//! | `caller` | One call: start an instance if none is idle, call the pool, commit. |
//! | `commit` | Applies a record to the queue, the output, and the four modules below. |
//! | `subscriptions`, `timers`, `evaluations`, `dependencies` | State that calls change, and that outlives a version. |
//! | `finalizers`, `configure` | Work that takes several steps around a call. |
//! | `unhandled` | Reports the objects whose finalizer no subscription would take off. |
//! | `plugin_checkpoint`, `live_subscription` | Connect the plugin, and each subscription, to the checkpoint. |

mod caller;
mod commit;
mod configure;
mod dependencies;
mod dispatcher;
mod error;
mod evaluations;
mod finalizers;
mod live_subscription;
mod namespace_changes;
mod plugin_checkpoint;
mod secret_watch;
mod subscriptions;
#[cfg(test)]
mod tests;
mod timers;
mod unhandled;
mod work;

pub use self::dispatcher::{Dispatcher, DispatcherParts};
