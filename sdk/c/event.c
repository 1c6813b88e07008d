// What most handlers read of an event.
#include "call.h"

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
