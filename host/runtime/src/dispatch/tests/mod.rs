//! The dispatcher with a fake plugin, on the in-memory cluster and paused time. Nothing here compiles WASM.

mod checkpoints;
mod concurrency;
mod fake;
mod fixture;
mod model;
mod oracle;
mod restart_model;
mod scenarios;
