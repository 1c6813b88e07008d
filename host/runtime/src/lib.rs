//! Loads plugins from files, hands them events, and reloads them.
//!
//! This crate is internal to kubehook: any of its names may change in any release.
//!
//! The modules form one pipeline, and each imports only those before it:
//!
//! 1. `spec` is what the administrator asked for: settings, modules and the plugin folder.
//! 2. `pool` owns the instances of one version, and turns a call into a `CallRecord`. `history` keeps those.
//! 3. `load` turns a spec into an immutable `Version` and its pool, beside the version that runs.
//! 4. `dispatch` takes work from the plugin's queue, calls the pool, and commits each record.
//!    It saves the plugin's progress in the host's [`checkpoint`].
//! 5. `admission` answers the API server's reviews, from a pool that the load has started for that.
//! 6. `replay` makes a call from `history` again and sends nothing, and `shadow` does that with another version.
//! 7. `plugin` wires those together for one plugin, and [`Runtime`] keeps the set of plugins.
//! 8. [`explain`] shows what a plugin did with one object, and turns that into a test.

mod admission;
pub mod checkpoint;
mod diff;
mod dispatch;
pub mod explain;
mod finalizer;
mod findings;
mod history;
mod host_path;
mod inbound;
mod leadership;
mod load;
mod options;
mod output;
mod plugin;
mod pool;
mod rbac;
mod replay;
mod runtime;
mod shadow;
mod spec;
mod stats;
mod task;

pub use admission::{
    AdmissionEndpoint, AdmissionEndpoints, AdmissionStatus, Decision, Denial, PhaseStats, Review, ReviewOutcome,
    Unanswered,
};
pub use finalizer::{Finalizer, HOST_MANAGER};
pub use findings::{Evaluation, FindingsSink, PolicyResult, ReportOptions, Reports};
pub use host_path::HostPath;
pub use inbound::{InboundEndpoint, InboundEndpoints, Refusal, RequestPermit};
pub use kubehook_capabilities::SubscriptionSpec;
pub use leadership::{Leadership, LeadershipSender};
pub use load::{LoadError, LoadState, LoadStep, Loader, PreparedPlugin};
pub use options::{Once, ReviewOptions, RuntimeOptions};
pub use output::Output;
pub use plugin::{LeftFinalizer, LeftFinalizers, Monitor, PluginStatus};
pub use rbac::{CheckpointRbac, Rbac, Subject};
pub use replay::{CallStep, Observed, Replay, ServedKind, finding_value};
pub use runtime::Runtime;
pub use shadow::{ShadowDifference, ShadowState, ShadowStatus};
pub use spec::{
    AdmissionMode, AdmissionSettings, ConfigKey, ConfigMapRef, FailurePolicy, FetchError, FileWatch, HttpSettings,
    Inbound, Limits, Manifest, ManifestFiles, ModuleSource, Name, OCI_SCHEME, Override, PluginFiles, PluginFolder,
    Registry, ServiceAccount, Settings, ValueSource, Waiver,
};
pub use stats::{Durations, PluginStats};
