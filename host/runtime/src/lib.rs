//! Loads plugins from files, hands them events, and reloads them.
//!
//! A [`PluginFolder`] says which plugins there are. For each, the [`Runtime`] keeps one task that
//! makes its calls, and loads every new version beside it.

mod door;
mod files;
mod finalizer;
mod findings;
mod output;
mod plugin;
mod rbac;
mod runtime;
mod settings;

pub use door::{Door, Doors, Refusal, Ticket};
pub use files::{FileWatch, ManifestFiles, PluginFiles, PluginFolder};
pub use finalizer::{Finalizer, HOST_MANAGER};
pub use findings::{Audience, Reports, Ruling, Verdict};
pub use kubehook_capabilities::SubscriptionSpec;
pub use output::Output;
pub use plugin::{Blueprint, LoadError, LoadState, Loader, PluginStatus};
pub use rbac::{Rbac, Subject};
pub use runtime::{Once, Runtime, RuntimeOptions};
pub use settings::{
    ConfigKey, ConfigMapRef, HttpSettings, Inbound, Limits, Manifest, Name, ServiceAccount, Settings, ValueSource,
    Waiver,
};
