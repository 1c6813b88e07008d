//! One request and its response, in `wasi:http`'s terms.

use std::io::{Read, Write};

use wasip2::http::outgoing_handler;
use wasip2::http::types::{
    ErrorCode, Fields, IncomingResponse, Method, OutgoingBody, OutgoingRequest, RequestOptions, Scheme,
};

use super::{HttpError, Request, Response};

pub fn send(request: &Request) -> Result<Response, HttpError> {
    let origin = request.url.to_string();
    let failed = |code| explain(code, origin.clone());
    let head = head(request)?;
    let body = head.body();
    let options = RequestOptions::new();
    let timeout = request.timeout.map(|timeout| timeout.as_nanos().try_into().unwrap_or(u64::MAX));
    options.set_first_byte_timeout(timeout).ok();

    let pending = outgoing_handler::handle(head, Some(options)).map_err(failed)?;
    // A write fails only if the request has, and the response then says why.
    body.ok().and_then(|body| write(body, request.body.as_deref().unwrap_or_default()));
    pending.subscribe().block();
    let broken = || HttpError::Transport { origin: origin.clone(), cause: "the response broke off".to_owned() };
    let response = pending.get().and_then(Result::ok).ok_or_else(broken)?.map_err(failed)?;
    let (status, headers) = (response.status(), response.headers().entries());
    Ok(Response { status, headers, body: read(&response).ok_or_else(broken)?, origin })
}

fn head(Request { method, url, headers, .. }: &Request) -> Result<OutgoingRequest, HttpError> {
    let fields = Fields::new();
    for (name, value) in headers {
        let unfit =
            |_| HttpError::Invalid(format!("the header {name:?} is reserved, or its name or value is not valid"));
        fields.append(name, value).map_err(unfit)?;
    }
    let head = OutgoingRequest::new(fields);
    head.set_method(&Method::Other(method.clone()))
        .map_err(|()| HttpError::Invalid(format!("{method:?} is not an HTTP method")))?;
    head.set_scheme(Some(if url.is_https { &Scheme::Https } else { &Scheme::Http }))
        .and_then(|()| head.set_authority(Some(&url.authority)))
        .and_then(|()| head.set_path_with_query(Some(&url.path_and_query)))
        .map_err(|()| explain(ErrorCode::HttpRequestUriInvalid, url.to_string()))?;
    Ok(head)
}

fn write(body: OutgoingBody, bytes: &[u8]) -> Option<()> {
    body.write().ok()?.write_all(bytes).ok()?;
    OutgoingBody::finish(body, None).ok()
}

fn read(response: &IncomingResponse) -> Option<Vec<u8>> {
    let (body, mut bytes) = (response.consume().ok()?, Vec::new());
    body.stream().ok()?.read_to_end(&mut bytes).ok()?;
    Some(bytes)
}

fn explain(code: ErrorCode, origin: String) -> HttpError {
    match code {
        ErrorCode::HttpRequestDenied => HttpError::Denied { origin },
        ErrorCode::HttpRequestUriInvalid => HttpError::Invalid("the URL has a bad host, port or path".to_owned()),
        ErrorCode::HttpRequestBodySize(_) => HttpError::Invalid(format!("the body for {origin} is too large")),
        ErrorCode::HttpResponseTimeout | ErrorCode::ConnectionTimeout | ErrorCode::ConnectionReadTimeout => {
            HttpError::Timeout { origin }
        }
        ErrorCode::InternalError(Some(cause)) => {
            let cause = cause.strip_prefix(&format!("{origin}: ")).unwrap_or(&cause).to_owned();
            HttpError::Transport { origin, cause }
        }
        other => HttpError::Transport { origin, cause: other.to_string() },
    }
}
