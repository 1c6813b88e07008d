// A kubehook plugin in C. Every function of the host is in bindings.h, and is documented there.
//
// Text is UTF-8. A string or a failure from this header lasts until the running call ends, and is then freed for you:
// use `strdup` to keep a string. What a function of bindings.h gives is yours to free or drop.
#ifndef KUBEHOOK_H
#define KUBEHOOK_H

#include <stdbool.h>

#include "bindings.h" // IWYU pragma: export

#define KH_PRINTF __attribute__((format(printf, 1, 2)))

// A handler borrows these until it returns.
typedef kh_events_borrow_event_t kh_event;
typedef kh_objects_borrow_object_t kh_object;

// How a call ends: KH_OK, which is NULL, or a failure.
typedef const struct kh_failure *kh_outcome;
#define KH_OK ((kh_outcome)NULL)

typedef struct kh_request {
    const char *query;
    bindings_list_tuple2_string_string_t headers;
    bindings_list_u8_t body;
} kh_request;

// What it points to is copied when the handler has returned, so that must not be on the handler's stack.
typedef exports_kh_hooks_response_t kh_response;

// --- What a plugin defines. Only `plugin_manifest` is always needed.

// What the plugin is called, watches and needs, as JSON.
const char *plugin_manifest(void);
// Starts an instance. `config` is the JSON of the settings' `config`.
kh_outcome plugin_init(const char *config);
// Add, update and resync all come here, unless their own functions are defined.
kh_outcome plugin_on_change(kh_event event, kh_object object);
kh_outcome plugin_on_add(kh_event event, kh_object object);
kh_outcome plugin_on_update(kh_event event, kh_object old, kh_object object);
kh_outcome plugin_on_resync(kh_event event, kh_object object);
// The object was deleted, or left the subscription. It may be partial, as may the `old` of an update.
kh_outcome plugin_on_delete(kh_event event, kh_object object);
// Every object that existed at the start has had one call.
kh_outcome plugin_on_synced(void);
kh_outcome plugin_on_timer(const char *name);
// The host releases the object once this succeeds. It may be called more than once.
// A plugin that has a subscription with a finalizer does not load without it.
kh_outcome plugin_on_finalize(kh_event event, kh_object object);
// `maps` is a JSON array of the settings' `configMaps`.
kh_outcome plugin_on_configure(const char *maps);
// `response` starts as an empty 200.
kh_outcome plugin_on_request(const kh_request *request, kh_response *response);

// --- Failures

// The host calls again after a backoff.
KH_PRINTF kh_outcome kh_retry(const char *format, ...);
// Calling again would not help.
KH_PRINTF kh_outcome kh_permanent(const char *format, ...);
// Frees a problem, and fails with it: permanently if it is `invalid`.
kh_outcome kh_fail(kh_types_problem_t *problem);
// The same for a problem of `kh_outbound_send`, where `forbidden` is permanent too.
kh_outcome kh_fail_send(kh_types_problem_t *problem);
// KH_OK for 2xx, a retry for 408, 429 and 5xx, and otherwise a permanent failure.
kh_outcome kh_check_status(const kh_outbound_reply_t *reply);

// --- Events

// Identifies the event, in the form of a UUID. A repeat has the same id, also after a restart or a failover.
const char *kh_event_id(kh_event event);
// Sets `reason` to "deleted", "unselected" or "unsubscribed" in a delete, and to NULL in any other event.
// With a selector on the subscription it can cost one request, and fail with a retry.
kh_outcome kh_delete_reason(kh_event event, const char **reason);
// Whether that reason is "unsubscribed". It never makes a request.
bool kh_unsubscribed(kh_event event);

// --- Objects

const char *kh_name(kh_object object);
// These three give NULL if there is none.
const char *kh_namespace(kh_object object);
const char *kh_label(kh_object object, const char *key);
const char *kh_annotation(kh_object object, const char *key);
// The JSON of the value at a JSON pointer, or NULL if there is none. It aborts if `pointer` is not one.
// In an array, a step `*` stands for every element, and the result is an array.
const char *kh_field(kh_object object, const char *pointer);
// The object as reads and writes name it.
kh_types_target_t kh_target(kh_object object);
// Reports a finding, such as {"rule": "owner-label", "result": "fail", "message": "…"}.
void kh_report(kh_event event, const char *json);

// --- Partial objects
//
// For a part that a partial object lacks, `kh_label`, `kh_annotation` and `kh_field` give NULL, and the call then fails
// permanently whatever its handler returns. Its later writes and HTTP requests are refused as `invalid`.
// The functions of bindings.h give the known fields, and fail nothing.

// Whether only a part of the object is known, as for a Secret that was deleted while the host was down.
bool kh_partial(kh_object object);
// Whether the value at a JSON pointer, or some of it, is unknown. It aborts if `pointer` is not one.
bool kh_lacks(kh_object object, const char *pointer);
// The failure of this call's first read of a missing part, or KH_OK.
kh_outcome kh_check_reads(void);

// --- Strings

KH_PRINTF const char *kh_format(const char *format, ...);
// Copies a string of the bindings, which has no NUL at its end. The original is still yours to free.
const char *kh_text(bindings_string_t string);
// The same, and frees the original.
const char *kh_take(bindings_string_t *string);
// Views of `text` for the bindings. They copy nothing, so do not free them.
bindings_string_t kh_string(const char *text);
bindings_list_u8_t kh_bytes(const char *text);
// A pointer to a `kh_string`, which is what their functions take.
#define KH_STR(text) ((bindings_string_t[]){kh_string(text)})

// --- JSON

// As `kh_format`, with each ' in the format itself turned into ": kh_json("{'name': %s}", kh_quote(name)).
KH_PRINTF const char *kh_json(const char *format, ...);
// `text` as a JSON string, or `null` for NULL.
const char *kh_quote(const char *text);
// The text of a JSON string. It is NULL for any other value, and for NULL.
const char *kh_unquote(const char *json);
// The JSON of the value at a JSON pointer such as `/items/0/name`, or NULL if there is none. It does not validate.
const char *kh_json_at(const char *json, const char *pointer);

#endif
