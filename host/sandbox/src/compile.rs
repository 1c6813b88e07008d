//! From a file's bytes to native code, once per distinct module.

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
use crate::store::MAX_STACK_BYTES;
use crate::ticker::Ticker;
use crate::turns::Turns;

/// The largest module that is compiled.
pub const MAX_MODULE_BYTES: u64 = 256 << 20;
const COMPILATIONS_AT_ONCE: usize = 2;
const LONGEST_TURN: Duration = Duration::from_secs(2);

/// The bytes of a `.wasm` file. Modules are equal if their bytes are.
#[derive(Clone)]
pub struct Module {
    bytes: Arc<Vec<u8>>,
    digest: Arc<str>,
}

impl Module {
    /// Takes the bytes as they are. [`Sandbox::compile`] checks them.
    pub fn new(bytes: Vec<u8>) -> Self {
        Self { digest: format!("sha256:{:x}", Sha256::digest(&bytes)).into(), bytes: Arc::new(bytes) }
    }

    /// The file's content.
    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// `sha256:` and 64 hex digits.
    pub fn digest(&self) -> &str {
        &self.digest
    }
}

impl PartialEq for Module {
    fn eq(&self, other: &Self) -> bool {
        self.digest == other.digest
    }
}

/// Why a module has no code.
#[derive(Clone, Debug, thiserror::Error)]
pub enum CompileError {
    /// The file has no bytes.
    #[error("the file is empty")]
    Empty,
    /// The file does not start as WASM does.
    #[error("it is not a WASM file")]
    NotWasm,
    /// It is WASM from before the component model.
    #[error(
        "it is a core WASM module, not a component\n\
         build it for the wasm32-wasip2 target, or convert it with `wasm-tools component new`"
    )]
    CoreModule,
    /// wasmtime refused it.
    #[error("it is damaged or only partly written: {0}")]
    Invalid(String),
}

type Compilation = OnceLock<Result<Component, CompileError>>;

/// A module's native code. Whoever compiles the same bytes while this is held shares it.
#[derive(Clone)]
pub struct Compiled {
    component: Component,
    _shared: Arc<Compilation>,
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
    pub(crate) ticker: Arc<Ticker>,
    compilations: Arc<Mutex<HashMap<Arc<str>, Weak<Compilation>>>>,
    turns: Arc<Turns>,
}

impl Sandbox {
    /// An engine that keeps compiled code in `cache_folder`, if one is given.
    ///
    /// A folder that cannot be used, or that others could write to, is a warning: all works without it.
    pub fn new(cache_folder: Option<&Path>) -> wasmtime::Result<Self> {
        let cache = cache_folder.and_then(|folder| {
            open_cache(folder)
                .inspect_err(|error| {
                    warn!("compiling without a cache, since {} cannot be used: {error}", folder.display());
                })
                .ok()
        });
        let engine = Engine::new(Config::new().epoch_interruption(true).max_wasm_stack(MAX_STACK_BYTES).cache(cache))?;
        let turns = Arc::new(Turns::new(COMPILATIONS_AT_ONCE, LONGEST_TURN));
        Ok(Self { ticker: Arc::new(Ticker::start(engine.clone())?), engine, compilations: Arc::default(), turns })
    }

    /// Compiles a component, off the async threads.
    pub async fn compile(&self, module: &Module) -> Result<Compiled, CompileError> {
        match module.bytes.as_slice() {
            [] => return Err(CompileError::Empty),
            [0, b'a', b's', b'm', 1, 0, 0, 0, ..] => return Err(CompileError::CoreModule),
            [0, b'a', b's', b'm', ..] => {}
            _ => return Err(CompileError::NotWasm),
        }
        let (engine, bytes, shared) = (self.engine.clone(), Arc::clone(&module.bytes), self.compilation(module));
        let turns = Arc::clone(&self.turns);
        let compiling = tokio::task::spawn_blocking(move || {
            let compile = || {
                let component = turns.take(|| compile_apart(&engine, &bytes));
                component.map_err(|error| CompileError::Invalid(error.root_cause().to_string()))
            };
            Ok(Compiled { component: shared.get_or_init(compile).clone()?, _shared: shared })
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

/// On threads of its own: in rayon's shared pool, a small module would wait until a large one is done.
fn compile_apart(engine: &Engine, bytes: &[u8]) -> wasmtime::Result<Component> {
    debug!("compiling {} KiB of WASM", bytes.len() >> 10);
    let threads = rayon::ThreadPoolBuilder::new().thread_name(|_| "compile".to_owned()).build()?;
    threads.install(|| Component::from_binary(engine, bytes))
}

/// The cache holds native code, which runs outside the sandbox: whoever can write there owns the host.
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
