// Writes and HTTP requests. They are refused once the call has read a missing part, and so may have misread a NULL.
#include "call.h"

// generated.c gives the bindings these names.
__typeof__(kh_writes_create) kh_unguarded_writes_create;
__typeof__(kh_writes_apply) kh_unguarded_writes_apply;
__typeof__(kh_writes_merge_patch) kh_unguarded_writes_merge_patch;
__typeof__(kh_writes_json_patch) kh_unguarded_writes_json_patch;
__typeof__(kh_writes_delete) kh_unguarded_writes_delete;
__typeof__(kh_writes_record_event) kh_unguarded_writes_record_event;
__typeof__(kh_outbound_send) kh_unguarded_outbound_send;

static bool may_act(kh_types_problem_t *problem) {
    kh_outcome missing_read = kh_check_reads();
    if (missing_read != KH_OK) {
        bindings_string_dup(&problem->reason, "invalid");
        bindings_string_dup(&problem->message, missing_read->message);
    }
    return missing_read == KH_OK;
}

bool kh_writes_create(bindings_string_t *json, kh_writes_own_object_t *ret, kh_writes_problem_t *err) {
    return may_act(err) && kh_unguarded_writes_create(json, ret, err);
}

bool kh_writes_apply(bindings_string_t *json, bindings_string_t *options, kh_writes_own_object_t *ret,
                     kh_writes_problem_t *err) {
    return may_act(err) && kh_unguarded_writes_apply(json, options, ret, err);
}

bool kh_writes_merge_patch(kh_writes_target_t *target, bindings_string_t *json, bindings_string_t *options,
                           kh_writes_own_object_t *ret, kh_writes_problem_t *err) {
    return may_act(err) && kh_unguarded_writes_merge_patch(target, json, options, ret, err);
}

bool kh_writes_json_patch(kh_writes_target_t *target, bindings_string_t *json, bindings_string_t *options,
                          kh_writes_own_object_t *ret, kh_writes_problem_t *err) {
    return may_act(err) && kh_unguarded_writes_json_patch(target, json, options, ret, err);
}

bool kh_writes_delete(kh_writes_target_t *target, bindings_string_t *options, kh_writes_problem_t *err) {
    return may_act(err) && kh_unguarded_writes_delete(target, options, err);
}

bool kh_writes_record_event(kh_writes_borrow_object_t about, bool warning, bindings_string_t *reason,
                            bindings_string_t *message, kh_writes_problem_t *err) {
    return may_act(err) && kh_unguarded_writes_record_event(about, warning, reason, message, err);
}

bool kh_outbound_send(bindings_string_t *method, bindings_string_t *url, bindings_list_tuple2_string_string_t *headers,
                      bindings_list_u8_t *body, uint64_t *maybe_milliseconds, kh_outbound_reply_t *ret,
                      kh_outbound_problem_t *err) {
    return may_act(err) && kh_unguarded_outbound_send(method, url, headers, body, maybe_milliseconds, ret, err);
}
