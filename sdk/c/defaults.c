// What a plugin need not define.
#include "call.h"

#define DEFAULT __attribute__((weak))

DEFAULT kh_outcome plugin_init(const char *config) {
    (void)config;
    return KH_OK;
}

// A policy's update or resync that no handler takes would clear its findings, so it goes to the add handler.
DEFAULT kh_outcome plugin_on_change(kh_event event, kh_object object) {
    static bool is_in_add_handler;
    if (is_in_add_handler || !kh_events_method_event_reevaluation(event)) {
        return KH_OK;
    }
    is_in_add_handler = true;
    kh_outcome outcome = plugin_on_add(event, object);
    is_in_add_handler = false;
    return outcome;
}

DEFAULT kh_outcome plugin_on_add(kh_event event, kh_object object) {
    return plugin_on_change(event, object);
}

DEFAULT kh_outcome plugin_on_update(kh_event event, kh_object old, kh_object object) {
    (void)old;
    return plugin_on_change(event, object);
}

DEFAULT kh_outcome plugin_on_resync(kh_event event, kh_object object) {
    return plugin_on_change(event, object);
}

DEFAULT kh_outcome plugin_on_delete(kh_event event, kh_object object) {
    (void)event, (void)object;
    return KH_OK;
}

DEFAULT kh_outcome plugin_on_synced(void) {
    return KH_OK;
}

DEFAULT kh_outcome plugin_on_timer(const char *name) {
    (void)name;
    return KH_OK;
}

DEFAULT kh_outcome plugin_on_configure(const char *maps) {
    (void)maps;
    return KH_OK;
}

DEFAULT kh_outcome plugin_on_request(const kh_request *request, kh_response *response) {
    (void)request;
    *response = (kh_response){.status = 404, .body = kh_bytes("this plugin takes no requests")};
    return KH_OK;
}

DEFAULT kh_outcome plugin_on_mutate(kh_event event, kh_object object, const char **json) {
    (void)event, (void)object, (void)json;
    return kh_permanent("it is granted `mutate`, and has no `plugin_on_mutate`");
}
