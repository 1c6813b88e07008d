//! Modules that come from a registry.

use std::path::Path;

use async_trait::async_trait;
use kubehook_sandbox::Module;

/// The prefix of a `module` that is in a registry.
pub const OCI_SCHEME: &str = "oci://";

/// Where `module: oci://…` comes from.
#[async_trait]
pub trait Registry: Send + Sync + 'static {
    /// The module that a reference with a digest names, checked against that digest.
    ///
    /// A cache keeps the module until `plugin` fetches another.
    async fn fetch(&self, plugin: &str, reference: &str) -> Result<Module, FetchError>;
}

/// Why a registry gave no module.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum FetchError {
    /// The registry may have the module later.
    #[error("{0}")]
    Unavailable(String),
    /// The reference, or what it names, can never be used.
    #[error("{0}")]
    Invalid(String),
}

/// A setting's `module` as a reference, if it is one.
pub fn reference(module: &Path) -> Option<&str> {
    module.to_str().filter(|text| text.starts_with(OCI_SCHEME))
}
