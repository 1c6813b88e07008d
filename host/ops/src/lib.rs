//! Assembles and operates a kubehook host. This crate is internal to kubehook, and has no stable API.
//!
//! [`Host::builder`] puts together the informers, the plugin runtime, policy reports, leader election and the
//! [`Listener`]s, which serve the [`Status`], metrics, requests to plugins and admission reviews.
//! [`Registries`] pushes and pulls modules.

mod admission;
mod election;
mod host;
mod informer_id;
mod listener;
mod metrics;
mod oci;
mod readiness;
mod snapshot;
pub mod status;

pub use admission::{AdmissionControl, AdmissionOptions, WebhookAddress, admission_manifests};
pub use election::{LeaseOptions, LeaseTimes, ShardLease, current_leader};
pub use host::{Host, HostBuilder, HostFailure, InboundOptions, OnceSummary, ReportsOptions, StartError};
pub use listener::{ListenError, Listener, TlsFiles};
pub use oci::{Artifact, Reference, Registries, RegistryOptions};
pub use status::Status;
