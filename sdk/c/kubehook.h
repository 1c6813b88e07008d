/// @mainpage
/// Write kubehook plugins in C: include kubehook.h, define plugin_manifest() and some handlers, and run
/// `kubehook build`.
///
/// @code
/// #include <kubehook.h>
/// #include <stdio.h>
///
/// const char *plugin_manifest(void) {
///     return kh_json("{'name': 'hello', 'subscriptions': [{'apiVersion': 'v1', 'kind': 'Pod'}]}");
/// }
///
/// kh_outcome plugin_on_change(kh_event event, kh_object pod) {
///     puts(kh_format("hello, %s", kh_name(pod)));
///     return KH_OK;
/// }
/// @endcode
///
/// - kubehook.h has the handlers, failures, the usual reads and writes, and helpers for JSON. A string or a failure
///   from it is freed when the running call ends, so use `strdup` to keep a string.
/// - bindings.h is generated from the WIT, and has every function of the host: caches, writes, subresources, timers,
///   state, metrics and HTTP. Free each result with its `_free` function, and drop each object that a read or a write
///   returned. The keys of the manifest are described at exports_kh_handlers_manifest().
///
/// A handler returns #KH_OK, kh_retry() or kh_permanent(). `abort` and a failed `assert` are traps: the host logs the
/// message, and retries the call on a new instance.
///
/// Text is UTF-8. `printf` writes to the host's stdout, and `fopen` works in the folders of `allow.files`.

/// @file
/// The handlers that a plugin defines, and helpers whose results last until the running call ends.
#ifndef KUBEHOOK_H
#define KUBEHOOK_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "bindings.h" // IWYU pragma: export

#define KH_PRINTF __attribute__((format(printf, 1, 2)))
/// Two arguments: an array of the values, and its length.
#define KH_ARRAY(type, ...) (type[]){__VA_ARGS__}, sizeof((type[]){__VA_ARGS__}) / sizeof(type)

/// The circumstances of a call. A handler borrows the event until it returns.
typedef kh_events_borrow_event_t kh_event;
/// A Kubernetes object, which stays in the host. A handler borrows the object until it returns.
typedef kh_objects_borrow_object_t kh_object;

/// How a call ends: KH_OK, which is NULL, or a failure.
typedef const struct kh_failure *kh_outcome;
/// The call succeeded.
#define KH_OK ((kh_outcome)NULL)

/// An HTTP request for `plugin_on_request`.
typedef struct kh_request {
    const char *query;
    bindings_list_tuple2_string_string_t headers;
    bindings_list_u8_t body;
} kh_request;

/// The answer to a request. Its headers and body are copied after the handler returns, so keep them off the stack.
typedef exports_kh_hooks_response_t kh_response;

/// @name What a plugin defines
/// Only `plugin_manifest` is always needed.
/// @{

/// What the plugin is called, watches and needs, as JSON.
const char *plugin_manifest(void);
/// Starts an instance. `config` is the JSON of the settings' `config`. Check it with `KH_CHECK_CONFIG`.
kh_outcome plugin_init(const char *config);
/// Add, update and resync all come here, unless their own functions are defined.
kh_outcome plugin_on_change(kh_event event, kh_object object);
/// An object exists that the plugin has not been told of.
kh_outcome plugin_on_add(kh_event event, kh_object object);
/// An object changed. `old` is the version that the plugin last finished with.
kh_outcome plugin_on_update(kh_event event, kh_object old, kh_object object);
/// Nothing changed, but it is time to look at the object again.
kh_outcome plugin_on_resync(kh_event event, kh_object object);
/// The object was deleted, or left the subscription. It may be partial, as may the `old` of an update.
kh_outcome plugin_on_delete(kh_event event, kh_object object);
/// Every object that existed at the start has had one call.
kh_outcome plugin_on_synced(void);
/// A timer from `kh_schedule_every` or `kh_schedule_cron` is due.
kh_outcome plugin_on_timer(const char *name);
/// The host releases the object once this succeeds. It may be called more than once.
/// A plugin that has a subscription with a finalizer does not load without it.
kh_outcome plugin_on_finalize(kh_event event, kh_object object);
/// `maps` is a JSON array of the settings' `configMaps`.
kh_outcome plugin_on_configure(const char *maps);
/// `response` starts as an empty 200.
kh_outcome plugin_on_request(const kh_request *request, kh_response *response);
/// An object is being created or updated, and the plugin is granted `mutate` on it. It may have no name yet.
/// `json` starts as the whole object: replace it with an edited copy, such as `kh_json_set` gives.
/// Setting it to NULL fails the call.
/// The call may be repeated on its own result, and must then change nothing.
kh_outcome plugin_on_mutate(kh_event event, kh_object object, const char **json);

