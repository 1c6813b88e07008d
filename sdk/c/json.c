// Enough JSON to write a finding, read a setting and edit an object.
#include "call.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

const char *kh_json(const char *format, ...) {
    char *proper = kh_call_copy(format, strlen(format));
    for (char *quote = strchr(proper, '\''); quote; quote = strchr(quote, '\'')) {
        *quote = '"';
    }
    va_list values;
    va_start(values, format);
    const char *json = kh_call_format(proper, values);
    va_end(values);
    return json;
}

const char *kh_quote(const char *text) {
    if (!text) {
        return "null";
    }
    size_t size = sizeof "\"\"";
    for (const unsigned char *in = (const unsigned char *)text; *in; in++) {
        size += *in < ' ' ? strlen("\\u0000") : *in == '"' || *in == '\\' ? 2 : 1;
    }
    char *json = kh_call_alloc(size);
    char *out = json;
    *out++ = '"';
    for (const unsigned char *in = (const unsigned char *)text; *in; in++) {
        if (*in < ' ') {
            out += snprintf(out, sizeof "\\u0000", "\\u%04x", *in);
            continue;
        }
        if (*in == '"' || *in == '\\') {
            *out++ = '\\';
        }
        *out++ = (char)*in;
    }
    memcpy(out, "\"", sizeof "\"");
    return json;
}

static const char *past_space(const char *json) {
    return json + strspn(json, " \t\r\n");
}

static const char *past_string(const char *json) {
    for (json++; *json && *json != '"'; json++) {
        json += json[0] == '\\' && json[1];
    }
    return json + (*json == '"');
}

// Where the value of a member begins.
static const char *past_key(const char *json) {
    json = past_space(past_string(json));
    return past_space(json + (*json == ':'));
}

static const char *past_value(const char *json) {
    if (!*json || !strchr("\"{[", *json)) {
        return json + strcspn(json, ",]} \t\r\n");
    }
    int depth = 0;
    do {
        depth += (*json == '{' || *json == '[') - (*json == '}' || *json == ']');
        json = *json == '"' ? past_string(json) : json + 1;
    } while (*json && depth > 0);
    return json;
}

// The UTF-16 unit of a \uXXXX, or 0 if that is not what is there.
static uint32_t escaped_unit(const char *json) {
    if (strncmp(json, "\\u", 2) != 0 || strspn(json + 2, "0123456789abcdefABCDEF") < 4) {
        return 0;
    }
    return strtoul((char[]){json[2], json[3], json[4], json[5], '\0'}, NULL, 16);
}

// Decodes a \uXXXX or a surrogate pair. Half a pair, and a NUL, become U+FFFD, since UTF-8 in C can hold neither.
static const char *unescape_unicode(const char *json, char **out) {
    uint32_t point = escaped_unit(json);
    json += strnlen(json, strlen("\\u0000"));
    if (point >> 10 == 0xD800 >> 10 && escaped_unit(json) >> 10 == 0xDC00 >> 10) {
        point = 0x10000 + ((point & 0x3FF) << 10) + (escaped_unit(json) & 0x3FF);
        json += strlen("\\u0000");
    } else if (point == 0 || point >> 11 == 0xD800 >> 11) {
        point = 0xFFFD;
    }
    int following = (point >= 0x80) + (point >= 0x800) + (point >= 0x10000);
    *(*out)++ = (char)((uint8_t[]){0x00, 0xC0, 0xE0, 0xF0}[following] | point >> (6 * following));
    while (following--) {
        *(*out)++ = (char)(0x80 | (point >> (6 * following) & 0x3F));
    }
    return json;
}

const char *kh_unquote(const char *json) {
    if (!json || *past_space(json) != '"') {
        return NULL;
    }
    static const char letters[] = "bfnrt";
    const char *in = past_space(json);
    const char *end = past_string(in);
    // The two bytes of a \u that is cut short become three.
    char *text = kh_call_alloc((size_t)(end - in) + 2);
    char *out = text;
    for (in++; in < end && *in != '"';) {
        if (in[0] != '\\' || !in[1]) {
            *out++ = *in++;
        } else if (in[1] == 'u') {
            in = unescape_unicode(in, &out);
        } else {
            const char *letter = strchr(letters, in[1]);
            *out++ = *(letter ? &"\b\f\n\r\t"[letter - letters] : &in[1]);
            in += 2;
        }
    }
    *out = '\0';
    return text;
}

// Whether the first step of a pointer, in which ~0 is ~ and ~1 is /, is `name`.
static bool leads_to(const char *step, const char *name) {
    for (; *step && *step != '/'; step++, name++) {
        int wanted = *step;
        if (step[0] == '~' && (step[1] == '0' || step[1] == '1')) {
            wanted = *++step == '0' ? '~' : '/';
        }
        if (wanted != *name) {
            return false;
        }
    }
    return !*name;
}

