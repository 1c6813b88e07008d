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

#endif
