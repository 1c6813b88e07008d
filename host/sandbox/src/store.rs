//! One instance's store, and the limits around each call into it.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use tracing::debug;
use wasmtime::component::{ResourceTable, ResourceTableError};
use wasmtime::{Store, Trap, UpdateDeadline, WasmBacktrace};
use wasmtime_wasi::filesystem::WasiFilesystemCtxView;
use wasmtime_wasi::{FsPerms, I32Exit, WasiCtx, WasiCtxView, WasiView};
use wasmtime_wasi_http::{WasiHttpCtx, WasiHttpCtxView, WasiHttpHooks, WasiHttpView};

use crate::capture::Capture;
use crate::engine::MAX_STACK_BYTES;
use crate::limits::MemoryBudget;
use crate::quota::{InstanceQuotas, QuotaFilesystem};
use crate::ticker::EpochTicker;
use crate::{CapturedOutput, DateFn, Limits, Quota, RandomFn, Refusal, Sandbox, Yields, clocks, random};

/// How many handles, such as streams and timers, one instance may hold.
pub const MAX_HANDLES: usize = 10_000;

const SHOWN_FRAMES: usize = 4;

/// Why a call did not return. The instance is unusable afterwards.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Fault {
    /// The call waited for too long.
    #[error("it took longer than its limit of {0:?} (limits.timeout)")]
    Timeout(Duration),
    /// The call computed for too long. The list has the functions that it was in, innermost first.
    #[error("{}\nit was running {}", Self::Timeout(*.0), .1.join(", called by "))]
    Spin(Duration, Vec<String>),
    /// The guest panicked, aborted, or exceeded another limit.
    #[error("{0}")]
    Trap(String),
}

impl Fault {
    fn from_error(error: &wasmtime::Error, timeout: Duration) -> Self {
        debug!("{error:?}");
        let cause = error.root_cause().to_string();
        // wasmtime counts the guest's side of each handle, and has no type for that error.
        let too_many_handles =
            matches!(error.downcast_ref(), Some(ResourceTableError::Full)) || cause.contains("handle limit");
        Self::Trap(match error.downcast_ref::<Trap>() {
            Some(Trap::Interrupt) => return Self::Spin(timeout, innermost_functions(error)),
            Some(Trap::UnreachableCodeReached) => "it aborted".to_owned(),
            Some(Trap::StackOverflow) => format!("it needs more stack than the limit of {} KiB", MAX_STACK_BYTES >> 10),
            _ if error.is::<I32Exit>() => "it called exit".to_owned(),
            _ if too_many_handles => {
                format!("it holds more than the limit of {MAX_HANDLES} handles, such as streams and timers")
            }
            _ => cause,
        })
    }
}

/// Parses function names from the backtrace's text, since only that is demangled. Each frame reads `module!function`.
fn innermost_functions(error: &wasmtime::Error) -> Vec<String> {
    let backtrace = error.downcast_ref().map(WasmBacktrace::to_string).unwrap_or_default();
    let names = backtrace.lines().filter_map(|frame| Some(frame.split_once('!')?.1));
    // Rust ends each name with a hash.
    let plain = |name: &str| {
        name.rsplit_once("::h").filter(|(_, hash)| hash.len() == 16).map_or(name, |(name, _)| name).to_owned()
    };
    names.take(SHOWN_FRAMES).map(plain).collect()
}

/// The data of a store: the host's own, beside the sandbox's.
pub struct Guest<T> {
    /// The state that the host's functions work on.
    pub host: T,
    wasi: WasiCtx,
    http: WasiHttpCtx,
    handles: ResourceTable,
    memory: MemoryBudget,
    quotas: InstanceQuotas,
    call_started: Instant,
}

impl<T> Guest<T> {
    pub(crate) fn filesystem(&mut self) -> QuotaFilesystem<'_> {
        let wasi = WasiFilesystemCtxView { ctx: self.wasi.filesystem(), table: &mut self.handles };
        QuotaFilesystem { wasi, quotas: &mut self.quotas }
    }
}

impl<T: Send> WasiView for Guest<T> {
    fn ctx(&mut self) -> WasiCtxView<'_> {
        WasiCtxView { ctx: &mut self.wasi, table: &mut self.handles }
    }
}

/// Passes each HTTP request to the host's data, which sends or refuses it.
impl<T: WasiHttpHooks> WasiHttpView for Guest<T> {
    fn http(&mut self) -> WasiHttpCtxView<'_> {
        WasiHttpCtxView { hooks: &mut self.host, table: &mut self.handles, ctx: &mut self.http }
    }
}

/// The date, randomness and files that WASI gives a guest.
pub struct WasiOptions {
    /// The guest's wall clock.
    pub date: DateFn,
    /// Sees each of the guest's secure random numbers.
    pub random: RandomFn,
    /// Makes a run repeatable: random numbers derive from this seed, and a call that computes never yields its thread.
    pub seed: Option<u64>,
    /// The only folders that the guest can open.
    pub folders: Vec<Folder>,
    /// Counts the guest while it has yielded its thread.
    pub yields: Yields,
}

