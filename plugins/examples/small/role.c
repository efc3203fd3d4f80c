/* A verifier that keeps changes small enough for a person to read. Its `config` may set `max-lines` (400). */
#include "remit.h"

const char *remit_work(remit_brief *brief) {
    const char *setting = remit_field(brief->config, "max-lines"), *fault = NULL;
    long limit = setting ? atol(setting) : 400, changed = 0;

    remit_string diff;
    REMIT_TRY(remit_role_eval_diff, &diff);
    bool in_hunk = false;
    for (char *line = strtok(remit_c(diff), "\n"); line; line = strtok(NULL, "\n")) {
        in_hunk = *line == '@' || (in_hunk && *line != 'd');
        changed += in_hunk && (*line == '+' || *line == '-');
    }
    if (changed > limit) fault = remit_format("it changes %ld lines, and the limit is %ld", changed, limit);

    remit_role_eval_list_check_t checks = {0};
    if (!fault) REMIT_TRY(remit_role_eval_run_checks, &checks);
    for (size_t i = 0; i < checks.len; i++)
        if (!checks.ptr[i].passed) fault = remit_field(checks.ptr[i].detail, "faults");

    if (fault)
        REMIT_TRY(remit_role_verdict_reject, remit_text("acceptance"), remit_text(fault), remit_text("a smaller change that passes"));
    else
        REMIT_TRY(remit_role_verdict_approve, remit_text(remit_format("it changes %ld lines, and the checks hold", changed)));
    return "{}";
}
