//! The configuration of wasmtime, which the host and its compiler processes share.

use std::hash::{DefaultHasher, Hash, Hasher};

use wasmtime::{Config, Engine};

/// How much of the host's stack a guest's calls may use.
pub const MAX_STACK_BYTES: usize = 1 << 20;

pub fn new() -> wasmtime::Result<Engine> {
    Engine::new(&config())
}

pub fn config() -> Config {
    let mut config = Config::new();
    config.epoch_interruption(true).max_wasm_stack(MAX_STACK_BYTES);
    config
}

/// Identifies wasmtime's version, its configuration and the CPU. Engines with equal fingerprints run each other's code.
pub fn fingerprint(engine: &Engine) -> String {
    let mut hasher = DefaultHasher::new();
    engine.precompile_compatibility_hash().hash(&mut hasher);
    format!("{:016x}", hasher.finish())
}
