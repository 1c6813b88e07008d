//! An HTTP/1.1 server for `POST /plugins/NAME`, for admission reviews, or for health and metrics.
//!
//! Whatever a peer can occupy has a limit.

mod connections;
mod error;
mod health;
mod inbound;
mod repoll;
mod socket;
mod tls;

use std::convert::Infallible;
use std::io;
use std::net::SocketAddr;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use http::header::CONNECTION;
use http::{HeaderValue, Request, Response};
use http_body_util::Full;
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use kubehook_runtime::{InboundEndpoints, Refusal};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpStream, lookup_host};
use tokio::runtime::Handle;
use tokio::time::{Instant, sleep, timeout};
use tokio_rustls::TlsAcceptor;
use tokio_rustls::server::TlsStream;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
use tracing::{debug, warn};

use self::connections::{Connection, Connections};
pub use self::error::ListenError;
use self::tls::ReloadingTls;
pub use self::tls::{TlsFiles, crypto_provider, tls_builder};
use crate::admission::{self, AdmissionState};
use crate::snapshot::HostMonitor;

const MAX_HEAD_BYTES: usize = 64 << 10;
const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(10);
/// From this age a connection ends after its next response. Otherwise a peer that reads nothing would keep its permit.
const MAX_CONNECTION_AGE: Duration = Duration::from_secs(300);
/// How long a connection gets to send its last response.
const GRACEFUL_SHUTDOWN_TIMEOUT: Duration = Duration::from_secs(90);
const ACCEPT_ERROR_BACKOFF: Duration = Duration::from_secs(1);

/// A bound socket, with or without TLS.
pub struct Listener {
    socket: TcpListener,
    address: SocketAddr,
    tls: Tls,
}

enum Tls {
    None,
    Files(ReloadingTls),
    Admission(Arc<AdmissionState>),
}

#[derive(Clone, Copy)]
struct Limits {
    /// At this number a new connection replaces an idle one, or waits in the kernel's backlog.
    connections: usize,
    /// The time for the head of each request, and so the idle timeout.
    idle: Duration,
    /// After the last accept, how long an open connection may still begin a request.
    linger: Duration,
}

#[derive(Clone)]
enum Routes {
    Plugins(InboundEndpoints),
    Admission(Arc<AdmissionState>),
    Health(Arc<HostMonitor>),
}

#[derive(Clone, Copy)]
struct Peer {
    address: SocketAddr,
    is_local: bool,
}

impl Peer {
    /// A service mesh's proxy connects from loopback on behalf of others, but to the Pod's own address.
    fn new(address: SocketAddr, destination: SocketAddr) -> Self {
        Self { address, is_local: is_loopback(address) && is_loopback(destination) }
    }
}

fn is_loopback(address: SocketAddr) -> bool {
    address.ip().to_canonical().is_loopback()
}

impl Routes {
    fn limits(&self) -> Limits {
        match self {
            // An API server has a connection for each running review, and closes an idle one after 90 seconds. A close
            // from this side could cross a review, which is not sent again.
            Self::Admission(_) => {
                Limits { connections: 2048, idle: Duration::from_secs(120), linger: Duration::from_secs(1) }
            }
            _ => Limits { connections: 512, idle: Duration::from_secs(10), linger: Duration::ZERO },
        }
    }

    fn is_draining(&self) -> bool {
        matches!(self, Self::Admission(state) if state.draining.is_cancelled())
    }

    async fn answer(&self, request: Request<Incoming>, peer: Peer) -> Response<Bytes> {
        match self {
            Self::Health(monitor) => health::answer(monitor, &request.into_parts().0, peer.is_local).await,
            Self::Admission(state) => admission::answer(state, request).await,
            Self::Plugins(endpoints) => inbound::answer(endpoints, request).await.unwrap_or_else(|refusal: Refusal| {
                // Anyone who can connect could fill the log with refusals, so they are at debug level.
                debug!("refused a request from {}: {refusal}", peer.address);
                refusal.response()
            }),
        }
    }
}

impl Listener {
    /// Listens at `HOST:PORT`, or with `:PORT` on every IPv4 and IPv6 address.
    pub async fn bind(address: &str, tls: Option<TlsFiles>) -> Result<Self, ListenError> {
        let tls = tls.map(ReloadingTls::open).transpose()?.map_or(Tls::None, Tls::Files);
        let unavailable = |cause| ListenError::Bind { address: address.to_owned(), cause };
        let socket = socket::bind(address).await.map_err(unavailable)?;
        Ok(Self { address: socket.local_addr().map_err(unavailable)?, socket, tls })
    }

    /// The URL of the listener, with the port that it was given.
    pub fn url(&self) -> String {
        format!("{}://{}", if matches!(self.tls, Tls::None) { "http" } else { "https" }, self.address)
    }

    /// Takes the certificate from `state`, and moves the socket to the runtime that will serve it.
    pub(crate) fn for_admission(self, state: &Arc<AdmissionState>, runtime: &Handle) -> io::Result<Self> {
        let socket = self.socket.into_std()?;
        let _entered = runtime.enter();
        Ok(Self {
            socket: TcpListener::from_std(socket)?,
            address: self.address,
            tls: Tls::Admission(Arc::clone(state)),
        })
    }

    /// Answers admission reviews. After `stop`, it finishes the open ones and returns.
    pub(crate) async fn serve_admission(self, state: Arc<AdmissionState>, stop: CancellationToken) {
        self.serve(Routes::Admission(state), stop).await;
    }

