// The request at admission, and the patch that answers it.
#include "call.h"

static kh_objects_own_object_t old_object;
static bool holds_old_object;

const char *kh_admission_json(void) {
    bindings_string_t json;
    return kh_admission_request(&json) ? kh_take(&json) : NULL;
}

bool kh_old_object(kh_object *old) {
    if (!holds_old_object) {
        holds_old_object = kh_admission_old_object(&old_object);
    }
    if (holds_old_object) {
        *old = kh_objects_borrow_object(old_object);
    }
    return holds_old_object;
}

void kh_admission_finish(void) {
    if (holds_old_object) {
        kh_objects_object_drop_own(old_object);
        holds_old_object = false;
    }
}

kh_outcome kh_admission_mutate(kh_event event, kh_object object, bindings_string_t *patch) {
    bindings_string_t whole;
    kh_objects_method_object_json(object, &whole);
    const char *before = kh_take(&whole);
    const char *after = before;
    kh_outcome outcome = plugin_on_mutate(event, object, &after);
    if (outcome != KH_OK) {
        return outcome;
    }
    if (kh_check_reads() != KH_OK) {
        return kh_check_reads();
    }
    if (!after) {
        return kh_permanent("`plugin_on_mutate` set `json` to NULL; check the pointers and values of `kh_json_set`");
    }
    bindings_string_t error;
    if (!kh_admission_make_patch(object, KH_STR(before), KH_STR(after), patch, &error)) {
        return kh_permanent("%s", kh_take(&error));
    }
    return KH_OK;
}
