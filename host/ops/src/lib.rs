//! What a host needs in production.
//!
//! A [`Listener`] serves the [`Status`] and metrics that an [`Overview`] gathers, or requests to plugins. An
//! [`Election`] gives the runtime its leadership, and [`Registries`] its modules.

mod election;
mod listener;
mod metrics;
mod oci;
mod overview;
pub mod status;

pub use election::{Election, ElectionHandle, Lease, LeaseTimes};
pub use listener::{ListenError, Listener, TlsFiles};
pub use oci::{Artifact, Reference, Registries, RegistryOptions};
pub use overview::Overview;
pub use status::Status;
