//! The compiler process. It runs in place of `main`, so that a plugin's test binary can be one too.

use std::ffi::OsStr;
use std::io;
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::sync::Arc;
use std::{env, panic, thread};

use parking_lot::Mutex;
use rustix::process::{Resource, Rlimit, setrlimit};
use wasmtime::Engine;

use super::cache::CodeCache;
use super::functions::FunctionCache;
use super::protocol::{self, CACHE_VARIABLE, ENGINE_VARIABLE, ReplyKind};
use crate::engine;

ctor::declarative::ctor! {
    /// Compiles one module and exits, if a host started this process for that.
    #[ctor(unsafe)]
    fn run_if_compiler() {
        if let Some(fingerprint) = env::var_os(ENGINE_VARIABLE) {
            panic::set_hook(Box::new(|panic| reply(ReplyKind::Failed, panic.to_string().as_bytes())));
            configure_process();
            match compile(&fingerprint) {
                Ok(Ok(code)) => reply(ReplyKind::Compiled, &code),
                Ok(Err(invalid)) => reply(ReplyKind::Invalid, invalid.as_bytes()),
                Err(error) => reply(ReplyKind::Failed, format!("{error:#}").as_bytes()),
            }
        }
    }
}

/// Returns the native code, or the reason why the module is invalid.
fn compile(host_fingerprint: &OsStr) -> wasmtime::Result<Result<Vec<u8>, String>> {
    let mut socket = socket()?;
    let module = protocol::read_module(&socket)?;
    // The kernel closes the host's end of the socket even if the host is killed.
    thread::Builder::new().spawn(move || {
        io::copy(&mut socket, &mut io::sink()).ok();
        exit()
    })?;

    let cache = env::var_os(CACHE_VARIABLE).and_then(|folder| CodeCache::open(folder.as_ref()).ok());
    let entry = cache.zip(FunctionCache::key(&module, &host_fingerprint.to_string_lossy()));
    let functions = entry.as_ref().map(|(cache, key)| Arc::new(FunctionCache::load(cache, key)));
    let mut config = engine::config();
    if let Some(functions) = functions.clone() {
        config.enable_incremental_compilation(functions)?;
    }
    let engine = Engine::new(&config)?;
    if *host_fingerprint != *engine::fingerprint(&engine) {
        reply(ReplyKind::OtherEngine, &[]);
    }
    let code = engine.precompile_component(&module).map_err(|error| error.root_cause().to_string());
    if let (Ok(_), Some((cache, key)), Some(functions)) = (&code, entry, functions) {
        // The host warns of a cache that cannot be written, when it saves the code.
        functions.save(&cache, &key).ok();
    }
    Ok(code)
}

fn configure_process() {
    // A terminal or a service manager signals the host and its children alike. The host decides when the work ends.
    for signal in [libc::SIGINT, libc::SIGTERM] {
        #[expect(unsafe_code, reason = "std cannot ignore a signal")]
        // SAFETY: `SIG_IGN` installs no handler.
        unsafe {
            libc::signal(signal, libc::SIG_IGN);
        }
    }
    // A core dump could take gigabytes.
    setrlimit(Resource::Core, Rlimit { current: Some(0), maximum: Some(0) }).ok();
    if cfg!(target_os = "linux") {
        // The kernel kills this process first if the machine runs out of memory.
        std::fs::write("/proc/self/oom_score_adj", "1000").ok();
        std::fs::write("/proc/self/comm", "wasm-compiler").ok();
    }
}

fn socket() -> io::Result<UnixStream> {
    Ok(io::stdin().as_fd().try_clone_to_owned()?.into())
}

/// Sends the reply and exits. If two threads panic at once, only the first one replies.
fn reply(kind: ReplyKind, body: &[u8]) -> ! {
    static REPLYING: Mutex<()> = Mutex::new(());
    let _replying = REPLYING.lock();
    socket().and_then(|socket| protocol::write_reply(socket, kind, body)).ok();
    exit()
}

/// Exits without running exit handlers, which could free what the compiler's threads still use.
#[expect(unsafe_code, reason = "std cannot exit without running exit handlers")]
fn exit() -> ! {
    // SAFETY: `_exit` has no preconditions.
    unsafe { libc::_exit(0) }
}
