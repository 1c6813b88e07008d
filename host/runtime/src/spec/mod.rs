//! What the administrator asked for: settings, modules, and the folder that holds them.

mod files;
mod registry;
mod settings;

pub use self::files::{FileWatch, ManifestFiles, ModuleSource, PluginFiles, PluginFolder};
pub use self::registry::{FetchError, OCI_SCHEME, Registry};
pub use self::settings::{
    AdmissionMode, AdmissionSettings, ConfigKey, ConfigMapRef, FailurePolicy, HttpSettings, Inbound, Limits, Manifest,
    Name, Override, ServiceAccount, Settings, ValueSource, Waiver,
};
