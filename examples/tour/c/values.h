// Between the values of the bindings and C's strings. A string from here lasts until the call ends.
#ifndef VALUES_H
#define VALUES_H

#include <kubehook.h>

// Returns from the function if `outcome` is a failure.
#define TRY(outcome) \
    do { \
        kh_outcome failure = (outcome); \
        if (failure) { \
            return failure; \
        } \
    } while (false)

#define NO_OPTIONS KH_STR("{}")

// `json`, or `null` for NULL.
const char *or_null(const char *json);
// The cause of a resync, or NULL for any other event.
const char *cause_of(kh_event event);
const char *boolean(bool value);
bool is(bindings_string_t string, const char *text);
const char *text_of(bindings_list_u8_t bytes);
// Adds to a list with commas between.
const char *append(const char *list, const char *item);

bindings_tuple2_string_string_t pair(const char *name, const char *value);
const char *header(bindings_list_tuple2_string_string_t headers, const char *name);

// Values in `state` are JSON, so that a version in another language can read them.
const char *recall(const char *key);
kh_outcome store(const char *key, const char *json);

#endif