/// @}

/// @name A handler for each kind
/// @{

/// A handler for one subscription or kind.
typedef struct kh_route {
    /// The name of a subscription, such as "pods", or a kind, such as "Pod".
    const char *name;
    kh_outcome (*handler)(kh_event event, kh_object object);
} kh_route;

/// Calls the handler for the event's subscription, or else for the object's kind. With neither, it fails permanently.
/// A last route whose name is NULL takes all other objects.
kh_outcome kh_dispatch(kh_event event, kh_object object, const kh_route *routes, size_t count);
/// For example: `return KH_DISPATCH(event, object, {"Pod", on_pod}, {"Node", on_node});`
#define KH_DISPATCH(event, object, ...) kh_dispatch(event, object, KH_ARRAY(kh_route, __VA_ARGS__))

/// @}

/// @name Config
/// @{

/// Fails permanently if `config` is not a JSON object, or has a key that is not among `keys`.
kh_outcome kh_check_config(const char *config, const char *const *keys, size_t count);
/// For example: `KH_CHECK_CONFIG(config, "label", "severity")`
#define KH_CHECK_CONFIG(config, ...) kh_check_config(config, KH_ARRAY(const char *, __VA_ARGS__))

/// @}

/// @name Failures
/// @{

/// The host calls again after a backoff.
KH_PRINTF kh_outcome kh_retry(const char *format, ...);
/// Calling again would not help.
KH_PRINTF kh_outcome kh_permanent(const char *format, ...);
/// Returns the same failure as one that is retried. KH_OK stays as it is.
kh_outcome kh_as_retry(kh_outcome outcome);
/// Returns the same failure as a permanent one. KH_OK stays as it is.
kh_outcome kh_as_permanent(kh_outcome outcome);
/// Frees a problem, and fails with it: permanently if it is `invalid`.
kh_outcome kh_fail(kh_types_problem_t *problem);
/// Like `kh_fail`, for a problem of `kh_outbound_send`, where `forbidden` is permanent too.
kh_outcome kh_fail_send(kh_types_problem_t *problem);
/// KH_OK for 2xx, a retry for 408, 429 and 5xx, and otherwise a permanent failure.
kh_outcome kh_check_status(const kh_outbound_reply_t *reply);

/// @}

/// @name Events
/// @{

/// Identifies the event, in the form of a UUID. A repeat has the same id, also after a restart or a failover.
const char *kh_event_id(kh_event event);
/// Sets `reason` to "deleted", "unselected" or "unsubscribed" in a delete, and to NULL in any other event.
/// With a selector on the subscription it can cost one request, and fail with a retry.
kh_outcome kh_delete_reason(kh_event event, const char **reason);
/// Whether that reason is "unsubscribed". It never makes a request.
bool kh_unsubscribed(kh_event event);

/// @}

/// @name Objects
/// @{

/// Returns `metadata.name`.
const char *kh_name(kh_object object);
/// Returns `metadata.namespace`, or NULL for a cluster-scoped object.
const char *kh_namespace(kh_object object);
/// Returns the value of a label, or NULL if there is none.
const char *kh_label(kh_object object, const char *key);
/// Returns the value of an annotation, or NULL if there is none.
const char *kh_annotation(kh_object object, const char *key);
/// The JSON of the value at a JSON pointer, or NULL if there is none. It aborts if `pointer` is not one.
/// In an array, a step `*` stands for every element, and the result is an array.
const char *kh_field(kh_object object, const char *pointer);
/// `metadata.generation`, or 0 for a kind that has none.
uint64_t kh_generation(kh_object object);
/// The JSON of the entry of `status.conditions` that has this type, or NULL if there is none.
const char *kh_condition(kh_object object, const char *type);
/// The JSON of the Pod spec of a Pod or a built-in workload, or NULL for any other kind.
const char *kh_pod_spec(kh_object object);
/// The object as reads and writes name it.
kh_types_target_t kh_target(kh_object object);
/// Reports a finding, such as {"rule": "owner-label", "result": "fail", "message": "…"}. It can also have
/// "severity", "category", "field" (a JSON pointer), and the "container" and "image" that a waiver can name.
void kh_report(kh_event event, const char *json);

/// @}

/// @name Owners
/// All of an object's owner references are in `kh_field(object, "/metadata/ownerReferences")`.
/// @{

