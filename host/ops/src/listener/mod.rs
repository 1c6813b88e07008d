//! An HTTP/1.1 server with bounds on all that a peer can hold: for `POST /plugins/NAME`, or for health and metrics.

mod health;
mod inbound;
mod tls;

use std::convert::Infallible;
use std::io;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use http::{Request, Response};
use http_body_util::Full;
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use kubehook_runtime::{InboundEndpoints, Refusal};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpListener;
use tokio::sync::Semaphore;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
use tracing::{debug, warn};

use self::tls::Tls;
pub use self::tls::TlsFiles;
use crate::snapshot::HostMonitor;

/// Further ones wait in the kernel's backlog.
const MAX_CONNECTIONS: usize = 512;
const MAX_HEAD_BYTES: usize = 64 << 10;
/// For a TLS handshake, and for the head of each request. So it is also how long a connection may idle.
const HEAD_WITHIN: Duration = Duration::from_secs(10);
/// A connection is asked to end at this age, and then gets [`LAST_ANSWER_WITHIN`]. One whose peer reads nothing would
/// otherwise keep its place for good.
const MAX_AGE: Duration = Duration::from_secs(300);
const LAST_ANSWER_WITHIN: Duration = Duration::from_secs(90);
const AFTER_ACCEPT_ERROR: Duration = Duration::from_secs(1);

/// Why there is no listener.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ListenError {
    /// The address cannot be had.
    #[error("cannot listen at {address}: {cause}")]
    Bind {
        /// What was asked for.
        address: String,
        /// What the system said.
        cause: io::Error,
    },
    /// The certificate or its key cannot be used.
    #[error("cannot use {} for TLS: {problem}", path.display())]
    Tls {
        /// Which file.
        path: PathBuf,
        /// What is wrong with it.
        problem: String,
    },
}

/// A bound socket.
pub struct Listener {
    socket: TcpListener,
    address: SocketAddr,
    tls: Option<Tls>,
}

#[derive(Clone)]
enum Routes {
    Plugins(InboundEndpoints),
    Health(HostMonitor),
}

impl Routes {
    async fn answer(&self, request: Request<Incoming>, peer: SocketAddr) -> Response<Bytes> {
        match self {
            Self::Health(monitor) => health::answer(monitor, &request),
            Self::Plugins(endpoints) => inbound::answer(endpoints, request).await.unwrap_or_else(|refusal: Refusal| {
                // Anyone who can connect could fill the log with these.
                debug!("refused a request from {peer}: {refusal}");
                refusal.response()
            }),
        }
    }
}

impl Listener {
    /// Listens at `HOST:PORT`, or with `:PORT` on every IPv4 address.
    pub async fn bind(address: &str, tls: Option<TlsFiles>) -> Result<Self, ListenError> {
        let tls = tls.map(Tls::open).transpose()?;
        let unavailable = |cause| ListenError::Bind { address: address.to_owned(), cause };
        let host = if address.starts_with(':') { "0.0.0.0" } else { "" };
        let socket = TcpListener::bind(format!("{host}{address}")).await.map_err(unavailable)?;
        Ok(Self { address: socket.local_addr().map_err(unavailable)?, socket, tls })
    }

    /// Where it can be reached, with the port that it really has.
    pub fn url(&self) -> String {
        format!("{}://{}", if self.tls.is_some() { "https" } else { "http" }, self.address)
    }

    /// Whether tokens would cross a network in the clear.
    pub fn is_exposed(&self) -> bool {
        self.tls.is_none() && !self.address.ip().is_loopback()
    }

    /// Hands each request to the plugin that its path names, until `stop` and the end of those that have begun.
    pub async fn serve_plugins(self, endpoints: InboundEndpoints, stop: CancellationToken) {
        self.serve(Routes::Plugins(endpoints), stop).await;
    }

    /// Serves `/healthz`, `/readyz`, `/status` and `/metrics`, for as long as it is polled.
    pub(crate) async fn serve_health(self, monitor: HostMonitor) {
        self.serve(Routes::Health(monitor), CancellationToken::new()).await;
    }

    async fn serve(mut self, routes: Routes, stop: CancellationToken) {
        let (connections, places) = (TaskTracker::new(), Arc::new(Semaphore::new(MAX_CONNECTIONS)));
        let accept = async {
            while let Ok(place) = Arc::clone(&places).acquire_owned().await {
                let (stream, peer) = match self.socket.accept().await {
                    Ok(accepted) => accepted,
                    Err(error) => {
                        warn!("cannot accept a connection: {error}");
                        sleep(AFTER_ACCEPT_ERROR).await;
                        continue;
                    }
                };
                stream.set_nodelay(true).ok();
                let (tls, routes, stop) = (self.tls.as_mut().map(Tls::acceptor), routes.clone(), stop.clone());
                connections.spawn(async move {
                    match tls {
                        None => converse(stream, peer, &routes, &stop).await,
                        Some(tls) => {
                            match timeout(HEAD_WITHIN, tls.accept(stream)).await.unwrap_or_else(|late| Err(late.into()))
                            {
                                Ok(stream) => converse(stream, peer, &routes, &stop).await,
                                Err(error) => debug!("no TLS with {peer}: {error}"),
                            }
                        }
                    }
                    drop(place);
                });
            }
        };
        stop.run_until_cancelled(accept).await;
        drop(self.socket);
        connections.close();
        connections.wait().await;
    }
}

async fn converse(
    stream: impl AsyncRead + AsyncWrite + Unpin,
    peer: SocketAddr,
    routes: &Routes,
    stop: &CancellationToken,
) {
    let service =
        service_fn(|request| async move { Ok::<_, Infallible>(routes.answer(request, peer).await.map(Full::new)) });
    let mut http = http1::Builder::new();
    http.timer(TokioTimer::new()).header_read_timeout(HEAD_WITHIN).max_header_size(MAX_HEAD_BYTES);
    let mut connection = pin!(http.serve_connection(TokioIo::new(stream), service));
    if stop.run_until_cancelled(timeout(MAX_AGE, connection.as_mut())).await.is_none_or(|ended| ended.is_err()) {
        connection.as_mut().graceful_shutdown();
        timeout(LAST_ANSWER_WITHIN, connection).await.ok();
    }
}
