//! Compiles a module's bytes to native code, once per distinct module.

use std::collections::HashMap;
use std::fs::DirBuilder;
use std::io;
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::Path;
use std::sync::{Arc, OnceLock, Weak};
use std::time::Duration;

use parking_lot::Mutex;
use sha2::{Digest, Sha256};
use tracing::{debug, warn};
use wasmtime::component::{Component, Linker};
use wasmtime::{Cache, CacheConfig, Config, Engine};
use wasmtime_wasi_http::WasiHttpHooks;

use crate::Guest;
use crate::job_limiter::JobLimiter;
use crate::store::MAX_STACK_BYTES;
use crate::ticker::EpochTicker;

/// The largest module that is compiled.
pub const MAX_MODULE_BYTES: u64 = 256 << 20;
const MAX_CONCURRENT_COMPILATIONS: usize = 2;
const COMPILE_PERMIT_DURATION: Duration = Duration::from_secs(2);

/// The bytes of a `.wasm` file. Modules are equal if their bytes are.
#[derive(Clone)]
pub struct Module {
    bytes: Arc<Vec<u8>>,
    digest: Arc<str>,
}

impl Module {
    /// Wraps the bytes without checking them. [`Sandbox::compile`] checks them.
    pub fn new(bytes: Vec<u8>) -> Self {
        Self { digest: format!("sha256:{:x}", Sha256::digest(&bytes)).into(), bytes: Arc::new(bytes) }
    }

    /// The file's content.
    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// The digest of the bytes: `sha256:` and 64 hex digits.
    pub fn digest(&self) -> &str {
        &self.digest
    }
}

impl PartialEq for Module {
    fn eq(&self, other: &Self) -> bool {
        self.digest == other.digest
    }
}

/// Why a module could not be compiled.
#[derive(Clone, Debug, thiserror::Error)]
pub enum CompileError {
    /// The file has no bytes.
    #[error("the file is empty")]
    Empty,
    /// The file does not start with WASM's magic number.
    #[error("it is not a WASM file")]
    NotWasm,
    /// The file is a core module, not a component.
    #[error(
        "it is a core WASM module, not a component\n\
         build it for the wasm32-wasip2 target, or convert it with `wasm-tools component new`"
    )]
    CoreModule,
    /// wasmtime refused the module.
    #[error("it is damaged or only partly written: {0}")]
    Invalid(String),
}

type Compilation = OnceLock<Result<Component, CompileError>>;

/// A module's native code. While this value exists, compiling the same bytes again returns the same code.
#[derive(Clone)]
pub struct Compiled {
    component: Component,
    _compilation: Arc<Compilation>,
}

impl Compiled {
    /// The code, to link and instantiate.
    pub fn component(&self) -> &Component {
        &self.component
    }
}

/// The WASM engine. Clones share it.
#[derive(Clone)]
pub struct Sandbox {
    pub(crate) engine: Engine,
    pub(crate) ticker: Arc<EpochTicker>,
    compilations: Arc<Mutex<HashMap<Arc<str>, Weak<Compilation>>>>,
    limiter: Arc<JobLimiter>,
}

impl Sandbox {
    /// An engine that keeps compiled code in `cache_folder`, if one is given.
    ///
    /// If the folder cannot be used, or others could write to it, the engine logs a warning and works without it.
    pub fn new(cache_folder: Option<&Path>) -> wasmtime::Result<Self> {
        let cache = cache_folder.and_then(|folder| {
            open_cache(folder)
                .inspect_err(|error| {
                    warn!("compiling without a cache, since {} cannot be used: {error}", folder.display());
                })
                .ok()
        });
        let engine = Engine::new(Config::new().epoch_interruption(true).max_wasm_stack(MAX_STACK_BYTES).cache(cache))?;
        let limiter = Arc::new(JobLimiter::new(MAX_CONCURRENT_COMPILATIONS, COMPILE_PERMIT_DURATION));
        Ok(Self {
            ticker: Arc::new(EpochTicker::start(engine.clone())?),
            engine,
            compilations: Arc::default(),
            limiter,
        })
    }

    /// Compiles a component, off the async threads.
    pub async fn compile(&self, module: &Module) -> Result<Compiled, CompileError> {
        match module.bytes.as_slice() {
            [] => return Err(CompileError::Empty),
            [0, b'a', b's', b'm', 1, 0, 0, 0, ..] => return Err(CompileError::CoreModule),
            [0, b'a', b's', b'm', ..] => {}
            _ => return Err(CompileError::NotWasm),
        }
        let engine = self.engine.clone();
        let bytes = Arc::clone(&module.bytes);
        let compilation = self.compilation(module);
        let limiter = Arc::clone(&self.limiter);
        let compiling = tokio::task::spawn_blocking(move || {
            let compile = || {
                let component = limiter.run(|| compile_on_own_threads(&engine, &bytes));
                component.map_err(|error| CompileError::Invalid(error.root_cause().to_string()))
            };
            Ok(Compiled { component: compilation.get_or_init(compile).clone()?, _compilation: compilation })
        });
        compiling.await.map_err(|error| CompileError::Invalid(error.to_string()))?
    }

    /// A linker with all of WASI 0.2, HTTP included. Every toolchain imports more of it than its programs use.
    pub fn linker<T: WasiHttpHooks + 'static>(&self) -> wasmtime::Result<Linker<Guest<T>>> {
        let mut linker = Linker::new(&self.engine);
        wasmtime_wasi::p2::add_to_linker_async(&mut linker)?;
        crate::http::add_to_linker(&mut linker)?;
        Ok(linker)
    }

    fn compilation(&self, module: &Module) -> Arc<Compilation> {
        let mut compilations = self.compilations.lock();
        compilations.get(&module.digest).and_then(Weak::upgrade).unwrap_or_else(|| {
            compilations.retain(|_, compilation| compilation.strong_count() > 0);
            let compilation = Arc::default();
            compilations.insert(Arc::clone(&module.digest), Arc::downgrade(&compilation));
            compilation
        })
    }
}

/// Compiles in a new thread pool. In rayon's shared pool, a small module would wait until a large one is done.
fn compile_on_own_threads(engine: &Engine, bytes: &[u8]) -> wasmtime::Result<Component> {
    debug!("compiling {} KiB of WASM", bytes.len() >> 10);
    let threads = rayon::ThreadPoolBuilder::new().thread_name(|_| "compile".to_owned()).build()?;
    threads.install(|| Component::from_binary(engine, bytes))
}

/// Opens the compile cache, unless another user could write to it. Its native code runs outside the sandbox.
fn open_cache(folder: &Path) -> wasmtime::Result<Cache> {
    DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
    let metadata = folder.metadata()?;
    if metadata.uid() != rustix::process::geteuid().as_raw() || metadata.mode() & 0o022 != 0 {
        return Err(io::Error::other("another user could write to it").into());
    }
    // wasmtime deletes the files that it does not recognise, so it gets a folder to itself.
    let mut config = CacheConfig::new();
    config.with_directory(folder.canonicalize()?.join("compiled"));
    Cache::new(config)
}
