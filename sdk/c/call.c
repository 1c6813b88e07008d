// Memory that lasts for one call, and the strings in it.
#include "call.h"

#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct block {
    struct block *earlier;
    _Alignas(max_align_t) char bytes[];
};

static struct block *latest;

void *kh_call_alloc(size_t size) {
    struct block *block = malloc(sizeof *block + size);
    if (!block) {
        fputs("out of memory\n", stderr);
        abort();
    }
    block->earlier = latest;
    latest = block;
    return block->bytes;
}

void kh_call_end(void) {
    fflush(stdout);
    while (latest) {
        struct block *earlier = latest->earlier;
        free(latest);
        latest = earlier;
    }
}

char *kh_call_copy(const void *bytes, size_t length) {
    char *text = kh_call_alloc(length + 1);
    memcpy(text, bytes, length);
    text[length] = '\0';
    return text;
}

const char *kh_call_format(const char *format, va_list values) {
    va_list again;
    va_copy(again, values);
    char brief[512];
    int length = vsnprintf(brief, sizeof brief, format, values);
    if (length < 0) {
        perror("cannot format a string");
        abort();
    }
    char *text = kh_call_alloc((size_t)length + 1);
    if ((size_t)length < sizeof brief) {
        memcpy(text, brief, (size_t)length + 1);
    } else {
        vsnprintf(text, (size_t)length + 1, format, again);
    }
    va_end(again);
    return text;
}

const char *kh_format(const char *format, ...) {
    va_list values;
    va_start(values, format);
    const char *text = kh_call_format(format, values);
    va_end(values);
    return text;
}

const char *kh_text(bindings_string_t string) {
    return kh_call_copy(string.ptr, string.len);
}

const char *kh_take(bindings_string_t *string) {
    const char *text = kh_text(*string);
    bindings_string_free(string);
    return text;
}

bindings_string_t kh_string(const char *text) {
    return (bindings_string_t){(uint8_t *)text, strlen(text)};
}

bindings_list_u8_t kh_bytes(const char *text) {
    return (bindings_list_u8_t){(uint8_t *)text, strlen(text)};
}
