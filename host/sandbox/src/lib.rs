//! Compiles WASM components and runs them within limits. It knows nothing of Kubernetes.
//!
//! A [`Sandbox`] compiles a [`Module`]. Each instance lives in a [`SandboxStore`], which has WASI with
//! nothing but the folders that it is given, and which is thrown away after a [`Fault`].

mod capture;
mod clocks;
mod compile;
mod http;
mod limits;
mod store;
mod ticker;
mod turns;

pub use capture::{MAX_STDOUT_BYTES, Printed};
pub use clocks::DateFn;
pub use compile::{CompileError, Compiled, MAX_MODULE_BYTES, Module, Sandbox};
pub use limits::Limits;
pub use store::{Fault, Folder, Guest, MAX_HANDLES, SandboxStore, WasiOptions};
