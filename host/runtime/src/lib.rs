//! Loads plugins from files, hands them events, and reloads them.
//!
//! A [`PluginFolder`] says which plugins there are. For each, the [`Runtime`] keeps one task that
//! makes its calls, and loads every new version beside it.

mod door;
mod files;
mod finalizer;
mod findings;
mod leadership;
mod monitor;
mod output;
mod plugin;
mod rbac;
mod remote;
mod runtime;
mod settings;

pub use door::{InboundEndpoint, InboundEndpoints, Refusal, RequestPermit};
pub use files::{FileWatch, ManifestFiles, ModuleSource, PluginFiles, PluginFolder};
pub use finalizer::{Finalizer, HOST_MANAGER};
pub use findings::{Evaluation, FindingsSink, PolicyResult, Reports};
pub use kubehook_capabilities::SubscriptionSpec;
pub use leadership::{Leadership, LeadershipSender};
pub use monitor::Monitor;
pub use output::Output;
pub use plugin::{Durations, LoadError, LoadState, LoadStep, Loader, PluginStats, PluginStatus, PreparedPlugin};
pub use rbac::{Rbac, Subject};
pub use remote::{FetchError, OCI_SCHEME, Registry};
pub use runtime::{Once, Runtime, RuntimeOptions};
pub use settings::{
    ConfigKey, ConfigMapRef, HttpSettings, Inbound, Limits, Manifest, Name, ServiceAccount, Settings, ValueSource,
    Waiver,
};
