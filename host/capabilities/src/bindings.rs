//! The bindings that wasmtime generates from `wit/`, and the host's types for the WIT's resources.

use std::sync::Arc;

use kubehook_informer::{DeleteCause, Event};

wasmtime::component::bindgen!({
    path: "wit",
    world: "plugin",
    imports: {
        "kubehook:plugin/events.[method]event.delete-reason": async | trappable,
        "kubehook:plugin/events.[method]event.still-exists": async | trappable,
        "kubehook:plugin/outbound": async | trappable,
        "kubehook:plugin/reads.cached": async | trappable,
        "kubehook:plugin/reads.live": async | trappable,
        "kubehook:plugin/reads.live-page": async | trappable,
        "kubehook:plugin/subscriptions.kinds": async | trappable,
        "kubehook:plugin/subscriptions.subscribe": async | trappable,
        "kubehook:plugin/subresources": async | trappable,
        "kubehook:plugin/writes": async | trappable,
        default: trappable,
    },
    exports: { default: async },
    with: {
        "kubehook:plugin/objects.object": kubehook_cluster::Object,
        "kubehook:plugin/events.event": crate::bindings::EventResource,
    },
});

/// The host's data for the WIT resource `event`.
pub struct EventResource {
    pub subscription: Arc<str>,
    pub event: Event,
    pub attempt: u32,
    /// Whether the call is `on-finalize`, whatever change led to it.
    pub is_finalize: bool,
}

impl EventResource {
    /// Why the object has left, if the call is `on-delete`.
    pub fn delete_cause(&self) -> Option<DeleteCause> {
        self.event.delete_cause.filter(|_| !self.is_finalize)
    }
}
