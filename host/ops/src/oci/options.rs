//! Settings that apply to every registry.

use std::path::PathBuf;

/// How to reach registries.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct RegistryOptions {
    /// Where to keep what was pulled by digest.
    pub cache: Option<PathBuf>,
    /// The registries, as `HOST[:PORT]`, that have no TLS. Loopback addresses count too, unless there is a `ca`.
    pub plain_http: Vec<String>,
    /// A PEM file with certificate authorities to trust beside the system's.
    pub ca: Option<PathBuf>,
}
