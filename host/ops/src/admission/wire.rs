//! AdmissionReview v1 over HTTP. The path's token is checked before anything is read.

use std::borrow::Cow;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use http::header::CONTENT_TYPE;
use http::{HeaderValue, Method, Request, Response, StatusCode};
use http_body_util::{BodyExt, LengthLimitError, Limited};
use hyper::body::{Body, Incoming};
use kubehook_capabilities::{Operation, Phase, User};
use kubehook_cluster::text::{one_line, shortened};
use kubehook_cluster::{Kind, take_members};
use kubehook_runtime::{Decision, Review, Unanswered};
use serde::{Deserialize, Serialize};
use tokio::time::{Instant, timeout_at};

use super::address::WebhookPath;
use super::state::AdmissionState;

const API_VERSION: &str = "admission.k8s.io/v1";
/// A review holds two objects, and an API server takes 3 MiB for each.
const MAX_BODY_BYTES: usize = 8 << 20;
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(10);
const MAX_TIMEOUT: Duration = Duration::from_secs(30);
/// The API server rounds its timeout up to whole seconds.
const TIMEOUT_MARGIN: Duration = Duration::from_secs(1);

/// A request that gets no AdmissionReview. The API server then follows the webhook's `failurePolicy`.
struct Rejection(StatusCode, String);

/// A review without its `request`.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Received<'a> {
    #[serde(borrow)]
    api_version: Cow<'a, str>,
}

/// The objects are most of a review, and only a plugin parses them.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ReceivedRequest<'a> {
    #[serde(borrow)]
    uid: Cow<'a, str>,
    #[serde(borrow)]
    kind: GroupVersionKind<'a>,
    #[serde(borrow, default)]
    namespace: Cow<'a, str>,
    #[serde(borrow, default)]
    sub_resource: Cow<'a, str>,
    operation: Operation,
    #[serde(default)]
    user_info: User,
    dry_run: Option<bool>,
    #[serde(skip)]
    object: Option<&'a str>,
    #[serde(skip)]
    old_object: Option<&'a str>,
}

#[derive(Deserialize)]
struct GroupVersionKind<'a> {
    #[serde(borrow, default)]
    group: Cow<'a, str>,
    #[serde(borrow)]
    version: Cow<'a, str>,
    #[serde(borrow)]
    kind: Cow<'a, str>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Sent<'a> {
    api_version: &'static str,
    kind: &'static str,
    response: SentResponse<'a>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct SentResponse<'a> {
    uid: &'a str,
    allowed: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    status: Option<SentStatus<'a>>,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    warnings: &'a [String],
    #[serde(skip_serializing_if = "Option::is_none")]
    patch_type: Option<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    patch: Option<String>,
}

#[derive(Serialize)]
struct SentStatus<'a> {
    code: u16,
    reason: &'static str,
    message: &'a str,
}

pub async fn answer(state: &AdmissionState, request: Request<Incoming>) -> Response<Bytes> {
    let (status, content_type, body) = match review(state, request).await {
        Ok(json) => (StatusCode::OK, "application/json", json),
        Err(Rejection(status, why)) => {
            (status, "text/plain; charset=utf-8", (one_line(&shortened(&why, 512)) + "\n").into())
        }
    };
    let mut response = Response::new(body.into());
    *response.status_mut() = status;
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(content_type));
    response
}

async fn review(state: &AdmissionState, request: Request<Incoming>) -> Result<Vec<u8>, Rejection> {
    let (head, body) = request.into_parts();
    let path = WebhookPath::parse(head.uri.path()).filter(|path| state.accepts(path.token));
    let path = path.ok_or_else(|| Rejection(StatusCode::NOT_FOUND, "there is no webhook at this path".to_owned()))?;
    if head.method != Method::POST {
        return Err(Rejection(StatusCode::METHOD_NOT_ALLOWED, "a review is a POST".to_owned()));
    }
    let deadline = Instant::now() + time_to_answer(head.uri.query());
    let body = read_body(body, deadline).await?;
    let (rest, [request]) = take_members(str::from_utf8(&body).map_err(malformed)?, ["request"]).map_err(malformed)?;
    let Received { api_version } = serde_json::from_str(&rest).map_err(malformed)?;
    if api_version != API_VERSION {
        return Err(malformed(format!("its apiVersion is not {API_VERSION}")));
    }
    let request = request.ok_or_else(|| malformed("missing field `request`"))?;
    let (rest, [object, old_object]) = take_members(request, ["object", "oldObject"]).map_err(malformed)?;
    let mut request = ReceivedRequest { object, old_object, ..serde_json::from_str(&rest).map_err(malformed)? };
    let user = std::mem::take(&mut request.user_info);
    let review = request.to_review(path.phase, user, deadline.saturating_duration_since(Instant::now()))?;
    let decision = decide(state, path.plugin, &review).await?;
    encode(&request.uid, &decision).map_err(|error| Rejection(StatusCode::INTERNAL_SERVER_ERROR, error.to_string()))
}

