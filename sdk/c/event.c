// What most handlers read of an event, and which handler takes it.
#include "call.h"

#include <string.h>

const char *kh_event_id(kh_event event) {
    bindings_string_t id;
    kh_events_method_event_id(event, &id);
    return kh_take(&id);
}

kh_outcome kh_delete_reason(kh_event event, const char **reason) {
    bindings_option_string_t value;
    bindings_string_t error;
    *reason = NULL;
    if (!kh_events_method_event_delete_reason(event, &value, &error)) {
        return kh_retry("%s", kh_take(&error));
    }
    if (value.is_some) {
        *reason = kh_take(&value.val);
    }
    return KH_OK;
}

bool kh_unsubscribed(kh_event event) {
    return kh_events_method_event_unsubscribed(event);
}

static const kh_route *find_route(const char *name, const kh_route *routes, size_t count) {
    for (size_t index = 0; index < count; index++) {
        if (routes[index].name && strcmp(routes[index].name, name) == 0) {
            return &routes[index];
        }
    }
    return NULL;
}

kh_outcome kh_dispatch(kh_event event, kh_object object, const kh_route *routes, size_t count) {
    bindings_string_t value;
    kh_events_method_event_subscription(event, &value);
    const char *subscription = kh_take(&value);
    kh_objects_method_object_kind(object, &value);
    const char *kind = kh_take(&value);

    const kh_route *route = find_route(subscription, routes, count);
    if (!route) {
        route = find_route(kind, routes, count);
    }
    if (!route && count > 0 && !routes[count - 1].name) {
        route = &routes[count - 1];
    }
    if (!route) {
        return kh_permanent("no handler for the subscription `%s` or the kind %s", subscription, kind);
    }
    return route->handler(event, object);
}
