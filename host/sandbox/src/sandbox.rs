//! The engine, and what all its instances share.

use std::path::Path;
use std::sync::Arc;

use tracing::warn;
use wasmtime::Engine;
use wasmtime::component::Linker;
use wasmtime_wasi_http::WasiHttpHooks;

use crate::compile::{CodeCache, CompileLimits, Compiler};
use crate::quota::UsageRegistry;
use crate::ticker::EpochTicker;
use crate::{CompileError, Compiled, Guest, Module};

/// The WASM engine. Clones share it.
#[derive(Clone)]
pub struct Sandbox {
    pub(crate) engine: Engine,
    pub(crate) ticker: Arc<EpochTicker>,
    pub(crate) folder_usage: Arc<UsageRegistry>,
    compiler: Arc<Compiler>,
}

impl Sandbox {
    /// An engine that keeps compiled code in `cache_folder`, if one is given.
    ///
    /// If the folder cannot be used, or others could write to it, the engine logs a warning and works without it.
    pub fn new(cache_folder: Option<&Path>) -> wasmtime::Result<Self> {
        let cache = cache_folder.and_then(|folder| {
            CodeCache::open(folder)
                .inspect_err(|error| {
                    warn!("compiling without a cache, since {} cannot be used: {error}", folder.display());
                })
                .ok()
        });
        let engine = crate::engine::new()?;
        Ok(Self {
            ticker: Arc::new(EpochTicker::start(engine.clone())?),
            folder_usage: Arc::default(),
            compiler: Arc::new(Compiler::new(engine.clone(), cache, CompileLimits::default())),
            engine,
        })
    }

    /// Compiles a component, within limits on time and memory.
    ///
    /// Dropping the future ends the work, unless another caller waits for the same module.
    pub async fn compile(&self, module: &Module) -> Result<Compiled, CompileError> {
        self.compiler.compile(module).await
    }

    /// A linker with all of WASI 0.2, HTTP included. Every toolchain imports more of it than its programs use.
    pub fn linker<T: WasiHttpHooks + 'static>(&self) -> wasmtime::Result<Linker<Guest<T>>> {
        let mut linker = Linker::new(&self.engine);
        wasmtime_wasi::p2::add_to_linker_async(&mut linker)?;
        crate::quota::replace_filesystem(&mut linker, Guest::filesystem)?;
        crate::http::add_to_linker(&mut linker)?;
        Ok(linker)
    }
}
