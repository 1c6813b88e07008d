//! The shipped plugins with their example settings, each in a cluster of its own, as a user who holds
//! only what `kubehook rbac` printed. Their corner cases are in `plugins/*/*.test.yaml`.

mod dry_run;
mod installation;
mod mirror;
mod notify;
mod reloader;
mod replay;
mod ttl;
pub mod webhook;
