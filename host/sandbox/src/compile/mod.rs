//! Compiles a module's bytes to native code, once per distinct module.
//!
//! wasmtime can neither limit nor interrupt a compilation. So each runs in a child process, which the host measures,
//! and kills when it passes a limit or when nobody waits for it.

mod cache;
mod compilation;
mod error;
mod functions;
mod limits;
mod process;
mod protocol;
mod scheduler;
mod worker;

use std::collections::HashMap;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use tokio::runtime::Handle;
use tokio::sync::Semaphore;
use tracing::{debug, warn};
use wasmtime::Engine;
use wasmtime::component::Component;

pub use self::cache::CodeCache;
use self::compilation::Compilation;
pub use self::error::CompileError;
pub use self::limits::CompileLimits;
use self::process::{CompilerProcess, POLL_INTERVAL};
use self::scheduler::{Admission, Permit, Scheduler};
use crate::Module;

/// Reading an entry briefly takes twice the memory of its code.
const MAX_CONCURRENT_CACHE_READS: usize = 2;

/// A compiler process for a typical module takes this much memory, plus a multiple of the module's size.
const BASE_MEMORY: u64 = 32 << 20;
const MEMORY_PER_MODULE_BYTE: u64 = 30;

/// A larger module compiles for seconds, and gets every core.
const MAX_BYTES_WITH_SPARE_CORE: usize = 2 << 20;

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

pub struct Compiler {
    engine: Engine,
    fingerprint: String,
    cache: Option<CodeCache>,
    cache_reads: Semaphore,
    limits: CompileLimits,
    scheduler: Scheduler,
    /// The compilations that run or whose code is in use, by digest.
    compilations: Mutex<HashMap<String, Weak<Compilation>>>,
    /// The modules that passed the limit on memory or CPU time, by digest. They would pass it again.
    refused: Mutex<HashMap<String, CompileError>>,
}

/// How one run of a compiler process ended.
enum Attempt {
    Compiled(Vec<u8>),
    /// The process was killed to leave its memory to older ones.
    Preempted,
}

impl Compiler {
    pub fn new(engine: Engine, cache: Option<CodeCache>, limits: CompileLimits) -> Self {
        Self {
            fingerprint: crate::engine::fingerprint(&engine),
            engine,
            cache,
            cache_reads: Semaphore::new(MAX_CONCURRENT_CACHE_READS),
            limits,
            scheduler: Scheduler::new(limits.memory),
            compilations: Mutex::default(),
            refused: Mutex::default(),
        }
    }

    pub async fn compile(self: &Arc<Self>, module: &Module) -> Result<Compiled, CompileError> {
        match module.bytes() {
            [] => return Err(CompileError::Empty),
            [0, b'a', b's', b'm', 1, 0, 0, 0, ..] => return Err(CompileError::CoreModule),
            [0, b'a', b's', b'm', ..] => {}
            _ => return Err(CompileError::NotWasm),
        }
        let compilation = self.compilation(module);
        let _waiter = compilation.add_waiter();
        let compiler = Arc::clone(self);
        let module = module.clone();
        // A paused tokio clock stands still while a blocking task runs, so compiling takes no virtual time.
        let compiling = tokio::task::spawn_blocking(move || {
            let mut slot = compilation.component.lock();
            let component = match &*slot {
                Some(component) => component.clone(),
                None => slot.insert(compiler.load_or_compile(&module, &compilation)?).clone(),
            };
            Ok(Compiled { component, _compilation: Arc::clone(&compilation) })
        });
        compiling.await.map_err(|error| CompileError::Process(error.to_string()))?
    }

    fn compilation(&self, module: &Module) -> Arc<Compilation> {
        let mut compilations = self.compilations.lock();
        compilations.get(module.digest()).and_then(Weak::upgrade).unwrap_or_else(|| {
            compilations.retain(|_, compilation| compilation.strong_count() > 0);
            let compilation = Arc::default();
            compilations.insert(module.digest().to_owned(), Arc::downgrade(&compilation));
            compilation
        })
    }

