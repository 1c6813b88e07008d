//! A whole host: informers, plugin runtime, policy reports, leader election and listeners.
//!
//! `kubehook run`, `kubehook check` and the test harness all get their host from [`Host::builder`].
//!
//! Every long-lived task runs on the informers' supervisor. After one has panicked, the host has failed permanently:
//! its health checks fail, and each wait on a [`Host`] ends with a [`HostFailure`].

mod builder;
mod follow;
mod running;
#[cfg(test)]
mod tests;

pub use self::builder::{HostBuilder, InboundOptions, ReportsOptions, StartError};
pub use self::running::{Host, HostFailure, OnceSummary};
