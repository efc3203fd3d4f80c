/* What a verifier needs besides the tools themselves. */
#ifndef REMIT_JUDGING_H
#define REMIT_JUDGING_H

#include "remit_base.h"

/* Approves the subject. Returns an output for the task that says so or, if the host refuses, remit_fail. */
static inline const char *remit_approve(const remit_brief *brief, const char *reason) {
    REMIT_TRY(remit_role_verdict_approve, remit_text(reason));
    return remit_format(REMIT_JSON({"ticket_id": %s, "verdict": "approved", "reason": %s}),
                        remit_quote(remit_ticket_id(brief)), remit_quote(reason));
}

/* Rejects the subject. Returns an output for the task that says so or, if the host refuses, remit_fail. */
static inline const char *remit_reject(const remit_brief *brief, const char *decision, const char *failing_check,
                                       const char *what_would_settle_it) {
    REMIT_TRY(remit_role_verdict_reject, remit_text(decision), remit_text(failing_check),
              remit_text(what_would_settle_it));
    const char *ticket_id = remit_quote(remit_ticket_id(brief));
    return remit_format(REMIT_JSON({"ticket_id": %s, "verdict": "rejected", "decision": %s, "failing_check": %s,
                                    "what_would_settle_it": %s}),
                        ticket_id, remit_quote(decision), remit_quote(failing_check),
                        remit_quote(what_would_settle_it));
}

static inline remit_json remit__subject(const remit_brief *brief, const char *key) {
    return remit_json_get(remit_json_get(remit_json_of(brief->context), "subject"), key);
}

/* Whether the subject delivered a change, and not only an output. */
static inline bool remit_judges_a_change(const remit_brief *brief) {
    return remit_json_count(remit__subject(brief, "paths")) > 0;
}

static inline const char *remit__join(remit_json strings, const char *separator) {
    remit_buffer joined = {0};
    const char *before = "";
    for (remit_json item = {0}; remit_json_next_item(strings, &item); before = separator)
        remit_buffer_format(&joined, "%s%s", before, remit_json_string(item, ""));
    return remit_buffer_text(&joined);
}

static inline bool remit__has_string(remit_json strings, const char *wanted) {
    for (remit_json item = {0}; remit_json_next_item(strings, &item);)
        if (remit_json_equals(item, wanted)) return true;
    return false;
}

/* `key` names the list of red tests that count against a change for the whole ticket. */
static inline const char *remit__fault_among(const remit_brief *brief, const remit_role_eval_check_t *check,
                                             const char *key) {
    remit_json detail = remit_json_of(check->detail);
    if (!check->passed)
        return remit_format("`%s`: %s", remit_c(check->name), remit__join(remit_json_get(detail, "faults"), "; "));

    const char *ticket = remit_json_string(remit_json_get(remit_json_of(brief->context), "ticket"), "");
    bool is_whole_ticket = remit_json_equals(remit__subject(brief, "goal"), ticket) &&
                           !remit_json_bool(remit__subject(brief, "reproduction"), false);
    remit_json red = remit_json_get(detail, key);
    /* A run under earlier rules has no `must_turn_green`. */
    if (remit_json_type_of(red) != REMIT_JSON_ARRAY) red = remit_json_get(detail, "still_red");
    if (!is_whole_ticket || !remit_json_count(red)) return NULL;
    return remit_format("`%s`: these still fail: %s", remit_c(check->name), remit__join(red, ", "));
}

/* The reason to reject the subject over this check's result, or NULL if there is none.
 *
 * A change that covers the whole ticket must leave none of the ticket's tests failing. A change that covers only one
 * part may leave some for the other parts. One that is plainly about something else may leave the tests that were red
 * on the base, and the host then asks a person. */
static inline const char *remit_fault_in(const remit_brief *brief, const remit_role_eval_check_t *check) {
    remit_json detail = remit_json_of(check->detail);
    remit_json unopened = remit_json_get(detail, "unopened");
    remit_json paths = remit__subject(brief, "paths");
    bool is_unopened = true;
    for (remit_json path = {0}; is_unopened && remit_json_next_item(paths, &path);)
        is_unopened = remit__has_string(unopened, remit_json_string(path, ""));
    bool only_adds_tests =
        remit_json_count(remit_json_get(detail, "added")) && !remit_json_count(remit_json_get(detail, "turned_green"));
    return remit__fault_among(brief, check, is_unopened || only_adds_tests ? "must_turn_green" : "still_red");
}

/* Like remit_fault_in, for a verifier that can judge by itself whether a test that was red on the base has anything to
 * do with the ticket. */
static inline const char *remit_certain_fault_in(const remit_brief *brief, const remit_role_eval_check_t *check) {
    return remit__fault_among(brief, check, "must_turn_green");
}

/* The file's path after the change or, if the change removes it, before. */
static inline remit_string *remit_path_of(remit_role_eval_changed_file_t *file) {
    return file->new_path.is_some ? &file->new_path.val : &file->old_path.val;
}

/* Goes through the lines that a change adds to a file, or removes from it:
 *
 *     for (remit_lines line = remit_added_lines(file); remit_next_line(&line);) ...
 */
typedef struct {
    /* The current line. An added one has its number in the new file, and a removed one has its number on the base. */
    uint32_t number;
    remit_string text;

    const remit_role_eval_changed_file_t *file;
    bool wants_removed;
    size_t next_hunk;
    size_t next_line;
} remit_lines;

static inline remit_lines remit_added_lines(const remit_role_eval_changed_file_t *file) {
    return (remit_lines){.file = file};
}

static inline remit_lines remit_removed_lines(const remit_role_eval_changed_file_t *file) {
    return (remit_lines){.file = file, .wants_removed = true};
}

/* Moves to the next line, and returns false after the last. */
static inline bool remit_next_line(remit_lines *lines) {
    for (; lines->next_hunk < lines->file->hunks.len; lines->next_hunk++, lines->next_line = 0) {
        const remit_role_eval_hunk_t *hunk = &lines->file->hunks.ptr[lines->next_hunk];
        while (lines->next_line < hunk->lines.len) {
            const remit_role_eval_line_t *line = &hunk->lines.ptr[lines->next_line++];
            if (lines->wants_removed ? line->new_number.is_some : line->old_number.is_some) continue;
            lines->number = lines->wants_removed ? line->old_number.val : line->new_number.val;
            lines->text = line->text;
            return true;
        }
    }
    return false;
}

#endif
