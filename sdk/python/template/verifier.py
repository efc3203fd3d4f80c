"""A verifier: approves a change that passes the checks, unless it adds a debugging statement."""

from remit import Brief, Json, evaluate, fault_in, verdict

DEBUG_STATEMENTS = ["breakpoint()", "debugger;", "dbg!("]


def work(brief: Brief) -> Json:
    for check in evaluate.run_checks():
        if problem := fault_in(brief, check):
            return verdict.reject(problem, "the check passes")
    found = 0
    for file in evaluate.hunks():
        for number, text in file.added:
            if any(word in text for word in DEBUG_STATEMENTS):
                verdict.comment(file.path, number, "This starts a debugger.")
                found += 1
    if found:
        return verdict.reject("it leaves a debugger in", "those lines are gone")
    return verdict.approve("the checks hold, and no debugger is left in")
