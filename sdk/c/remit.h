/* Write a Remit role in C: include this in one file, and define remit_work.
 *
 * The tools are the functions in guest.h, which the build makes from the `tools` of role.toml. Each returns
 * false with an error when the host refuses. An instance serves one task, so nothing has to be freed.
 * To replace the default bid, define REMIT_OWN_BID and exports_remit_role_role_bid. */
#ifndef REMIT_H
#define REMIT_H

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "guest.h"
#include "remit_json.h"

typedef guest_string_t remit_string;
typedef remit_role_types_brief_t remit_brief;
typedef remit_role_types_error_t remit_error;
typedef remit_role_types_failure_t remit_failure;

/* Returns the output as JSON, or the result of remit_fail. */
const char *remit_work(remit_brief *brief);

static remit_failure remit_ending;

/* Like sprintf, but returns a newly allocated string. */
__attribute__((format(printf, 1, 2))) static inline char *remit_format(const char *format, ...) {
    va_list arguments;
    char *text = NULL;
    va_start(arguments, format);
    if (vasprintf(&text, format, arguments) < 0) abort();
    va_end(arguments);
    return text;
}

/* remit_text converts a C string to a WIT string, which has a length and no NUL. remit_c converts it back. */
static inline remit_string *remit_text(const char *text) {
    remit_string *string = malloc(sizeof *string);
    guest_string_dup(string, text);
    return string;
}

static inline char *remit_c(remit_string string) {
    return remit_format("%.*s", (int)string.len, (const char *)string.ptr);
}

/* Ends the attempt as a failure. For another kind of failure, set remit_ending.tag afterwards. */
static inline const char *remit_fail(const char *reason) {
    remit_ending = (remit_failure){.tag = REMIT_ROLE_TYPES_FAILURE_FAILED, .val.failed = *remit_text(reason)};
    return NULL;
}

/* Calls a tool, supplying its last argument (the error). If the host refuses, returns remit_fail from the caller. */
#define REMIT_TRY(function, ...)                                                            \
    do {                                                                                    \
        remit_error error;                                                                  \
        if (!function(__VA_ARGS__, &error)) return remit_fail(remit_c(error.message));      \
    } while (0)

/* Encodes text as a JSON string, including the quotes. */
static inline char *remit_quote(const char *text) {
    char *quoted = malloc(strlen(text) * 6 + 3), *end = quoted;
    *end++ = '"';
    for (; *text; text++) {
        bool plain = (unsigned char)*text >= ' ' && *text != '"' && *text != '\\';
        end += sprintf(end, plain ? "%c" : "\\u%04x", *text);
    }
    strcpy(end, "\"");
    return quoted;
}

/* Returns one field of a JSON object from the host, as JSON, or NULL if it is missing. For more, add a JSON library. */
static inline char *remit_field(remit_string object, const char *key) {
    const char *json = remit_c(object), *wanted = remit_format("\"%s\":", key), *start = NULL;
    int depth = 0;
    for (const char *at = json; *at; at++) {
        if (depth == 1 && start && (*at == ',' || *at == '}')) return remit_format("%.*s", (int)(at - start), start);
        if (depth == 1 && !start && !strncmp(at, wanted, strlen(wanted))) start = at + strlen(wanted);
        depth += (*at == '{' || *at == '[') - (*at == '}' || *at == ']');
        if (*at == '"')
            for (at++; *at != '"'; at++) at += *at == '\\';
    }
    return NULL;
}

#ifndef REMIT_OWN_BID
bool exports_remit_role_role_bid(remit_brief *brief, exports_remit_role_role_offer_t *offer, remit_string *declined) {
    (void)declined;
    const char *cost = remit_field(brief->config, "cost"), *confidence = remit_field(brief->config, "confidence");
    *offer = (exports_remit_role_role_offer_t){cost ? atof(cost) : 1000, confidence ? atof(confidence) : 0.5};
    return true;
}
#endif

bool exports_remit_role_role_work(remit_brief *brief, remit_string *output, remit_failure *failure) {
    remit_fail("it returned no output");
    const char *json = remit_work(brief);
    if (json) *output = *remit_text(json);
    *failure = remit_ending;
    return json != NULL;
}

#endif
