//! Compiles WASM components and runs them within limits. The crate knows nothing of Kubernetes.
//!
//! A [`Sandbox`] compiles a [`Module`]. Each instance lives in a [`SandboxStore`], which has WASI with
//! nothing but the folders that it is given, and which is thrown away after a [`Fault`].
//!
//! This crate is internal to kubehook, and has no stable API.

mod capture;
mod clocks;
mod compile;
mod http;
mod job_limiter;
mod limits;
mod store;
mod ticker;

pub use capture::{CapturedOutput, MAX_STDOUT_BYTES};
pub use clocks::DateFn;
pub use compile::{CompileError, Compiled, MAX_MODULE_BYTES, Module, Sandbox};
pub use limits::Limits;
pub use store::{Fault, Folder, Guest, MAX_HANDLES, SandboxStore, WasiOptions};
