//! Advances wasmtime's epoch, which makes running WASM yield its thread.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::thread::{self, Thread};
use std::time::Duration;

use wasmtime::Engine;

const TICK: Duration = Duration::from_millis(5);

/// Advances the engine's epoch while any call runs, and sleeps while none does.
///
/// The ticker has an OS thread of its own, since every async thread may be inside WASM that spins.
pub struct EpochTicker {
    thread: Thread,
    shared: Arc<TickerState>,
}

#[derive(Default)]
struct TickerState {
    calls: AtomicUsize,
    stopped: AtomicBool,
}

impl EpochTicker {
    pub fn start(engine: Engine) -> io::Result<Self> {
        let shared = Arc::<TickerState>::default();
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
    pub fn during_call(&self) -> TickGuard<'_> {
        self.shared.calls.fetch_add(1, SeqCst);
        self.thread.unpark();
        TickGuard(self)
    }
}

impl Drop for EpochTicker {
    fn drop(&mut self) {
        self.shared.stopped.store(true, SeqCst);
        self.thread.unpark();
    }
}

pub struct TickGuard<'a>(&'a EpochTicker);

impl Drop for TickGuard<'_> {
    fn drop(&mut self) {
        self.0.shared.calls.fetch_sub(1, SeqCst);
    }
}
