//! The `outbound` interface: one function that sends an HTTP request, so that an SDK needs no `wasi:http`.

use std::time::Duration;

use bytes::Bytes;
use http::header::{CONTENT_LENGTH, HOST};
use http::{HeaderName, HeaderValue, Method, Request, Uri};
use wasmtime_wasi_http::{DEFAULT_FORBIDDEN_HEADERS, Error};

use super::wasi_http::timed_out;
use crate::bindings::kubehook::plugin::outbound::{self, Reply};
use crate::host_state::{HostResult, HostState};
use crate::http::{MAX_BODY_BYTES, MAX_HEADERS, headers_to_strings};
use crate::problem::Problem;

impl outbound::Host for HostState {
    async fn send(
        &mut self,
        method: String,
        url: String,
        headers: Vec<(String, String)>,
        body: Vec<u8>,
        milliseconds: Option<u64>,
    ) -> HostResult<Reply> {
        let reply = match build_request(&method, &url, headers, body) {
            Ok(request) => self.exchange(request, milliseconds.map(Duration::from_millis)).await,
            Err(problem) => Err(problem),
        };
        self.reply(reply)
    }
}

impl HostState {
    async fn exchange(&mut self, request: Request<Bytes>, timeout: Option<Duration>) -> Result<Reply, Problem> {
        let (origin, _permit) = self.authorize_request(request.uri()).map_err(|(error, why)| match error {
            Error::HttpRequestDenied => Problem::forbidden(why),
            Error::ConnectionLimitReached => Problem::unavailable(why),
            _ => Problem::invalid(why),
        })?;
        let response =
            self.send_authorized(async { Ok(request) }, origin.clone(), timeout).await.map_err(
                |error| match error {
                    Error::InternalError(Some(why)) => Problem::unavailable(format!("a request failed: {why}")),
                    _ => timed_out(&origin),
                },
            )?;
        let status = response.status().as_u16();
        let headers = headers_to_strings(response.headers().iter());
        Ok(Reply { status, headers, body: response.into_body().into(), origin: origin.to_string() })
    }
}

/// Builds the request as `wasi:http` would. No error quotes the URL or a header's value, which may be secret.
fn build_request(
    method: &str,
    url: &str,
    headers: Vec<(String, String)>,
    body: Vec<u8>,
) -> Result<Request<Bytes>, Problem> {
    if body.len() > MAX_BODY_BYTES || headers.len() > MAX_HEADERS {
        let mebibytes = MAX_BODY_BYTES >> 20;
        return Err(Problem::invalid(format!(
            "a request cannot have more than {mebibytes} MiB or {MAX_HEADERS} headers"
        )));
    }
    let mut request = Request::new(Bytes::from(body));
    *request.method_mut() =
        method.parse::<Method>().map_err(|_| Problem::invalid(format!("{method:?} is not an HTTP method")))?;
    let invalid_url = || Problem::invalid("a URL starts with http:// or https:// and a host, and has no spaces");
    let uri = url.parse::<Uri>().ok().filter(|uri| matches!(uri.scheme_str(), Some("http" | "https")));
    let host = uri.as_ref().and_then(Uri::authority).and_then(|authority| authority.as_str().parse().ok());
    request.headers_mut().insert(HOST, host.ok_or_else(invalid_url)?);
    *request.uri_mut() = uri.ok_or_else(invalid_url)?;
    for (name, value) in headers {
        let parsed = HeaderName::try_from(&name).ok().filter(|name| !DEFAULT_FORBIDDEN_HEADERS.contains(name));
        let invalid_header =
            || Problem::invalid(format!("the header {name:?} is reserved, or its name or value is not valid"));
        let (name, value) = parsed.zip(HeaderValue::try_from(value).ok()).ok_or_else(invalid_header)?;
        if name != CONTENT_LENGTH {
            request.headers_mut().append(name, value);
        }
    }
    // Some servers refuse an empty POST that does not state its length.
    let length = request.body().len();
    if length > 0 || [Method::POST, Method::PUT, Method::PATCH].contains(request.method()) {
        request.headers_mut().insert(CONTENT_LENGTH, length.into());
    }
    Ok(request)
}
