/* A verifier: approves a change whose checks hold, unless it leaves a debugger behind. */
#include "remit.h"

static const char *UNWANTED[] = {"breakpoint()", "debugger;", "dbg!("};

static const char *reject(const char *fault, const char *remedy) {
    REMIT_TRY(remit_role_verdict_reject, remit_text("acceptance"), remit_text(fault), remit_text(remedy));
    return "{\"verdict\": \"rejected\"}";
}

const char *remit_work(remit_brief *brief) {
    (void)brief;
    remit_role_eval_list_check_t checks;
    REMIT_TRY(remit_role_eval_run_checks, &checks);
    for (size_t i = 0; i < checks.len; i++)
        if (!checks.ptr[i].passed) return reject(remit_field(checks.ptr[i].detail, "faults"), "the check passes");

    remit_string diff;
    REMIT_TRY(remit_role_eval_diff, &diff);
    for (char *line = strtok(remit_c(diff), "\n"); line; line = strtok(NULL, "\n"))
        for (size_t i = 0; i < sizeof UNWANTED / sizeof *UNWANTED; i++)
            if (*line == '+' && strstr(line, UNWANTED[i]))
                return reject(remit_format("it leaves a debugger in: %s", line + 1), "that line is gone");

    REMIT_TRY(remit_role_verdict_approve, remit_text("the checks hold, and no debugger is left in"));
    return "{\"verdict\": \"approved\"}";
}