/// The answer must be sent before the `?timeout=` of the API server ends.
fn time_to_answer(query: Option<&str>) -> Duration {
    let given = query.unwrap_or_default().split('&').find_map(|pair| pair.strip_prefix("timeout="));
    let timeout =
        given.and_then(|text| humantime::parse_duration(text).ok()).unwrap_or(DEFAULT_TIMEOUT).min(MAX_TIMEOUT);
    timeout - TIMEOUT_MARGIN.min(timeout / 2)
}

async fn read_body(body: Incoming, deadline: Instant) -> Result<Bytes, Rejection> {
    let too_large = || {
        Rejection(
            StatusCode::PAYLOAD_TOO_LARGE,
            format!("the review is larger than the limit of {} MiB", MAX_BODY_BYTES >> 20),
        )
    };
    if body.size_hint().lower() > MAX_BODY_BYTES as u64 {
        return Err(too_large());
    }
    match timeout_at(deadline, Limited::new(body, MAX_BODY_BYTES).collect()).await {
        Ok(Ok(collected)) => Ok(collected.to_bytes()),
        Ok(Err(error)) if error.is::<LengthLimitError>() => Err(too_large()),
        _ => Err(Rejection(StatusCode::REQUEST_TIMEOUT, "the review did not arrive whole".to_owned())),
    }
}

fn malformed(why: impl std::fmt::Display) -> Rejection {
    Rejection(StatusCode::BAD_REQUEST, format!("the body is not an AdmissionReview: {why}"))
}

impl<'a> ReceivedRequest<'a> {
    fn to_review(&'a self, phase: Phase, user: User, timeout: Duration) -> Result<Review<'a>, Rejection> {
        let GroupVersionKind { group, version, kind } = &self.kind;
        let kind =
            if group.is_empty() { Kind::new(version, kind) } else { Kind::new(&format!("{group}/{version}"), kind) };
        let object = |json: Option<&'a str>, key: &str| {
            let json = json.filter(|json| json.starts_with('{'));
            json.ok_or_else(|| malformed(format!("`request.{key}` is not an object")))
        };
        let (object, old) = match self.operation {
            Operation::Create => (object(self.object, "object")?, None),
            Operation::Update => (object(self.object, "object")?, Some(object(self.old_object, "oldObject")?)),
            Operation::Delete => (object(self.old_object, "oldObject")?, None),
        };
        Ok(Review {
            phase,
            kind: kind.map_err(malformed)?,
            namespace: Some(&*self.namespace).filter(|namespace| !namespace.is_empty()),
            operation: self.operation,
            subresource: Some(&*self.sub_resource).filter(|name| !name.is_empty()),
            dry_run: self.dry_run.unwrap_or_default(),
            user,
            object,
            old,
            timeout,
        })
    }
}

async fn decide(state: &AdmissionState, id: &str, review: &Review<'_>) -> Result<Decision, Rejection> {
    let unanswered = match state.endpoints.get(id) {
        Some(endpoint) => match endpoint.review(review).await {
            Ok(decision) => return Ok(decision),
            Err(unanswered) => unanswered,
        },
        None => Unanswered::Off,
    };
    // While a plugin is added or removed, the replicas and the webhooks disagree for a short time.
    if unanswered == Unanswered::Off && !state.registration.lock().missing_plugins.contains(id) {
        let mut decision = Decision::default();
        decision
            .warnings
            .push(format!("plugin `{id}` did not review this request, since it is being added or removed"));
        return Ok(decision);
    }
    // The API server shows the body of a 500 to the user, and not that of a 503.
    let why = format!("plugin `{id}` cannot review the request: {unanswered}; see `kubehook status`");
    Err(Rejection(StatusCode::INTERNAL_SERVER_ERROR, why))
}

fn encode(uid: &str, decision: &Decision) -> serde_json::Result<Vec<u8>> {
    let status = decision.denial.as_ref().map(|denial| {
        let (code, reason) = if denial.is_error { (500, "InternalError") } else { (403, "Forbidden") };
        SentStatus { code, reason, message: &denial.message }
    });
    let patch = Some(&decision.patch).filter(|patch| !patch.is_empty()).map(serde_json::to_vec).transpose()?;
    let response = SentResponse {
        uid,
        allowed: status.is_none(),
        status,
        warnings: &decision.warnings,
        patch_type: patch.as_ref().map(|_| "JSONPatch"),
        patch: patch.map(|json| BASE64_STANDARD.encode(json)),
    };
    serde_json::to_vec(&Sent { api_version: API_VERSION, kind: "AdmissionReview", response })
}

#[cfg(test)]
mod tests {
    use super::time_to_answer;

    #[test]
    fn the_answer_is_due_before_the_timeout_of_the_api_server() {
        let queries = [None, Some("timeout=5s"), Some("a=b&timeout=1s"), Some("timeout=1m0s"), Some("timeout=soon")];
        assert_eq!(queries.map(|query| time_to_answer(query).as_millis()), [9000, 4000, 500, 29_000, 9000]);
    }
}