/// A folder of the host's that a guest can open.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Folder {
    /// The folder's path on the host.
    pub path: PathBuf,
    /// The path at which the guest sees the folder.
    pub guest_path: String,
    /// Whether the guest can change the folder's content.
    pub writable: bool,
    /// The most that the folder may hold, if it is writable.
    pub quota: Quota,
}

/// The wasmtime store of one instance. The guest has no sockets, environment or stdin.
pub struct SandboxStore<T: 'static> {
    store: Store<Guest<T>>,
    printed: Arc<Mutex<CapturedOutput>>,
    ticker: Arc<EpochTicker>,
    timeout: Duration,
}

impl<T: Send + 'static> SandboxStore<T> {
    /// Creates an empty store, or says which folder cannot be opened. Instantiate inside a [`call`](Self::call).
    pub fn new(sandbox: &Sandbox, limits: Limits, wasi_options: WasiOptions, host: T) -> Result<Self, String> {
        let printed = Arc::<Mutex<CapturedOutput>>::default();
        let mut wasi = WasiCtx::builder();
        wasi.stdout(Capture::Stdout(Arc::clone(&printed)))
            .stderr(Capture::Stderr(Arc::clone(&printed)))
            .wall_clock(clocks::Wall(wasi_options.date))
            .monotonic_clock(clocks::Monotonic(tokio::time::Instant::now()))
            .allow_tcp(false)
            .allow_udp(false)
            .allow_ip_name_lookup(false);
        let mut source = wasi_options.seed.map_or_else(|| StdRng::from_rng(&mut rand::rng()), StdRng::seed_from_u64);
        if wasi_options.seed.is_some() {
            wasi.insecure_random_seed(source.random()).insecure_random(StdRng::from_rng(&mut source));
        }
        wasi.secure_random(random::Filtered { source, filter: wasi_options.random });
        for Folder { path, guest_path, writable, .. } in &wasi_options.folders {
            wasi.preopened_dir(path, guest_path, if *writable { FsPerms::ReadWrite } else { FsPerms::ReadOnly })
                .map_err(|error| format!("cannot open the folder {}: {}", path.display(), error.root_cause()))?;
        }
        let yields = wasi_options.yields;
        let is_repeatable = wasi_options.seed.is_some();
        let mut handles = ResourceTable::new();
        handles.set_max_capacity(MAX_HANDLES);
        let guest = Guest {
            host,
            wasi: wasi.build(),
            http: WasiHttpCtx::new(),
            handles,
            memory: MemoryBudget::new(limits.memory),
            quotas: InstanceQuotas::new(&sandbox.folder_usage, &wasi_options.folders)?,
            call_started: Instant::now(),
        };

        let mut store = Store::new(&sandbox.engine, guest);
        store.limiter(|guest| &mut guest.memory);
        store.set_max_component_handles(MAX_HANDLES);
        // This deadline is in real time, since virtual time stands still while a guest spins.
        store.epoch_deadline_callback(move |store| {
            Ok(if store.data().call_started.elapsed() > limits.timeout {
                UpdateDeadline::Interrupt
            } else if is_repeatable {
                UpdateDeadline::Continue(1)
            } else {
                UpdateDeadline::YieldCustom(1, Box::pin(yields.clone().yield_now()))
            })
        });
        Ok(Self { store, printed, ticker: Arc::clone(&sandbox.ticker), timeout: limits.timeout })
    }

    /// The host's data.
    pub fn host(&mut self) -> &mut T {
        &mut self.store.data_mut().host
    }

    /// The bytes that count against [`Limits::memory`].
    pub fn memory(&self) -> u64 {
        self.store.data().memory.used()
    }

    /// Runs one call into the guest, within the time limit.
    pub async fn call<'a, R, Call>(&'a mut self, call: impl FnOnce(&'a mut Store<Guest<T>>) -> Call) -> Result<R, Fault>
    where
        Call: Future<Output = wasmtime::Result<R>>,
    {
        let _ticking = self.ticker.during_call();
        self.store.data_mut().call_started = Instant::now();
        self.store.set_epoch_deadline(1);
        let limit = self.timeout;
        tokio::select! {
            biased;
            result = call(&mut self.store) => result.map_err(|error| Fault::from_error(&error, limit)),
            // An epoch cannot end a call that waits in the host, as a sleep does. Most never wait, and set no timer.
            () = async { tokio::time::sleep(limit).await } => Err(Fault::Timeout(limit)),
        }
    }

    /// Takes the distinct operations that a folder's quota has refused since the last call of this method.
    pub fn take_refusals(&mut self) -> Vec<Refusal> {
        self.store.data().quotas.take_refusals()
    }

    /// Takes the output that the guest has written since the last call of this method.
    pub fn take_printed(&mut self) -> CapturedOutput {
        std::mem::take(&mut self.printed.lock())
    }
}
