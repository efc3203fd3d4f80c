/* Strings, failures and the brief: what the rest of the SDK builds on. */
#ifndef REMIT_BASE_H
#define REMIT_BASE_H

#include "guest.h"
#include "remit_json.h"

typedef guest_string_t remit_string;
typedef remit_role_types_brief_t remit_brief;
typedef remit_role_types_error_t remit_error;
typedef remit_role_types_failure_t remit_failure;

/* Like sprintf, but returns a newly allocated string. */
__attribute__((format(printf, 1, 2))) static inline char *remit_format(const char *format, ...) {
    va_list arguments;
    char *text = NULL;
    va_start(arguments, format);
    if (vasprintf(&text, format, arguments) < 0) abort();
    va_end(arguments);
    return text;
}

/* The host stops a role that passes it a string that isn't UTF-8, so each byte that isn't becomes U+FFFD. */
static inline remit_string remit__string(const char *text) {
    remit_buffer valid = {0};
    for (size_t i = 0, len = strlen(text); i < len;) {
        size_t length = remit__character_length((const uint8_t *)text + i, len - i);
        if (length) remit_buffer_append_n(&valid, text + i, length);
        else remit_buffer_append(&valid, REMIT__REPLACEMENT_CHARACTER);
        i += length ? length : 1;
    }
    return (remit_string){(uint8_t *)remit_buffer_text(&valid), valid.len};
}

/* Copies a C string to a WIT string, which has a length and no NUL. */
static inline remit_string *remit_text(const char *text) {
    remit_string *string = remit__resize(NULL, sizeof *string);
    *string = remit__string(text);
    return string;
}

/* Copies a WIT string to a C string. */
static inline char *remit_c(remit_string string) {
    char *text = remit__resize(NULL, string.len + 1);
    if (string.len) memcpy(text, string.ptr, string.len);
    text[string.len] = '\0';
    return text;
}

/* Copies bytes, such as those of a file or a web page, to a C string. */
static inline char *remit_c_bytes(guest_list_u8_t bytes) { return remit_c((remit_string){bytes.ptr, bytes.len}); }

/* Makes a string literal of JSON that is written without escapes: REMIT_JSON({"count": %d}). */
#define REMIT_JSON(...) #__VA_ARGS__

/* Encodes text as a JSON string, including the quotes. */
static inline char *remit_quote(const char *text) {
    remit_buffer quoted = {0};
    remit_buffer_quote(&quoted, text);
    return remit_buffer_text(&quoted);
}

/* Returns one field of a JSON object from the host, as JSON, or NULL if it is missing. */
static inline char *remit_field(remit_string object, const char *key) {
    remit_json field = remit_json_get(remit_json_of(object), key);
    return remit_json_is_missing(field) ? NULL : remit_json_text(field);
}

/* The id of the ticket that the run is working on. */
static inline const char *remit_ticket_id(const remit_brief *brief) {
    return remit_json_string(remit_json_get(remit_json_of(brief->context), "ticket_id"), "");
}

/* The failure that the task ends with if remit_work returns NULL. It is weak so that all of a role's files share it. */
__attribute__((weak)) remit_failure remit_ending;

static inline const char *remit__fail_as(uint8_t tag, const char *reason) {
    /* Every kind of failure holds one string, so any member of the union will do. */
    remit_ending = (remit_failure){.tag = tag, .val.failed = remit__string(reason ? reason : "it gave no reason")};
    return NULL;
}

/* Each of these sets remit_ending, and returns NULL for the caller to return. */

static inline const char *remit_fail(const char *reason) {
    return remit__fail_as(REMIT_ROLE_TYPES_FAILURE_FAILED, reason);
}

static inline const char *remit_impossible(const char *reason) {
    return remit__fail_as(REMIT_ROLE_TYPES_FAILURE_IMPOSSIBLE, reason);
}

static inline const char *remit_irrelevant(const char *reason) {
    return remit__fail_as(REMIT_ROLE_TYPES_FAILURE_IRRELEVANT, reason);
}

static inline const char *remit_already_done(const char *reason) {
    return remit__fail_as(REMIT_ROLE_TYPES_FAILURE_ALREADY_DONE, reason);
}

/* Calls a tool, supplying its last argument (the error). If the host refuses, returns remit_fail from the caller. */
#define REMIT_TRY(function, ...)                                                                      \
    do {                                                                                              \
        remit_error remit__error;                                                                     \
        if (!function(__VA_ARGS__, &remit__error)) return remit_fail(remit_c(remit__error.message));  \
    } while (0)

/* Lists every path that matches a glob, fetching as many pages as that takes. It is called like a tool. */
static inline bool remit_all_files(remit_string *glob, guest_list_string_t *paths, remit_error *error) {
    *paths = (guest_list_string_t){0};
    for (;;) {
        remit_role_read_listing_t page;
        if (!remit_role_read_list_files(glob, paths->len ? &paths->ptr[paths->len - 1] : NULL, &page, error))
            return false;
        paths->ptr = remit__resize(paths->ptr, (paths->len + page.paths.len) * sizeof *paths->ptr);
        for (size_t i = 0; i < page.paths.len; i++) paths->ptr[paths->len++] = page.paths.ptr[i];
        if (!page.truncated) return true;
    }
}

#endif
