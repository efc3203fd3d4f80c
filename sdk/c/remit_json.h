/* Reads JSON. To write it, use the remit_buffer of remit_buffer.h, which this includes.
 *
 * A value is a view of the text that it was parsed from, so that text must outlive it. Whatever isn't there is the
 * missing value, which every function accepts, so calls can be chained. Nothing here recurses. */
#ifndef REMIT_JSON_H
#define REMIT_JSON_H

#include "guest.h"
#include "remit_buffer.h"

/* Text with arrays and objects nested deeper than this doesn't parse. */
#define REMIT_JSON_MAX_DEPTH 256

/* One valid JSON value, with no space around it. `(remit_json){0}` is the missing value. */
typedef struct {
    const char *ptr;
    size_t len;
} remit_json;

typedef enum {
    REMIT_JSON_MISSING,
    REMIT_JSON_NULL,
    REMIT_JSON_BOOL,
    REMIT_JSON_NUMBER,
    REMIT_JSON_STRING,
    REMIT_JSON_ARRAY,
    REMIT_JSON_OBJECT,
} remit_json_type;

/* Scanning. Each remit__skip function moves past one thing, and returns false if that thing isn't next. */

typedef struct {
    const char *at;
    const char *end;
} remit__scanner;

static inline bool remit__skip_one_of(remit__scanner *scanner, const char *characters) {
    if (scanner->at == scanner->end || !*scanner->at || !strchr(characters, *scanner->at)) return false;
    scanner->at++;
    return true;
}

static inline bool remit__skip_run_of(remit__scanner *scanner, const char *characters) {
    const char *start = scanner->at;
    while (remit__skip_one_of(scanner, characters)) continue;
    return scanner->at > start;
}

static inline bool remit__skip_space(remit__scanner *scanner) { return remit__skip_run_of(scanner, " \t\r\n"); }

static inline bool remit__skip_digits(remit__scanner *scanner) { return remit__skip_run_of(scanner, "0123456789"); }

static inline bool remit__skip_word(remit__scanner *scanner, const char *word) {
    size_t len = strlen(word);
    if ((size_t)(scanner->end - scanner->at) < len || memcmp(scanner->at, word, len)) return false;
    scanner->at += len;
    return true;
}

static inline bool remit__skip_number(remit__scanner *scanner) {
    remit__skip_word(scanner, "-");
    if (!remit__skip_word(scanner, "0") && !remit__skip_digits(scanner)) return false;
    if (remit__skip_word(scanner, ".") && !remit__skip_digits(scanner)) return false;
    if (!remit__skip_one_of(scanner, "eE")) return true;
    remit__skip_one_of(scanner, "+-");
    return remit__skip_digits(scanner);
}

/* Skips what follows a backslash. */
static inline bool remit__skip_escape(remit__scanner *scanner) {
    if (!remit__skip_word(scanner, "u")) return remit__skip_one_of(scanner, "\"\\/bfnrt");
    for (int i = 0; i < 4; i++)
        if (!remit__skip_one_of(scanner, "0123456789abcdefABCDEF")) return false;
    return true;
}

static inline bool remit__skip_string(remit__scanner *scanner) {
    if (!remit__skip_word(scanner, "\"")) return false;
    while (scanner->at < scanner->end) {
        unsigned char next = (unsigned char)*scanner->at++;
        if (next == '"') return true;
        if (next < ' ' || (next == '\\' && !remit__skip_escape(scanner))) return false;
    }
    return false;
}

static inline bool remit__skip_scalar(remit__scanner *scanner) {
    if (scanner->at < scanner->end && *scanner->at == '"') return remit__skip_string(scanner);
    return remit__skip_word(scanner, "null") || remit__skip_word(scanner, "true") ||
           remit__skip_word(scanner, "false") || remit__skip_number(scanner);
}

/* Skips a member's name and its colon. */
static inline bool remit__skip_key(remit__scanner *scanner) {
    remit__skip_space(scanner);
    if (!remit__skip_string(scanner)) return false;
    remit__skip_space(scanner);
    return remit__skip_word(scanner, ":");
}

static inline bool remit__skip_value(remit__scanner *scanner) {
    const char *closers[REMIT_JSON_MAX_DEPTH];
    size_t depth = 0;
    for (;;) {
        if (depth && *closers[depth - 1] == '}' && !remit__skip_key(scanner)) return false;
        remit__skip_space(scanner);
        if (remit__skip_one_of(scanner, "[{")) {
            if (depth == REMIT_JSON_MAX_DEPTH) return false;
            closers[depth++] = scanner->at[-1] == '[' ? "]" : "}";
            remit__skip_space(scanner);
            if (!remit__skip_word(scanner, closers[depth - 1])) continue;
            depth--;
        } else if (!remit__skip_scalar(scanner)) {
            return false;
        }
        /* A value has ended. Close what ends with it, up to the comma before the next value. */
        for (; depth; depth--) {
            remit__skip_space(scanner);
            if (remit__skip_word(scanner, ",")) break;
            if (!remit__skip_word(scanner, closers[depth - 1])) return false;
        }
        if (!depth) return true;
    }
}

