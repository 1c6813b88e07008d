//! The beat at which running WASM yields its thread.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::thread::{self, Thread};
use std::time::Duration;

use wasmtime::Engine;

const TICK: Duration = Duration::from_millis(5);

/// Advances the engine's epoch while any call runs, and sleeps while none does.
///
/// It is an OS thread, since the async threads may all be inside WASM that spins.
pub struct Ticker {
    thread: Thread,
    shared: Arc<Shared>,
}

#[derive(Default)]
struct Shared {
    calls: AtomicUsize,
    stopped: AtomicBool,
}

impl Ticker {
    pub fn start(engine: Engine) -> io::Result<Self> {
        let shared = Arc::<Shared>::default();
        let state = Arc::clone(&shared);
        let thread = thread::Builder::new().name("epoch".to_owned()).spawn(move || {
            while !state.stopped.load(SeqCst) {
                thread::sleep(TICK);
                engine.increment_epoch();
                if state.calls.load(SeqCst) == 0 {
                    thread::park();
                }
            }
        })?;
        Ok(Self { thread: thread.thread().clone(), shared })
    }

    /// Keeps ticking until the result is dropped.
    pub fn during_call(&self) -> Ticking<'_> {
        self.shared.calls.fetch_add(1, SeqCst);
        self.thread.unpark();
        Ticking(self)
    }
}

impl Drop for Ticker {
    fn drop(&mut self) {
        self.shared.stopped.store(true, SeqCst);
        self.thread.unpark();
    }
}

pub struct Ticking<'a>(&'a Ticker);

impl Drop for Ticking<'_> {
    fn drop(&mut self) {
        self.0.shared.calls.fetch_sub(1, SeqCst);
    }
}
