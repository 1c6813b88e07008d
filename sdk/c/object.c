// What most handlers read of an object.
#include "call.h"

#include <stdio.h>
#include <stdlib.h>

static const char *get(void getter(kh_object, bindings_string_t *), kh_object object) {
    bindings_string_t value;
    getter(object, &value);
    return kh_take(&value);
}

const char *kh_name(kh_object object) {
    return get(kh_objects_method_object_name, object);
}

const char *kh_namespace(kh_object object) {
    bindings_string_t value;
    return kh_objects_method_object_namespace(object, &value) ? kh_take(&value) : NULL;
}

const char *kh_label(kh_object object, const char *key) {
    bindings_string_t value;
    if (kh_objects_method_object_label(object, KH_STR(key), &value)) {
        return kh_take(&value);
    }
    kh_partial_require_entry(object, "labels", key);
    return NULL;
}

const char *kh_annotation(kh_object object, const char *key) {
    bindings_string_t value;
    if (kh_objects_method_object_annotation(object, KH_STR(key), &value)) {
        return kh_take(&value);
    }
    kh_partial_require_entry(object, "annotations", key);
    return NULL;
}

const char *kh_field(kh_object object, const char *pointer) {
    if (!kh_partial_require(object, pointer)) {
        return NULL;
    }
    bindings_option_string_t value;
    bindings_string_t error;
    if (!kh_objects_method_object_field(object, KH_STR(pointer), &value, &error)) {
        fprintf(stderr, "%s\n", kh_take(&error));
        abort();
    }
    return value.is_some ? kh_take(&value.val) : NULL;
}

kh_types_target_t kh_target(kh_object object) {
    const char *namespace = kh_namespace(object);
    return (kh_types_target_t){
        .api_version = kh_string(get(kh_objects_method_object_api_version, object)),
        .kind = kh_string(get(kh_objects_method_object_kind, object)),
        .key = {{namespace != NULL, kh_string(namespace ? namespace : "")}, kh_string(kh_name(object))},
    };
}

void kh_report(kh_event event, const char *json) {
    kh_events_method_event_report(event, KH_STR(json));
}
