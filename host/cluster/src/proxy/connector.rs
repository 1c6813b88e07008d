//! Opens connections for hyper's client, directly or through a proxy.

use std::io;
use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;

use futures::future::BoxFuture;
use http::Uri;
use hyper::rt::{Read, ReadBufCursor, Write};
use hyper_rustls::{HttpsConnector, MaybeHttpsStream};
use hyper_util::client::legacy::connect::proxy::{SocksV5, Tunnel};
use hyper_util::client::legacy::connect::{Connected, Connection, HttpConnector};
use hyper_util::rt::TokioIo;
use rustls::ClientConfig;
use tokio::net::TcpStream;
use tower::{BoxError, Service, ServiceExt};

use super::{Login, Proxies, Proxy, port_of};
use crate::text::root_cause;

const KEEPALIVE: Duration = Duration::from_secs(30);

type Tcp = TokioIo<TcpStream>;

/// Connects by `direct`, unless the URL has a proxy. TLS to the target goes on top of it.
#[derive(Clone)]
pub struct Connector<D = HttpConnector> {
    direct: D,
    proxies: Proxies,
    to_proxy: HttpsConnector<HttpConnector>,
}

impl Connector {
    /// Sets a TCP connector up as Go's default one is.
    pub fn tcp<R>(mut connector: HttpConnector<R>) -> HttpConnector<R> {
        connector.enforce_http(false);
        connector.set_nodelay(true);
        connector.set_keepalive(Some(KEEPALIVE));
        connector
    }
}

impl<D> Connector<D> {
    /// `tls` is for a proxy whose URL starts with `https://`.
    pub fn new(direct: D, proxies: Proxies, tls: ClientConfig) -> Self {
        Self { direct, proxies, to_proxy: (Connector::tcp(HttpConnector::new()), tls).into() }
    }
}

impl<D> Service<Uri> for Connector<D>
where
    D: Service<Uri, Response = Tcp, Error: Into<BoxError>, Future: Send> + Clone + Send + 'static,
{
    type Response = Stream;
    type Error = BoxError;
    type Future = BoxFuture<'static, Result<Stream, BoxError>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), BoxError>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, target: Uri) -> Self::Future {
        let Some(proxy) = self.proxies.for_url(&target).cloned() else {
            let connecting = self.direct.clone().oneshot(target);
            return Box::pin(async move {
                Ok(Stream { io: MaybeHttpsStream::Http(connecting.await.map_err(Into::into)?), is_forwarded: false })
            });
        };
        let to_proxy = self.to_proxy.clone();
        Box::pin(async move {
            match connect_through(&proxy, to_proxy, &target).await {
                Ok(io) => Ok(Stream { io, is_forwarded: proxy.forwards(&target) }),
                Err(error) => Err(format!("the proxy at {} failed: {}", proxy.origin, root_cause(&*error)).into()),
            }
        })
    }
}

async fn connect_through(
    proxy: &Proxy,
    to_proxy: HttpsConnector<HttpConnector>,
    target: &Uri,
) -> Result<MaybeHttpsStream<Tcp>, BoxError> {
    let origin = proxy.origin.clone();
    if proxy.forwards(target) {
        return to_proxy.oneshot(origin).await;
    }
    let address: Uri = format!("tcp://{}:{}", target.host().unwrap_or_default(), port_of(target)).parse()?;
    if proxy.is_socks() {
        let mut socks = SocksV5::new(origin, Connector::tcp(HttpConnector::new()));
        if let Some(Login { user, password }) = proxy.login.clone() {
            socks = socks.with_auth(user, password);
        }
        return Ok(MaybeHttpsStream::Http(socks.oneshot(address).await?));
    }
    let mut tunnel = Tunnel::new(origin, to_proxy);
    if let Some(authorization) = proxy.authorization() {
        tunnel = tunnel.with_auth(authorization);
    }
    Ok(tunnel.oneshot(address).await?)
}

/// A connection that tells hyper whether its requests need the whole URL.
pub struct Stream {
    io: MaybeHttpsStream<Tcp>,
    is_forwarded: bool,
}

impl Connection for Stream {
    fn connected(&self) -> Connected {
        Connected::new().proxy(self.is_forwarded)
    }
}

impl Read for Stream {
    fn poll_read(mut self: Pin<&mut Self>, cx: &mut Context<'_>, buffer: ReadBufCursor<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.io).poll_read(cx, buffer)
    }
}

impl Write for Stream {
    fn poll_write(mut self: Pin<&mut Self>, cx: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.io).poll_write(cx, bytes)
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.io).poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.io).poll_shutdown(cx)
    }
}
