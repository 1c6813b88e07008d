//! The host as an admission webhook: its keys, its webhook configurations, and the reviews on the wire.
//!
//! Every replica answers reviews. Only the leader writes the configurations and rotates the keys.

mod address;
mod configuration;
mod control;
mod key_store;
mod keys;
mod registrar;
mod server;
mod state;
mod webhook_list;
mod wire;

pub use self::address::WebhookAddress;
pub use self::control::{AdmissionControl, admission_manifests};
pub use self::server::AdmissionOptions;
pub(crate) use self::server::{AdmissionServer, BoundAdmission};
pub(crate) use self::state::{AdmissionSnapshot, AdmissionState};
pub(crate) use self::wire::answer;
