//! The files that a host follows. Any sign of a change causes a new scan, and only different content has an effect.

mod file_cache;
mod folder;
mod manifests;
mod paths;
mod plugin_files;
mod settings_file;
mod unconfigured;
mod warnings;
mod watch;
mod writable;

pub use self::folder::PluginFolder;
pub use self::manifests::ManifestFiles;
pub use self::plugin_files::{ModuleSource, PluginFiles};
pub use self::watch::FileWatch;
