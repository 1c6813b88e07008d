//! HTTP, to granted origins alone. Bodies are whole and bounded, and no redirect is followed.

mod network;

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use bytes::Bytes;
use http::{HeaderName, HeaderValue, Request, Response, Uri};
use http_body_util::{BodyExt, Full, Limited};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tracing::Level;
use wasmtime_wasi_http::{Error, RequestOptions, WasiBody, WasiHttpHooks};

pub use self::network::{Network, certificates_in};
use crate::dry_run;
use crate::grants::Origin;
use crate::interfaces::Host;

/// The largest body of a request or a response.
pub const MAX_BODY_BYTES: usize = 8 << 20;
pub(crate) const MAX_HEADERS: usize = 100;
/// Requests that are under way, or whose response has not been read.
const MAX_OPEN_REQUESTS: usize = 16;

/// Something that answers HTTP requests.
#[async_trait]
pub trait Transport: Send + Sync + 'static {
    /// Sends one request. An error must not quote its URL, which may be a secret.
    async fn send(&self, request: Request<Bytes>) -> Result<Response<Bytes>, String>;
}

/// One plugin's way out.
#[derive(Clone)]
pub struct Http {
    transport: Arc<dyn Transport>,
    timeout: Duration,
    open: Arc<Semaphore>,
}

impl Http {
    /// A request fails after `timeout`, whatever longer one the plugin asks for.
    pub fn new(transport: Arc<dyn Transport>, timeout: Duration) -> Self {
        Self { transport, timeout, open: Arc::new(Semaphore::new(MAX_OPEN_REQUESTS)) }
    }
}

type Later<T> = Box<dyn Future<Output = Result<T, Error>> + Send>;

impl WasiHttpHooks for Host {
    fn send_request(
        &mut self,
        request: Request<WasiBody>,
        options: Option<RequestOptions>,
        _: Later<()>,
    ) -> Later<(Response<WasiBody>, Later<()>)> {
        let (origin, permit) = match self.admit_request(request.uri()) {
            Ok(admitted) => admitted,
            Err((error, why)) => {
                self.log.write(Level::WARN, &why);
                return Box::new(async { Err(error) });
            }
        };
        let whole = async move {
            let (head, body) = request.into_parts();
            let body =
                Limited::new(body, MAX_BODY_BYTES).collect().await.map_err(|_| Error::HttpRequestBodySize(None))?;
            Ok(Request::from_parts(head, body.to_bytes()))
        };
        let exchange = self.transmit(whole, origin, options.and_then(|options| options.first_byte_timeout));
        Box::new(async move {
            let response = exchange.await?;
            let response = response.map(|body| Full::new(Bytes::from_owner(Unread { body, _permit: permit })));
            let done: Later<()> = Box::new(async { Ok(()) });
            Ok((response.map(|body| body.map_err(Error::from).boxed_unsync()), done))
        })
    }
}

impl Host {
    pub(crate) fn admit_request(&self, uri: &Uri) -> Result<(Origin, OwnedSemaphorePermit), (Error, String)> {
        self.check_started().map_err(|problem| (Error::HttpRequestDenied, problem.message))?;
        let unfit = || {
            (
                Error::HttpRequestUriInvalid,
                "may not send a request to a URL with a user name, or a bad host or port".to_owned(),
            )
        };
        let origin = Origin::of(uri).ok_or_else(unfit)?;
        self.context.authorizer.check_origin(&origin).map_err(|why| (Error::HttpRequestDenied, why))?;
        let crowded =
            |_| (Error::ConnectionLimitReached, format!("may not have more than {MAX_OPEN_REQUESTS} requests open"));
        Ok((origin, Arc::clone(&self.context.http.open).try_acquire_owned().map_err(crowded)?))
    }

    /// Sends an admitted request once it is whole, or in a dry run describes it.
    pub(crate) fn transmit<Whole: Future<Output = Result<Request<Bytes>, Error>>>(
        &self,
        request: Whole,
        origin: Origin,
        own_timeout: Option<Duration>,
    ) -> impl Future<Output = Result<Response<Bytes>, Error>> + use<Whole> {
        let (Http { transport, timeout, .. }, reports) = (self.context.http.clone(), self.reports.clone());
        let (logger, authorizer) = (self.context.logger.clone(), self.context.authorizer.clone());
        let timeout = own_timeout.map_or(timeout, |own| own.min(timeout));
        let exchange = async move {
            let request = request.await?;
            if authorizer.is_dry_run() {
                reports.add(&dry_run::describe_request(&request, &origin, &logger));
                return Ok(Response::default());
            }
            transport.send(request).await.map_err(|why| Error::InternalError(Some(format!("{origin}: {why}"))))
        };
        async move { tokio::time::timeout(timeout, exchange).await.map_err(|_| Error::HttpResponseTimeout)? }
    }
}

/// Headers as the WIT has them.
pub(crate) fn header_texts<'a>(
    headers: impl Iterator<Item = (&'a HeaderName, &'a HeaderValue)>,
) -> Vec<(String, String)> {
    headers.map(|(name, value)| (name.to_string(), String::from_utf8_lossy(value.as_bytes()).into_owned())).collect()
}

/// A response's body, which counts as an open request until the plugin has read or dropped it.
struct Unread {
    body: Bytes,
    _permit: OwnedSemaphorePermit,
}

impl AsRef<[u8]> for Unread {
    fn as_ref(&self) -> &[u8] {
        &self.body
    }
}
