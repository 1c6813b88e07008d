// Writes and HTTP requests. They are refused once the call has read a missing part, and so may have misread a NULL.
#include "call.h"

// generated.c gives the bindings these names.
__typeof__(kh_writes_create) kh_unguarded_writes_create;
__typeof__(kh_writes_apply) kh_unguarded_writes_apply;
__typeof__(kh_writes_merge_patch) kh_unguarded_writes_merge_patch;
__typeof__(kh_writes_json_patch) kh_unguarded_writes_json_patch;
__typeof__(kh_writes_delete) kh_unguarded_writes_delete;
__typeof__(kh_writes_record_event) kh_unguarded_writes_record_event;
__typeof__(kh_writes_strategic_merge_patch) kh_unguarded_writes_strategic_merge_patch;
__typeof__(kh_writes_merge_status) kh_unguarded_writes_merge_status;
__typeof__(kh_subresources_create) kh_unguarded_subresources_create;
__typeof__(kh_subresources_update) kh_unguarded_subresources_update;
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

bool kh_writes_strategic_merge_patch(kh_writes_target_t *target, bindings_string_t *json, bindings_string_t *options,
                                     kh_writes_own_object_t *ret, kh_writes_problem_t *err) {
    return may_act(err) && kh_unguarded_writes_strategic_merge_patch(target, json, options, ret, err);
}

bool kh_writes_merge_status(kh_writes_borrow_object_t of, bindings_string_t *json, bool *ret,
                            kh_writes_problem_t *err) {
    return may_act(err) && kh_unguarded_writes_merge_status(of, json, ret, err);
}

bool kh_subresources_create(kh_subresources_target_t *target, bindings_string_t *subresource, bindings_string_t *json,
                            bindings_string_t *options, bindings_string_t *ret, kh_subresources_problem_t *err) {
    return may_act(err) && kh_unguarded_subresources_create(target, subresource, json, options, ret, err);
}

bool kh_subresources_update(kh_subresources_target_t *target, bindings_string_t *subresource, bindings_string_t *json,
                            bindings_string_t *options, bindings_string_t *ret, kh_subresources_problem_t *err) {
    return may_act(err) && kh_unguarded_subresources_update(target, subresource, json, options, ret, err);
}

bool kh_outbound_send(bindings_string_t *method, bindings_string_t *url, bindings_list_tuple2_string_string_t *headers,
                      bindings_list_u8_t *body, uint64_t *maybe_milliseconds, kh_outbound_reply_t *ret,
                      kh_outbound_problem_t *err) {
    return may_act(err) && kh_unguarded_outbound_send(method, url, headers, body, maybe_milliseconds, ret, err);
}

bool kh_set_condition(kh_object object, const char *type, const char *status, const char *reason, const char *message,
                      bool *has_changed, kh_types_problem_t *problem) {
    const char *fields = kh_json("{'conditions': [{'type': %s, 'status': %s, 'reason': %s, 'message': %s}]}",
                                 kh_quote(type), kh_quote(status), kh_quote(reason), kh_quote(message ? message : ""));
    return kh_writes_merge_status(object, KH_STR(fields), has_changed ? has_changed : &(bool){false}, problem);
}

bool kh_scale(kh_types_target_t target, uint32_t replicas, kh_types_problem_t *problem) {
    const char *patch = kh_json("{'spec': {'replicas': %u}}", replicas);
    kh_objects_own_object_t scale;
    if (!kh_writes_merge_patch(&target, KH_STR(patch), KH_STR(kh_json("{'subresource': 'scale'}")), &scale, problem)) {
        return false;
    }
    kh_objects_object_drop_own(scale);
    return true;
}

bool kh_evict(kh_types_key_t pod, const char *options, kh_types_problem_t *problem) {
    kh_types_target_t target = {kh_string("v1"), kh_string("Pod"), pod};
    bindings_string_t answer;
    if (!kh_subresources_create(&target, KH_STR("eviction"), KH_STR("{}"), KH_STR(options), &answer, problem)) {
        return false;
    }
    bindings_string_free(&answer);
    return true;
}

bool kh_token(kh_types_key_t account, const char *spec, const char **token, kh_types_problem_t *problem) {
    kh_types_target_t target = {kh_string("v1"), kh_string("ServiceAccount"), account};
    const char *request = kh_json("{'spec': %s}", spec);
    bindings_string_t answer;
    if (!kh_subresources_create(&target, KH_STR("token"), KH_STR(request), KH_STR("{}"), &answer, problem)) {
        return false;
    }
    *token = kh_unquote(kh_json_at(kh_take(&answer), "/status/token"));
    if (!*token) {
        bindings_string_dup(&problem->reason, "unavailable");
        bindings_string_dup(&problem->message, "the API server returned no token");
    }
    return *token != NULL;
}
