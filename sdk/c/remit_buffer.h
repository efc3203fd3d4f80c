/* Text that grows as you append to it. JSON is written with it. */
#ifndef REMIT_BUFFER_H
#define REMIT_BUFFER_H

/* The SDK leaves out <math.h>, which would take names such as `log` and `round` from a role. */
#include <stdarg.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Start with `remit_buffer buffer = {0};`. */
typedef struct {
    char *ptr;
    size_t len;
    size_t capacity;
} remit_buffer;

/* Like realloc, but stops the role if there is no memory left. */
static inline void *remit__resize(void *memory, size_t size) {
    memory = realloc(memory, size ? size : 1);
    if (memory) return memory;
    fputs("out of memory\n", stderr);
    abort();
}

/* Makes room for `more` bytes and a NUL, and returns where they go. */
static inline char *remit__reserve(remit_buffer *buffer, size_t more) {
    if (more >= buffer->capacity - buffer->len) {
        bool overflows = more >= SIZE_MAX / 2 || buffer->len >= SIZE_MAX / 2 - more;
        buffer->capacity = overflows ? SIZE_MAX : (buffer->len + more + 1) * 2;
        buffer->ptr = remit__resize(buffer->ptr, buffer->capacity);
    }
    return buffer->ptr + buffer->len;
}

/* Returns the text so far. It is valid until the next append. */
static inline char *remit_buffer_text(remit_buffer *buffer) {
    *remit__reserve(buffer, 0) = '\0';
    return buffer->ptr;
}

static inline void remit_buffer_append_n(remit_buffer *buffer, const void *bytes, size_t len) {
    char *end = remit__reserve(buffer, len);
    if (len) memcpy(end, bytes, len);
    end[len] = '\0';
    buffer->len += len;
}

static inline void remit_buffer_append(remit_buffer *buffer, const char *text) {
    remit_buffer_append_n(buffer, text, strlen(text));
}

/* Appends what printf would print. */
__attribute__((format(printf, 2, 3))) static inline void remit_buffer_format(remit_buffer *buffer, const char *format,
                                                                             ...) {
    va_list arguments;
    va_start(arguments, format);
    int len = vsnprintf(NULL, 0, format, arguments);
    va_end(arguments);
    if (len < 0) return;
    va_start(arguments, format);
    vsnprintf(remit__reserve(buffer, (size_t)len), (size_t)len + 1, format, arguments);
    va_end(arguments);
    buffer->len += (size_t)len;
}

#define REMIT__REPLACEMENT_CHARACTER "\xEF\xBF\xBD"

/* Returns the length of the UTF-8 character at `at`, or 0 if there is no valid one. `left` is at least 1. */
static inline size_t remit__character_length(const uint8_t *at, size_t left) {
    if (at[0] < 0x80) return 1;
    if (at[0] < 0xC2 || at[0] > 0xF4) return 0;
    size_t len = at[0] < 0xE0 ? 2 : at[0] < 0xF0 ? 3 : 4;
    if (len > left) return 0;
    uint32_t code = at[0] & (0x7F >> len);
    for (size_t i = 1; i < len; i++) {
        if ((at[i] & 0xC0) != 0x80) return 0;
        code = code << 6 | (at[i] & 0x3F);
    }
    bool overlong = (len == 3 && code < 0x800) || (len == 4 && code < 0x10000);
    bool surrogate = code >= 0xD800 && code <= 0xDFFF;
    return overlong || surrogate || code > 0x10FFFF ? 0 : len;
}

/* Appends bytes as a JSON string, with its quotes. A byte that isn't UTF-8 becomes U+FFFD. */
static inline void remit_buffer_quote_n(remit_buffer *buffer, const void *bytes, size_t len) {
    const uint8_t *text = bytes;
    remit_buffer_append(buffer, "\"");
    for (size_t i = 0; i < len;) {
        size_t length = remit__character_length(text + i, len - i);
        if (!length) remit_buffer_append(buffer, REMIT__REPLACEMENT_CHARACTER);
        else if (text[i] == '"' || text[i] == '\\') remit_buffer_format(buffer, "\\%c", text[i]);
        else if (text[i] == '\n') remit_buffer_append(buffer, "\\n");
        else if (text[i] < ' ') remit_buffer_format(buffer, "\\u%04x", text[i]);
        else remit_buffer_append_n(buffer, text + i, length);
        i += length ? length : 1;
    }
    remit_buffer_append(buffer, "\"");
}

/* Appends a C string as a JSON string. NULL becomes `null`. */
static inline void remit_buffer_quote(remit_buffer *buffer, const char *text) {
    if (text) remit_buffer_quote_n(buffer, text, strlen(text));
    else remit_buffer_append(buffer, "null");
}

/* Appends a JSON number. JSON has no infinity or NaN, so they become `null`. */
static inline void remit_buffer_number(remit_buffer *buffer, double number) {
    char digits[32] = "null";
    /* The fewest digits that read back as the same number, so that 0.1 isn't 0.10000000000000001. */
    for (int precision = 15; __builtin_isfinite(number) && precision <= 17; precision++) {
        snprintf(digits, sizeof digits, "%.*g", precision, number);
        if (strtod(digits, NULL) == number) break;
    }
    remit_buffer_append(buffer, digits);
}

/* Starts an item of a JSON array: appends a comma, unless the item is the first. */
static inline void remit_buffer_item(remit_buffer *buffer) {
    char last = buffer->len ? buffer->ptr[buffer->len - 1] : '[';
    if (last != '[' && last != '{') remit_buffer_append(buffer, ",");
}

/* Starts a member of a JSON object: appends a comma unless the member is the first, and then `"key":`. */
static inline void remit_buffer_key(remit_buffer *buffer, const char *key) {
    remit_buffer_item(buffer);
    remit_buffer_quote(buffer, key);
    remit_buffer_append(buffer, ":");
}

#endif
