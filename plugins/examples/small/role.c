/* A verifier that keeps changes small enough for a person to read. Its `config` may set `max-lines` (400). */
#include "remit.h"

const char *remit_work(remit_brief *brief) {
    const char *setting = remit_field(brief->config, "max-lines"), *problem = NULL;
    long limit = setting ? atol(setting) : 400, changed = 0;

    remit_string diff;
    REMIT_TRY(remit_role_eval_diff, &diff);
    /* Count added and removed lines. A hunk starts at an `@@` line, and ends at the next `diff` line. */
    bool in_hunk = false;
    for (char *line = strtok(remit_c(diff), "\n"); line; line = strtok(NULL, "\n")) {
        in_hunk = *line == '@' || (in_hunk && *line != 'd');
        changed += in_hunk && (*line == '+' || *line == '-');
    }
    if (changed > limit) problem = remit_format("it changes %ld lines, and the limit is %ld", changed, limit);

    remit_role_eval_list_check_t checks = {0};
    if (!problem) REMIT_TRY(remit_role_eval_run_checks, &checks);
    for (size_t i = 0; i < checks.len; i++)
        if (!checks.ptr[i].passed) problem = remit_field(checks.ptr[i].detail, "faults");

    if (problem)
        REMIT_TRY(remit_role_verdict_reject, remit_text("acceptance"), remit_text(problem), remit_text("a smaller change that passes"));
    else
        REMIT_TRY(remit_role_verdict_approve, remit_text(remit_format("it changes %ld lines, and the checks hold", changed)));
    return "{}";
}
