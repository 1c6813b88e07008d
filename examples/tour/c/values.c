#include "values.h"

#include <string.h>

const char *or_null(const char *json) {
    return json ? json : "null";
}

const char *cause_of(kh_event event) {
    bindings_string_t cause;
    return kh_events_method_event_cause(event, &cause) ? kh_take(&cause) : NULL;
}

const char *boolean(bool value) {
    return value ? "true" : "false";
}

bool is(bindings_string_t string, const char *text) {
    return strcmp(kh_text(string), text) == 0;
}

const char *text_of(bindings_list_u8_t bytes) {
    return kh_text((bindings_string_t){bytes.ptr, bytes.len});
}

const char *append(const char *list, const char *item) {
    return *list ? kh_format("%s, %s", list, item) : item;
}

bindings_tuple2_string_string_t pair(const char *name, const char *value) {
    return (bindings_tuple2_string_string_t){kh_string(name), kh_string(value)};
}

const char *header(bindings_list_tuple2_string_string_t headers, const char *name) {
    for (size_t index = 0; index < headers.len; index++) {
        if (strcmp(kh_text(headers.ptr[index].f0), name) == 0) {
            return kh_text(headers.ptr[index].f1);
        }
    }
    return NULL;
}

const char *recall(const char *key) {
    bindings_list_u8_t bytes;
    if (!kh_state_get(KH_STR(key), &bytes)) {
        return NULL;
    }
    const char *json = text_of(bytes);
    bindings_list_u8_free(&bytes);
    return json;
}

kh_outcome store(const char *key, const char *json) {
    bindings_list_u8_t bytes = kh_bytes(json);
    bindings_string_t error;
    return kh_state_set(KH_STR(key), &bytes, &error) ? KH_OK : kh_retry("%s", kh_take(&error));
}
