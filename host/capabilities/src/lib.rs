//! The host's side of the plugin interface: one module per WIT interface, and the grants.
//!
//! An [`Instance`] makes one call, and returns its result and its [`Effects`]. The caller applies the effects, so
//! this crate drives no queue and writes no output.
//!
//! This crate is internal to kubehook, and has no stable API.

mod admission;
mod bindings;
mod caches;
mod call;
mod call_log;
mod context;
mod delete_reason;
mod dry_run;
mod event_id;
mod failure_events;
mod finding;
pub mod grants;
mod host_state;
pub mod http;
mod inbound;
mod instance;
mod interfaces;
mod link;
mod logger;
mod lookups;
mod masking;
mod metrics;
mod namespaces;
mod page_tokens;
mod pattern;
mod problem;
mod recent_events;
mod state;
pub mod subscription;
#[cfg(test)]
mod testing;
mod timer;
pub mod transcript;
pub mod units;
mod write_tracker;
mod writing;

pub use admission::{AdmissionRequest, Operation, User, make_patch};
pub use caches::{AdmittedKeys, CacheView, CacheViews};
pub use call::{CallResult, Effects, Failure, SubscriptionChange, SubscriptionRequest};
pub use context::{InstanceContext, PluginState, Recording};
pub use failure_events::FailureEvents;
pub use finding::{Finding, FindingResult, MAX_FINDINGS, Severity};
pub use instance::{EventArguments, Instance, Phase, ReviewArguments};
pub use link::{LinkError, LinkedComponent, PluginLinker};
pub use logger::{MASK, Observer, PLUGIN_TARGET, PluginLogger, TraceEvent};
pub use lookups::{Dependent, Lookups};
pub use masking::{Masker, SeenSecrets, mask_patched_data, without_data};
pub use metrics::{Metrics, Sample};
pub use namespaces::{IfUnknown, NAME_LABEL, NamespaceSelection, namespace_informer};
pub use pattern::{ImagePattern, Pattern};
pub use problem::{Problem, problem_reason};
pub use state::{KeyValueStore, MAX_STATE_BYTES, StateEntries};
pub use subscription::SubscriptionSpec;
pub use timer::Timer;
pub use write_tracker::HostWrites;
pub use writing::WRITE_TARGET;
