/* A verifier: approves a change that passes the checks, unless it adds a debugging statement. */
#include "remit.h"

static const char *DEBUG_STATEMENTS[] = {"breakpoint()", "debugger;", "dbg!("};

static const char *reject(const char *problem, const char *remedy) {
    REMIT_TRY(remit_role_verdict_reject, remit_text("acceptance"), remit_text(problem), remit_text(remedy));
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
        for (size_t i = 0; i < sizeof DEBUG_STATEMENTS / sizeof *DEBUG_STATEMENTS; i++)
            if (*line == '+' && strstr(line, DEBUG_STATEMENTS[i]))
                return reject(remit_format("it leaves a debugger in: %s", line + 1), "that line is gone");

    REMIT_TRY(remit_role_verdict_approve, remit_text("the checks hold, and no debugger is left in"));
    return "{\"verdict\": \"approved\"}";
}
