//! The routes of `--listen`.

use bytes::Bytes;
use http::header::{ALLOW, CONTENT_TYPE, X_CONTENT_TYPE_OPTIONS};
use http::{HeaderValue, Method, Request, Response, StatusCode};

use crate::{Overview, Status, metrics};

const TEXT: &str = "text/plain; charset=utf-8";
const METRICS: &str = "text/plain; version=0.0.4; charset=utf-8";

pub fn answer<Body>(overview: &Overview, request: &Request<Body>) -> Response<Bytes> {
    if ![Method::GET, Method::HEAD].contains(request.method()) {
        let mut refusal = respond(StatusCode::METHOD_NOT_ALLOWED, TEXT, "only GET and HEAD are taken\n");
        refusal.headers_mut().insert(ALLOW, HeaderValue::from_static("GET, HEAD"));
        return refusal;
    }
    match request.uri().path() {
        // A restart mends neither a plugin nor the API server, so an answer is all that health takes.
        "/healthz" => respond(StatusCode::OK, TEXT, "ok\n"),
        "/readyz" => match overview.snapshot().hindrances() {
            none if none.is_empty() => respond(StatusCode::OK, TEXT, "ok\n"),
            hindrances => respond(StatusCode::SERVICE_UNAVAILABLE, TEXT, hindrances.join("\n") + "\n"),
        },
        "/status" => encoded("application/json", serde_json::to_string(&Status::of(&overview.snapshot()))),
        "/metrics" => encoded(METRICS, metrics::encode(overview.snapshot())),
        _ => respond(StatusCode::NOT_FOUND, TEXT, "there are /healthz, /readyz, /status and /metrics\n"),
    }
}

fn encoded(content_type: &'static str, body: Result<String, impl ToString>) -> Response<Bytes> {
    match body {
        Ok(body) => respond(StatusCode::OK, content_type, body),
        Err(error) => respond(StatusCode::INTERNAL_SERVER_ERROR, TEXT, error.to_string()),
    }
}

fn respond(status: StatusCode, content_type: &'static str, body: impl Into<Bytes>) -> Response<Bytes> {
    let mut response = Response::new(body.into());
    *response.status_mut() = status;
    let headers = [(CONTENT_TYPE, content_type), (X_CONTENT_TYPE_OPTIONS, "nosniff")];
    response.headers_mut().extend(headers.map(|(name, value)| (name, HeaderValue::from_static(value))));
    response
}
