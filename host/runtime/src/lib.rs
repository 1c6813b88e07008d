//! Loads plugins from files, hands them events, and reloads them.
//!
//! A [`PluginFolder`] says which plugins there are. For each, the [`Runtime`] keeps one task that
//! makes its calls, and loads every new version beside it.

mod files;
mod output;
mod plugin;
mod runtime;
mod settings;

pub use files::{FileWatch, ManifestFiles, PluginFiles, PluginFolder};
pub use output::Output;
pub use plugin::{Blueprint, LoadError, LoadState, Loader, PluginStatus};
pub use runtime::{Once, Runtime, RuntimeOptions};
pub use settings::{Limits, Manifest, Settings, SubscriptionSpec};
