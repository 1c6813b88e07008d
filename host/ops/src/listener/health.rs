//! The routes of `--listen`.

use std::collections::BTreeMap;

use bytes::Bytes;
use http::header::{ALLOW, CONTENT_TYPE, X_CONTENT_TYPE_OPTIONS};
use http::request::Parts;
use http::{HeaderValue, Method, Response, StatusCode};
use kubehook_cluster::text::one_line;
use kubehook_runtime::explain::{DEFAULT_CALLS, ExplainError, Query};

use crate::metrics;
use crate::snapshot::HostMonitor;
use crate::status::Status;

const TEXT: &str = "text/plain; charset=utf-8";
const METRICS: &str = "text/plain; version=0.0.4; charset=utf-8";
const JSON: &str = "application/json";

pub async fn answer(monitor: &HostMonitor, request: &Parts, is_local: bool) -> Response<Bytes> {
    if ![Method::GET, Method::HEAD].contains(&request.method) {
        let mut refusal = respond(StatusCode::METHOD_NOT_ALLOWED, TEXT, "only GET and HEAD are taken\n");
        refusal.headers_mut().insert(ALLOW, HeaderValue::from_static("GET, HEAD"));
        return refusal;
    }
    match request.uri.path() {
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
        // Both replies have names of objects, and the plugins' errors.
        path @ ("/status" | "/explain") if !is_local => {
            let advice = format!("use `kubectl exec POD -- kubehook {}`, or `kubectl port-forward`", &path[1..]);
            respond(StatusCode::FORBIDDEN, TEXT, format!("{path} answers only on loopback: {advice}\n"))
        }
        "/explain" => {
            Box::pin(explain(monitor, request.uri.query().unwrap_or_default())).await.unwrap_or_else(|error| {
                let status = if matches!(error, ExplainError::Invalid(_)) {
                    StatusCode::BAD_REQUEST
                } else {
                    StatusCode::NOT_FOUND
                };
                respond(status, TEXT, format!("{error}\n"))
            })
        }
        "/status" => encoded(JSON, serde_json::to_string(&Status::of(&monitor.snapshot()))),
        "/metrics" => encoded(METRICS, metrics::encode(monitor.snapshot())),
        _ => respond(
            StatusCode::NOT_FOUND,
            TEXT,
            "there are /healthz, /readyz, /readyz/admission, /status, /explain and /metrics\n",
        ),
    }
}

async fn explain(monitor: &HostMonitor, query: &str) -> Result<Response<Bytes>, ExplainError> {
    let parameters: BTreeMap<_, _> = form_urlencoded::parse(query.as_bytes()).collect();
    let usage = || {
        ExplainError::Invalid(
            "the query is plugin=NAME&object=KIND/NAMESPACE/NAME, and may add last=N and format=test".to_owned(),
        )
    };
    let query = Query {
        plugin: parameters.get("plugin").ok_or_else(usage)?,
        object: parameters.get("object").ok_or_else(usage)?,
        calls: parameters.get("last").map_or(Ok(DEFAULT_CALLS), |last| last.parse().map_err(|_| usage()))?,
    };
    match parameters.get("format").map(AsRef::as_ref) {
        None | Some("json") => {
            let is_standby = monitor.snapshot().is_standby();
            Ok(encoded(JSON, serde_json::to_string(&query.explain(&monitor.plugins, is_standby).await?)))
        }
        Some("test") => Ok(respond(StatusCode::OK, "application/yaml", query.test(&monitor.plugins).await?)),
        Some(_) => Err(usage()),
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