    fn load_or_compile(&self, module: &Module, compilation: &Compilation) -> Result<Component, CompileError> {
        if let Some(error) = self.refused.lock().get(module.digest()) {
            return Err(error.clone());
        }
        debug!("loading {} KiB of WASM", module.bytes().len() >> 10);
        let key = format!("{}-{}", module.digest().replace(':', "-"), self.fingerprint);
        if let Some(component) = self.load_cached(&key) {
            return Ok(component);
        }
        let code = self.compile_when_admitted(module, compilation).inspect_err(|error| {
            if matches!(error, CompileError::Memory(_) | CompileError::CpuTime(_)) {
                self.refused.lock().insert(module.digest().to_owned(), error.clone());
            }
        })?;
        let component = self.deserialize(&code).map_err(|error| CompileError::Process(format!("{error:#}")))?;
        if let Some(Err(error)) = self.cache.as_ref().map(|cache| cache.put(&key, &code)) {
            warn!("compiled code cannot be saved in the compile cache: {error}");
        }
        Ok(component)
    }

    fn load_cached(&self, key: &str) -> Option<Component> {
        let cache = self.cache.as_ref()?;
        let _reading = Handle::current().block_on(self.cache_reads.acquire());
        self.deserialize(&cache.get(key)?).ok()
    }

    #[expect(unsafe_code, reason = "wasmtime cannot validate native code")]
    fn deserialize(&self, code: &[u8]) -> wasmtime::Result<Component> {
        // SAFETY: The code is the output of `precompile_component`. It comes from a child of this process, or from a
        // cache entry whose checksum is right and which only this user can write.
        unsafe { Component::deserialize(&self.engine, code) }
    }

    fn compile_when_admitted(&self, module: &Module, compilation: &Compilation) -> Result<Vec<u8>, CompileError> {
        // The cap leaves room for small modules beside one that is mostly data.
        let estimate = (BASE_MEMORY + MEMORY_PER_MODULE_BYTE * module.bytes().len() as u64).min(self.limits.memory / 2);
        let mut admission = Admission::Shared;
        while !compilation.is_abandoned() {
            let Some(permit) = self.scheduler.try_start(estimate, admission, POLL_INTERVAL) else { continue };
            match self.run_process(module, compilation, &permit)? {
                Attempt::Compiled(code) => return Ok(code),
                Attempt::Preempted => admission = Admission::First,
            }
        }
        Err(CompileError::Cancelled)
    }

    /// With every core compiling, the calls of running plugins would wait for a time slice.
    fn spare_cores(&self, module: &Module) -> usize {
        let is_in_use =
            |compilation: Arc<Compilation>| compilation.component.try_lock().is_some_and(|code| code.is_some());
        let is_quick = module.bytes().len() <= MAX_BYTES_WITH_SPARE_CORE;
        usize::from(is_quick && self.compilations.lock().values().filter_map(Weak::upgrade).any(is_in_use))
    }

    fn run_process(
        &self,
        module: &Module,
        compilation: &Compilation,
        permit: &Permit<'_>,
    ) -> Result<Attempt, CompileError> {
        let cache = self.cache.as_ref().map(CodeCache::root);
        let mut process = CompilerProcess::spawn(&self.fingerprint, module.bytes(), cache, self.spare_cores(module))
            .map_err(|error| CompileError::Process(format!("it cannot be started: {error}")))?;
        while !compilation.is_abandoned() {
            if let Some(code) = process.poll()? {
                return Ok(Attempt::Compiled(code));
            }
            // This is read first, since the measurement may include the memory of a process that ends meanwhile.
            let was_alone = permit.is_alone();
            let usage = process.usage();
            let is_within_budget = permit.record(usage.memory);
            let is_short_of_memory = match self.limits.check(&usage) {
                Ok(()) => !is_within_budget,
                Err(CompileError::ContainerMemory(_)) if !was_alone => true,
                Err(error) => return Err(error),
            };
            if is_short_of_memory && permit.is_newest() && !permit.is_alone() {
                return Ok(Attempt::Preempted);
            }
        }
        Err(CompileError::Cancelled)
    }
}

#[cfg(test)]
mod tests;
