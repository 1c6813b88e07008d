//! The routes of `--listen`.

use bytes::Bytes;
use http::header::{ALLOW, CONTENT_TYPE, X_CONTENT_TYPE_OPTIONS};
use http::{HeaderValue, Method, Request, Response, StatusCode};
use kubehook_cluster::text::one_line;

use crate::metrics;
use crate::snapshot::HostMonitor;
use crate::status::Status;

const TEXT: &str = "text/plain; charset=utf-8";
const METRICS: &str = "text/plain; version=0.0.4; charset=utf-8";
const STATUS_IS_LOCAL: &str =
    "/status answers only on loopback: use `kubectl exec POD -- kubehook status`, or `kubectl port-forward`\n";

pub fn answer<Body>(monitor: &HostMonitor, request: &Request<Body>, is_local: bool) -> Response<Bytes> {
    if ![Method::GET, Method::HEAD].contains(request.method()) {
        let mut refusal = respond(StatusCode::METHOD_NOT_ALLOWED, TEXT, "only GET and HEAD are taken\n");
        refusal.headers_mut().insert(ALLOW, HeaderValue::from_static("GET, HEAD"));
        return refusal;
    }
    match request.uri().path() {
        // Only a panic fails this check, since a restart fixes neither a plugin nor the API server.
        "/healthz" => match monitor.panic() {
            None => respond(StatusCode::OK, TEXT, "ok\n"),
            Some(panic) => respond(StatusCode::SERVICE_UNAVAILABLE, TEXT, one_line(&panic.to_string()) + "\n"),
        },
        "/readyz" => readiness(&monitor.snapshot().not_ready_reasons()),
        "/readyz/admission" => match &monitor.admission {
            Some(admission) => readiness(&admission.not_ready_reasons()),
            None => respond(StatusCode::NOT_FOUND, TEXT, "the host has no --admission-listen\n"),
        },
        // The status has names of objects, and the plugins' errors.
        "/status" if !is_local => respond(StatusCode::FORBIDDEN, TEXT, STATUS_IS_LOCAL),
        "/status" => encoded("application/json", serde_json::to_string(&Status::of(&monitor.snapshot()))),
        "/metrics" => encoded(METRICS, metrics::encode(monitor.snapshot())),
        _ => respond(
            StatusCode::NOT_FOUND,
            TEXT,
            "there are /healthz, /readyz, /readyz/admission, /status and /metrics\n",
        ),
    }
}

fn readiness(not_ready_reasons: &[String]) -> Response<Bytes> {
    match not_ready_reasons {
        [] => respond(StatusCode::OK, TEXT, "ok\n"),
        reasons => respond(StatusCode::SERVICE_UNAVAILABLE, TEXT, reasons.join("\n") + "\n"),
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
