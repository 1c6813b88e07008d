// Prints a line for each event. When a ConfigMap is added or updated, it also runs the errand that its `do` annotation
// names. Deployments go to a reconciler instead. At admission, which has no stdout, it logs the request.
#include <kubehook.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "errands.h"
#include "reconciler.h"
#include "review.h"
#include "values.h"

static char *hook;

const char *plugin_manifest(void) {
    const char *maps = kh_json("{'apiVersion': 'v1', 'kind': 'ConfigMap', 'name': 'maps', "
                               "'operations': ['CREATE', 'UPDATE', 'DELETE'], "
                               "'indexes': {'team': {'label': 'team'}}}");
    const char *workloads = kh_json("{'apiVersion': 'apps/v1', 'kind': 'Deployment', 'name': 'workloads', "
                                    "'namespaceSelector': '!frozen', 'events': ['add', 'update'], 'reconcile': true, "
                                    "'owns': [{'apiVersion': 'v1', 'kind': 'Pod'}]}");
    const char *secrets = kh_json("{'apiVersion': 'v1', 'kind': 'Secret', 'verbs': ['patch']}");
    const char *scales =
        kh_json("{'apiVersion': 'apps/v1', 'kind': 'Deployment', 'subresource': 'scale', 'verbs': ['patch']}");
    return kh_json("{'name': 'tour', 'namespaceLocal': true, 'durableState': true, 'concurrency': 2, "
                   "'subscriptions': [%s, %s], 'needs': {'kubernetes': [%s, %s]}}",
                   maps, workloads, secrets, scales);
}

kh_outcome plugin_init(const char *config) {
    TRY(KH_CHECK_CONFIG(config, "hook"));
    const char *url = kh_unquote(kh_json_at(config, "/hook"));
    if (!url) {
        return kh_permanent("`hook` must be a URL");
    }
    hook = strdup(url);
    return KH_OK;
}

// A partial object may lack its annotations, and reading one would then fail the call.
static const char *note_of(kh_object object) {
    return kh_lacks(object, "/metadata/annotations/note") ? NULL : kh_annotation(object, "note");
}

// The count of calls is in `state`, so it goes on across a restart, and across a reload into another language.
static kh_outcome announce(const char *what, kh_event event, kh_object object, const char *more) {
    const char *earlier = recall("calls");
    const char *calls = kh_format("%llu", (earlier ? strtoull(earlier, NULL, 10) : 0) + 1);
    TRY(store("calls", calls));
    const char *reason = NULL;
    TRY(kh_delete_reason(event, &reason));
    more = kh_json("'id': '%s', 'reason': %s, 'partial': %s, %s", kh_event_id(event), kh_quote(reason),
                   boolean(kh_partial(object)), more);
    bindings_string_t subscription;
    kh_events_method_event_subscription(event, &subscription);
    puts(kh_json("{'event': '%s', 'subscription': %s, 'name': %s, 'note': %s, 'attempt': %u, 'calls': %s, %s}", what,
                 kh_quote(kh_take(&subscription)), kh_quote(kh_name(object)), kh_quote(note_of(object)),
                 kh_events_method_event_attempt(event), calls, more));
    return KH_OK;
}

static kh_outcome on_add(kh_event event, kh_object object) {
    if (kh_admission_active()) {
        log_request();
    } else {
        TRY(announce("add", event, object, kh_json("'initial': %s", boolean(kh_events_method_event_initial(event)))));
    }
    return run_errand(hook, event, object);
}

kh_outcome plugin_on_add(kh_event event, kh_object object) {
    return KH_DISPATCH(event, object, {"Deployment", reconcile}, {NULL, on_add});
}

kh_outcome plugin_on_update(kh_event event, kh_object old, kh_object object) {
    // A route's handler is not given `old`.
    if (strcmp(kh_text(kh_target(object).kind), "Deployment") == 0) {
        return reconcile(event, object);
    }
    const char *old_note = kh_quote(note_of(old));
    const char *old_partial = boolean(kh_partial(old));
    const char *merged = boolean(kh_events_method_event_merged(event));
    const char *more = kh_json("'oldNote': %s, 'oldPartial': %s, 'merged': %s", old_note, old_partial, merged);
    TRY(announce("update", event, object, more));
    return run_errand(hook, event, object);
}

static kh_outcome on_resync(kh_event event, kh_object object) {
    TRY(announce("resync", event, object, kh_json("'cause': %s", kh_quote(cause_of(event)))));
    return judge(event, object);
}

kh_outcome plugin_on_resync(kh_event event, kh_object object) {
    return KH_DISPATCH(event, object, {"Deployment", reconcile}, {NULL, on_resync});
}

kh_outcome plugin_on_delete(kh_event event, kh_object object) {
    if (kh_admission_active()) {
        protect(event, object);
        return KH_OK;
    }
    bool exists = false;
    bindings_string_t error;
    if (!kh_events_method_event_still_exists(event, &exists, &error)) {
        return kh_retry("%s", kh_take(&error));
    }
    const char *unknown = boolean(kh_events_method_event_final_state_unknown(event));
    const char *more = kh_json("'finalStateUnknown': %s, 'stillExists': %s, 'unsubscribed': %s", unknown,
                               boolean(exists), boolean(kh_unsubscribed(event)));
    return announce("delete", event, object, more);
}

kh_outcome plugin_on_finalize(kh_event event, kh_object object) {
    const char *terminating = boolean(kh_objects_method_object_terminating(object));
    return announce("finalize", event, object, kh_json("'terminating': %s", terminating));
}

kh_outcome plugin_on_mutate(kh_event event, kh_object object, const char **json) {
    (void)event, (void)object;
    *json = published(*json);
    return KH_OK;
}

kh_outcome plugin_on_synced(void) {
    kh_log_write(KH_LOG_LEVEL_INFO, KH_STR("synced"));
    return KH_OK;
}

kh_outcome plugin_on_timer(const char *name) {
    puts(kh_json("{'timer': %s}", kh_quote(name)));
    kh_types_problem_t problem;
    return kh_schedule_cancel(KH_STR(name), &problem) ? KH_OK : kh_fail(&problem);
}

kh_outcome plugin_on_configure(const char *maps) {
    for (size_t index = 0;; index++) {
        const char *map = kh_json_at(maps, kh_format("/%zu", index));
        if (!map) {
            return KH_OK;
        }
        const char *data = kh_json_at(map, "/data");
        bool has_data = data && strcmp(data, "null") != 0;
        puts(kh_json("{'configured': %s, 'data': %s}", kh_json_at(map, "/name"), has_data ? data : "{}"));
    }
}

kh_outcome plugin_on_request(const kh_request *request, kh_response *response) {
    static bindings_tuple2_string_string_t headers[2];
    const char *sender = header(request->headers, "x-from");
    headers[0] = pair("x-query", request->query);
    headers[1] = pair("x-to", sender ? sender : "");
    *response = (kh_response){.status = 201, .headers = {headers, 2}, .body = request->body};
    return KH_OK;
}