// Where the member or element that `step` names begins. A member begins with its key.
static const char *entry(const char *json, const char *step) {
    bool is_object = *json == '{';
    if (!is_object && *json != '[') {
        return NULL;
    }
    for (size_t index = 0; index == 0 || *json == ','; index++) {
        json = past_space(json + 1);
        char position[sizeof "4294967295"];
        const char *name = position;
        if (is_object) {
            name = kh_unquote(json);
        } else {
            snprintf(position, sizeof position, "%zu", index);
        }
        if (!name || *json == ']') {
            return NULL;
        }
        if (leads_to(step, name)) {
            return json;
        }
        json = past_space(past_value(is_object ? past_key(json) : json));
    }
    return NULL;
}

// Where the value of that member or element begins.
static const char *child(const char *json, const char *step) {
    const char *found = entry(json, step);
    return found && *json == '{' ? past_key(found) : found;
}

static const char *past_step(const char *pointer) {
    return pointer + 1 + strcspn(pointer + 1, "/");
}

// Where the value at `pointer` begins, or NULL if there is none.
static const char *locate(const char *json, const char *pointer) {
    for (; json && *pointer == '/'; pointer = past_step(pointer)) {
        json = child(past_space(json), pointer + 1);
    }
    return json && !*pointer ? past_space(json) : NULL;
}

const char *kh_json_at(const char *json, const char *pointer) {
    json = locate(json, pointer);
    size_t length = json ? (size_t)(past_value(json) - json) : 0;
    return length ? kh_call_copy(json, length) : NULL;
}

// A copy of `json` with `text` in place of the part from `start` to `end`.
static const char *splice(const char *json, const char *start, const char *end, const char *text) {
    return kh_format("%.*s%s%s", (int)(start - json), json, text, end);
}

// The JSON of a member whose key is the first step of `pointer`.
static const char *member(const char *pointer, const char *value) {
    char *key = kh_call_copy(pointer + 1, strcspn(pointer + 1, "/"));
    char *out = key;
    for (const char *in = key; *in; in++) {
        if (in[0] == '~' && (in[1] == '0' || in[1] == '1')) {
            *out++ = *++in == '0' ? '~' : '/';
        } else {
            *out++ = *in;
        }
    }
    *out = '\0';
    return kh_format("%s:%s", kh_quote(key), value);
}

// `value` inside a new parent for each step of `pointer`.
static const char *nested(const char *pointer, const char *value) {
    if (!*pointer) {
        return value;
    }
    const char *inner = nested(past_step(pointer), value);
    return leads_to(pointer + 1, "-") ? kh_format("[%s]", inner) : kh_format("{%s}", member(pointer, inner));
}

// A copy of `json` in which `parent` ends with a new entry for the first step of `pointer`.
static const char *with_entry(const char *json, const char *parent, const char *pointer, const char *value) {
    const char *added = nested(past_step(pointer), value);
    if (*parent == '{') {
        added = member(pointer, added);
    } else if (*parent != '[' || !leads_to(pointer + 1, "-")) {
        return NULL;
    }
    const char *bracket = past_value(parent) - 1;
    bool is_empty = past_space(parent + 1) == bracket;
    return splice(json, bracket, bracket, is_empty ? added : kh_format(",%s", added));
}

const char *kh_json_set(const char *json, const char *pointer, const char *value) {
    if (!json || !value || (*pointer && *pointer != '/')) {
        return NULL;
    }
    const char *place = past_space(json);
    for (; *pointer && strncmp(place, "null", strlen("null")) != 0; pointer = past_step(pointer)) {
        const char *next = child(place, pointer + 1);
        if (!next) {
            return with_entry(json, place, pointer, value);
        }
        place = next;
    }
    return splice(json, place, past_value(place), nested(pointer, value));
}

const char *kh_json_remove(const char *json, const char *pointer) {
    const char *last_step = strrchr(pointer, '/');
    const char *parent = last_step ? locate(json, kh_call_copy(pointer, (size_t)(last_step - pointer))) : NULL;
    const char *start = parent ? entry(parent, last_step + 1) : NULL;
    if (!start) {
        return json;
    }
    const char *end = past_space(past_value(*parent == '{' ? past_key(start) : start));
    if (*end == ',') {
        return splice(json, start, end + 1, "");
    }
    // The last entry goes with the comma before it.
    while (strchr(", \t\r\n", start[-1])) {
        start--;
    }
    return splice(json, start, end, "");
}

static bool is_among(const char *key, const char *const *keys, size_t count) {
    for (size_t index = 0; index < count; index++) {
        if (strcmp(key, keys[index]) == 0) {
            return true;
        }
    }
    return false;
}

kh_outcome kh_check_config(const char *config, const char *const *keys, size_t count) {
    const char *json = past_space(config);
    if (*json != '{') {
        return kh_permanent("bad `config`: expected an object");
    }
    do {
        json = past_space(json + 1);
        const char *key = kh_unquote(json);
        if (!key) {
            break;
        }
        if (!is_among(key, keys, count)) {
            return kh_permanent("bad `config`: unknown key `%s`", key);
        }
        json = past_space(past_value(past_key(json)));
    } while (*json == ',');
    return KH_OK;
}