static inline remit_json remit__take_value(remit__scanner *scanner) {
    remit__skip_space(scanner);
    const char *start = scanner->at;
    return remit__skip_value(scanner) ? (remit_json){start, (size_t)(scanner->at - start)} : (remit_json){0};
}

/* Parsing. Text that isn't valid JSON gives the missing value. */

/* Parses a string from the host, such as brief->input. */
static inline remit_json remit_json_of(guest_string_t text) {
    if (!text.len) return (remit_json){0};
    remit__scanner scanner = {(const char *)text.ptr, (const char *)text.ptr + text.len};
    remit_json value = remit__take_value(&scanner);
    remit__skip_space(&scanner);
    return scanner.at == scanner.end ? value : (remit_json){0};
}

/* Parses a C string, which may be NULL. */
static inline remit_json remit_json_parse(const char *text) {
    return remit_json_of((guest_string_t){(uint8_t *)text, text ? strlen(text) : 0});
}

static inline remit_json_type remit_json_type_of(remit_json value) {
    if (!value.ptr) return REMIT_JSON_MISSING;
    switch (*value.ptr) {
    case 'n': return REMIT_JSON_NULL;
    case 't':
    case 'f': return REMIT_JSON_BOOL;
    case '"': return REMIT_JSON_STRING;
    case '[': return REMIT_JSON_ARRAY;
    case '{': return REMIT_JSON_OBJECT;
    default: return REMIT_JSON_NUMBER;
    }
}

static inline bool remit_json_is_missing(remit_json value) { return !value.ptr; }

/* True for `null`, and for the missing value. */
static inline bool remit_json_is_null(remit_json value) { return !value.ptr || *value.ptr == 'n'; }

/* Converting. Each function returns `otherwise` for a value of another type. */

/* Returns the value's JSON text as a new C string. The missing value gives `null`. */
static inline char *remit_json_text(remit_json value) {
    remit_buffer text = {0};
    if (value.ptr) remit_buffer_append_n(&text, value.ptr, value.len);
    else remit_buffer_append(&text, "null");
    return text.ptr;
}

static inline bool remit_json_bool(remit_json value, bool otherwise) {
    return remit_json_type_of(value) == REMIT_JSON_BOOL ? *value.ptr == 't' : otherwise;
}

static inline double remit_json_double(remit_json value, double otherwise) {
    if (remit_json_type_of(value) != REMIT_JSON_NUMBER) return otherwise;
    char *digits = remit_json_text(value);
    double number = strtod(digits, NULL);
    free(digits);
    return __builtin_isfinite(number) ? number : otherwise;
}

/* 2.0 and 2e3 are integers. A number with a fraction, or one that doesn't fit, gives `otherwise`. */
static inline int64_t remit_json_integer(remit_json value, int64_t otherwise) {
    if (remit_json_type_of(value) != REMIT_JSON_NUMBER) return otherwise;
    if (memchr(value.ptr, '.', value.len) || memchr(value.ptr, 'e', value.len) || memchr(value.ptr, 'E', value.len)) {
        double number = remit_json_double(value, 0x1p63);
        bool fits = number >= -0x1p63 && number < 0x1p63;
        return fits && number == (double)(int64_t)number ? (int64_t)number : otherwise;
    }
    /* Plain digits don't go through a double, which would round them above 2^53. */
    int sign = *value.ptr == '-' ? -1 : 1;
    int64_t integer = 0;
    for (size_t i = sign < 0 ? 1 : 0; i < value.len; i++) {
        if (__builtin_mul_overflow(integer, 10, &integer)) return otherwise;
        if (__builtin_add_overflow(integer, sign * (value.ptr[i] - '0'), &integer)) return otherwise;
    }
    return integer;
}

static inline uint32_t remit__four_hex_digits(const char *at) {
    return (uint32_t)strtoul((char[]){at[0], at[1], at[2], at[3], '\0'}, NULL, 16);
}

static inline void remit__append_character(remit_buffer *buffer, uint32_t code) {
    static const uint8_t first_byte_marks[] = {0x00, 0xC0, 0xE0, 0xF0};
    size_t last = code < 0x80 ? 0 : code < 0x800 ? 1 : code < 0x10000 ? 2 : 3;
    uint8_t bytes[4];
    for (size_t i = last; i > 0; i--, code >>= 6) bytes[i] = 0x80 | (code & 0x3F);
    bytes[0] = (uint8_t)(first_byte_marks[last] | code);
    remit_buffer_append_n(buffer, bytes, last + 1);
}

