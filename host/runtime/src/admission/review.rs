//! One request that the API server asks about, and the calls that it leads to.

use std::sync::Arc;
use std::time::Duration;

use kubehook_capabilities::{AdmissionRequest, Effects, Operation, Phase, ReviewArguments, TraceEvent, User};
use kubehook_cluster::{Decoder, Kind, Object, Projection};
use kubehook_informer::{Change, Event};
use tokio::time::{Instant, timeout_at};

use crate::load::{ReviewPool, Route};

/// A request to review.
pub struct Review<'a> {
    /// Whether the plugin is asked to mutate or to validate.
    pub phase: Phase,
    /// The kind of the objects.
    pub kind: Kind,
    /// The namespace of the request. It is ignored for a cluster-scoped kind.
    pub namespace: Option<&'a str>,
    /// What the request does.
    pub operation: Operation,
    /// The subresource that the request goes to.
    pub subresource: Option<&'a str>,
    /// Whether the API server will store nothing.
    pub dry_run: bool,
    /// Who makes the request.
    pub user: User,
    /// The JSON of the submitted object, or for a delete of the stored one.
    pub object: &'a str,
    /// For an update, the JSON of the stored object.
    pub old: Option<&'a str>,
    /// How long the answer may take.
    pub timeout: Duration,
}

/// A review that one version of a plugin is answering.
pub(super) struct Reviewing<'a> {
    pub pool: &'a ReviewPool,
    pub review: &'a Review<'a>,
    pub deadline: Instant,
}

impl Reviewing<'_> {
    pub fn namespace(&self, route: &Route) -> Option<&str> {
        self.review.namespace.filter(|_| route.resource.namespaced)
    }

    pub fn decode(&self, route: &Route, json: &str, projection: &Arc<Projection>) -> Result<Object, String> {
        let mut decoder = Decoder::new(Arc::clone(&route.resource), Arc::clone(projection));
        let object = decoder.decode_submitted(json, self.namespace(route));
        object.map_err(|error| format!("the object cannot be read: {error}"))
    }

    pub fn request(&self, old: Option<Object>) -> Arc<AdmissionRequest> {
        let Review { operation, subresource, dry_run, user, .. } = self.review;
        let subresource = subresource.map(str::to_owned);
        Arc::new(AdmissionRequest { operation: *operation, subresource, dry_run: *dry_run, user: user.clone(), old })
    }

    /// Calls the plugin for `object`. The error says why the call did not succeed before the deadline.
    pub async fn call(
        &self,
        route: &Route,
        object: &Object,
        request: Option<Arc<AdmissionRequest>>,
    ) -> Result<Effects, String> {
        let Review { phase, operation, timeout, .. } = *self.review;
        let change = match operation {
            Operation::Create | Operation::Update => Change::Add { initial: false },
            Operation::Delete => Change::Delete { final_state_unknown: false },
        };
        let logger = &self.pool.context.logger;
        let subject = logger.is_observed().then(|| object.to_string());
        let subject = subject.as_deref();
        let detail = request.is_none().then_some("the old object");
        logger.trace(TraceEvent::Called { handler: phase.as_str(), subject, detail, attempt: 1 });

        let event = &Event::new(change, object.clone());
        let call = self.pool.call(ReviewArguments { phase, subscription: &route.name, event, request });
        let result = match timeout_at(self.deadline, call).await {
            Ok(result) => result.map_err(|failure| failure.to_string()),
            Err(_) => Err(format!("it did not answer within {timeout:.1?}")),
        };
        result.iter().for_each(|effects| logger.trace(TraceEvent::Reported(&effects.findings)));
        logger.trace(TraceEvent::Returned);
        result
    }
}
