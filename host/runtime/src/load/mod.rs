//! Turns a plugin's files into a [`Version`] that is compiled, checked, initialised and synced.
//!
//! A load runs beside the version that gets the calls. When it succeeds, it offers the new version to the dispatcher.

mod attempt;
mod config;
mod error;
mod handover;
mod loader;
mod opened;
mod prepared;
mod progress;
mod resolve;
mod review_pool;
mod route;
mod version;
mod waivers;

pub use self::attempt::{LoadHandle, PluginLoader};
pub use self::config::{ConfigValues, LiveConfig};
pub use self::error::LoadError;
pub use self::handover::{Candidate, Handover, Reply};
pub use self::loader::Loader;
pub use self::prepared::PreparedPlugin;
pub use self::progress::{LoadState, LoadStep};
pub use self::resolve::{log_missing_optional, resolve_with_backoff};
pub use self::review_pool::{ReviewPool, Reviews};
pub use self::route::{Route, RouteOrigin, watched_namespaces};
pub use self::version::{DeclaredSubscription, Program, Version};
pub use self::waivers::LiveWaiver;
