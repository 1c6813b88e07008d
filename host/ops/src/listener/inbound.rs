//! Passes an HTTP request to a plugin's endpoint. The token is checked before anything is read or counted.

use std::time::Duration;

use bytes::Bytes;
use http::header::AUTHORIZATION;
use http::{Method, Request, Response};
use http_body_util::{BodyExt, LengthLimitError, Limited};
use hyper::body::{Body, Incoming};
use kubehook_runtime::{InboundEndpoints, Refusal};
use percent_encoding::percent_decode_str;
use tokio::time::timeout;

const BODY_TIMEOUT: Duration = Duration::from_secs(30);

pub async fn answer(endpoints: &InboundEndpoints, request: Request<Incoming>) -> Result<Response<Bytes>, Refusal> {
    let (head, body) = request.into_parts();
    let name = head.uri.path().strip_prefix("/plugins/").ok_or(Refusal::Closed)?;
    let endpoint = endpoints.get(&percent_decode_str(name).decode_utf8_lossy())?;
    endpoint.check_token(head.headers.get(AUTHORIZATION).and_then(|value| bearer_token(value.as_bytes())))?;
    if head.method != Method::POST {
        return Err(Refusal::NotPost);
    }
    let permit = endpoint.acquire()?;
    let too_large = Refusal::TooLarge(permit.max_body());
    if body.size_hint().lower() > permit.max_body() {
        return Err(too_large);
    }
    let body = Limited::new(body, permit.max_body().try_into().unwrap_or(usize::MAX)).collect();
    let body = timeout(BODY_TIMEOUT, body).await.map_err(|_| Refusal::Incomplete)?;
    let body = body.map_err(|error| if error.is::<LengthLimitError>() { too_large } else { Refusal::Incomplete })?;
    permit.submit(Request::from_parts(head, body.to_bytes())).await
}

fn bearer_token(authorization: &[u8]) -> Option<&[u8]> {
    let (scheme, token) = authorization.split_at_checked("Bearer ".len())?;
    scheme.eq_ignore_ascii_case(b"Bearer ").then(|| token.trim_ascii())
}
