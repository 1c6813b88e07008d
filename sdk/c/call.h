// What the SDK's own files share.
#ifndef KUBEHOOK_CALL_H
#define KUBEHOOK_CALL_H

#include <stdarg.h>

#include "kubehook.h"

struct kh_failure {
    const char *message;
    bool is_permanent;
};

// These three give memory that `kh_call_end` frees.
void *kh_call_alloc(size_t size);
char *kh_call_copy(const void *bytes, size_t length);
__attribute__((format(printf, 1, 0))) const char *kh_call_format(const char *format, va_list values);
void kh_call_end(void);

// Whether the value at `pointer` is known. If it is not, the call will fail.
bool kh_partial_require(kh_object object, const char *pointer);
// The same for one entry of `labels` or `annotations`.
void kh_partial_require_entry(kh_object object, const char *map, const char *key);
// How the call ends: with its first read of a missing part, which is then forgotten, or else with `outcome`.
// An `outcome` that wraps that failure decides whether it is permanent.
kh_outcome kh_partial_finish(kh_outcome outcome);

// Drops the object that `kh_old_object` gave.
void kh_admission_finish(void);
// Runs the mutate handler. If that gives KH_OK, `patch` is set, and is the caller's to free.
kh_outcome kh_admission_mutate(kh_event event, kh_object object, bindings_string_t *patch);

#endif