    /// Refuses an address beyond loopback, before anything listens at it.
    pub async fn check_loopback(address: &str) -> Result<(), ListenError> {
        let unavailable = |cause| ListenError::Bind { address: address.to_owned(), cause };
        let is_local = !address.starts_with(':') && lookup_host(address).await.map_err(unavailable)?.all(is_loopback);
        if is_local { Ok(()) } else { Err(ListenError::ClearText { address: address.to_owned() }) }
    }

    /// Hands each request to the plugin that its path names. After `stop`, it finishes the open requests and returns.
    pub async fn serve_plugins(self, endpoints: InboundEndpoints, stop: CancellationToken) {
        self.serve(Routes::Plugins(endpoints), stop).await;
    }

    /// Serves `/healthz`, `/readyz`, `/status`, `/explain` and `/metrics`, until the future is dropped.
    pub(crate) async fn serve_health(self, monitor: HostMonitor) {
        self.serve(Routes::Health(Arc::new(monitor)), CancellationToken::new()).await;
    }

    async fn serve(mut self, routes: Routes, stop: CancellationToken) {
        // Connections are not supervised: a panic while answering one closes only that connection.
        let tasks = TaskTracker::new();
        let connections = Connections::new(routes.limits().connections);
        let closing = CancellationToken::new();
        let accept = async {
            loop {
                let (stream, address) = match self.socket.accept().await {
                    Ok(accepted) => accepted,
                    Err(error) => {
                        warn!("cannot accept a connection: {error}");
                        sleep(ACCEPT_ERROR_BACKOFF).await;
                        continue;
                    }
                };
                let Ok(peer) = stream.local_addr().map(|destination| Peer::new(address, destination)) else { continue };
                let connection = connections.admit().await;
                stream.set_nodelay(true).ok();
                let tls = match &mut self.tls {
                    Tls::None => None,
                    Tls::Files(files) => Some(files.acceptor()),
                    Tls::Admission(state) => match state.acceptor() {
                        None => continue,
                        acceptor => acceptor,
                    },
                };
                let routes = routes.clone();
                let stop = closing.clone();
                // A panic in this task closes only its connection, and does not stop the host.
                tasks.spawn(async move {
                    let serve = async {
                        match tls {
                            None => serve_connection(stream, peer, &connection, &routes, &stop).await,
                            Some(tls) => match handshake(&tls, stream).await {
                                Ok(stream) => serve_connection(stream, peer, &connection, &routes, &stop).await,
                                Err(error) => debug!("no TLS with {address}: {error}"),
                            },
                        }
                    };
                    connection.evicted.run_until_cancelled(serve).await;
                });
            }
        };
        stop.run_until_cancelled(accept).await;
        drop(self.socket);
        tasks.close();
        timeout(routes.limits().linger, tasks.wait()).await.ok();
        closing.cancel();
        tasks.wait().await;
    }
}

async fn handshake(tls: &TlsAcceptor, stream: TcpStream) -> io::Result<TlsStream<TcpStream>> {
    timeout(HANDSHAKE_TIMEOUT, tls.accept(stream)).await?
}

async fn serve_connection(
    stream: impl AsyncRead + AsyncWrite + Unpin,
    peer: Peer,
    place: &Connection,
    routes: &Routes,
    stop: &CancellationToken,
) {
    let opened = Instant::now();
    let idle = routes.limits().idle;
    let service = service_fn(|request| async move {
        let mut response = place.while_busy(routes.answer(request, peer)).await;
        if routes.is_draining() || opened.elapsed() > MAX_CONNECTION_AGE {
            response.headers_mut().insert(CONNECTION, HeaderValue::from_static("close"));
        }
        Ok::<_, Infallible>(response.map(Full::new))
    });
    let mut http = http1::Builder::new();
    http.timer(TokioTimer::new()).header_read_timeout(idle).max_header_size(MAX_HEAD_BYTES);
    let mut connection = pin!(http.serve_connection(TokioIo::new(stream), service));
    if stop
        .run_until_cancelled(timeout(MAX_CONNECTION_AGE + idle, repoll::repolling(connection.as_mut())))
        .await
        .is_none_or(|ended| ended.is_err())
    {
        connection.as_mut().graceful_shutdown();
        timeout(GRACEFUL_SHUTDOWN_TIMEOUT, connection).await.ok();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_peer_is_local_only_if_both_ends_are_on_loopback() {
        let is_local = |from: &str, to: &str| Peer::new(from.parse().unwrap(), to.parse().unwrap()).is_local;
        assert!(is_local("127.0.0.1:1", "127.0.0.1:2") && is_local("[::ffff:127.0.0.1]:1", "[::1]:2"));
        assert!(!is_local("192.0.2.1:1", "192.0.2.2:2") && !is_local("127.0.0.6:1", "192.0.2.2:2"));
    }

    #[tokio::test]
    async fn status_and_explain_answer_only_a_local_peer_and_the_other_routes_answer_any() {
        let cluster = Arc::new(kubehook_cluster::MemoryCluster::new(kubehook_cluster::Clock::system()));
        let host = crate::Host::builder(cluster, kubehook_sandbox::Sandbox::new(None).unwrap()).start().await.unwrap();
        let paths = ["/status", "/explain?plugin=a&object=Pod/b", "/healthz", "/readyz", "/metrics"];
        for (is_local, expected) in [(true, [200, 404, 200, 200, 200]), (false, [403, 403, 200, 200, 200])] {
            for (path, code) in paths.into_iter().zip(expected) {
                let (request, ()) = Request::get(path).body(()).unwrap().into_parts();
                assert_eq!(health::answer(host.monitor(), &request, is_local).await.status(), code, "{path}");
            }
        }
    }
}
