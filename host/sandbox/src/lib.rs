//! Compiles WASM components and runs them within limits. The crate knows nothing of Kubernetes.
//!
//! A [`Sandbox`] compiles a [`Module`]. Each instance lives in a [`SandboxStore`], which has WASI with
//! nothing but the folders that it is given, and which is thrown away after a [`Fault`].
//!
//! Modules are compiled in a child process, which is another run of the current program. Any program that links this
//! crate can be that child, and needs no code for it in its `main`.
//!
//! This crate is internal to kubehook, and has no stable API.

mod capture;
mod clocks;
mod compile;
mod engine;
mod http;
mod limits;
mod module;
mod quota;
mod random;
mod sandbox;
mod store;
mod ticker;
mod yields;

pub use capture::{CapturedOutput, MAX_STDOUT_BYTES};
pub use clocks::DateFn;
pub use compile::{CompileError, Compiled};
pub use limits::Limits;
pub use module::{MAX_MODULE_BYTES, Module};
pub use quota::{Quota, Refusal, RefusalCause};
pub use random::RandomFn;
pub use sandbox::Sandbox;
pub use store::{Fault, Folder, Guest, MAX_HANDLES, SandboxStore, WasiOptions};
pub use yields::Yields;
