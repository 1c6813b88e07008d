//! The path of every request: pauses that the server has asked for, its warnings, and whether it accepts this host.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use http::response::Parts;
use http::{HeaderMap, Method, Request, Response, StatusCode, header};
use kube::client::Body;
use parking_lot::Mutex;
use tokio::time::Instant;
use tracing::{info, warn};

use super::{ApiServer, wire};
use crate::text::shortened;
use crate::{Mask, Reason, Resource, SourceError};

/// How long a request waits out pauses before it fails. That is half of a plugin's default time for a call.
pub(super) const DEFAULT_PATIENCE: Duration = Duration::from_secs(5);
const MAX_REPEATS: u32 = 10;
const MAX_REMEMBERED_WARNINGS: usize = 1000;
const MAX_WARNING_BYTES: usize = 1 << 10;

/// What the server's answers have shown so far. Every user that the host acts as shares it.
#[derive(Default)]
pub(super) struct Feedback {
    pauses: Mutex<HashMap<Flow, Pause>>,
    shown_warnings: Mutex<HashSet<String>>,
    pub authentication_error: Mutex<Option<String>>,
}

/// The requests that one `Retry-After` holds back. A busy kind or user must not stop the renewal of a Lease.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Flow {
    user: Option<String>,
    /// A resource with its group, or one path.
    subject: String,
}

#[derive(Clone, Copy)]
struct Pause {
    until: Instant,
    status: StatusCode,
}

/// One request to the API server.
pub(super) struct Exchange<'a> {
    pub request: http::request::Builder,
    pub body: Vec<u8>,
    /// With `None`, a pause holds back only the requests for this path.
    pub resource: Option<&'a Resource>,
    /// The time that each attempt has to bring the head of an answer.
    pub timeout: Option<Duration>,
    pub mask: Option<&'a Mask>,
}

impl<'a> Exchange<'a> {
    pub fn get(resource: Option<&'a Resource>, path: &str, accept: &str) -> Self {
        let request = Request::get(path).header(header::ACCEPT, accept);
        Self { request, body: Vec::new(), resource, timeout: None, mask: None }
    }
}

impl ApiServer {
    /// Sends a request, and repeats it after a `Retry-After` while that cannot take effect twice.
    pub(super) async fn exchange(&self, exchange: Exchange<'_>) -> Result<(Parts, Body), SourceError> {
        let Exchange { mut request, body, resource, timeout, mask } = exchange;
        if let Some(user) = &self.impersonated {
            request = request.header("impersonate-user", user);
        }
        let request = request.body(body).map_err(|error| SourceError::new(Reason::Invalid, error.to_string()))?;
        let subject = match resource {
            Some(resource) => format!("{}.{}", resource.plural, resource.kind.group()),
            None => request.uri().path().to_owned(),
        };
        let flow = Flow { user: self.impersonated.clone(), subject };
        let deadline = Instant::now() + self.patience;
        let mut repeats = 0;
        loop {
            self.feedback.wait_out_pause(&flow, deadline).await?;
            let (head, body) = self.attempt(&request, timeout).await?;
            self.feedback.show_warnings(&head.headers, mask);
            let had_no_effect = request.method() == Method::GET || head.status == StatusCode::TOO_MANY_REQUESTS;
            match self.feedback.record_pause(&flow, &head) {
                Some(until) if had_no_effect && until <= deadline && repeats < MAX_REPEATS => repeats += 1,
                _ => return Ok((head, body)),
            }
        }
    }

    async fn attempt(
        &self,
        request: &Request<Vec<u8>>,
        timeout: Option<Duration>,
    ) -> Result<(Parts, Body), SourceError> {
        let result = match timeout {
            Some(timeout) => within(timeout, self.client.send(request)).await,
            None => self.client.send(request).await,
        };
        let status = result.as_ref().map(Response::status).map_err(SourceError::clone);
        let refusal = match status {
            Ok(StatusCode::UNAUTHORIZED) => Some(wire::UNAUTHORIZED.to_owned()),
            Err(error) if error.reason == Reason::Unauthenticated => Some(error.message),
            Ok(_) => None,
            Err(_) => return Ok(result?.into_parts()),
        };
        let is_refused = refusal.is_some() && self.is_refused_everywhere(request).await;
        self.feedback.set_authentication_error(refusal.filter(|_| is_refused));
        Ok(result?.into_parts())
    }

    /// An aggregated API or an admission policy can answer 401 to credentials that the API server accepts.
    async fn is_refused_everywhere(&self, refused: &Request<Vec<u8>>) -> bool {
        let mut greeting = Request::new(Vec::new());
        *greeting.uri_mut() = http::Uri::from_static("/api");
        refused.uri() == greeting.uri()
            || !self.client.send(&greeting).await.is_ok_and(|response| response.status() != StatusCode::UNAUTHORIZED)
    }
}

/// Fails if `answer` takes longer than `limit`.
pub(super) async fn within<T>(
    limit: Duration,
    answer: impl Future<Output = Result<T, SourceError>>,
) -> Result<T, SourceError> {
    let silent = |_| SourceError::new(Reason::Silent, format!("the API server did not answer within {limit:?}"));
    tokio::time::timeout(limit, answer).await.map_err(silent)?
}

impl Feedback {
    /// Fails at once, with nothing sent, if the pause lasts past `deadline`.
    async fn wait_out_pause(&self, flow: &Flow, deadline: Instant) -> Result<(), SourceError> {
        loop {
            let pause = self.pauses.lock().get(flow).copied();
            let Some(Pause { until, status }) = pause.filter(|pause| pause.until > Instant::now()) else {
                return Ok(());
            };
            if until > deadline {
                let message = format!("the API server answered {}, and asked for a pause", status.as_u16());
                let retry_after = Some(until - Instant::now());
                return Err(SourceError { retry_after, ..SourceError::new(Reason::Unavailable, message) });
            }
            tokio::time::sleep_until(until).await;
        }
    }

    /// Returns when the pause ends that this answer asks for, if it asks for one.
    fn record_pause(&self, flow: &Flow, head: &Parts) -> Option<Instant> {
        let is_busy = head.status == StatusCode::TOO_MANY_REQUESTS || head.status.is_server_error();
        let length = wire::retry_after(&head.headers).filter(|_| is_busy)?;
        let now = Instant::now();
        let asked = Pause { until: now + length, status: head.status };
        let mut pauses = self.pauses.lock();
        pauses.retain(|_, pause| pause.until > now);
        let pause = pauses.entry(flow.clone()).or_insert(asked);
        pause.until = pause.until.max(asked.until);
        Some(pause.until)
    }

    /// Logs each warning once.
    fn show_warnings(&self, headers: &HeaderMap, mask: Option<&Mask>) {
        for warning in headers.get_all(header::WARNING).iter().flat_map(|value| wire::warnings(value.as_bytes())) {
            let warning = shortened(&mask.map_or_else(|| warning.clone(), |mask| mask(&warning)), MAX_WARNING_BYTES);
            let mut shown = self.shown_warnings.lock();
            if shown.len() >= MAX_REMEMBERED_WARNINGS {
                shown.clear();
            }
            if shown.insert(warning.clone()) {
                warn!("the API server warns: {warning}");
            }
        }
    }

    fn set_authentication_error(&self, error: Option<String>) {
        let is_accepted = error.is_none();
        let earlier = std::mem::replace(&mut *self.authentication_error.lock(), error);
        if earlier.is_some() && is_accepted {
            info!("the API server accepts the credentials again");
        }
    }
}
