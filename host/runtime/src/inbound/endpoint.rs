//! One plugin's inbound HTTP queue: the token check, the limits, and the wait for the plugin's answer.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use http::{Request, Response};
use kubehook_cluster::Clock;
use parking_lot::{Mutex, RwLock};
use sha2::{Digest, Sha256};
use tokio::sync::{OwnedSemaphorePermit, Semaphore, oneshot};
use tokio::time::Instant;

use super::refusal::Refusal;
use crate::spec::Inbound;
use crate::task::{PluginQueue, RequestId, Task};

/// How many requests may be read, wait or be answered at once. This bounds the memory of their bodies.
const MAX_OPEN: usize = 64;
/// How long a request may wait for its call to start.
const MAX_WAIT: Duration = Duration::from_secs(30);
/// After an idle period, this many seconds' worth of requests are accepted at once.
const BURST: Duration = Duration::from_secs(1);

/// The [`InboundEndpoint`] of each plugin, as plugins come and go. Clones are the same set.
#[derive(Clone, Default)]
pub struct InboundEndpoints(Arc<RwLock<BTreeMap<Arc<str>, InboundEndpoint>>>);

impl InboundEndpoints {
    /// The endpoint of the plugin with this name.
    pub fn get(&self, plugin: &str) -> Result<InboundEndpoint, Refusal> {
        self.0.read().get(plugin).cloned().ok_or(Refusal::Closed)
    }

    pub(crate) fn replace(&self, endpoints: BTreeMap<Arc<str>, InboundEndpoint>) {
        *self.0.write() = endpoints;
    }
}

/// Accepts HTTP requests for one plugin. Clones are the same endpoint.
#[derive(Clone)]
pub struct InboundEndpoint {
    queue: PluginQueue,
    clock: Clock,
    open_requests: Arc<Semaphore>,
    state: Arc<Mutex<EndpointState>>,
}

#[derive(Default)]
struct EndpointState {
    /// The `inbound` of the newest readable settings. It restricts an older version too.
    newest: Option<Inbound>,
    /// What the running version requires of a request.
    running: Option<RequestPolicy>,
    /// When all requests so far would have been accepted, had they come at the allowed rate.
    rate_horizon: Option<Instant>,
    last_id: RequestId,
    waiting: BTreeMap<RequestId, PendingRequest>,
}

/// What a running version requires of a request.
#[derive(Clone)]
pub struct RequestPolicy {
    pub inbound: Inbound,
    /// Returns the current bearer token, if there is one.
    pub token: Arc<dyn Fn() -> Option<String> + Send + Sync>,
}

/// A request that waits for the plugin's answer. Dropping it answers [`Refusal::Unavailable`].
pub struct PendingRequest {
    pub request: Request<Bytes>,
    reply: oneshot::Sender<Result<Response<Bytes>, Refusal>>,
}

impl PendingRequest {
    pub fn answer(self, answer: Result<Response<Bytes>, Refusal>) {
        // The sender may have gone away.
        self.reply.send(answer).ok();
    }
}

/// Permission to submit one request, whose body has yet to be read.
pub struct RequestPermit {
    endpoint: InboundEndpoint,
    id: RequestId,
    max_body: u64,
    _open_request: OwnedSemaphorePermit,
}

impl InboundEndpoint {
    pub(crate) fn new(queue: PluginQueue, clock: Clock) -> Self {
        Self { queue, clock, open_requests: Arc::new(Semaphore::new(MAX_OPEN)), state: Arc::default() }
    }

    /// Fails unless `given` is the plugin's bearer token.
    pub fn check_token(&self, given: Option<&[u8]>) -> Result<(), Refusal> {
        let expected = (self.policy()?.token)().ok_or(Refusal::Unavailable)?;
        // Comparing hashes keeps the time of the comparison from revealing the token.
        let is_right = given.is_some_and(|given| Sha256::digest(given) == Sha256::digest(expected));
        if is_right { Ok(()) } else { Err(Refusal::Unauthorized) }
    }

    /// Counts one request against the limits.
    pub fn acquire(&self) -> Result<RequestPermit, Refusal> {
        let Inbound { max_body, rate, .. } = self.policy()?.inbound;
        let open_request = Arc::clone(&self.open_requests).try_acquire_owned().map_err(|_| Refusal::TooMany)?;
        let now = self.clock.now();
        let cost = Duration::from_secs(1).div_f64(rate as f64);

        let mut state = self.state.lock();
        let horizon = state.rate_horizon.map_or(now, |horizon| horizon.max(now)) + cost;
        if horizon > now + BURST {
            return Err(Refusal::TooMany);
        }
        state.rate_horizon = Some(horizon);
        state.last_id.0 += 1;
        Ok(RequestPermit { endpoint: self.clone(), id: state.last_id, max_body, _open_request: open_request })
    }

    pub(crate) fn set_newest(&self, inbound: Option<Inbound>) {
        self.state.lock().newest = inbound;
    }

    pub(crate) fn set_running(&self, policy: Option<RequestPolicy>) {
        self.state.lock().running = policy;
    }

    /// Refuses new requests and those that wait, because no version runs any more.
    pub(crate) fn close(&self) {
        let mut state = self.state.lock();
        state.running = None;
        state.waiting.clear();
    }

    /// Removes a waiting request. Returns `None` if its sender has given up.
    pub(crate) fn take(&self, id: RequestId) -> Option<PendingRequest> {
        self.state.lock().waiting.remove(&id)
    }

    fn policy(&self) -> Result<RequestPolicy, Refusal> {
        let state = self.state.lock();
        let newest = state.newest.as_ref().ok_or(Refusal::Closed)?;
        state.running.clone().filter(|policy| policy.inbound.token == newest.token).ok_or(Refusal::Unavailable)
    }
}

impl RequestPermit {
    /// The largest body that the request may have, in bytes.
    pub fn max_body(&self) -> u64 {
        self.max_body
    }

    /// Queues the request behind the plugin's events. Dropping the future cancels a request that still waits.
    pub async fn submit(self, request: Request<Bytes>) -> Result<Response<Bytes>, Refusal> {
        if request.body().len() as u64 > self.max_body {
            return Err(Refusal::TooLarge(self.max_body));
        }
        self.endpoint.policy()?;
        let (reply, mut answer) = oneshot::channel();
        self.endpoint.state.lock().waiting.insert(self.id, PendingRequest { request, reply });
        self.endpoint.queue.schedule(Task::Request(self.id), None);
        let answer = tokio::select! {
            biased;
            answer = &mut answer => answer,
            // A call that has started may have had effects, so the sender still gets its answer.
            () = self.endpoint.clock.sleep(MAX_WAIT) => {
                self.cancel_if_waiting();
                answer.await
            }
        };
        answer.unwrap_or(Err(Refusal::Unavailable))
    }

    fn cancel_if_waiting(&self) {
        if self.endpoint.take(self.id).is_some() {
            self.endpoint.queue.cancel(Task::Request(self.id));
        }
    }
}

impl Drop for RequestPermit {
    fn drop(&mut self) {
        self.cancel_if_waiting();
    }
}
