// What most handlers read of an object.
#include "call.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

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

uint64_t kh_generation(kh_object object) {
    uint64_t generation = 0;
    bool is_known = kh_partial_require(object, "/metadata/generation");
    return is_known && kh_objects_method_object_generation(object, &generation) ? generation : 0;
}

const char *kh_condition(kh_object object, const char *type) {
    bindings_string_t value;
    bool is_known = kh_partial_require(object, "/status/conditions");
    return is_known && kh_objects_method_object_condition(object, KH_STR(type), &value) ? kh_take(&value) : NULL;
}

const char *kh_pod_spec(kh_object object) {
    bindings_string_t pointer;
    return kh_objects_method_object_pod_spec_pointer(object, &pointer) ? kh_field(object, kh_take(&pointer)) : NULL;
}

// The first owner reference that has the JSON `wanted` at `pointer`.
static const char *find_owner(kh_object object, const char *pointer, const char *wanted) {
    const char *owners = kh_field(object, "/metadata/ownerReferences");
    const char *owner = kh_json_at(owners, "/0");
    for (size_t next = 1; owner; next++) {
        const char *value = kh_json_at(owner, pointer);
        if (value && strcmp(value, wanted) == 0) {
            return owner;
        }
        owner = kh_json_at(owners, kh_format("/%zu", next));
    }
    return NULL;
}

const char *kh_controller(kh_object object) {
    return find_owner(object, "/controller", "true");
}

bool kh_owned_by(kh_object object, kh_object owner) {
    return find_owner(object, "/uid", kh_quote(get(kh_objects_method_object_uid, owner))) != NULL;
}

const char *kh_owner_reference(kh_object owner, bool is_controller) {
    const char *api_version = kh_quote(get(kh_objects_method_object_api_version, owner));
    const char *kind = kh_quote(get(kh_objects_method_object_kind, owner));
    const char *uid = kh_quote(get(kh_objects_method_object_uid, owner));
    const char *controller = is_controller ? ", \"controller\": true" : "";
    return kh_json("{'apiVersion': %s, 'kind': %s, 'name': %s, 'uid': %s%s}", api_version, kind,
                   kh_quote(kh_name(owner)), uid, controller);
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
