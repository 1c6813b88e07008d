//! Where an HTTP request waits for its turn with a plugin. Who listens for it, and how, is not known here.

mod refusal;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use http::{Request, Response};
use kubehook_cluster::Clock;
use kubehook_informer::WorkQueue;
use parking_lot::{Mutex, RwLock};
use sha2::{Digest, Sha256};
use tokio::sync::{OwnedSemaphorePermit, Semaphore, oneshot};
use tokio::time::Instant;

pub use self::refusal::Refusal;
use crate::Inbound;

const TASK_PREFIX: &str = "request:";
/// Requests that are being read, that wait, or that are being answered. It bounds the memory of their bodies.
const MAX_OPEN: usize = 64;
const LONGEST_WAIT: Duration = Duration::from_secs(30);
/// After a rest, this many seconds' worth of requests are taken at once.
const BURST: Duration = Duration::from_secs(1);

/// The [`InboundEndpoint`] of each plugin, as plugins come and go. Clones are the same.
#[derive(Clone, Default)]
pub struct InboundEndpoints(Arc<RwLock<BTreeMap<Arc<str>, InboundEndpoint>>>);

impl InboundEndpoints {
    /// The door of the plugin of this name.
    pub fn get(&self, plugin: &str) -> Result<InboundEndpoint, Refusal> {
        self.0.read().get(plugin).cloned().ok_or(Refusal::Closed)
    }

    pub(crate) fn replace(&self, endpoints: BTreeMap<Arc<str>, InboundEndpoint>) {
        *self.0.write() = endpoints;
    }
}

/// The way to one plugin.
#[derive(Clone)]
pub struct InboundEndpoint(Arc<Shared>);

struct Shared {
    inbox: WorkQueue<Arc<str>>,
    clock: Clock,
    open: Arc<Semaphore>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// That of the newest settings that could be read, which binds even an older version.
    newest: Option<Inbound>,
    running: Option<Lock>,
    /// When all requests so far would be over, had they come evenly.
    paid_until: Option<Instant>,
    tickets: u64,
    waiting: BTreeMap<String, PendingRequest>,
}

/// What a running version asks of a request.
#[derive(Clone)]
pub(crate) struct Lock {
    pub inbound: Inbound,
    /// The token as it is now, if there is one.
    pub token: Arc<dyn Fn() -> Option<String> + Send + Sync>,
}

/// A request whose turn has come.
pub(crate) struct PendingRequest {
    pub request: Request<Bytes>,
    pub answer: oneshot::Sender<Result<Response<Bytes>, Refusal>>,
}

/// Room for one request, whose body has yet to be read.
pub struct RequestPermit {
    door: InboundEndpoint,
    task: String,
    max_body: u64,
    _room: OwnedSemaphorePermit,
}

impl InboundEndpoint {
    pub(crate) fn new(inbox: WorkQueue<Arc<str>>, clock: Clock) -> Self {
        Self(Arc::new(Shared { inbox, clock, open: Arc::new(Semaphore::new(MAX_OPEN)), state: Mutex::default() }))
    }

    /// Fails unless this is the plugin's bearer token.
    pub fn check_token(&self, given: Option<&[u8]>) -> Result<(), Refusal> {
        let expected = (self.lock()?.token)().ok_or(Refusal::Unavailable)?;
        // How long it takes to compare two hashes says nothing of the token.
        let is_right = given.is_some_and(|given| Sha256::digest(given) == Sha256::digest(expected));
        if is_right { Ok(()) } else { Err(Refusal::Unauthorized) }
    }

    /// Counts one request against the limits.
    pub fn acquire(&self) -> Result<RequestPermit, Refusal> {
        let (Inbound { max_body, rate, .. }, now) = (self.lock()?.inbound, self.0.clock.now());
        let room = Arc::clone(&self.0.open).try_acquire_owned().map_err(|_| Refusal::TooMany)?;
        let mut state = self.0.state.lock();
        let paid_until =
            state.paid_until.map_or(now, |until| until.max(now)) + Duration::from_secs(1).div_f64(rate as f64);
        if paid_until > now + BURST {
            return Err(Refusal::TooMany);
        }
        (state.paid_until, state.tickets) = (Some(paid_until), state.tickets + 1);
        Ok(RequestPermit { door: self.clone(), task: format!("{TASK_PREFIX}{}", state.tickets), max_body, _room: room })
    }

    pub(crate) fn set_newest(&self, inbound: Option<Inbound>) {
        self.0.state.lock().newest = inbound;
    }

    pub(crate) fn set_running(&self, lock: Option<Lock>) {
        self.0.state.lock().running = lock;
    }

    /// No version runs any more, so those that wait are told at once.
    pub(crate) fn shut(&self) {
        let mut state = self.0.state.lock();
        state.running = None;
        state.waiting.clear();
    }

    /// Whether a named task is the turn of a request.
    pub(crate) fn is_turn(task: &str) -> bool {
        task.starts_with(TASK_PREFIX)
    }

    /// `None` if its sender has given up.
    pub(crate) fn take(&self, task: &str) -> Option<PendingRequest> {
        self.0.state.lock().waiting.remove(task)
    }

    fn lock(&self) -> Result<Lock, Refusal> {
        let state = self.0.state.lock();
        let newest = state.newest.as_ref().ok_or(Refusal::Closed)?;
        state.running.clone().filter(|lock| lock.inbound.token == newest.token).ok_or(Refusal::Unavailable)
    }
}

impl RequestPermit {
    /// The most that its body may have.
    pub fn max_body(&self) -> u64 {
        self.max_body
    }

    /// Queues the request behind the plugin's events. If the future is dropped before its turn, it has none.
    pub async fn submit(self, request: Request<Bytes>) -> Result<Response<Bytes>, Refusal> {
        if request.body().len() as u64 > self.max_body {
            return Err(Refusal::TooLarge(self.max_body));
        }
        let (Shared { inbox, clock, state, .. }, (answer, mut answered)) = (&*self.door.0, oneshot::channel());
        self.door.lock()?;
        state.lock().waiting.insert(self.task.clone(), PendingRequest { request, answer });
        inbox.schedule(self.task.as_str().into(), None);
        let answer = tokio::select! {
            biased;
            answer = &mut answered => answer,
            // A call that has started may have had effects, so the sender gets its answer.
            () = clock.sleep(LONGEST_WAIT) => {
                self.withdraw();
                answered.await
            }
        };
        answer.unwrap_or(Err(Refusal::Unavailable))
    }

    fn withdraw(&self) {
        if self.door.take(&self.task).is_some() {
            self.door.0.inbox.cancel(self.task.as_str().into());
        }
    }
}

impl Drop for RequestPermit {
    fn drop(&mut self) {
        self.withdraw();
    }
}