/// The JSON of the reference to the owner that manages the object, or NULL if there is none.
const char *kh_controller(kh_object object);
/// Whether `owner` is among the object's owners, by UID.
bool kh_owned_by(kh_object object, kh_object owner);
/// The JSON of an entry for the `ownerReferences` of another object.
const char *kh_owner_reference(kh_object owner, bool is_controller);

/// @}

/// @name Common writes
/// Each function returns true, or else false and a problem, as the bindings do.
/// @{

/// Sets one condition, and writes only if that changes it. It needs `patch` on the subresource `status`.
/// `status` is "True", "False" or "Unknown". `message` and `has_changed` may be NULL.
bool kh_set_condition(kh_object object, const char *type, const char *status, const char *reason, const char *message,
                      bool *has_changed, kh_types_problem_t *problem);
/// Sets the replicas of a workload. It needs `patch` on the subresource `scale`.
bool kh_scale(kh_types_target_t target, uint32_t replicas, kh_types_problem_t *problem);
/// Evicts a Pod. A refusal by a PodDisruptionBudget is a `conflict`. It needs `create` on the subresource `eviction`.
/// `options` are those of a write, such as {"gracePeriodSeconds": 30}.
bool kh_evict(kh_types_key_t pod, const char *options, kh_types_problem_t *problem);
/// Sets `token` to a new token of a ServiceAccount. It needs `create` on the subresource `token`.
/// `spec` is that of a TokenRequest, such as {"audiences": ["vault"]}.
bool kh_token(kh_types_key_t account, const char *spec, const char **token, kh_types_problem_t *problem);

/// @}

/// @name Admission
/// With `admission` in the settings, a policy's add handler gets the submitted object, and a failing finding refuses
/// the request. These calls can read caches and log. `kh_admission_active()` says whether the instance is one for them.
/// @{

/// The JSON of this call's request: "operation", "subresource", "dryRun", and a "user" with "username", "uid", "groups"
/// and "extra". It is NULL in an audit, and for the old object of an update.
const char *kh_admission_json(void);
/// For an update, sets `old` to the object as it is stored, and gives true. It lasts until the call ends.
bool kh_old_object(kh_object *old);

/// @}

/// @name Partial objects
/// For a part that a partial object lacks, the reads in this header give NULL, 0 or false. The call then fails
/// permanently, unless its handler returns `kh_as_retry(kh_check_reads())`. Its later writes and HTTP requests are
/// refused as `invalid`.
/// The functions of bindings.h give the known fields, and fail nothing.
/// @{

/// Whether only a part of the object is known, as for a Secret that was deleted while the host was down.
bool kh_partial(kh_object object);
/// Whether the value at a JSON pointer, or some of it, is unknown. It aborts if `pointer` is not one.
bool kh_lacks(kh_object object, const char *pointer);
/// The failure of this call's first read of a missing part, or KH_OK.
kh_outcome kh_check_reads(void);

/// @}

/// @name Strings
/// @{

/// Formats a string as `printf` does.
KH_PRINTF const char *kh_format(const char *format, ...);
/// Copies a string of the bindings, which has no NUL at its end. The original is still yours to free.
const char *kh_text(bindings_string_t string);
/// Like `kh_text`, and frees the original.
const char *kh_take(bindings_string_t *string);
/// A view of `text` as a string for the bindings. Do not free it.
bindings_string_t kh_string(const char *text);
/// A view of `text` as bytes for the bindings. Do not free it.
bindings_list_u8_t kh_bytes(const char *text);
/// A pointer to a `kh_string`, which is what their functions take.
#define KH_STR(text) ((bindings_string_t[]){kh_string(text)})

/// @}

/// @name JSON
/// @{

/// Like `kh_format`, and turns each single quote in the format itself into a double quote.
/// For example: `kh_json("{'name': %s}", kh_quote(name))`
KH_PRINTF const char *kh_json(const char *format, ...);
/// `text` as a JSON string, or `null` for NULL.
const char *kh_quote(const char *text);
/// The text of a JSON string. It is NULL for any other value, and for NULL.
const char *kh_unquote(const char *json);
/// The JSON of the value at a JSON pointer such as `/items/0/name`, or NULL if there is none. It does not validate.
const char *kh_json_at(const char *json, const char *pointer);
/// A copy of `json` with the JSON `value` at a pointer. Missing parents are made, and a step `-` appends to an array.
/// Returns NULL if `json` or `value` is, or if the pointer leads into a scalar or to an element that an array lacks.
const char *kh_json_set(const char *json, const char *pointer, const char *value);
/// A copy of `json` without the member or element at a pointer. If there is none, it is `json` itself.
const char *kh_json_remove(const char *json, const char *pointer);

/// @}

#endif
