//! The standard `wasi:http`, and the checks and limits that `outbound` shares with it.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use http::{Method, Request, Response, Uri};
use http_body_util::{BodyExt, Full, Limited};
use tokio::sync::OwnedSemaphorePermit;
use tokio::time::{Instant, timeout_at};
use tracing::Level;
use wasmtime_wasi_http::{Error, RequestOptions, WasiBody, WasiHttpHooks};

use crate::dry_run;
use crate::grants::Origin;
use crate::host_state::HostState;
use crate::http::{Http, MAX_BODY_BYTES, MAX_OPEN_REQUESTS};
use crate::problem::Problem;
use crate::transcript::{Sent, SentRequest, Step, Topic};

type BoxedFuture<T> = Box<dyn Future<Output = Result<T, Error>> + Send>;

impl WasiHttpHooks for HostState {
    fn send_request(
        &mut self,
        request: Request<WasiBody>,
        options: Option<RequestOptions>,
        _: BoxedFuture<()>,
    ) -> BoxedFuture<(Response<WasiBody>, BoxedFuture<()>)> {
        let (origin, permit) = match self.authorize_request(request.uri()) {
            Ok(authorized) => authorized,
            Err((error, why)) => {
                self.log.write(Level::WARN, &why);
                return Box::new(async { Err(error) });
            }
        };
        let buffered = async move {
            let (head, body) = request.into_parts();
            let body =
                Limited::new(body, MAX_BODY_BYTES).collect().await.map_err(|_| Error::HttpRequestBodySize(None))?;
            Ok(Request::from_parts(head, body.to_bytes()))
        };
        let exchange = self.send_authorized(buffered, origin, options.and_then(|options| options.first_byte_timeout));
        Box::new(async move {
            let response = exchange.await?;
            let response = response.map(|body| Full::new(Bytes::from_owner(UnreadBody { body, _permit: permit })));
            let done: BoxedFuture<()> = Box::new(async { Ok(()) });
            Ok((response.map(|body| body.map_err(Error::from).boxed_unsync()), done))
        })
    }
}

impl HostState {
    /// Checks the grant for `uri`, and takes one of the instance's permits for open requests.
    pub(super) fn authorize_request(&self, uri: &Uri) -> Result<(Origin, OwnedSemaphorePermit), (Error, String)> {
        self.check_may_send().map_err(|problem| (Error::HttpRequestDenied, problem.message))?;
        let invalid_uri = || {
            (
                Error::HttpRequestUriInvalid,
                "may not send a request to a URL with a user name, or a bad host or port".to_owned(),
            )
        };
        let origin = Origin::of(uri).ok_or_else(invalid_uri)?;
        self.context.authorizer.check_origin(&origin).map_err(|why| (Error::HttpRequestDenied, why))?;
        let too_many =
            |_| (Error::ConnectionLimitReached, format!("may not have more than {MAX_OPEN_REQUESTS} requests open"));
        Ok((origin, Arc::clone(&self.open_requests).try_acquire_owned().map_err(too_many)?))
    }

    /// Sends an authorized request once its body is buffered. A dry run prints the request instead.
    pub(super) fn send_authorized<Buffered: Future<Output = Result<Request<Bytes>, Error>>>(
        &mut self,
        request: Buffered,
        origin: Origin,
        own_timeout: Option<Duration>,
    ) -> impl Future<Output = Result<Response<Bytes>, Error>> + use<Buffered> {
        self.note_unwatched_read();
        let Http { transport, timeout, sends_policy_reads } = self.context.http.clone();
        // A made-up answer would decide a policy's findings.
        let needs_real_answer = sends_policy_reads && self.context.is_policy;
        let unsent_request = Arc::clone(&self.unsent_request);
        let dry_run_output = self.dry_run_output.clone();
        let logger = self.context.logger.clone();
        let authorizer = self.context.authorizer.clone();
        let timeout = own_timeout.map_or(timeout, |own| own.min(timeout));
        let recorder = self.recorder.clone();
        let plugin_state = Arc::clone(&self.context.plugin_state);
        let is_replay = self.context.is_replay();
        async move {
            let deadline = Instant::now() + timeout;
            let request = timeout_at(deadline, request).await.map_err(|_| Error::HttpResponseTimeout)??;
            let step = recorder.begin(|| {
                plugin_state.seen_secrets.note_headers(request.headers());
                request_step(&request, &origin)
            });
            let exchange = async {
                if is_replay {
                    return Ok(Response::default());
                }
                if needs_real_answer && !matches!(*request.method(), Method::GET | Method::HEAD) {
                    let why = format!(
                        "a check sends only GET and HEAD, so the {} to {origin} was not sent",
                        request.method()
                    );
                    *unsent_request.lock() = Some(why.clone());
                    return Err(Problem::unavailable(why));
                }
                if authorizer.is_dry_run() && !needs_real_answer {
                    let may_hold_secrets = authorizer.may_read_secrets();
                    dry_run_output.add(&dry_run::describe_request(&request, &origin, may_hold_secrets, &logger));
                    return Ok(Response::default());
                }
                let answered = timeout_at(deadline, transport.send(request)).await.map_err(|_| timed_out(&origin))?;
                answered.map_err(|why| Problem::unavailable(format!("{origin}: {why}")))
            };
            step.answer(exchange).await.map_err(|problem| match problem.reason {
                "timeout" => Error::HttpResponseTimeout,
                _ => Error::InternalError(Some(problem.message)),
            })
        }
    }
}

pub(super) fn timed_out(origin: &Origin) -> Problem {
    Problem { reason: "timeout", ..Problem::invalid(format!("{origin} did not answer in time")) }
}

fn request_step(request: &Request<Bytes>, origin: &Origin) -> Step {
    let sent = SentRequest {
        method: request.method().clone(),
        origin: origin.clone(),
        path: request.uri().path_and_query().map_or("/", |path| path.as_str()).to_owned(),
        headers: request.headers().clone(),
        body: request.body().clone(),
        body_bytes: request.body().len(),
        body_digest: 0,
    };
    Step::new(Topic::Request, format!("{} {origin}", request.method())).sending(Sent::Request(sent))
}

/// A response's body, which counts as an open request until the plugin has read or dropped it.
struct UnreadBody {
    body: Bytes,
    _permit: OwnedSemaphorePermit,
}

impl AsRef<[u8]> for UnreadBody {
    fn as_ref(&self) -> &[u8] {
        &self.body
    }
}
