// The exports of the WIT. Each owns its arguments, and the bindings free what it returns.
#include "call.h"

#include <stdio.h>
#include <string.h>

typedef exports_kh_handlers_failure_t failure_t;

// The finalize handler has no default, so that its address is NULL unless the plugin defines it.
__attribute__((weak)) kh_outcome plugin_on_finalize(kh_event event, kh_object object);

// Without a handler, the host would release each object with nothing cleaned up.
static kh_outcome check_finalizers(void) {
    if (plugin_on_finalize) {
        return KH_OK;
    }
    kh_outcome outcome = KH_OK;
    kh_subscriptions_list_subscription_info_t current;
    kh_subscriptions_current(&current);
    for (size_t index = 0; outcome == KH_OK && index < current.len; index++) {
        if (current.ptr[index].finalizer) {
            outcome = kh_permanent("subscription `%s` has a finalizer, but the plugin has no finalize handler\n"
                                   "define `plugin_on_finalize`, or set `finalizer: false` and run `kubehook release`",
                                   kh_text(current.ptr[index].name));
        }
    }
    kh_subscriptions_list_subscription_info_free(&current);
    return outcome;
}

static bool finish(kh_outcome outcome, failure_t *error) {
    outcome = kh_partial_finish(outcome);
    bool is_ok = outcome == KH_OK;
    if (!is_ok && outcome->is_permanent) {
        error->tag = EXPORTS_KH_HANDLERS_FAILURE_PERMANENT;
        bindings_string_dup(&error->val.permanent, outcome->message);
    } else if (!is_ok) {
        error->tag = EXPORTS_KH_HANDLERS_FAILURE_RETRY;
        bindings_string_dup(&error->val.retry, outcome->message);
    }
    kh_admission_finish();
    kh_call_end();
    return is_ok;
}

void exports_kh_handlers_manifest(bindings_string_t *json) {
    bindings_string_dup(json, plugin_manifest());
    kh_call_end();
}

bool exports_kh_handlers_init(bindings_string_t *config, failure_t *error) {
    // So that the lines before a trap are not lost with the instance.
    setvbuf(stdout, NULL, _IOLBF, 0);
    const char *json = kh_take(config);
    kh_outcome refusal = check_finalizers();
    return finish(refusal ? refusal : plugin_init(json), error);
}

bool exports_kh_handlers_on_add(kh_event event, kh_object object, failure_t *error) {
    return finish(plugin_on_add(event, object), error);
}

bool exports_kh_handlers_on_update(kh_event event, kh_object old, kh_object object, failure_t *error) {
    return finish(plugin_on_update(event, old, object), error);
}

bool exports_kh_handlers_on_delete(kh_event event, kh_object object, failure_t *error) {
    return finish(plugin_on_delete(event, object), error);
}

bool exports_kh_handlers_on_resync(kh_event event, kh_object object, failure_t *error) {
    return finish(plugin_on_resync(event, object), error);
}

bool exports_kh_handlers_on_synced(failure_t *error) {
    return finish(plugin_on_synced(), error);
}

bool exports_kh_hooks_on_timer(bindings_string_t *name, failure_t *error) {
    return finish(plugin_on_timer(kh_take(name)), error);
}

bool exports_kh_hooks_on_finalize(kh_event event, kh_object object, failure_t *error) {
    return finish(plugin_on_finalize(event, object), error);
}

bool exports_kh_hooks_on_configure(bindings_string_t *json, failure_t *error) {
    return finish(plugin_on_configure(kh_take(json)), error);
}

bool exports_kh_mutation_on_mutate(kh_event event, kh_object object, bindings_string_t *patch, failure_t *error) {
    return finish(kh_admission_mutate(event, object, patch), error);
}

void *cabi_realloc(void *old, size_t old_size, size_t alignment, size_t size);

static void *owned(const void *bytes, size_t size) {
    return size ? memcpy(cabi_realloc(NULL, 0, 1, size), bytes, size) : NULL;
}

static kh_response owned_response(kh_response response) {
    response.body.ptr = owned(response.body.ptr, response.body.len);
    response.headers.ptr = owned(response.headers.ptr, response.headers.len * sizeof *response.headers.ptr);
    for (size_t index = 0; index < response.headers.len; index++) {
        bindings_tuple2_string_string_t *header = &response.headers.ptr[index];
        header->f0.ptr = owned(header->f0.ptr, header->f0.len);
        header->f1.ptr = owned(header->f1.ptr, header->f1.len);
    }
    return response;
}

bool exports_kh_hooks_on_request(bindings_string_t *query, bindings_list_tuple2_string_string_t *headers,
                                 bindings_list_u8_t *body, kh_response *response, failure_t *error) {
    kh_response lent = {.status = 200};
    kh_outcome outcome = plugin_on_request(&(kh_request){kh_take(query), *headers, *body}, &lent);
    if (outcome == KH_OK && kh_check_reads() == KH_OK) {
        *response = owned_response(lent);
    }
    bindings_list_tuple2_string_string_free(headers);
    bindings_list_u8_free(body);
    return finish(outcome, error);
}
