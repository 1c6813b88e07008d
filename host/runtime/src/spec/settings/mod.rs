//! What a plugin's manifest says about it, and what the administrator's settings say.

mod admission;
mod blank;
mod document;
mod manifest;
mod overrides;
mod references;
mod shadow;
mod waiver;

pub use self::admission::{AdmissionMode, AdmissionSettings, FailurePolicy};
pub use self::document::{HttpSettings, Inbound, Limits, MAX_SETTINGS_BYTES, Settings};
pub use self::manifest::Manifest;
pub use self::overrides::Override;
pub use self::references::{ConfigKey, ConfigMapRef, Name, ServiceAccount, ValueSource};
pub use self::shadow::Shadow;
pub use self::waiver::Waiver;
