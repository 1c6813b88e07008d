//! What a host needs in production.
//!
//! A [`Listener`] serves the [`Status`] and metrics that an [`Overview`] gathers, or requests to plugins. An
//! [`Election`] gives the runtime its mandate, and [`Registries`] its modules.

mod election;
mod listener;
mod metrics;
mod oci;
mod overview;
pub mod status;

pub use election::{Election, Lease, LeaseTimes, Seat};
pub use listener::{ListenError, Listener, TlsFiles};
pub use oci::{Artifact, Reference, Registries, RegistryOptions};
pub use overview::Overview;
pub use status::Status;

/// The innermost cause, which says what happened, and holds no URL that may be signed.
fn root_cause(error: &dyn std::error::Error) -> String {
    error.source().map_or_else(|| error.to_string(), root_cause)
}
