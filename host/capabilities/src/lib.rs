//! The host's side of the plugin interface: one module per WIT interface, and the grants.
//!
//! An [`Instance`] makes one call, and returns how it ended along with its [`Effects`]. Whoever made
//! the call applies them, so nothing here knows of queues or output.

mod bindings;
mod caches;
mod call;
mod context;
mod dry_run;
mod finding;
pub mod grants;
pub mod http;
mod inbound;
mod instance;
mod interfaces;
mod link;
mod logger;
mod lookups;
mod page_tokens;
mod pattern;
mod problem;
pub mod subscription;
#[cfg(test)]
mod testing;
mod timer;
pub mod units;
mod writing;

pub use caches::{AdmittedKeys, CacheView, CacheViews};
pub use call::{CallResult, Effects, Failure, SubscriptionChange, SubscriptionRequest};
pub use context::{InstanceContext, PluginState};
pub use finding::{Finding, FindingResult, MAX_FINDINGS, Severity};
pub use instance::Instance;
pub use interfaces::metrics::{Metrics, Sample};
pub use interfaces::state::{KeyValueStore, MAX_STATE_BYTES};
pub use link::{LinkError, LinkedComponent, PluginLinker};
pub use logger::{MASK, Observer, PLUGIN_TARGET, PluginLogger, TraceEvent};
pub use lookups::{Dependent, Lookups};
pub use pattern::Pattern;
pub use problem::reason_word;
pub use subscription::SubscriptionSpec;
pub use timer::Timer;
