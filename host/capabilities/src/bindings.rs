//! Generated from `wit/`.

wasmtime::component::bindgen!({
    path: "wit",
    world: "plugin",
    imports: {
        "kubehook:plugin/events.[method]event.still-exists": async | trappable,
        default: trappable,
    },
    exports: { default: async },
    with: {
        "kubehook:plugin/objects.object": kubehook_cluster::Object,
        "kubehook:plugin/events.event": crate::interfaces::events::Occasion,
    },
});
