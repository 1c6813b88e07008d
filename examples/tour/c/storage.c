#include "storage.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "values.h"

static const char *keys_with(const char *prefix) {
    bindings_list_string_t keys;
    kh_state_keys(KH_STR(prefix), &keys);
    const char *quoted = "";
    for (size_t index = 0; index < keys.len; index++) {
        quoted = append(quoted, kh_quote(kh_text(keys.ptr[index])));
    }
    bindings_list_string_free(&keys);
    return kh_format("[%s]", quoted);
}

kh_outcome remember(const char *note) {
    const char *key = kh_format("note/%s", note);
    TRY(store(key, kh_quote(note)));
    TRY(store("note/gone", kh_quote("")));
    kh_state_delete(KH_STR("note/gone"));
    puts(kh_json("{'keys': %s, 'kept': %s}", keys_with("note/"), kh_quote(kh_unquote(recall(key)))));
    return KH_OK;
}

kh_outcome swap(const char *note) {
    bindings_list_u8_t value = kh_bytes(kh_quote(note));
    bindings_list_u8_t wrong = kh_bytes(kh_quote("wrong"));
    bool is_taken = false;
    bool is_stolen = false;
    bool is_released = false;
    bindings_string_t error;
    if (!kh_state_compare_and_swap(KH_STR("lock"), NULL, &value, &is_taken, &error) ||
        !kh_state_compare_and_swap(KH_STR("lock"), &wrong, NULL, &is_stolen, &error) ||
        !kh_state_compare_and_swap(KH_STR("lock"), &value, NULL, &is_released, &error)) {
        return kh_retry("%s", kh_take(&error));
    }
    puts(kh_json("{'swapped': [%s, %s, %s], 'keys': %s}", boolean(is_taken), boolean(is_stolen), boolean(is_released),
                 keys_with("lock")));
    return KH_OK;
}

kh_outcome copy_file(const char *note) {
    FILE *in = fopen("/in/text.txt", "r");
    if (!in) {
        return kh_retry("/in/text.txt: %s", strerror(errno));
    }
    FILE *out = fopen("/out/copy.txt", "w");
    if (!out) {
        kh_outcome failure = kh_retry("/out/copy.txt: %s", strerror(errno));
        fclose(in);
        return failure;
    }
    bool is_ok = true;
    for (int byte = fgetc(in); is_ok && byte != EOF; byte = fgetc(in)) {
        is_ok = fputc(byte, out) != EOF;
    }
    is_ok = is_ok && !ferror(in) && fputs(note, out) != EOF;
    fclose(in);
    return fclose(out) == 0 && is_ok ? KH_OK : kh_retry("cannot copy the file: %s", strerror(errno));
}
