// Reads of the parts that a partial object lacks.
#include "call.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static kh_outcome missing_read;

bool kh_partial(kh_object object) {
    return kh_objects_method_object_partial(object);
}

bool kh_lacks(kh_object object, const char *pointer) {
    bool lacks = false;
    bindings_string_t error;
    if (!kh_objects_method_object_lacks(object, KH_STR(pointer), &lacks, &error)) {
        fprintf(stderr, "%s\n", kh_take(&error));
        abort();
    }
    return lacks;
}

kh_outcome kh_check_reads(void) {
    return missing_read;
}

bool kh_partial_require(kh_object object, const char *pointer) {
    if (!kh_partial(object) || !kh_lacks(object, pointer)) {
        return true;
    }
    if (missing_read == KH_OK) {
        kh_types_target_t target = kh_target(object);
        const char *namespace = target.key.namespace_.is_some ? kh_format("%s/", kh_namespace(object)) : "";
        missing_read = kh_permanent("cannot read %s of %s %s%s: the object is partial; check `kh_lacks` first",
                                    *pointer ? pointer : "all", kh_text(target.kind), namespace, kh_name(object));
    }
    return false;
}

void kh_partial_require_entry(kh_object object, const char *map, const char *key) {
    if (!kh_partial(object)) {
        return;
    }
    char *step = kh_call_alloc(2 * strlen(key) + 1);
    char *out = step;
    for (; *key; key++) {
        if (*key == '~' || *key == '/') {
            *out++ = '~';
            *out++ = *key == '~' ? '0' : '1';
        } else {
            *out++ = *key;
        }
    }
    *out = '\0';
    kh_partial_require(object, kh_format("/metadata/%s/%s", map, step));
}

kh_outcome kh_partial_finish(kh_outcome outcome) {
    kh_outcome failure = missing_read;
    missing_read = KH_OK;
    bool is_wrapped = failure && outcome && strcmp(outcome->message, failure->message) == 0;
    return failure && !is_wrapped ? failure : outcome;
}
