//! The events that are posted to the plugin.
//!
//! A request is `POST /plugins/cloudevents`, with one event in binary or structured mode. The answers are:
//!
//! - 200 if the status was written, and 202 if the resync has begun.
//! - 400 if the event is malformed or has another action. The body names the fault.
//! - 403 if the grant or RBAC does not cover the object's status.
//! - 404 if the object does not exist, has another UID or no status subresource, or the plugin has no subscription to
//!   its resource.
//! - 409 if the version is stale.
//! - 415 for a batch, or for a structured event that is not JSON.
//! - 422 if the status or a name is not valid.
//! - 503 if the cluster did not answer. The sender should retry.

mod resync;
mod status;

use kubehook_sdk::inbound::{Request, Response};
use serde::de::DeserializeOwned;

use crate::binding::CloudEvent;
use crate::ocm::EventType;
use crate::refusal::Refusal;

pub fn serve(request: &Request) -> Result<Response, Refusal> {
    let event = CloudEvent::decode(request)?;
    let text = event.get("type").unwrap_or_default();
    let EventType { resource, part, action } = EventType::parse(text).ok_or_else(|| {
        Refusal::new(400, format!("the type {text:?} is not GROUP.VERSION.RESOURCE.<spec|status>.ACTION"))
    })?;
    match (part, action) {
        ("status", "update_request") => status::update(&resource, &event),
        (_, "resync_request") => resync::start(&resource, &event),
        _ => Err(Refusal::new(
            400,
            format!("the {part} action {action:?} is not supported: send a status update_request or a resync_request"),
        )),
    }
}

/// An event without data has the default.
fn data<T: DeserializeOwned + Default>(event: &CloudEvent) -> Result<T, Refusal> {
    let Some(json) = event.data.as_deref().map(|data| data.get()) else { return Ok(T::default()) };
    // serde would fill a struct from an array too.
    if !json.starts_with('{') {
        return Err(Refusal::malformed("its data is not a JSON object"));
    }
    serde_json::from_str(json).map_err(|error| Refusal::malformed(format!("in its data: {error}")))
}
