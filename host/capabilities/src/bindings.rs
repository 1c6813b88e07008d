//! The bindings that wasmtime generates from `wit/`, and the host's types for the WIT's resources.

use std::sync::Arc;

use kubehook_informer::Event;

wasmtime::component::bindgen!({
    path: "wit",
    world: "plugin",
    imports: {
        "kubehook:plugin/events.[method]event.still-exists": async | trappable,
        "kubehook:plugin/outbound": async | trappable,
        "kubehook:plugin/reads.cached": async | trappable,
        "kubehook:plugin/reads.live": async | trappable,
        "kubehook:plugin/reads.live-page": async | trappable,
        "kubehook:plugin/subscriptions.kinds": async | trappable,
        "kubehook:plugin/subscriptions.subscribe": async | trappable,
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
}