/* Appends the character that the valid escape at `at` stands for, and returns the escape's length. */
static inline size_t remit__append_unescaped(remit_buffer *buffer, const char *at) {
    static const char letters[] = "\"\\/bfnrt", meanings[] = "\"\\/\b\f\n\r\t";
    if (at[1] != 'u') {
        remit_buffer_append_n(buffer, &meanings[strchr(letters, at[1]) - letters], 1);
        return 2;
    }
    uint32_t code = remit__four_hex_digits(at + 2);
    uint32_t next = at[6] == '\\' && at[7] == 'u' ? remit__four_hex_digits(at + 8) : 0;
    if (code >= 0xD800 && code <= 0xDBFF && next >= 0xDC00 && next <= 0xDFFF) {
        remit__append_character(buffer, 0x10000 + ((code - 0xD800) << 10) + (next - 0xDC00));
        return 12;
    }
    remit__append_character(buffer, code >= 0xD800 && code <= 0xDFFF ? 0xFFFD : code);
    return 6;
}

/* Returns a string's content with its length, for a string that may hold a NUL. Another type gives a NULL `ptr`.
 * Half a surrogate pair becomes U+FFFD. */
static inline guest_string_t remit_json_string_n(remit_json value) {
    if (remit_json_type_of(value) != REMIT_JSON_STRING) return (guest_string_t){0};
    remit_buffer content = {0};
    for (const char *at = value.ptr + 1; *at != '"';) {
        if (*at == '\\') at += remit__append_unescaped(&content, at);
        else remit_buffer_append_n(&content, at++, 1);
    }
    return (guest_string_t){(uint8_t *)remit_buffer_text(&content), content.len};
}

/* Returns a string's content as a new C string. */
static inline const char *remit_json_string(remit_json value, const char *otherwise) {
    guest_string_t content = remit_json_string_n(value);
    return content.ptr ? (const char *)content.ptr : otherwise;
}

/* True if the value is a string whose content is `text`. */
static inline bool remit_json_equals(remit_json value, const char *text) {
    guest_string_t content = remit_json_string_n(value);
    bool equal = content.ptr && content.len == strlen(text) && !memcmp(content.ptr, text, content.len);
    free(content.ptr);
    return equal;
}

/* Arrays and objects. */

/* Starts a scan after `previous`, or at the start of `container` if `previous` is missing. */
static inline remit__scanner remit__scan_after(remit_json container, remit_json previous) {
    const char *start = previous.ptr ? previous.ptr + previous.len : container.ptr + 1;
    remit__scanner scanner = {start, container.ptr + container.len};
    remit__skip_run_of(&scanner, ", \t\r\n");
    return scanner;
}

/* Moves `item` to the array's next item, and returns false after the last:
 *
 *     for (remit_json item = {0}; remit_json_next_item(array, &item);) ...
 */
static inline bool remit_json_next_item(remit_json array, remit_json *item) {
    if (remit_json_type_of(array) != REMIT_JSON_ARRAY) return false;
    remit__scanner scanner = remit__scan_after(array, *item);
    *item = remit__take_value(&scanner);
    return item->ptr != NULL;
}

/* Moves `key`, which is a JSON string, and `value` to the object's next member, and returns false after the last:
 *
 *     for (remit_json key, value = {0}; remit_json_next_member(object, &key, &value);) ...
 */
static inline bool remit_json_next_member(remit_json object, remit_json *key, remit_json *value) {
    if (remit_json_type_of(object) != REMIT_JSON_OBJECT) return false;
    remit__scanner scanner = remit__scan_after(object, *value);
    *key = remit__take_value(&scanner);
    remit__skip_run_of(&scanner, ": \t\r\n");
    *value = remit__take_value(&scanner);
    return value->ptr != NULL;
}

/* Returns an object's member. If the key appears twice, the last one counts, as it does in the host. */
static inline remit_json remit_json_get(remit_json object, const char *key) {
    remit_json found = {0};
    for (remit_json name, value = {0}; remit_json_next_member(object, &name, &value);)
        if (remit_json_equals(name, key)) found = value;
    return found;
}

/* Returns an array's item, counting from 0. */
static inline remit_json remit_json_at(remit_json array, size_t index) {
    remit_json item = {0};
    while (remit_json_next_item(array, &item) && index > 0) index--;
    return item;
}

/* Counts an array's items or an object's members. Any other value has none. */
static inline size_t remit_json_count(remit_json value) {
    size_t count = 0;
    for (remit_json item = {0}; remit_json_next_item(value, &item);) count++;
    for (remit_json key, member = {0}; remit_json_next_member(value, &key, &member);) count++;
    return count;
}

#endif
