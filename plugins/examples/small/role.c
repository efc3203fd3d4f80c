/* A verifier that keeps changes small enough for a person to read. Its `config` may set `max-lines` (400). */
#include "remit.h"

static long long count_lines(remit_lines lines) {
    long long count = 0;
    while (remit_next_line(&lines)) count++;
    return count;
}

const char *remit_work(remit_brief *brief) {
    long long limit = remit_json_integer(remit_json_get(remit_json_of(brief->config), "max-lines"), 400);

    remit_role_eval_list_changed_file_t files;
    REMIT_TRY(remit_role_eval_hunks, &files);
    long long changed = 0;
    for (size_t i = 0; i < files.len; i++)
        changed += count_lines(remit_added_lines(&files.ptr[i])) + count_lines(remit_removed_lines(&files.ptr[i]));
    if (changed > limit) {
        const char *problem = remit_format("it changes %lld lines, and the limit is %lld", changed, limit);
        return remit_reject(brief, "acceptance", problem, "a smaller change that passes");
    }

    remit_role_eval_list_check_t checks;
    REMIT_TRY(remit_role_eval_run_checks, &checks);
    for (size_t i = 0; i < checks.len; i++) {
        const char *problem = remit_fault_in(brief, &checks.ptr[i]);
        if (problem) return remit_reject(brief, "acceptance", problem, "the check passes");
    }
    return remit_approve(brief, remit_format("it changes %lld lines, and the checks hold", changed));
}
