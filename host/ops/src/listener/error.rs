//! Errors from opening a listener.

use std::io;
use std::path::PathBuf;

/// Why a listener cannot be opened.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ListenError {
    /// The address cannot be bound.
    #[error("cannot listen at {address}: {cause}")]
    Bind {
        /// The address that was requested.
        address: String,
        /// The operating system's error.
        cause: io::Error,
    },
    /// Bearer tokens would cross a network with no TLS.
    #[error(
        "bearer tokens would reach {address} in clear text\n\
         add --inbound-cert and --inbound-key, or --inbound-behind-tls-proxy if a proxy or a service mesh provides TLS"
    )]
    ClearText {
        /// The address that was requested.
        address: String,
    },
    /// The certificate or its key cannot be used.
    #[error("cannot use {} for TLS: {problem}", path.display())]
    Tls {
        /// The file that cannot be used.
        path: PathBuf,
        /// What is wrong with the file.
        problem: String,
    },
}
