/* A verifier: approves a change that passes the checks, unless it adds a debugging statement. */
#include "remit.h"

static const char *DEBUG_STATEMENTS[] = {"breakpoint()", "debugger;", "dbg!("};

static bool starts_a_debugger(remit_string line) {
    for (size_t i = 0; i < sizeof DEBUG_STATEMENTS / sizeof *DEBUG_STATEMENTS; i++)
        if (memmem(line.ptr, line.len, DEBUG_STATEMENTS[i], strlen(DEBUG_STATEMENTS[i]))) return true;
    return false;
}

const char *remit_work(remit_brief *brief) {
    remit_role_eval_list_check_t checks;
    REMIT_TRY(remit_role_eval_run_checks, &checks);
    for (size_t i = 0; i < checks.len; i++) {
        const char *problem = remit_fault_in(brief, &checks.ptr[i]);
        if (problem) return remit_reject(brief, "acceptance", problem, "the check passes");
    }

    remit_role_eval_list_changed_file_t files;
    REMIT_TRY(remit_role_eval_hunks, &files);
    size_t found = 0;
    for (size_t i = 0; i < files.len; i++) {
        remit_string *path = remit_path_of(&files.ptr[i]);
        for (remit_lines line = remit_added_lines(&files.ptr[i]); remit_next_line(&line);) {
            if (!starts_a_debugger(line.text)) continue;
            REMIT_TRY(remit_role_verdict_comment, path, line.number, remit_text("This starts a debugger."), false);
            found++;
        }
    }
    if (found > 0) return remit_reject(brief, "acceptance", "it leaves a debugger in", "those lines are gone");
    return remit_approve(brief, "the checks hold, and no debugger is left in");
}
